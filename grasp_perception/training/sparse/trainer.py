"""Trains the sparse detector: first the dictionary, then the prefilter, then the SVM.

The prefilter and the SVM are refitted on their own false positives (hard negative mining).
"""

import logging
import warnings
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC
from tqdm import tqdm

from ...detectors.sparse.detector import MAX_PREFILTERED_WINDOWS, prefilter_windows, refine_windows
from ...detectors.sparse.features import SparseEncoder
from ...detectors.sparse.model import SparseModel
from ...detectors.sparse.prefilter import JAW_FEATURES, Prefilter, prefilter_features
from ...detectors.sparse.windows import WINDOW_SIDES_PX
from ...simulation.scenes import random_scene
from ...utils.arrays import Array
from ..recipe import SparseRecipe
from .dictionaries import fit_dictionary, make_encoder
from .samples import (
    Sample,
    background_features,
    is_safe_negative,
    jitter_windows,
    labeled_crops,
    make_sample,
    random_windows,
)

log = logging.getLogger(__name__)


PREFILTER_ROUNDS = 4  # of mining, alternately on the whole frame and on the background
PREFILTER_C = 1.0
# Favors wider jaws. A narrow window sees little that could lower its score, so it wins too often.
JAW_BONUS = 0.8 * np.log(WINDOW_SIDES_PX.clip(max=50) / 30)


class TrainingSet:
    """The features and classes of the windows collected so far. `encode` computes features."""

    def __init__(self, encode: Callable[[Sample, Array], Array]) -> None:
        self._encode = encode
        self._features: list[Array] = []
        self._good: list[bool] = []

    def add(self, sample: Sample, windows: Array, good: bool) -> None:
        """Add a sample's windows (N, 5), all as good or all as bad."""
        self._features.append(self._encode(sample, windows))
        self._good += [good] * len(windows)

    def add_negatives(self, sample: Sample, windows: Array, max_count: int | None = None) -> None:
        """Add as bad the first `max_count` of the windows that resemble no good label."""
        self.add(sample, windows[is_safe_negative(windows, sample.good)][:max_count], good=False)

    def fit(self, c: float) -> Array:
        """Return the weights and bias of a linear SVM with the penalty `c`."""
        return fit_svm(np.concatenate(self._features), np.array(self._good), c)


def train_sparse(real: Sequence[Sample], recipe: SparseRecipe, device: torch.device) -> SparseModel:
    """Return a model trained on the `real` samples and on the recipe's rendered scenes."""
    log.info("learning %d atoms by %s, on %s", recipe.atoms, recipe.dictionary, device)
    encoder = make_encoder(fit_dictionary(labeled_crops(real)[0], recipe, device), recipe)
    rendered = (make_sample(*random_scene(seed), ()) for seed in range(recipe.rendered_scenes))
    samples, random = [*real, *rendered], np.random.default_rng(recipe.seed)
    prefilter = _train_prefilter(samples, random, device)
    return _train_svm(samples, encoder, prefilter, recipe, random)


def _train_prefilter(
    samples: Sequence[Sample], random: np.random.Generator, device: torch.device
) -> Array:
    """Return the prefilter's weights, followed by its bias."""
    examples = TrainingSet(lambda it, windows: prefilter_features(it.coarse_features, windows))
    for sample in samples:
        examples.add(sample, jitter_windows(sample.good, 40, random), good=True)
        examples.add_negatives(sample, random_windows(sample, 80, random))
    for round_index in tqdm(range(PREFILTER_ROUNDS), "prefilter", leave=False):
        prefilter = Prefilter(examples.fit(PREFILTER_C), device)
        for sample in samples:
            coarse = background_features(sample) if round_index % 2 else sample.coarse_features
            count = 20 if round_index % 2 else 60
            examples.add_negatives(sample, prefilter_windows(coarse, prefilter, count))
    weights = examples.fit(PREFILTER_C)
    weights[JAW_FEATURES] += JAW_BONUS
    return weights


def _train_svm(
    samples: Sequence[Sample],
    encoder: SparseEncoder,
    prefilter_weights: Array,
    recipe: SparseRecipe,
    random: np.random.Generator,
) -> SparseModel:
    """Return the whole model, after fitting its SVM and `recipe.epochs` rounds of mining."""
    prefilter = Prefilter(prefilter_weights, encoder.atoms.device)
    examples = TrainingSet(lambda sample, windows: encoder.encode_windows(sample.pyramid, windows))
    prefiltered = [
        (sample, prefilter_windows(sample.coarse_features, prefilter, 150)) for sample in samples
    ]
    for sample, windows in tqdm(prefiltered, "coding", unit="frame", leave=False):
        good = jitter_windows(sample.good, 16, random)
        good[:, 2] += np.pi * random.integers(2, size=len(good))  # the same grasp, upside down
        examples.add(sample, good, good=True)
        examples.add(sample, jitter_windows(sample.bad, len(sample.bad), random), good=False)
        examples.add_negatives(sample, random_windows(sample, 12, random))
        examples.add_negatives(sample, random.permutation(windows), 12)
        background = prefilter_windows(background_features(sample), prefilter, 30)
        examples.add_negatives(sample, random.permutation(background), 5)
    model = SparseModel(encoder, examples.fit(recipe.svm_c), prefilter_weights, recipe.context)
    for epoch in range(1, recipe.epochs + 1):
        for sample, windows in tqdm(prefiltered, f"mining {epoch}", unit="frame", leave=False):
            coarse = sample.coarse_features
            margins = partial(model.margins, sample.pyramid, coarse)
            ranked, found = refine_windows(windows[:MAX_PREFILTERED_WINDOWS], coarse, margins)
            examples.add_negatives(sample, ranked[found > -1], 10)
        model = SparseModel(encoder, examples.fit(recipe.svm_c), prefilter_weights, recipe.context)
    return model


def fit_svm(features: Array, good: Array, c: float) -> Array:
    """Fit a linear SVM to features (N, F) and classes (N,). Return F weights and then the bias.

    The feature scaling is folded into the weights, so they apply to the features as given.
    """
    mean, scale = feature_scaling(features)
    used = scale > 0  # the triangle coder has no negative half
    svm = LinearSVC(C=c, dual=True, tol=0.05, max_iter=300, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        svm.fit((features[:, used] - mean[used]) * scale[used], good)
    weights = np.zeros(features.shape[1])
    weights[used] = svm.coef_[0] * scale[used]
    return np.append(weights, svm.intercept_[0] - weights @ mean).astype(np.float32)


def feature_scaling(features: Array) -> tuple[Array, Array]:
    """Return a mean (F,) and a scale (F,) that standardize features (N, F).

    The scaled features have similar variance and each vector has about unit length, so one range of
    C suits every coder. A constant feature gets the scale 0.
    """
    variance = features.var(axis=0)
    used = variance > 1e-6 * variance.mean()
    damped = (variance + 0.1 * variance.mean()) * used.sum()
    return features.mean(axis=0), used / np.sqrt(damped + 1e-12)
