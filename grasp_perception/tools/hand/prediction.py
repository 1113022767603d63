"""The quality model's outputs, and how they combine into the quality that ranks a hand's poses."""

from typing import NamedTuple

import numpy as np

from ...utils.arrays import Array

CORRECTION_UNITS = np.array([0.01, 0.005, 0.2])  # meters along X and Y, and radians about Z
PREFERENCE_WEIGHT = 0.45  # preference orders grasps that all work, and must not outweigh a risk
GRIP_WEIGHT = 2  # so that preference does not outweigh a doubtful grip either
RISK_WEIGHT = 4  # a failed grip costs a retry, but a collision does harm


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
        chance = self.free**RISK_WEIGHT * self.grip**GRIP_WEIGHT * self.loose[:, None]
        return np.asarray(chance * self.preference**PREFERENCE_WEIGHT)

    def weighted(self, factor: Array) -> "Prediction":
        """Return the prediction whose `quality` is `factor` times as high, with the same risks."""
        return self._replace(preference=self.preference * factor ** (1 / PREFERENCE_WEIGHT))
