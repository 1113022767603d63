"""Calibration files as ROS's camera_calibration writes them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml
from pydantic import BaseModel, FiniteFloat, PositiveInt, ValidationError

from ..arrays import Array
from ..camera import LENS_MODELS, Camera
from ..errors import GraspError, blaming
from .text import read_text, read_yaml


class _Matrix(BaseModel):
    data: list[FiniteFloat]


class _Calibration(BaseModel):
    image_width: PositiveInt
    image_height: PositiveInt
    camera_matrix: _Matrix
    distortion_model: str = "plumb_bob"
    distortion_coefficients: _Matrix = _Matrix(data=[])


def read_camera(path: Path) -> Camera:
    with blaming(f"calibration {path}"):
        content = read_yaml(path)
        keys: Sequence[str | int] = "camera_matrix", "data"
        try:
            file = _Calibration.model_validate(content)
            lens = file.camera_matrix.data, file.image_width, file.image_height
            Camera.from_matrix(*lens)
            known = file.distortion_model in LENS_MODELS
            keys = ("distortion_coefficients", "data") if known else ("distortion_model",)
            return Camera.from_matrix(
                *lens, file.distortion_coefficients.data, file.distortion_model
            )
        except (ValidationError, GraspError) as error:
            if isinstance(error, ValidationError):
                keys = error.errors()[0]["loc"]
            if (line := _line_of(keys, path)) is None:
                raise
            with blaming(f"line {line}"):
                raise


def _line_of(keys: Sequence[str | int], path: Path) -> int | None:
    """Where the value under these nested keys is written, or as many of them as there are."""
    node, line = yaml.compose(read_text(path).expandtabs(2), yaml.SafeLoader), None
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            node = {name.value: value for name, value in node.value}.get(key)
        elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
            node = node.value[key]
        if node is not None:
            line = node.start_mark.line + 1
    return line


def write_camera(path: Path, camera: Camera) -> None:
    distortion = list(camera.distortion) or [0.0] * 5
    content = {
        "image_width": camera.width,
        "image_height": camera.height,
        "camera_matrix": _matrix(camera.matrix),
        "distortion_model": camera.distortion_model,
        "distortion_coefficients": _matrix(np.array([distortion])),
        "rectification_matrix": _matrix(np.eye(3)),
        "projection_matrix": _matrix(np.pad(camera.matrix, ((0, 0), (0, 1)))),
    }
    with blaming(path):
        path.write_text(yaml.safe_dump(content, default_flow_style=None, sort_keys=False))


def _matrix(values: Array) -> dict[str, object]:
    return {"rows": values.shape[0], "cols": values.shape[1], "data": values.ravel().tolist()}
