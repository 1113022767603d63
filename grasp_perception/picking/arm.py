"""What a pick needs of a robot. Poses are in its base frame, and lengths are metres."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ..arrays import Array
from .poses import Box

APPROACH, LIFT = 0.1, 0.15  # the usual lengths of the straight way in and way out

Goal = Array | Mapping[str, float]  # the pose of the hand's link, or joint positions


class Fault(Exception):
    """The cycle cannot go on. The message names the cause and the remedy."""

    answer = "failed"


class Cancelled(Fault):
    answer = "cancelled"


class Stale(Fault):
    answer = "stale"


class NoPlan(Fault):
    answer = "unreachable"


class Choice(NamedTuple):
    """A grasp with one of the wrist's two turns."""

    tcp: Array  # +Z approaches and +Y closes
    width: float
    score: float
    up: Array  # (3,): the way to lift


class Sight(NamedTuple):
    choices: Sequence[Choice]  # best first
    support: Box | None  # its top face is the surface
    stamp: float  # when the frame was taken, in seconds
    remark: str = ""  # why there is no choice


class Path(NamedTuple):
    motion: Any  # whatever the arm needs to follow it, or to plan on from its end
    duration: float
    fraction: float = 1.0  # how much of a straight line it covers
    swing: float = 0.0  # the most radians that one joint travels


class Move(NamedTuple):
    goal: Goal
    after: Path | None = None  # start at its end, or else where the arm is
    opening: float | None = None  # of the fingers, if not as they are now
    keep_out: Box | None = None  # an obstacle for this move alone
    load: float = 0.0  # the radius of a ball between the pads


class Arm(Protocol):
    """Every call ends within a time limit, and may raise `Fault`."""

    def prepare(self, moving: bool) -> None:
        """Check that everything which a cycle will call is there."""

    def furnish(self, name: str, boxes: Sequence[Box]) -> None:
        """Add an obstacle, or replace the one of this name. With no box, remove it."""

    def aim(self, target: Box | None) -> None:
        """Replace the one thing that the fingers may touch."""

    def plan(self, move: Move) -> Path:
        """Any free path. Raises `NoPlan` where there is none."""

    def plan_line(self, move: Move) -> Path:
        """A straight path, as far as it is free."""

    def follow(self, path: Path) -> None: ...

    def open(self, width: float) -> None:
        """Returns once the fingers are that far apart."""

    def close(self) -> None: ...

    def opening(self) -> float:
        """The gap between the pads, measured now."""

    def halt(self) -> bool:
        """Stop whatever is moving, and keep the grip. True once that is confirmed."""
