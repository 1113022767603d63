"""The rectangle metric (Jiang et al., 2011) on the top grasp of whole frames, and its reports."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from ..data.dataset import LabeledFrame
from ..detectors.loading import read_model, weights_path
from ..grasp import Rectangle
from ..pipeline import GraspPipeline
from ..settings import Settings
from ..training.leakage import leaked_frames

log = logging.getLogger(__name__)


class RectangleCriterion(NamedTuple):
    """A match has a Jaccard index above `jaccard`, and an angle error of at most `degrees`."""

    jaccard: float
    degrees: float

    def accepts(self, found: Rectangle | None, labels: Iterable[Rectangle]) -> bool:
        """Return whether `found` matches any label. None, for no grasp, is a miss."""
        return found is not None and any(
            found.angle_to(label) <= math.radians(self.degrees)
            and found.jaccard(label) > self.jaccard
            for label in labels
        )


STANDARD_CRITERION, STRICT_CRITERION = RectangleCriterion(0.25, 30), RectangleCriterion(0.4, 15)


@dataclass(frozen=True)
class FrameEvaluation:
    """Whether a frame's top grasp matches a label, by the standard and the strict criterion."""

    frame: LabeledFrame
    standard: bool
    strict: bool
    prediction: Rectangle | None = None  # the top grasp, if there was one


def evaluate_frames(frames: Sequence[LabeledFrame], **settings: Any) -> list[FrameEvaluation]:
    """Detect each frame's top rectangle without a gripper, and compare it with the labels.

    `settings` go to `GraspPipeline`. Frames with no good label are left out, because nothing could
    match. A warning is logged if the weights were trained on any of the frames.
    """
    pipeline = GraspPipeline(gripper="none", max_grasps=1, **settings)
    scored = [frame for frame in frames if frame.rectangles]
    weights = weights_path(Settings(**settings))
    if leaked := leaked_frames(read_model(weights)[0].training, scored):
        log.warning(
            f"warning: {weights} was trained on {len(leaked)} of these {len(scored)} scenes, such "
            f"as {leaked[0].files.name}, so its score overstates how it does on new ones. "
            "Score other frames, or cross-validate a recipe."
        )
    outcomes = []
    for frame in tqdm(scored, "scoring", unit="frame", leave=False):
        best = next((grasp.rectangle for grasp in pipeline.detect(frame.files.read())), None)
        standard, strict = (
            it.accepts(best, frame.rectangles) for it in (STANDARD_CRITERION, STRICT_CRITERION)
        )
        outcomes.append(FrameEvaluation(frame, standard, strict, best))
    return outcomes


def summarize_accuracy(folder: Path, outcomes: Sequence[FrameEvaluation]) -> dict[str, Any]:
    """Return a folder's top-1 accuracies, from 0 to 1, and its missed frames, ready for JSON."""
    return {
        "folder": str(folder),
        "frames": len(outcomes),
        "top1": sum(outcome.standard for outcome in outcomes) / len(outcomes),
        "top1_strict": sum(outcome.strict for outcome in outcomes) / len(outcomes),
        "missed": sorted(o.frame.files.name for o in outcomes if not o.standard),
    }


def format_accuracy(folder: Path, outcomes: Sequence[FrameEvaluation]) -> str:
    """Return a folder's top-1 accuracies as text, with 95% Wilson confidence intervals."""
    from scipy.stats import binomtest  # slow to import

    text = [str(folder)]
    for criterion, hits in (
        (STANDARD_CRITERION, sum(outcome.standard for outcome in outcomes)),
        (STRICT_CRITERION, sum(outcome.strict for outcome in outcomes)),
    ):
        low, high = binomtest(hits, len(outcomes)).proportion_ci(method="wilson")
        text.append(
            f"  top-1 at Jaccard {criterion.jaccard:.2f} and {criterion.degrees}°: "
            f"{hits / len(outcomes):.1%} ({hits} of {len(outcomes)}; "
            f"95% interval {low:.1%} to {high:.1%})"
        )
    return "\n".join(text)
