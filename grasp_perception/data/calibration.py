"""Calibration files as ROS's camera_calibration writes them."""

from pathlib import Path

import numpy as np
import yaml
from pydantic import BaseModel

from ..arrays import Array
from ..camera import Camera
from ..errors import blaming
from .text import read_yaml


class _Matrix(BaseModel):
    data: list[float]


class _Calibration(BaseModel):
    image_width: int
    image_height: int
    camera_matrix: _Matrix
    distortion_model: str = "plumb_bob"
    distortion_coefficients: _Matrix = _Matrix(data=[])


def read_camera(path: Path) -> Camera:
    with blaming(f"calibration {path}"):
        file = _Calibration.model_validate(read_yaml(path))
        return Camera.from_matrix(
            file.camera_matrix.data,
            file.image_width,
            file.image_height,
            file.distortion_coefficients.data,
            file.distortion_model,
        )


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
