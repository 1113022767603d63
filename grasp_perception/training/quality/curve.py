"""The logistic curve from scores to the chance of a pick."""

import numpy as np
from scipy.optimize import minimize

from ...detectors.weights import ScoreCalibration
from ...utils.arrays import Array, logit

MIN_PICKS = 20


def fit_score_calibration(scores: Array, lifted: Array) -> ScoreCalibration:
    """Return the likeliest curve for the picks' scores and outcomes. It keeps any ranking.

    An outcome may also be a chance, between 0 and 1.
    """

    def nll(values: Array) -> float:
        logits = values[0] * logit(scores) + values[1]
        prior = 0.5 * np.square(values - (1, 0)).sum()
        return float(prior + (np.logaddexp(0, logits) - lifted * logits).sum())

    return ScoreCalibration.logistic(*minimize(nll, (1, 0), bounds=[(0.1, None), (None, None)]).x)
