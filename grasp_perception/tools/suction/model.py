"""The suction model: a small network that scores a cup's poses. NumPy runs it."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...detectors.weights import NEUTRAL, SUCTION_FORMAT, ScoreCalibration, Weights, read_weights
from ...errors import GraspError
from ...utils.arrays import Array, sigmoid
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
# With each spoke, the ring layer reads the next one, the one across it and the opposite one.
_PARTNERS = (np.arange(SPOKES)[:, None] + [0, 1, SPOKES // 4, SPOKES // 2]).ravel() % SPOKES


def forward(layer: Callable[[str, Any], Any], xp: Any, spokes: Any, whole: Any) -> Any:
    """Return the logits (N, outputs). `xp` is NumPy or torch, and `layer` applies a named layer."""
    hidden = layer("spoke", spokes).clip(0)[:, _PARTNERS].reshape(len(spokes), SPOKES, -1)
    hidden = (layer("ring", hidden) + layer("pose", whole)[:, None]).clip(0)
    hidden = xp.concatenate([hidden.mean(1), xp.amax(hidden, 1), whole], 1)
    hidden = layer("first", hidden).clip(0)
    return layer("last", hidden + layer("second", hidden).clip(0))


class SuctionModel:
    """Runs the file that `train suction` wrote."""

    def __init__(self, weights: Weights) -> None:
        if weights.preprocessing != INPUTS:
            raise GraspError("the suction model is for other inputs. Run `train suction` again.")
        self._tensors: Mapping[str, Array] = weights.tensors
        curve = weights.calibration.get("curve")
        self.calibration = ScoreCalibration.model_validate(curve) if curve else NEUTRAL

    def __call__(self, spokes: Array, whole: Array) -> Prediction:
        """Return the prediction for what `suction_features` returned."""
        return Prediction(*sigmoid(forward(self._layer, np, spokes, whole).T.astype(float)))

    def _layer(self, name: str, inputs: Array) -> Array:
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ self._tensors[f"{name}.weight"].T
        return np.asarray(outputs + self._tensors[f"{name}.bias"]).reshape(*inputs.shape[:-1], -1)


@cache
def load_suction_model(path: Path | None = None) -> SuctionModel:
    """Return the model in a file from `train suction`, or else the shipped one."""
    return SuctionModel(read_weights(path or SHIPPED_SUCTION_MODEL, SUCTION_FORMAT))
