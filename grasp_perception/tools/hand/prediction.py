"""The variants of a hand's pose, the quality model's outputs for them, and their quality."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ...utils.arrays import Array
from ...utils.kernels import as_float32, kernel

# Each pose stands for several: deeper or shallower, shifted along the closing axis, and opened.
DEPTHS_M = np.array([-0.01, -0.005, 0, 0.005, 0.01])
SHIFTS_M = np.array([-0.005, 0, 0.005])
OPENINGS = np.array([0.3, 0.45, 0.6, 0.8, 1])  # fractions of the widest
VARIANTS = np.array(list(product(DEPTHS_M, SHIFTS_M, OPENINGS)))
CORRECTION_UNITS = np.array([0.01, 0.005, 0.2])  # meters along X and Y, and radians about Z
PREFERENCE_WEIGHT = 0.45  # preference orders grasps that all work, and must not outweigh a risk
GRIP_WEIGHT = 2  # so that preference does not outweigh a doubtful grip either
RISK_WEIGHT = 4  # a failed grip costs a retry, but a collision does harm
RISKY, RISKY_WEIGHT = (0.07, 0.1), 0.35  # between these risks a grasp stops being offered


def nearest_variants(openings: Array) -> Array:
    """Return the index (N,) of the unmoved variant that is nearest to each of `openings` (N,)."""
    return np.abs(VARIANTS - np.outer(openings, (0, 0, 1))[:, None]).sum(axis=2).argmin(axis=1)


class Prediction(NamedTuple):
    """The answer for N poses and their V variants. Training labels have the same form."""

    free: Array  # (N, V): the chance that the hand touches nothing on its way in
    grip: Array  # (N, V): the chance that it then holds one thing
    preference: Array  # (N, V) from 0 to 1: how central, square, deep and upright that grip is
    loose: Array  # (N,): the chance that the thing can be taken, unlike a bin, a rail or an arm
    correction: Array  # (N, 3): the move along X and Y and the yaw that would improve the pose

    @property
    def quality(self) -> Array:
        """(N, V) from 0 to 1. It ranks grasps, and the model's calibration makes it a chance."""
        liking = as_float32(self.preference**PREFERENCE_WEIGHT)
        return _quality(*map(as_float32, (self.free, self.grip, self.loose)), liking)

    def weighted(self, factor: Array) -> "Prediction":
        """Return the prediction whose `quality` is `factor` times as high, with the same risks."""
        return self._replace(preference=self.preference * factor ** (1 / PREFERENCE_WEIGHT))


@kernel
def _quality(free: Array, grip: Array, loose: Array, liking: Array) -> Array:
    quality = np.empty_like(free)
    for n in range(len(free)):
        for v in range(free.shape[1]):
            risky = min(max((1 - RISKY[0] - free[n, v]) / (RISKY[1] - RISKY[0]), 0), 1)
            chance = free[n, v] ** RISK_WEIGHT * grip[n, v] ** GRIP_WEIGHT * loose[n]
            quality[n, v] = chance * (1 - (1 - RISKY_WEIGHT) * risky) * liking[n, v]
    return quality
