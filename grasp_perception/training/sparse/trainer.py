"""Trains the sparse detector: features, then the screen, then the SVM, on their own mistakes."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from tqdm import tqdm

from ...arrays import Array
from ...detectors.sparse.features import Encoder
from ...detectors.sparse.model import SparseModel
from ...detectors.sparse.screen import JAWS, Screen, screen_features
from ...detectors.sparse.search import SURVIVORS, refine, survivors
from ...detectors.sparse.windows import SIDES
from ...simulation.scenes import random_scene
from ..recipe import SparseRecipe
from .encoding import fit_dictionary, make_encoder
from .lessons import Lesson, labelled_crops, make_lesson
from .mining import background, near_copies, random_windows, surely_bad
from .svm import fit_svm

log = logging.getLogger(__name__)

SCREEN_ROUNDS = 4  # of mining: the whole frame and the background take turns
SCREEN_C = 1.0
# A narrow window sees little that could count against it, and so wins too often.
JAW_BONUS = 0.8 * np.log(SIDES.clip(max=50) / 30)


class Examples:
    """The features of the windows gathered so far."""

    def __init__(self, describe: Callable[[Lesson, Array], Array]) -> None:
        self._describe = describe
        self._features: list[Array] = []
        self._good: list[bool] = []

    def add(self, lesson: Lesson, windows: Array, good: bool) -> None:
        self._features.append(self._describe(lesson, windows))
        self._good += [good] * len(windows)

    def add_suspects(self, lesson: Lesson, windows: Array, most: int | None = None) -> None:
        self.add(lesson, windows[surely_bad(windows, lesson.good)][:most], good=False)

    def fit(self, c: float) -> Array:
        return fit_svm(np.concatenate(self._features), np.array(self._good), c)


def train_sparse(real: Sequence[Lesson], recipe: SparseRecipe, device: torch.device) -> SparseModel:
    log.info("learning %d atoms by %s, on %s", recipe.atoms, recipe.dictionary, device)
    encoder = make_encoder(fit_dictionary(labelled_crops(real)[0], recipe, device), recipe)
    rendered = (make_lesson(*random_scene(seed), ()) for seed in range(recipe.rendered_scenes))
    lessons, random = [*real, *rendered], np.random.default_rng(recipe.seed)
    screen = _train_screen(lessons, random, device)
    return _train_svm(lessons, encoder, screen, recipe, random)


def _train_screen(
    lessons: Sequence[Lesson], random: np.random.Generator, device: torch.device
) -> Array:
    examples = Examples(lambda lesson, windows: screen_features(lesson.sketch, windows))
    for lesson in lessons:
        examples.add(lesson, near_copies(lesson.good, 40, random), good=True)
        examples.add_suspects(lesson, random_windows(lesson, 80, random))
    for turn in tqdm(range(SCREEN_ROUNDS), "screening", leave=False):
        screen = Screen(examples.fit(SCREEN_C), device)
        for lesson in lessons:
            sketch, count = (background(lesson), 20) if turn % 2 else (lesson.sketch, 60)
            examples.add_suspects(lesson, survivors(sketch, screen, count))
    weights = examples.fit(SCREEN_C)
    weights[JAWS] += JAW_BONUS
    return weights


def _train_svm(
    lessons: Sequence[Lesson],
    encoder: Encoder,
    screen_weights: Array,
    recipe: SparseRecipe,
    random: np.random.Generator,
) -> SparseModel:
    screen = Screen(screen_weights, encoder.atoms.device)
    examples = Examples(lambda lesson, windows: encoder.of_windows(lesson.canvas, windows))
    screened = [(lesson, survivors(lesson.sketch, screen, 150)) for lesson in lessons]
    for lesson, windows in tqdm(screened, "coding", unit="frame", leave=False):
        good = near_copies(lesson.good, 16, random)
        good[:, 2] += np.pi * random.integers(2, size=len(good))  # the same grasp, upside down
        examples.add(lesson, good, good=True)
        examples.add(lesson, near_copies(lesson.bad, len(lesson.bad), random), good=False)
        examples.add_suspects(lesson, random_windows(lesson, 12, random))
        examples.add_suspects(lesson, random.permutation(windows), 12)
        examples.add_suspects(
            lesson, random.permutation(survivors(background(lesson), screen, 30)), 5
        )
    model = SparseModel(encoder, examples.fit(recipe.svm_c), screen_weights, recipe.context)
    for epoch in range(1, recipe.epochs + 1):
        for lesson, windows in tqdm(screened, f"mining {epoch}", unit="frame", leave=False):
            margins = partial(model.margins, lesson.canvas, lesson.sketch)
            ranked, found = refine(windows[:SURVIVORS], lesson.sketch, margins)
            examples.add_suspects(lesson, ranked[found > -1], 10)
        model = SparseModel(encoder, examples.fit(recipe.svm_c), screen_weights, recipe.context)
    return model
