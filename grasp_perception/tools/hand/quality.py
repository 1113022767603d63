"""The quality model: a small network that scores hand poses, and the file that holds it."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from ...detectors.networks.onnx_runner import OnnxRunner
from ...detectors.weights import NEUTRAL, QUALITY_FORMAT, ScoreCalibration, Weights, read_weights
from ...errors import GraspError, error_context
from ...geometry.poses import Poses
from ...gripper import Gripper
from ...utils.arrays import Array
from ...utils.kernels import BYTE_SCALE, BYTE_ZERO, as_float32, kernel
from ...utils.threads import in_halves
from ..query import Query
from .adaptation import Adaptation, grasp_cues
from .features import EXPORT_ORDER, INPUT_ORDER, grasp_features
from .prediction import CORRECTION_UNITS, VARIANTS, Prediction
from .recalibration import MEASURES, RECALIBRATION, recalibrated

SHIPPED_QUALITY_MODEL = Path(__file__).with_name("quality.safetensors")
EXPORT = "export"  # the tensor of a quality file that holds the bytes of the network as int8 ONNX
INPUTS = {"features": "hand grids, version 1"}  # a file is refused if it was trained on others
MIN_SPLIT_POSES = 80  # fewer are not worth a second thread


class QualityModel:
    """Runs a quality model's file: its export on the CPU, or its float tensors on a GPU."""

    def __init__(self, weights: Weights, device: str = "cpu") -> None:
        if weights.preprocessing != INPUTS or EXPORT not in weights.tensors:
            raise GraspError(
                f"it holds no network for {INPUTS['features']}, which this release computes. "
                "Train it again with `grasp_perception train quality`."
            )
        try:
            self._network = _network(weights, device)
        except (GraspError, KeyError, RuntimeError) as error:
            raise GraspError("its network is damaged. Train or copy the file again.") from error
        self._min_split = MIN_SPLIT_POSES if device == "cpu" else math.inf
        curve = weights.calibration.get("curve")
        self.calibration = ScoreCalibration.model_validate(curve) if curve else NEUTRAL
        learned = weights.calibration.get("adaptation")
        self.adaptation = Adaptation.model_validate(learned) if learned else None

    def __call__(self, features: Array) -> Prediction:
        """Return the prediction for features (N, FEATURES) from `grasp_features`."""
        return _decoded(self._network(features))

    def predict(self, gripper: Gripper, query: Query, poses: Poses) -> Prediction:
        """Return the prediction, with what a log of picks adds, for poses from `facing_camera`."""

        def outputs(part: slice) -> Array:
            return self._network(grasp_features(query, poses.take(part), gripper))

        prediction = _decoded(np.concatenate(in_halves(outputs, poses.size, self._min_split)))
        if self.adaptation is None:
            return prediction
        cues = grasp_cues(query.scene, poses, gripper, prediction)
        return prediction.weighted(self.adaptation.factor(cues))


def _decoded(outputs: Array) -> Prediction:
    tanh, corrections = _sorted_outputs(as_float32(outputs))
    chances = 0.5 + 0.5 * np.tanh(tanh, out=tanh)  # the sigmoid, which no kernel does as fast
    free, grip, preference = chances[: -len(outputs)].reshape(3, len(outputs), -1)
    return Prediction(free, grip, preference, chances[-len(outputs) :], corrections)


@kernel
def _sorted_outputs(outputs: Array) -> tuple[Array, Array]:
    """Return half of each logit, in the order of `Prediction`'s arrays, and the corrections."""
    count, size = len(outputs), len(VARIANTS)
    halves, corrections = np.empty(count * (3 * size + 1), np.float32), np.empty((count, 3), "f4")
    for n in range(count):
        for k in range(3):
            source, target = outputs[n, k * size :], halves[(k * count + n) * size :]
            for v in range(size):
                target[v] = np.float32(0.5) * source[v]
            corrections[n, k] = outputs[n, k - 3] * CORRECTION_UNITS[k]
        halves[n - count] = 0.5 * outputs[n, -4]
    return halves, corrections


def _network(weights: Weights, device: str) -> Callable[[Array], Array]:
    """Return a quality file's network, from features (N, FEATURES) to outputs (N, outputs)."""
    if device == "cpu":
        export = OnnxRunner(weights.tensors[EXPORT].tobytes(), threads=1)
        if not export.takes_bytes:  # such a one reads (FEATURES, N), and recalibrates too
            return lambda x: export(as_float32(x.T - np.float32(BYTE_ZERO)) / BYTE_SCALE)
        run: Callable[[Array], Array] = export
    else:
        from .quality_network import QualityNetwork  # which imports torch

        run = QualityNetwork.of(weights.tensors).eval().to(device).run
    coefficients = np.array(weights.tensors.get(RECALIBRATION, np.zeros(1 + MEASURES)), "f4")
    order = EXPORT_ORDER if device == "cpu" else INPUT_ORDER
    return lambda x: recalibrated(run(_gathered(x, order)), x, coefficients)


@kernel
def _gathered(features: Array, order: Array) -> Array:
    inputs = np.empty((len(features), len(order)), np.uint8)
    for n, row in enumerate(features):
        for k in range(len(order)):
            inputs[n, k] = row[order[k]]
    return inputs


def load_quality_model(path: Path | None, device: str = "cpu") -> QualityModel:
    """Return the model in a file from `train quality`, or else the shipped one.

    `device` is `cpu`, or the name of a GPU that works.
    """
    if path is None:
        return _shipped(device)
    weights = read_weights(path, QUALITY_FORMAT)
    with error_context(path):
        return QualityModel(weights, device)


@cache
def _shipped(device: str) -> QualityModel:
    return load_quality_model(SHIPPED_QUALITY_MODEL, device)
