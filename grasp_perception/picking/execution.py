"""The execution of planned paths, with the state that an interrupted cycle leaves behind."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ..utils.arrays import Array
from .arm import Arm, CancelledError, Joints, Trajectory
from .motions import Line, swing
from .mounts import Mounts

MIN_CLOSING_M = 0.001  # fingers that moved less than this did not close
MAX_HOLD_OPENING_CHANGE_M = 0.005  # fingers that have parted by more than this have let go
PROGRESS_STEP_RAD = 0.002  # more than the noise of a joint at rest
PHASES = "detect", "plan", "move", "grip"


class PhaseTimer:
    """The seconds that a cycle spends in each phase. What no other phase claims is planning."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.restart()

    def restart(self) -> None:
        """Start a new cycle."""
        self._start, self._seconds = self._clock(), dict.fromkeys(PHASES, 0.0)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Count the block's time toward a phase."""
        start = self._clock()
        try:
            yield
        finally:
            self._seconds[name] += self._clock() - start

    def seconds(self) -> dict[str, float]:
        """Return the time of each phase so far."""
        rest = self._clock() - self._start - sum(self._seconds.values())
        return {name: round(s, 3) for name, s in (self._seconds | {"plan": rest}).items()}


class MotionProgress:
    """A count of the small steps that an arm has made along a path."""

    def __init__(self, path: Trajectory) -> None:
        self._names, self._steps = path.end.keys(), 0
        self._mark: Joints = {}
        # An arm that shakes in place must run out of steps.
        self._most = len(self._names) * (path.max_joint_travel / PROGRESS_STEP_RAD + 1)

    def update(self, measured: Joints) -> int:
        """Return the count, after a reading of any of the robot's joints."""
        now = {name: measured[name] for name in self._names if name in measured}
        moved = now.keys() != self._mark.keys() or swing(self._mark, now) > PROGRESS_STEP_RAD
        if moved and self._steps < self._most:
            self._mark, self._steps = now, self._steps + 1
        return self._steps


class Executor:
    """Moves an arm and works its tools, and starts nothing once `cancelled` returns true.

    `way_out` holds the link's poses that lead straight out from where the hand is now. It is empty
    while the hand is in the clear.
    """

    def __init__(
        self, arm: Arm, min_hold: float, cancelled: Callable[[], bool], timer: PhaseTimer
    ) -> None:
        self._arm, self._min_hold, self._cancelled = arm, min_hold, cancelled
        self._phase = timer.phase
        self.way_out: list[Array] = []
        self._max_hold_opening: float | None = None  # set while the hand may hold something
        self.vacuum_on = False
        self._grip_known = False  # not in a new run, nor after the fingers were interrupted

    def move(self, path: Trajectory) -> None:
        """Follow a path."""
        self.raise_if_cancelled()
        with self._phase("move"):
            self._arm.execute(path)

    def enter(self, lines: Sequence[Line]) -> None:
        """Follow straight lines, and remember the way back."""
        for line in lines:
            self.way_out.insert(0, line.start)
            self.move(line.path)

    def leave(self, lines: Sequence[Line]) -> None:
        """Follow straight lines into the clear."""
        self.way_out = [line.goal for line in lines]
        for line in lines:
            self.move(line.path)
            del self.way_out[0]

    def open(self, width: float) -> None:
        """Open the fingers to `width` meters."""
        with self._moving_fingers():
            self._arm.open(width)
            self._max_hold_opening = None

    def release_vacuum(self) -> None:
        """Switch the vacuum off."""
        with self._moving_fingers():
            self._arm.switch_vacuum(False)
            self.vacuum_on = False

    def close(self, departure: Sequence[Line], suction: bool = False) -> None:
        """Close the fingers or switch the vacuum on. From then on, the way out is `departure`."""
        with self._moving_fingers():
            before = 0.0 if suction else self._arm.opening()
            self.way_out = [line.goal for line in departure]
            if suction:
                self.vacuum_on = True
                self._arm.switch_vacuum(True)
            else:
                self._squeeze(before)

    def feel(self, mounts: Mounts) -> None:
        """Read the cup's sensor and close the fingers, if what they hold is not known.

        Fingers that stand half open look the same with and without an object between them.
        """
        if self._grip_known:
            return
        with self._moving_fingers():
            self._max_hold_opening = None
            self.vacuum_on |= bool(mounts.cup) and self._arm.is_sealed()
            if hand := mounts.hand:
                widest = hand.opening(hand.joint_open)
                if self._min_hold <= self._arm.opening() < widest - MIN_CLOSING_M:
                    self._squeeze(widest)

    def is_holding(self) -> bool:
        """Return whether the cup's sensor, or else the fingers' opening, shows an object."""
        with self._phase("grip"):
            if self.vacuum_on:
                return self._arm.is_sealed()
            most = self._max_hold_opening
            return most is not None and self._min_hold <= self._arm.opening() < most

    def raise_if_cancelled(self) -> None:
        """Raise `CancelledError` if the user asked to stop."""
        if self._cancelled():
            raise CancelledError("it was told to stop.")

    def _squeeze(self, unmoved: float) -> None:
        """Close the fingers. If they end `unmoved` meters apart, they hold nothing."""
        self._arm.close()
        self._max_hold_opening = min(
            unmoved - MIN_CLOSING_M, self._arm.opening() + MAX_HOLD_OPENING_CHANGE_M
        )

    @contextmanager
    def _moving_fingers(self) -> Iterator[None]:
        """Time a motion of the fingers. If it ends in an error, their grip is left unknown."""
        self.raise_if_cancelled()
        self._grip_known = False
        with self._phase("grip"):
            yield
        self._grip_known = True
