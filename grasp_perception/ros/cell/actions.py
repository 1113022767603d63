"""The actions of the cell's controllers: FollowJointTrajectory and GripperCommand."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from control_msgs.action import FollowJointTrajectory, GripperCommand
from rclpy.action import ActionServer, CancelResponse
from rclpy.node import Node
from rclpy.task import Future

from ...errors import GraspError
from ...simulation.physics.cell.controllers import ArmController, GripperController

log = logging.getLogger(__name__)

Controller = TypeVar("Controller", ArmController, GripperController)


class _Goal(NamedTuple):
    handle: Any
    controller: ArmController | GripperController
    ended: Future  # its result is the controller's outcome


class ControllerAction(ABC, Generic[Controller]):
    """An action server for the present cell's `controller()`. A new goal replaces the last.

    `busy_s` is the real time that all its goals have taken, in seconds.
    """

    interface: Any

    def __init__(self, node: Node, name: str, controller: Callable[[], Controller]) -> None:
        self._node = node
        self._controller: Callable[[], Controller] = controller
        self._goal: _Goal | None = None
        self.busy_s = 0.0
        ActionServer(
            node,
            self.interface,
            name,
            self._execute,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )

    def answer_if_ended(self) -> None:
        """End the goal if its controller has finished, it is cancelled, or its cell is gone."""
        if not (goal := self._goal):
            return
        if goal.handle.is_cancel_requested or goal.controller is not self._controller():
            goal.controller.stop()
        if goal.controller.outcome:
            self._goal = None
            goal.ended.set_result(goal.controller.outcome)

    async def _execute(self, handle: Any) -> Any:
        try:
            self._start(handle.request)
        except GraspError as error:
            log.warning("refused a goal: %s", error)
            handle.abort()
            return self._result("refused", str(error))
        if self._goal:
            self._goal.ended.set_result("stopped")
        self._goal = goal = _Goal(handle, self._controller(), Future(executor=self._node.executor))
        start = time.monotonic()
        outcome = await goal.ended
        self.busy_s += time.monotonic() - start
        if outcome == "reached":
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return self._result(outcome, outcome)

    @abstractmethod
    def _start(self, request: Any) -> None:
        """Give a goal to the controller, or raise `GraspError`."""

    @abstractmethod
    def _result(self, outcome: str, text: str) -> Any:
        """Return the action's result for a controller's outcome, or for "refused"."""


class ArmAction(ControllerAction[ArmController]):
    """The arm's FollowJointTrajectory action. It ignores a goal's stamp and tolerances."""

    interface = FollowJointTrajectory

    def _start(self, request: FollowJointTrajectory.Goal) -> None:
        points = request.trajectory.points
        self._controller().follow(
            request.trajectory.joint_names,
            [each.time_from_start.sec + each.time_from_start.nanosec * 1e-9 for each in points],
            [each.positions for each in points],
            [each.velocities for each in points],
        )

    def _result(self, outcome: str, text: str) -> FollowJointTrajectory.Result:
        result = FollowJointTrajectory.Result
        codes = {"reached": result.SUCCESSFUL, "stalled": result.PATH_TOLERANCE_VIOLATED}
        return result(error_code=codes.get(outcome, result.INVALID_GOAL), error_string=text)


class GripperAction(ControllerAction[GripperController]):
    """The hand's GripperCommand action. As with ros2_control, a stall aborts the goal."""

    interface = GripperCommand

    def _start(self, request: GripperCommand.Goal) -> None:
        self._controller().move(request.command.position, request.command.max_effort)

    def _result(self, outcome: str, text: str) -> GripperCommand.Result:
        return GripperCommand.Result(
            position=self._controller().position,
            stalled=outcome == "stalled",
            reached_goal=outcome == "reached",
        )
