"""Trains on four folds and scores the fifth, five times."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..data.dataset import LabelledFrame
from ..training.provenance import describe_training, fingerprint
from ..training.recipe import Recipe
from ..training.run import train
from .folds import FOLDS, Split, make_folds
from .metric import Outcome, score_frames

log = logging.getLogger(__name__)


def cross_validate(
    recipe: Recipe, frames: Sequence[LabelledFrame], split: Split, folder: Path, device: str
) -> list[Outcome]:
    return [
        outcome
        for weights, unseen in trained_folds(recipe, frames, split, folder, device)
        for outcome in score_frames(unseen, weights=weights, device=device)
    ]


def trained_folds(
    recipe: Recipe, frames: Sequence[LabelledFrame], split: Split, folder: Path, device: str
) -> Iterator[tuple[Path, list[LabelledFrame]]]:
    """Each fold's weights and held-out frames. Weights that are in `folder` already are reused."""
    for number, fold in enumerate(make_folds(frames, split), start=1):
        log.info("fold %d of %d: %d frames held out", number, FOLDS, len(fold.test))
        run = fingerprint(describe_training(recipe, fold.train))
        weights = folder / f"{recipe.model}-{split}{number}-{run}.safetensors"
        if not weights.exists():
            train(recipe, fold.train, weights, device)
        yield weights, fold.test
