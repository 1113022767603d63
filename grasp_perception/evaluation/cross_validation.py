"""Trains on four folds and scores the fifth, five times."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ..data.dataset import LabelledFrame
from ..detectors.weights import read_weights
from ..errors import GraspError
from ..training.loop import train
from ..training.provenance import describe_training
from ..training.recipe import Recipe
from .folds import FOLDS, Split, make_folds
from .metric import Outcome, score_frames

log = logging.getLogger(__name__)


def cross_validate(
    recipe: Recipe, frames: Sequence[LabelledFrame], split: Split, folder: Path, device: str
) -> list[Outcome]:
    """Each fold's weights are kept in `folder`, so that a repeated call carries on."""
    outcomes = []
    for number, fold in enumerate(make_folds(frames, split), start=1):
        log.info("fold %d of %d: %d frames held out", number, FOLDS, len(fold.test))
        weights = folder / f"{split}{number}.safetensors"
        if not weights.exists():
            train(recipe, fold.train, weights, device)
        elif read_weights(weights).training != describe_training(recipe, fold.train):
            raise GraspError(
                f"{weights} was trained with another recipe or on other frames. "
                "Delete it, or choose another --folds-dir."
            )
        outcomes += score_frames(fold.test, weights, device)
    return outcomes
