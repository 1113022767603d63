"""The quality model: a small network that scores hand poses, and the file that holds it."""

from functools import cache
from pathlib import Path

import numpy as np

from ...detectors.weights import NEUTRAL, QUALITY_FORMAT, ScoreCalibration, Weights, read_weights
from ...errors import GraspError, error_context
from ...geometry.poses import Poses
from ...gripper import Gripper
from ..backend import CPU, EXPORT, Backend, DeviceArray
from ..query import Query
from .adaptation import Adaptation, grasp_cues
from .features import grasp_features
from .prediction import CORRECTION_UNITS, Prediction

SHIPPED_QUALITY_MODEL = Path(__file__).with_name("quality.safetensors")
INPUTS = {"features": "hand grids, version 1"}  # a file is refused if it was trained on others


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
        self.calibration = ScoreCalibration.model_validate(curve) if curve else NEUTRAL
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

    def predict(self, gripper: Gripper, query: Query, poses: Poses) -> Prediction:
        """Return the prediction, with what a log of picks adds, for poses from `facing_camera`."""
        prediction = self(grasp_features(query, poses, gripper, self.backend))
        if self.adaptation is None:
            return prediction
        cues = grasp_cues(query.scene, poses, gripper, prediction)
        return prediction.weighted(self.adaptation.factor(cues))


def load_quality_model(path: Path | None, device: str = "cpu") -> QualityModel:
    """Return the model in a file from `train quality`, or else the shipped one.

    `device` is `cpu`, or the name of a GPU that works.
    """
    if path is None:
        return _shipped(device)
    weights, backend = read_weights(path, QUALITY_FORMAT), CPU
    if device != "cpu":
        from .torch_backend import TorchBackend

        backend = TorchBackend(device)
    with error_context(path):
        return QualityModel(weights, backend)


@cache
def _shipped(device: str) -> QualityModel:
    return load_quality_model(SHIPPED_QUALITY_MODEL, device)
