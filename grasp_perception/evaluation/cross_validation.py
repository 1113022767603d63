"""Trains on four folds and scores the fifth, five times."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..data.dataset import LabelledFrame
from ..data.groups import Split
from ..detectors.weights import read_weights
from ..errors import GraspError
from ..training.familiar import familiar_frames
from ..training.provenance import describe_training, fingerprint
from ..training.recipe import Recipe
from ..training.run import train
from .folds import FOLDS, make_folds
from .metric import Outcome, score_frames

log = logging.getLogger(__name__)


def cross_validate(
    recipe: Recipe,
    frames: Sequence[LabelledFrame],
    split: Split,
    folder: Path,
    device: str,
    extra: Sequence[LabelledFrame] = (),
    init: Path | None = None,
) -> list[Outcome]:
    return [
        outcome
        for weights, unseen in trained_folds(recipe, frames, split, folder, device, extra, init)
        for outcome in score_frames(unseen, weights=weights, device=device)
    ]


def trained_folds(
    recipe: Recipe,
    frames: Sequence[LabelledFrame],
    split: Split,
    folder: Path,
    device: str,
    extra: Sequence[LabelledFrame] = (),
    init: Path | None = None,
) -> Iterator[tuple[Path, list[LabelledFrame]]]:
    """Each fold's weights and held-out frames. Weights that are in `folder` already are reused.

    Every fold also trains on `extra`, and starts from `init`.
    """
    _check_unseen(frames, extra, init)
    for number, fold in enumerate(make_folds(frames, split), start=1):
        log.info("fold %d of %d: %d frames held out", number, FOLDS, len(fold.test))
        lessons = [*fold.train, *extra]
        run = fingerprint(describe_training(recipe, lessons, init))
        weights = folder / f"{recipe.model}-{split}{number}-{run}.safetensors"
        if not weights.exists():
            train(recipe, lessons, weights, device, init)
        yield weights, fold.test


def _check_unseen(
    frames: Sequence[LabelledFrame], extra: Sequence[LabelledFrame], init: Path | None
) -> None:
    if {frame.folder.resolve() for frame in frames} & {frame.folder.resolve() for frame in extra}:
        raise GraspError("a folder is both --data and --extra, so it cannot be held out. Drop one.")
    if init and (seen := familiar_frames(read_weights(init).training, frames)):
        raise GraspError(
            f"{init} was trained on {seen[0].files.name}, which a fold must hold out. "
            "Start from weights that have seen none of --data."
        )
