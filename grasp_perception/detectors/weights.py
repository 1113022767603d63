"""The weights file: safetensors, with metadata that describes the model."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..errors import GraspError, error_context
from ..utils.arrays import Array, sigmoid
from ..utils.files import write_atomically
from ..utils.text import parse_json

WEIGHTS_FORMAT, CHECKPOINT_FORMAT = "grasp_perception.weights", "grasp_perception.checkpoint"
EXPORT_FORMAT, QUALITY_FORMAT = "grasp_perception.export", "grasp_perception.quality"
SUCTION_FORMAT = "grasp_perception.suction"
FORMAT_VERSION = 1
TENSOR_MISMATCH_MESSAGE = (
    "the tensors do not fit the architecture in the metadata. Train or copy the file again."
)
_SECTIONS = ("architecture", "preprocessing", "training", "calibration")
_EXPORT_MESSAGE = "an export can only be run. Give its .safetensors file, then export again."


@dataclass(frozen=True, eq=False)
class Weights:
    """The contents of a weights file, a checkpoint or an export.

    `detector` is `resnet`, `grid` or `sparse`. The other fields, except `tensors`, are JSON
    sections of the metadata. `training` records the recipe and the data, and `calibration` holds
    the `ScoreCalibration` if one was fitted.
    """

    detector: str
    architecture: Mapping[str, Any]
    preprocessing: Mapping[str, Any]
    training: Mapping[str, Any]
    tensors: Mapping[str, Array]
    calibration: Mapping[str, Any] = field(default_factory=dict)


def is_export(path: Path) -> bool:
    """Return whether the path has the suffix of an ONNX export."""
    return path.suffix.lower() == ".onnx"


def check_not_export(output: Path) -> None:
    """Raise GraspError if `output` ends in .onnx, because weights with that name would not load."""
    if is_export(output):
        raise GraspError(f"{output}: only `export` writes ONNX. End the name with .safetensors.")


def read_weights(path: Path, kind: str = WEIGHTS_FORMAT) -> Weights:
    """Read a safetensors file whose format is `kind`.

    Raises GraspError if the file is missing, damaged, of another format or version, or holds a
    value that is not finite.
    """
    with error_context(path):
        if not path.is_file():
            raise GraspError(f"there is no such weights file. {_remedy(kind)}")
        try:
            with safe_open(path, framework="numpy") as file:
                described, names = weights_from_metadata(file.metadata() or {}, kind), file.keys()
                tensors = {name: file.get_tensor(name) for name in names}
        except (SafetensorError, TypeError) as error:
            if is_export(path) and kind not in (
                QUALITY_FORMAT,
                SUCTION_FORMAT,
            ):  # only a detector has an export
                raise GraspError(_EXPORT_MESSAGE) from error
            raise GraspError(f"not a whole safetensors file ({error}). {_remedy(kind)}") from error
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise GraspError("it holds NaN or infinity. Train or copy the file again.")
        return replace(described, tensors=tensors)


def weights_from_metadata(metadata: Mapping[str, str], kind: str) -> Weights:
    """Return `Weights` without tensors, from metadata whose format must be `kind`."""
    if (found := metadata.get("format", "not stated")) != kind:
        raise GraspError(f"this is not a {kind} file: its format is {found}. {_remedy(kind)}")
    if (version := metadata.get("format_version", "not stated")) != str(FORMAT_VERSION):
        raise GraspError(
            f"it has format version {version}, and this release reads {FORMAT_VERSION}. "
            "Upgrade grasp_perception."
        )
    texts, sections = {"calibration": "{}", **metadata}, {}
    try:
        for name in _SECTIONS:
            with error_context(name):
                sections[name] = dict(parse_json(texts[name], f"the metadata's {name}"))
        return Weights(texts["detector"], tensors={}, **sections)
    except (KeyError, TypeError, ValueError) as error:
        cause = str(error).partition(". ")[0]
        raise GraspError(f"its metadata is damaged ({cause}). {_remedy(kind)}") from error


def _remedy(kind: str) -> str:
    command = {QUALITY_FORMAT: "train quality", SUCTION_FORMAT: "train suction"}.get(kind, "train")
    return f"Give a file that `grasp_perception {command}` wrote."


def weights_to_metadata(weights: Weights, kind: str) -> dict[str, str]:
    """Return everything except the tensors as text, for a safetensors or an ONNX file."""
    return {
        "format": kind,
        "format_version": str(FORMAT_VERSION),
        "detector": weights.detector,
        **{name: json.dumps(getattr(weights, name)) for name in _SECTIONS},
    }


def write_weights(path: Path, weights: Weights, kind: str = WEIGHTS_FORMAT) -> None:
    """Write a safetensors file atomically, so that a failed write leaves the old file."""
    write_atomically(path, save(dict(weights.tensors), weights_to_metadata(weights, kind)))


class ScoreCalibration(BaseModel):
    """Maps a detector's score and a quality logit to the probability of a successful pick.

    It is a product of two logistic curves: that the target is a loose object, and that the grip
    holds. New files use only the second, since the quality model reads the detector's score itself.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    loose_gain: float = 1.0
    loose_bias: float = 0.0
    hold_gain: float = 1.0
    hold_bias: float = 0.0
    hold_detector_gain: float = 0.0

    @classmethod
    def logistic(cls, gain: float, bias: float) -> "ScoreCalibration":
        """Return the curve `sigmoid(gain * quality_logit + bias)`, whatever the detector says."""
        return cls(loose_gain=0, loose_bias=20, hold_gain=gain, hold_bias=bias)

    def then(self, later: "ScoreCalibration") -> "ScoreCalibration":
        """Return the one curve that applies this `logistic` one, and then a later one."""
        gain, bias = later.hold_gain * self.hold_gain, later.hold_gain * self.hold_bias
        return later.model_copy(update={"hold_gain": gain, "hold_bias": bias + later.hold_bias})

    def probability(self, scores: Array, quality_logits: Array) -> Array:
        """Return success probabilities (N,) for detector scores (N,) and quality logits (N,)."""
        detector_logits = -np.log(1 / scores.clip(1e-4, 1 - 1e-4) - 1)
        loose = sigmoid(self.loose_gain * detector_logits + self.loose_bias)
        logits = self.hold_gain * quality_logits + self.hold_detector_gain * detector_logits
        return loose * sigmoid(logits + self.hold_bias)


NEUTRAL = ScoreCalibration.logistic(1, 0)
