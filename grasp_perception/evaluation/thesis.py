"""Reproduces the tables of chapter 5 of Trottier's thesis, at its full settings.

An interrupted run resumes from the results in its folder.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..data.dataset import LabeledFrame
from ..training.recipe import Recipe, SparseRecipe, read_recipe
from .cross_validation import NUM_FOLDS, CrossValidation, make_folds
from .studies import SPLITS, SparseStudy, StudyTable

EPOCHS = 200
NETWORKS = "thesis_resnet", "alexnet"


def thesis_tables(
    frames: Sequence[LabeledFrame], folder: Path, device: str
) -> Iterator[tuple[str, StudyTable]]:
    """Compute and yield each table with its title, the quickest first."""
    for split in SPLITS:  # refuse data that cannot be split now, not after hours of training
        make_folds(frames, split)
    recipes = [thesis_recipe(name, len(frames)) for name in NETWORKS]
    folds = CrossValidation(frames, folder, device)
    yield "Detection by networks", {it.model: folds.accuracies(it, SPLITS) for it in recipes}
    sparse = read_recipe("sparse")
    assert isinstance(sparse, SparseRecipe)
    study = SparseStudy(sparse, frames, None, True, folder, device)
    yield "Recognition by dictionary and coder", study.pairings()
    yield "Recognition by the number of atoms", study.atoms()
    yield "Detection by dictionaries", study.detection()


def thesis_recipe(name: str, frames: int) -> Recipe:
    """Return the recipe `name` with the thesis's settings, for a dataset of `frames` frames.

    An epoch is one pass over a fold's training frames, and each crop is at the image's middle.
    """
    recipe = read_recipe(
        name, epochs=EPOCHS, crop_centre="image", max_rotation_degrees=15, validation_share=0
    )
    assert not isinstance(recipe, SparseRecipe)
    steps = math.ceil(frames * (NUM_FOLDS - 1) / NUM_FOLDS / recipe.batch_size)
    return recipe.model_copy(update={"steps_per_epoch": steps})
