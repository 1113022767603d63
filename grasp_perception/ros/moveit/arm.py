"""The arm's interface, on move_group's standard actions and services."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from moveit_msgs.action import ExecuteTrajectory, MoveGroup
from moveit_msgs.msg import MoveItErrorCodes, RobotTrajectory
from moveit_msgs.srv import GetCartesianPath
from std_msgs.msg import String

from ...picking.arm import Fault, Move, NoPlan, Path
from ...picking.hands import Hand
from ...picking.poses import Box
from .calls import Action, Service, Waiter
from .fingers import Fingers
from .names import Names
from .requests import ALIGNED, Requests
from .scene import Scene
from .settings import RobotSettings

SLOWEST = 2  # a motion may take this many times its planned duration
MISNAMED = (
    MoveItErrorCodes.INVALID_GROUP_NAME,
    MoveItErrorCodes.INVALID_LINK_NAME,
    MoveItErrorCodes.FRAME_TRANSFORM_FAILURE,
)


class MoveItArm:
    def __init__(self, waiter: Waiter, hand: Hand, settings: RobotSettings) -> None:
        self._requests, self._planning_time = Requests(hand, settings), settings.planning_time
        self._scene, self._fingers = Scene(waiter, settings), Fingers(waiter, hand, settings)
        self._planner = Action(waiter, MoveGroup, "move_action")
        self._liner = Service(waiter, GetCartesianPath, "compute_cartesian_path")
        self._names = Names(waiter, self._liner, self._scene, hand, settings)
        # Jazzy's execute_trajectory accepts a cancel request and moves on. This event stops it.
        events = waiter.node.create_publisher(String, "trajectory_execution_event", 10)
        self._mover = Action(
            waiter,
            ExecuteTrajectory,
            "execute_trajectory",
            brake=lambda: events.publish(String(data="stop")),
        )

    def prepare(self, moving: bool) -> None:
        self._planner.find()
        self._names.check()
        if moving:
            self._mover.find()
            self._fingers.action.find()

    def furnish(self, name: str, boxes: Sequence[Box]) -> None:
        self._scene.furnish(name, boxes)

    def aim(self, target: Box | None) -> None:
        self._scene.aim(target)

    def plan(self, move: Move) -> Path:
        result = self._planner.call(self._requests.free(move), self._planning_time).result
        path = _path(result.error_code, result.planned_trajectory)
        if isinstance(move.goal, Mapping):
            _check_end(path.motion, move.goal)
        return path

    def plan_line(self, move: Move) -> Path:
        answer = self._liner.call(self._requests.line(move))
        return _path(answer.error_code, answer.solution)._replace(fraction=answer.fraction)

    def follow(self, path: Path) -> None:
        goal = ExecuteTrajectory.Goal(trajectory=path.motion)
        code = self._mover.call(goal, SLOWEST * path.duration).result.error_code
        if code.val != MoveItErrorCodes.SUCCESS:
            raise Fault(f"the motion ended with {describe(code)}. Read move_group's log.")

    def open(self, width: float) -> None:
        self._fingers.open(width)

    def close(self) -> None:
        self._fingers.close()

    def opening(self) -> float:
        return self._fingers.opening()

    def halt(self) -> bool:
        stopped = self._mover.halt(), self._fingers.action.halt()
        self._planner.halt()
        return all(stopped)


def describe(code: MoveItErrorCodes) -> str:
    names = (name for name in dir(MoveItErrorCodes) if name.isupper())
    name = next((name for name in names if getattr(MoveItErrorCodes, name) == code.val), code.val)
    return f"{name}: {code.message.rstrip('.')}" if code.message else f"{name}"


def _path(code: MoveItErrorCodes, trajectory: RobotTrajectory) -> Path:
    if code.val in MISNAMED:
        raise Fault(f"MoveIt says {describe(code)}. Check group, base_frame and hand_link.")
    if code.val != MoveItErrorCodes.SUCCESS:
        raise NoPlan(f"MoveIt says {describe(code)}, and move_group's log says why")
    if not (points := trajectory.joint_trajectory.points):
        raise NoPlan("MoveIt's path has no points")
    end = points[-1].time_from_start
    travel = np.abs(np.diff([point.positions for point in points], axis=0)).sum(axis=0)
    return Path(trajectory, end.sec + end.nanosec / 1e9, swing=float(travel.max(initial=0)))


def _check_end(trajectory: RobotTrajectory, goal: Mapping[str, float]) -> None:
    """MoveIt puts a joint that the goal omits anywhere, and clamps one that is past its limit."""
    path = trajectory.joint_trajectory
    end = dict(zip(path.joint_names, path.points[-1].positions, strict=True))
    if end.keys() != goal.keys():
        raise Fault(f"arm_joints must name the group's joints: {', '.join(end)}.")
    for name, position in goal.items():
        if abs(math.remainder(end[name] - position, math.tau)) > 2 * ALIGNED:
            raise Fault(
                f"MoveIt would take {name} to {end[name]:.3f} and not {position:.3f}. "
                "Keep view_joints and drop_joints within the joints' limits."
            )
