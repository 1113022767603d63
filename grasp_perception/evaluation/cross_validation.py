"""Five-fold cross-validation, and a cache of results so that an interrupted study resumes."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from ..data.dataset import LabeledFrame
from ..data.object_ids import Split, split_groups
from ..detectors.weights import read_weights
from ..errors import GraspError, error_context
from ..training.leakage import leaked_frames
from ..training.provenance import describe_training, fingerprint
from ..training.recipe import Recipe
from ..training.run import train_detector
from ..utils.files import check_writable, write_atomically
from ..utils.text import read_json
from .metrics import FrameEvaluation, evaluate_frames

log = logging.getLogger(__name__)

NUM_FOLDS = 5


T = TypeVar("T")


class Fold(NamedTuple):
    """The frames to train on and the frames to test on, in one round of cross-validation."""

    train: list[LabeledFrame]
    test: list[LabeledFrame]


def make_folds(frames: Sequence[LabeledFrame], split: Split) -> list[Fold]:
    """Return five folds. Every frame is tested once, and each folder is spread evenly over them.

    With the split `object`, all frames of an object are in one fold, whichever folders hold them.
    """
    groups = split_groups(frames, split)
    folders = [str(frame.folder) for frame in frames]
    if len(set(groups)) < NUM_FOLDS or max(map(folders.count, set(folders))) < NUM_FOLDS:
        raise GraspError(
            f"{NUM_FOLDS} folds need a folder of at least {NUM_FOLDS} frames and "
            f"{NUM_FOLDS} {split}s in all, and there are {len(set(groups))} {split}s. "
            "Add labeled frames."
        )
    splitter = StratifiedGroupKFold(NUM_FOLDS, shuffle=True, random_state=0)
    return [
        Fold([frames[index] for index in train], [frames[index] for index in test])
        for train, test in splitter.split(np.zeros(len(frames)), folders, groups)
    ]


@dataclass(frozen=True)
class CrossValidation:
    """Trains and scores recipes in folds of the frames. Weights in `folder` are reused."""

    frames: Sequence[LabeledFrame]
    folder: Path
    device: str
    extra: Sequence[LabeledFrame] = ()  # every fold also trains on these
    init: Path | None = None  # and starts from these weights

    def __post_init__(self) -> None:
        """Raise GraspError if `extra` or `init` would leak any of the frames into training."""
        if {it.folder.resolve() for it in self.frames} & {it.folder.resolve() for it in self.extra}:
            raise GraspError(
                "a folder is both --data and --extra, so it cannot be held out. Drop one."
            )
        if self.init and (seen := leaked_frames(read_weights(self.init).training, self.frames)):
            raise GraspError(
                f"{self.init} was trained on {seen[0].files.name}, which a fold must hold out. "
                "Start from weights that have seen none of --data."
            )

    def train(self, recipe: Recipe, split: Split) -> Iterator[tuple[Path, list[LabeledFrame]]]:
        """Train each fold, and yield the path of its weights and its held-out frames."""
        for number, fold in enumerate(make_folds(self.frames, split), start=1):
            log.info("fold %d of %d: %d frames held out", number, NUM_FOLDS, len(fold.test))
            train = [*fold.train, *self.extra]
            run = fingerprint(describe_training(recipe, train, self.init))
            weights = self.folder / f"{recipe.model}-{split}{number}-{run}.safetensors"
            if not weights.exists():
                train_detector(recipe, train, weights, self.device, self.init)
            yield weights, fold.test

    def evaluate(self, recipe: Recipe, split: Split) -> list[FrameEvaluation]:
        """Return each frame's evaluation by the model of the fold that held it out."""
        return [
            outcome
            for weights, held_out in self.train(recipe, split)
            for outcome in evaluate_frames(held_out, weights=weights, device=self.device)
        ]

    def accuracies(self, recipe: Recipe, splits: Sequence[Split]) -> dict[str, float]:
        """Return a table's row: the recipe's top-1 accuracy for each split."""
        runs = {split: self.evaluate(recipe, split) for split in splits}
        return {f"{s}-wise": sum(it.standard for it in run) / len(run) for s, run in runs.items()}


def cached_result(folder: Path, key: object, compute: Callable[[], T]) -> T:
    """Return the result stored in `folder` for `key`, calling `compute` first if there is none.

    The key and the result must both be serializable as JSON.
    """
    path = folder / f"result-{fingerprint(key)}.json"
    if not path.exists():
        check_writable(path)
        write_atomically(path, json.dumps(compute()).encode())
    with error_context(path):
        try:
            stored: T = read_json(path)
        except GraspError as error:
            raise GraspError("this result is damaged. Delete it to compute it again.") from error
    return stored
