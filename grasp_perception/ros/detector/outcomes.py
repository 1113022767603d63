"""The topic `~/outcome`, on which a robot says how a pick went, for the session and the log."""

import math
from collections import deque
from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from std_msgs.msg import String

from ...data.messages import stamp_seconds
from ...data.pick_log import Pick, PickLog
from ...errors import GraspError, error_context
from ...frame import Frame
from ...geometry.transforms import make_pose, pose_quaternion
from ...toolset import Toolset, cups_of
from ...utils.arrays import Array
from ...utils.text import parse_json
from .detection import FrameResult

REMEMBERED_FRAMES = 10  # other clients may ask for grasps while the arm picks
SAME_STAMP_S, SAME_PLACE_M = 1e-4, 0.002  # more than rounding changes


class Outcome(Pick):
    """A pick in the frame of the node's poses, with the stamp of the answer that it came from."""

    stamp: float
    avoid_for: float = Field(default=0, ge=0, exclude=True)  # seconds, if it has failed
    tool: str | None = Field(default=None, exclude=True)  # needed if there are several
    kind: Literal["pick", "push"] = Field(default="pick", exclude=True)
    executed: bool = Field(default=True, exclude=True)  # false if the arm found no path to it

    def repeats(self, other: "Outcome") -> bool:
        """Return whether both report on the same place in the same answer."""
        near = math.dist(self.position, other.position) < SAME_PLACE_M
        return near and abs(self.stamp - other.stamp) < SAME_STAMP_S


class OutcomeInput:
    """Passes each outcome on to the session, and logs a hand's picks with their frames."""

    def __init__(self, node: Node, log: PickLog | None, report: Callable[[Outcome], None]) -> None:
        self._log, self._logger, self._report = log, node.get_logger(), report
        self._frames: deque[tuple[float, Frame, Array]] = deque(maxlen=REMEMBERED_FRAMES)
        self._logged: deque[Outcome] = deque(maxlen=REMEMBERED_FRAMES)
        self._tools: Toolset = {}
        group = MutuallyExclusiveCallbackGroup()  # a slow disk must not hold up the camera
        node.create_subscription(String, "~/outcome", self._on_outcome, 100, callback_group=group)

    def remember(self, result: FrameResult) -> None:
        """Keep a result's frame until some newer ones have come."""
        self._tools = result.tools
        if self._log:
            self._frames.append((stamp_seconds(result), result.frame, result.from_camera))

    def _on_outcome(self, message: String) -> None:
        try:
            with error_context("an outcome is ignored"):
                outcome = self._parse(message.data)
                self._report(outcome)
            by_hand = outcome.tool not in cups_of(self._tools) and outcome.kind == "pick"
            if self._log and by_hand and outcome.executed:
                with error_context("a pick is not logged"):
                    self._add(outcome, self._log)
        except GraspError as error:
            self._logger.warning(str(error))

    def _parse(self, text: str) -> Outcome:
        """Return an outcome whose tool has the detector's name for it."""
        outcome, names = Outcome.model_validate(parse_json(text, "~/outcome")), list(self._tools)
        if len(names) == 1:
            return outcome.model_copy(update={"tool": names[0]})
        if names and outcome.kind == "pick" and outcome.tool not in names:
            raise GraspError(f"its tool is {outcome.tool!r}. Give one of {', '.join(names)}.")
        return outcome

    def _add(self, outcome: Outcome, log: PickLog) -> None:
        if any(map(outcome.repeats, self._logged)):  # as from `ros2 topic pub` without --once
            raise GraspError("this grasp has an outcome already. Report each attempt once.")
        for stamp, frame, from_camera in self._frames.copy():
            if abs(stamp - outcome.stamp) < SAME_STAMP_S:
                pose = np.linalg.inv(from_camera) @ make_pose(outcome.position, outcome.orientation)
                seen = {"position": pose[:3, 3].tolist(), "orientation": pose_quaternion(pose)}
                path = log.add(frame, Pick.model_validate(outcome.model_dump() | seen))
                self._logged.append(outcome)
                self._logger.info(f"logged a pick as {path}")
                return
        raise GraspError(
            f"none of the last {REMEMBERED_FRAMES} answers has the stamp {outcome.stamp}. "
            "Give the stamp that ~/detect, ~/plan_grasps or ~/find_objects replied with."
        )
