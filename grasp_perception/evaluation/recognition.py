"""Recognition: is a given rectangle a good grasp? Nested five-fold, as in section 5.3.4."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.svm import SVC
from tqdm import tqdm

from ..arrays import Array
from ..data.dataset import LabelledFrame
from ..data.groups import Split, groups_of
from ..errors import GraspError
from ..training.provenance import describe_training
from ..training.recipe import SparseRecipe
from ..training.sparse.dictionaries import natural_coder
from ..training.sparse.encoding import Dictionary, choose_coder, fit_dictionary, make_encoder
from ..training.sparse.lessons import Lesson, labelled_crops, read_lessons
from ..training.sparse.svm import scaling
from .folds import FOLDS, make_folds
from .ledger import remembered

Key = TypeVar("Key")
C_VALUES = [1, 10, 100, 1000]


def recognition_accuracies(
    cells: dict[Key, list[SparseRecipe]],
    frames: Sequence[LabelledFrame],
    split: Split,
    folder: Path,
    device: torch.device,
) -> dict[Key, float]:
    """The share of labels judged rightly. The inner folds choose C, and one of a cell's recipes."""
    lessons = dict(zip(frames, read_lessons(frames), strict=True))
    verdicts: dict[Key, list[bool]] = {key: [] for key in cells}
    for number, fold in enumerate(make_folds(frames, split), start=1):
        train, test = ([lessons[frame] for frame in part] for part in fold)
        groups = groups_of(fold.train, split)
        outer = OuterFold(train, groups, test, device)
        data = [describe_training(next(iter(cells.values()))[0], part)["data"] for part in fold]
        partition = np.unique(groups, return_inverse=True)[1].tolist()
        for key, recipes in tqdm(cells.items(), f"fold {number} of {FOLDS}", leave=False):
            question = "recognition", [recipe.model_dump() for recipe in recipes], data, partition
            verdicts[key] += remembered(folder, question, partial(outer.verdicts, recipes))
    return {key: float(np.mean(right)) for key, right in verdicts.items()}


class OuterFold:
    """Everything is fitted on `train`. Recipes with a dictionary or coder in common share it."""

    def __init__(
        self, train: list[Lesson], groups: list[str], test: list[Lesson], device: torch.device
    ) -> None:
        self._train, self._good = labelled_crops(train)
        self._test, self._truth = labelled_crops(test)
        self._device = device
        self._inner = _inner_folds(self._good, np.repeat(groups, [it.labels for it in train]))
        self._dictionaries: dict[object, Dictionary] = {}
        self._results: dict[object, tuple[float, list[bool]]] = {}

    def verdicts(self, recipes: list[SparseRecipe]) -> list[bool]:
        """Whether each test label is judged rightly, by the recipe that the inner folds favour."""
        return max(map(self._result, recipes), key=lambda result: result[0])[1]

    def _result(self, recipe: SparseRecipe) -> tuple[float, list[bool]]:
        learning = recipe.dictionary, recipe.atoms, recipe.whiten, natural_coder(recipe)
        coding = learning, choose_coder(recipe)
        if learning not in self._dictionaries:
            self._dictionaries[learning] = fit_dictionary(self._train, recipe, self._device)
        if coding not in self._results:
            encoder = make_encoder(self._dictionaries[learning], recipe)
            self._results[coding] = self._classify(
                *map(encoder.of_crops, (self._train, self._test))
            )
        return self._results[coding]

    def _classify(self, train: Array, test: Array) -> tuple[float, list[bool]]:
        mean, scale = scaling(train)
        train, test = (train - mean) * scale, (test - mean) * scale
        # With fewer labels than features, a linear SVM is fastest on their inner products.
        search = GridSearchCV(SVC(kernel="precomputed"), {"C": C_VALUES}, cv=self._inner)
        search.fit(train @ train.T, self._good)
        guesses = search.predict(test @ train.T) if len(test) else self._truth
        return search.best_score_, (guesses == self._truth).tolist()


def _inner_folds(good: Array, groups: Array) -> list[tuple[Array, Array]]:
    if min(len(set(groups[good])), len(set(groups[~good]))) < FOLDS:
        raise GraspError(
            f"nested folds need good and bad rectangles in {FOLDS} of each outer fold's images "
            "or objects. Add labelled frames."
        )
    return list(StratifiedGroupKFold(FOLDS).split(good, good, groups))
