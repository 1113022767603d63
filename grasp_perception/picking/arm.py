"""The interface that a pick needs from a robot, with its data types and errors.

Poses are (4, 4) matrices in the robot's base frame, and lengths are in meters. The TCP is the tool
center point, midway between the finger pads.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..errors import GraspError
from ..geometry.boxes import Boxes as Boxes
from ..geometry.transforms import OrientedBox
from ..utils.arrays import Array

DEFAULT_APPROACH_M = 0.1  # the length of the straight approach to a grasp
DEFAULT_LIFT_M = 0.15  # the length of the straight lift after it
DEFAULT_SIDE_LIFT_M = 0.02  # how far a grasp from the side rises before it backs out
SIDE_COSINE = math.cos(math.radians(45))  # a hand that leans more than this comes from the side
UP = np.array([0.0, 0, 1])  # against gravity, in the base frame
LOOK, STUCK = "look: ", "stuck: "  # start the messages of `next_action` that have no move

Joints = Mapping[str, float]  # the positions of the arm's joints, by name
MotionGoal = Array | Joints  # the pose of the hand's link, or joint positions


class PickError(GraspError):
    """The cycle cannot go on. The message names the cause and the remedy."""

    status = "failed"


class AbsentObjectError(PickError):
    """The place was seen, and no object in view has the id or the class that was asked for."""

    status = "absent"


class CancelledError(PickError):
    """The user asked the cycle to stop."""

    status = "cancelled"


class StaleDetectionError(PickError):
    """The grasps come from a frame that is older than `max_age`."""

    status = "stale"


class PlanningError(PickError):
    """There is no usable path to a goal."""

    status = "unreachable"


class GraspTarget(NamedTuple):
    """A grasp or a push for the arm, in one of the wrist orientations that do the same."""

    tcp: Array  # (4, 4): +Z is the approach direction, and +Y is the closing axis
    width: float  # the opening before the approach
    score: float
    up: Array  # (3,): the unit direction of the lift
    object_name: str = ""  # its key in `Detection.objects`, if its object is known
    suction: bool = False  # whether it is for the cup, and not the hand
    push: Array | None = None  # (3,): the move of the closed hand, if it is a push
    set_aside: bool = False  # whether its object is only in the way of the one that is wanted

    def is_from_side(self, up: Array) -> bool:
        """Return whether the approach is too far from straight down to leave along `up` (3,)."""
        return bool(-self.tcp[:3, 2] @ up < SIDE_COSINE)


class Detection(NamedTuple):
    """The grasp targets, the support surface and the objects that were found in one frame."""

    targets: Sequence[GraspTarget]  # best first
    support: OrientedBox | None  # its top face is the surface
    stamp: float  # when the frame was taken, in seconds
    reason: str = ""  # why there is no target, unless the place was seen to be empty
    objects: Mapping[str, OrientedBox] = {}  # upright boxes, by names that start with "object_"
    decided: bool = False  # whether a session chose the targets, or has said that none will come


class Trajectory(NamedTuple):
    """A planned motion, with the figures that the planner checks before it is executed."""

    motion: Any  # whatever the arm needs to follow it
    end: Joints
    duration: float  # seconds
    fraction: float = 1.0  # how much of a straight line it covers
    max_joint_travel: float = 0.0  # the longest travel of any joint, in radians


class Situation(NamedTuple):
    """What a plan assumes of the hand and of the obstacles, which it names as `set_scene` did."""

    opening: float | None = None  # of the fingers, if not as they are now
    load: OrientedBox | None = None  # a held object, in the frame of the hand's link
    gone: str = ""  # an object that has been taken away by then
    touchable: tuple[str, ...] = ()  # objects that the hand and its load may touch
    surfaces: tuple[str, ...] = ()  # what links with oversized collision shapes may touch
    keep_out: OrientedBox | None = None  # one more obstacle, for a free path alone
    suction: bool = False  # whether the cup, and not the hand, is what may touch
    pace: float = 1.0  # the most that the speed may be, as a fraction of the top speed


class Arm(Protocol):
    """An arm with a hand, a cup or both. No call can hang, and each may raise `PickError`."""

    def prepare(self, moving: bool) -> None:
        """Check that the planner is available, and the controllers too if `moving`."""

    def set_scene(self, obstacles: Mapping[str, Boxes], load: OrientedBox | None) -> None:
        """Replace all obstacles, also those of an earlier run, and the box on the hand's link."""

    def contacts(self) -> list[tuple[str, str]]:
        """Return the pairs of links and obstacles that collide where the arm is now."""

    def is_occupied(self, box: OrientedBox, situation: Situation) -> bool:
        """Return whether a box overlaps an obstacle, also one that others gave the planner."""

    def joints(self) -> Joints:
        """Return the positions of the arm's joints, in order from the base."""

    def pose(self, joints: Joints) -> Array:
        """Return the pose of the hand's link at these joint positions."""

    def solve(self, pose: Array, seed: Joints, situation: Situation) -> Joints | None:
        """Return collision-free joint positions for a pose of the hand's link, or None.

        The search starts at `seed`, which is itself the answer if it is a valid one.
        """

    def plan(self, start: Joints, goal: Joints, situation: Situation) -> Trajectory:
        """Return a collision-free path of any shape, or raise `PlanningError`."""

    def plan_cartesian(self, start: Joints, goal: Array, situation: Situation) -> Trajectory:
        """Return a straight path toward a pose, as far as it is collision-free."""

    def execute(self, path: Trajectory) -> None:
        """Follow a planned path, and return at its end."""

    def open(self, width: float) -> None:
        """Open the fingers, and return once they are `width` apart."""

    def close(self) -> None:
        """Close the fingers, and return once they have stopped."""

    def opening(self) -> float:
        """Return the gap between the pads, measured now."""

    def switch_vacuum(self, on: bool) -> None:
        """Switch the cup's vacuum, and return once it has had the time to seal or to let go."""

    def is_sealed(self) -> bool:
        """Return whether the cup's sensor shows a vacuum, measured now."""

    def stop(self) -> bool:
        """Stop all motion and keep the grip. Return whether the robot confirmed the stop."""
