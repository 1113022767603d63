"""The quality model: a small network that scores hand poses, and the file that holds it."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...detectors.weights import QUALITY_FORMAT, ScoreCalibration, Weights, read_weights
from ...errors import GraspError, error_context
from ...utils.arrays import Array, logit
from ..backend import CPU, EXPORT, Backend, DeviceArray
from .adaptation import Adaptation

SHIPPED_QUALITY_MODEL = Path(__file__).with_name("quality.safetensors")
INPUTS = {"features": "hand grids, version 1"}  # a file is refused if it was trained on others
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


class QualityModel:
    """Runs a quality model's file: its export on the CPU, or its float tensors on a GPU."""

    def __init__(self, weights: Weights, backend: Backend = CPU) -> None:
        if weights.preprocessing != INPUTS or EXPORT not in weights.tensors:
            raise GraspError(
                f"it holds no network for {INPUTS['features']}, which this release computes. "
                "Train it again with `grasp_perception train quality`."
            )
        self.backend, self._network = backend, backend.quality_network(weights)
        curve = weights.calibration.get("curve")
        self._calibration = ScoreCalibration.model_validate(curve) if curve else None
        learned = weights.calibration.get("adaptation")
        self.adaptation = Adaptation.model_validate(learned) if learned else None

    def __call__(self, features: DeviceArray) -> Prediction:
        """Return the prediction for float32 features (FEATURES, N) on the backend."""
        outputs = self._network(features)
        chances = 0.5 + 0.5 * np.tanh(0.5 * outputs[:, :-3])  # the sigmoid, with no overflow
        free, grip, preference = chances[:, :-1].reshape(len(chances), 3, -1).swapaxes(0, 1)
        return Prediction(
            free, grip, preference, chances[:, -1], outputs[:, -3:] * CORRECTION_UNITS
        )

    def probability(self, quality: Array) -> Array:
        """Return the chance that a simulated pick succeeds, for values of `Prediction.quality`."""
        if self._calibration is None:
            return quality
        return self._calibration.probability(np.full(len(quality), 0.5), logit(quality))


def load_quality_model(path: Path | None, device: str = "cpu") -> QualityModel:
    """Return the model in a file from `train quality`, or else the shipped one.

    `device` is `cpu`, or the name of a GPU that works.
    """
    if path is None:
        return _shipped(device)
    weights, backend = read_weights(path, QUALITY_FORMAT), CPU
    if device != "cpu":
        from ..torch_backend import TorchBackend

        backend = TorchBackend(device)
    with error_context(path):
        return QualityModel(weights, backend)


@cache
def _shipped(device: str) -> QualityModel:
    return load_quality_model(SHIPPED_QUALITY_MODEL, device)
