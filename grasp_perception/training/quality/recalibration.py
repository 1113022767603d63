"""Fits the correction of the quality model's risk, on scenes that it was not trained on."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from ...detectors.weights import Weights
from ...tools.hand.prediction import VARIANTS
from ...tools.hand.quality import QualityModel
from ...tools.hand.recalibration import RECALIBRATION, unseen_measures
from ...utils.arrays import Array, logit, sigmoid
from .samples import LABEL_SCALE, Samples


def recalibrate(weights: Weights, samples: Samples) -> Weights:
    """Return a model that has no correction yet, with the one that fits these held-out samples."""
    model = QualityModel(weights)
    parts = map(model, np.array_split(samples.features, len(samples.features) // 1024 + 1))
    free, grip = np.concatenate([each[:2] for each in parts], axis=1)
    # Only the variant that a hand would take counts, and only as far as it looks good.
    taken = np.arange(len(free)), (free * grip).argmax(axis=1)
    belief, own = np.square(free * grip)[taken], logit(free[taken])
    labels = samples.labels[:, : len(VARIANTS)][taken] / LABEL_SCALE
    inputs = np.column_stack([own, unseen_measures(samples.features)])

    def nll(values: Array) -> tuple[float, Array]:
        logits = own + inputs @ values
        value = belief @ (np.logaddexp(0, logits) - labels * logits)
        gradient = belief * (sigmoid(logits) - labels) @ inputs
        return value + 10 * values @ values, gradient + 20 * values  # few samples change little

    coefficients = minimize(nll, np.zeros(inputs.shape[1]), jac=True).x.astype("f4")
    training = {**weights.training, RECALIBRATION: {"samples": len(labels)}}
    return replace(
        weights, tensors={**weights.tensors, RECALIBRATION: coefficients}, training=training
    )
