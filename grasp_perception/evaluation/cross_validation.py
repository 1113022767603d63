"""Five-fold cross-validation, and a cache of results so that an interrupted study resumes."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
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


def cross_validate(
    recipe: Recipe,
    frames: Sequence[LabeledFrame],
    split: Split,
    folder: Path,
    device: str,
    extra: Sequence[LabeledFrame] = (),
    init: Path | None = None,
) -> list[FrameEvaluation]:
    """Return each frame's evaluation by the model of the fold that held it out.

    The arguments are those of `trained_folds`.
    """
    return [
        outcome
        for weights, held_out in trained_folds(recipe, frames, split, folder, device, extra, init)
        for outcome in evaluate_frames(held_out, weights=weights, device=device)
    ]


def accuracy_by_split(
    recipe: Recipe,
    frames: Sequence[LabeledFrame],
    splits: Sequence[Split],
    folder: Path,
    device: str,
) -> dict[str, float]:
    """Return a table's row: the recipe's cross-validated top-1 accuracy for each split."""
    runs = {split: cross_validate(recipe, frames, split, folder, device) for split in splits}
    return {f"{s}-wise": sum(it.standard for it in run) / len(run) for s, run in runs.items()}


def trained_folds(
    recipe: Recipe,
    frames: Sequence[LabeledFrame],
    split: Split,
    folder: Path,
    device: str,
    extra: Sequence[LabeledFrame] = (),
    init: Path | None = None,
) -> Iterator[tuple[Path, list[LabeledFrame]]]:
    """Train each fold, and yield the path of its weights and its held-out frames.

    Weights that are already in `folder` are reused. Every fold also trains on the `extra` frames,
    and starts from the weights `init`.
    """
    _check_unseen(frames, extra, init)
    for number, fold in enumerate(make_folds(frames, split), start=1):
        log.info("fold %d of %d: %d frames held out", number, NUM_FOLDS, len(fold.test))
        train = [*fold.train, *extra]
        run = fingerprint(describe_training(recipe, train, init))
        weights = folder / f"{recipe.model}-{split}{number}-{run}.safetensors"
        if not weights.exists():
            train_detector(recipe, train, weights, device, init)
        yield weights, fold.test


def _check_unseen(
    frames: Sequence[LabeledFrame], extra: Sequence[LabeledFrame], init: Path | None
) -> None:
    """Raise GraspError if `extra` or `init` would leak any of the frames into training."""
    if {frame.folder.resolve() for frame in frames} & {frame.folder.resolve() for frame in extra}:
        raise GraspError("a folder is both --data and --extra, so it cannot be held out. Drop one.")
    if init and (seen := leaked_frames(read_weights(init).training, frames)):
        raise GraspError(
            f"{init} was trained on {seen[0].files.name}, which a fold must hold out. "
            "Start from weights that have seen none of --data."
        )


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
