"""The rectangle metric (Jiang et al., 2011), on the top grasp of whole frames."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tqdm import tqdm

from ..data.dataset import LabelledFrame
from ..pipeline import GraspPipeline
from ..rectangle import Rectangle


class Criterion(NamedTuple):
    jaccard: float
    degrees: float

    def accepts(self, found: Rectangle | None, labels: Iterable[Rectangle]) -> bool:
        """Whether any label is close enough. No answer is a miss."""
        return found is not None and any(
            found.angle_to(label) <= math.radians(self.degrees)
            and found.jaccard(label) > self.jaccard
            for label in labels
        )


STANDARD, STRICT = Criterion(0.25, 30), Criterion(0.4, 15)


@dataclass(frozen=True)
class Outcome:
    frame: LabelledFrame
    standard: bool
    strict: bool


def score_frames(frames: Sequence[LabelledFrame], **settings: object) -> list[Outcome]:
    """Frames with no good rectangle are left out, since no answer could match."""
    pipeline = GraspPipeline(gripper="none", max_grasps=1, **settings)
    outcomes = []
    for frame in tqdm([f for f in frames if f.rectangles], "scoring", unit="frame", leave=False):
        best = next((grasp.rectangle for grasp in pipeline.detect(frame.files.read())), None)
        verdicts = (criterion.accepts(best, frame.rectangles) for criterion in (STANDARD, STRICT))
        outcomes.append(Outcome(frame, *verdicts))
    return outcomes
