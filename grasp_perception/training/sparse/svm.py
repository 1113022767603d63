"""A linear SVM as one plain vector."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from ...arrays import Array


def fit_svm(features: Array, good: Array, c: float) -> Array:
    """A weight for each feature as given, then the bias."""
    mean, scale = scaling(features)
    used = scale > 0  # the triangle coder has no negative half
    svm = LinearSVC(C=c, dual=True, tol=0.05, max_iter=300, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm.fit((features[:, used] - mean[used]) * scale[used], good)
    weights = np.zeros(features.shape[1])
    weights[used] = svm.coef_[0] * scale[used]
    return np.append(weights, svm.intercept_[0] - weights @ mean).astype(np.float32)


def scaling(features: Array) -> tuple[Array, Array]:
    """A mean and a scale that give the features equal say and about unit length, whatever the
    coder, so that one range of C suits all. A constant feature gets the scale 0."""
    variance = features.var(axis=0)
    used = variance > 1e-6 * variance.mean()
    damped = (variance + 0.1 * variance.mean()) * used.sum()
    return features.mean(axis=0), used / np.sqrt(damped + 1e-12)
