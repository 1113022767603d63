"""How long a frame is searched: alone, or in a stream, where it goes on from the last frame."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..detectors.proposals import Proposals
from ..geometry.poses import Poses

MAX_NEW_FRACTION = 0.5  # of a `Hints`; with more, the frame shows another scene
MIN_KEPT_SCORE = 0.85  # of the last frame's best; with less, a short search is not enough
STREAM_EFFORT = 0.3
BASE_EFFORT, EFFORT_PER_OBJECT, MAX_EFFORT = 0.6, 0.25, 2.5
SEEDING_PERIOD = 3  # first poses are costly, so a stream tries new ones once in so many frames


class Pass(NamedTuple):
    """One search of a frame. The next pass adds to it, unless it found a good enough grasp."""

    seed_effort: float  # both efforts are multiples of the user's
    effort: float
    enough: float = 0  # of the chance that the tool is free and grips, which no calibration changes
    restart: bool = False  # improving the same poses for too long only finds the model's errors
    rounds: int | None = None  # of improvement; by default they follow the effort
    hope: float = 0  # the pass is left out unless some pose has already reached this quality

    def for_objects(self, count: int) -> "Pass":
        """Return the pass with the efforts for so many objects."""
        scale = min(BASE_EFFORT + EFFORT_PER_OBJECT * count, MAX_EFFORT)
        return self._replace(seed_effort=scale * self.seed_effort, effort=scale * self.effort)


PASSES: Sequence[Pass] = (
    Pass(1, 1, 0.92),
    Pass(1.25, 1.25, 0.88),
    Pass(2.5, 2.5, 0.8, restart=True, hope=0.005),
    Pass(2.5, 2.5, restart=True, hope=0.05),
    Pass(4, 4, restart=True, hope=0.1),
)
NEW_SCENE_PASSES: Sequence[Pass] = Pass(1, 1, 0.7), Pass(1.25, 1.25)
LAST_RESORT: Sequence[Pass] = Pass(4, 4, 0.92), Pass(4, 4, 0.92, restart=True)
# These follow, for the objects that have no grasp yet.
OBJECT_PASSES: Sequence[Pass] = (
    Pass(0.6, 0.6, rounds=2),
    Pass(0, 0.8, rounds=3, hope=0.06),
    Pass(1.5, 1.5, rounds=4, hope=0.1),
    Pass(2, 1.5, restart=True, rounds=4, hope=0.2),
)


class Hints(NamedTuple):
    """The last frame's results, each moved as far as its object has moved."""

    poses: Mapping[str, Poses]  # by tool
    proposals: Proposals | None  # None if the detector should run again
    new_fraction: float  # of the objects' area, which no object of the last frame accounts for
    best_score: float
    frame_number: int  # since the last frame that was searched afresh

    @property
    def is_short(self) -> bool:
        """Whether the search is short. A new scene's is whole, unless the last frame moved too."""
        return self.new_fraction <= MAX_NEW_FRACTION or self.frame_number > 1

    def passes(self, best_score: float) -> Sequence[Pass]:
        """Return the passes for a frame in which `poses` now reach `best_score`."""
        if self.new_fraction > MAX_NEW_FRACTION:
            return NEW_SCENE_PASSES if self.is_short else PASSES
        if best_score < MIN_KEPT_SCORE * self.best_score:  # as when their object has turned
            return [Pass(1, 1)]
        seed_effort = max(STREAM_EFFORT, self.new_fraction)
        if not self.poses:
            return [Pass(seed_effort, STREAM_EFFORT)]
        seed_effort *= self.frame_number % SEEDING_PERIOD == 0 or seed_effort > STREAM_EFFORT
        return Pass(seed_effort, STREAM_EFFORT), Pass(0.5, 0.5)
