"""Calibration files as ROS's camera_calibration writes them."""

from pathlib import Path

import yaml
from pydantic import BaseModel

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
        "camera_matrix": {"rows": 3, "cols": 3, "data": camera.matrix.ravel().tolist()},
        "distortion_model": camera.distortion_model,
        "distortion_coefficients": {"rows": 1, "cols": len(distortion), "data": distortion},
    }
    with blaming(path):
        path.write_text(yaml.safe_dump(content, default_flow_style=None, sort_keys=False))
