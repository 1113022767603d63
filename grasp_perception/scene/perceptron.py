"""A perceptron with one hidden layer, which is small enough to run inside a kernel."""

from typing import NamedTuple

import numpy as np

from ..utils.arrays import Array
from ..utils.kernels import inlined


class Perceptron(NamedTuple):
    """Maps F features to a logit. Each row of weights ends with its bias."""

    hidden: Array  # (H, F + 1)
    output: Array  # (H + 1,)

    def __call__(self, features: Array) -> Array:
        """Return the logits (N,) for features (N, F)."""
        hidden = (features @ self.hidden[:, :-1].T + self.hidden[:, -1]).clip(0)
        return np.asarray(hidden @ self.output[:-1] + self.output[-1])

    def shifted(self, logit: float) -> "Perceptron":
        """Return the perceptron whose logits are higher by so much."""
        return self._replace(output=np.r_[self.output[:-1], self.output[-1] + logit])


@inlined
def perceptron_logit(hidden: Array, output: Array, features: Array) -> float:
    """Return the logit of a `Perceptron` for features (F,)."""
    logit = output[-1]
    for unit, weights in enumerate(hidden):
        total = weights[-1]
        for k in range(len(features)):
            total += weights[k] * features[k]
        logit += output[unit] * max(total, 0.0)
    return logit
