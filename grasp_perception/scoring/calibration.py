"""From a detector's score and the judge's odds to the chance that a simulated pick succeeds."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from ..arrays import Array, sigmoid


class Calibration(BaseModel):
    """The chance that this is a loose object, times the chance that the grip holds.

    The defaults, for weights with no calibration, multiply the two models' own estimates.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    loose_gain: float = 1.0
    loose_bias: float = 0.0
    hold_gain: float = 1.0
    hold_bias: float = 0.0
    hold_detector_gain: float = 0.0

    def chance(self, scores: Array, odds: Array) -> Array:
        seen = -np.log(1 / scores.clip(1e-4, 1 - 1e-4) - 1)
        loose = sigmoid(self.loose_gain * seen + self.loose_bias)
        return loose * sigmoid(
            self.hold_gain * odds + self.hold_detector_gain * seen + self.hold_bias
        )
