"""The suction model: a small network that scores a cup's poses. NumPy runs it."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...detectors.weights import NEUTRAL, SUCTION_FORMAT, ScoreCalibration, Weights, read_weights
from ...errors import GraspError
from ...utils.arrays import Array, sigmoid
from ...utils.kernels import kernel
from .features import POSE_FEATURES, SPOKE_FEATURES, SPOKES

SHIPPED_SUCTION_MODEL = Path(__file__).with_name("suction.safetensors")
INPUTS = {"features": "spokes, version 1"}  # a file is refused if it was trained on others


class Prediction(NamedTuple):
    """The answer (N,) for N poses. Training labels have the same form."""

    free: Array  # the chance that the cup's body touches nothing on its way in
    seal: Array  # the chance that the lip then seals
    hold: Array  # the chance that it then carries the load
    preference: Array  # from 0 to 1: how central, square and upright it is, and how bare the object
    loose: Array  # the chance that the thing can be taken, unlike a bin, a rail or an arm

    @property
    def quality(self) -> Array:
        """(N,) from 0 to 1, weighted as a hand's. The model's calibration makes it a chance."""
        chance = self.free**4 * (self.seal * self.hold) ** 2 * self.loose
        return np.asarray(chance * self.preference**0.45)


# The outputs and inputs of each linear layer.
LAYER_SHAPES = {
    "spoke": (32, SPOKE_FEATURES),
    "ring": (64, 4 * 32),
    "pose": (64, POSE_FEATURES),
    "first": (96, 2 * 64 + POSE_FEATURES),
    "second": (96, 96),
    "last": (len(Prediction._fields), 96),
}
_TENSOR_SHAPES = {
    f"{name}.{part}": shape[:axes]
    for name, shape in LAYER_SHAPES.items()
    for part, axes in (("weight", 2), ("bias", 1))
}
# With each spoke, the ring layer reads the next one, the one across it and the opposite one.
PARTNERS = (np.arange(SPOKES)[:, None] + [0, 1, SPOKES // 4, SPOKES // 2]) % SPOKES


class SuctionModel:
    """Runs the file that `train suction` wrote."""

    def __init__(self, weights: Weights) -> None:
        shapes = {name: each.shape for name, each in weights.tensors.items()}
        if weights.preprocessing != INPUTS or shapes != _TENSOR_SHAPES:  # kernels check no index
            raise GraspError(
                "the suction model has other inputs or layers. Run `train suction` again."
            )
        self._weights = {name: weights.tensors[f"{name}.weight"].T.copy() for name in LAYER_SHAPES}
        self._biases = {name: weights.tensors[f"{name}.bias"].copy() for name in LAYER_SHAPES}
        curve = weights.calibration.get("curve")
        self.calibration = ScoreCalibration.model_validate(curve) if curve else NEUTRAL

    def __call__(self, spokes: Array, whole: Array) -> Prediction:
        """Return the prediction for what `suction_features` returned."""
        weights, biases = self._weights, self._biases
        hidden = spokes.reshape(-1, SPOKE_FEATURES) @ weights["spoke"]
        hidden = _with_partners(hidden, biases["spoke"]) @ weights["ring"]
        hidden = _pooled(hidden, self._layer("pose", whole) + biases["ring"], whole)
        hidden = np.maximum(self._layer("first", hidden), 0)
        logits = self._layer("last", hidden + np.maximum(self._layer("second", hidden), 0))
        return Prediction(*sigmoid(logits.T.astype(float)))

    def _layer(self, name: str, inputs: Array) -> Array:
        return np.asarray(inputs @ self._weights[name] + self._biases[name])


@kernel
def _with_partners(spokes: Array, bias: Array) -> Array:
    """Return the rectified rows (N * SPOKES, 4 * width) of each spoke's `PARTNERS`."""
    rows = np.empty((len(spokes), PARTNERS.shape[1], len(bias)), np.float32)
    for n in range(len(rows)):
        for partner in range(PARTNERS.shape[1]):
            source = n - n % SPOKES + PARTNERS[n % SPOKES, partner]
            for k in range(len(bias)):
                rows[n, partner, k] = max(spokes[source, k] + bias[k], np.float32(0))
    return rows.reshape(len(rows), PARTNERS.shape[1] * len(bias))


@kernel
def _pooled(spokes: Array, biases: Array, whole: Array) -> Array:
    """Return for each pose the mean and the maximum of its rectified spokes, and then `whole`."""
    width = spokes.shape[1]
    rows = np.zeros((len(whole), 2 * width + whole.shape[1]), np.float32)
    for n in range(len(rows)):
        mean, most = rows[n, :width], rows[n, width : 2 * width]
        for spoke in range(n * SPOKES, (n + 1) * SPOKES):
            for k in range(width):
                value = max(spokes[spoke, k] + biases[n, k], np.float32(0))
                mean[k] += value * np.float32(1 / SPOKES)
                most[k] = max(most[k], value)
        for k in range(whole.shape[1]):
            rows[n, 2 * width + k] = whole[n, k]
    return rows


@cache
def load_suction_model(path: Path | None = None) -> SuctionModel:
    """Return the model in a file from `train suction`, or else the shipped one."""
    return SuctionModel(read_weights(path or SHIPPED_SUCTION_MODEL, SUCTION_FORMAT))
