"""Camera calibration files, as ROS's camera_calibration or OpenCV's samples write them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from pydantic import BaseModel, FiniteFloat, PositiveInt, ValidationError

from ..camera import DISTORTION_MODELS, Camera
from ..errors import GraspError, error_context
from ..utils.arrays import Array
from ..utils.text import read_yaml, yaml_line


class _Matrix(BaseModel):
    """A matrix in a calibration file, with its values row by row."""

    data: list[FiniteFloat]


class _Calibration(BaseModel):
    """The keys of a calibration file that are used."""

    image_width: PositiveInt
    image_height: PositiveInt
    camera_matrix: _Matrix
    distortion_model: str = "plumb_bob"
    distortion_coefficients: _Matrix = _Matrix(data=[])
    fisheye_model: bool = False  # OpenCV's way to say equidistant


def read_camera(path: Path) -> Camera:
    """Return the camera in a YAML calibration file. An error names the line of the bad value."""
    with error_context(f"calibration {path}"):
        content = read_yaml(path)
        keys: Sequence[str | int] = "camera_matrix", "data"
        try:
            file = _Calibration.model_validate(content)
            pinhole = file.camera_matrix.data, file.image_width, file.image_height
            Camera.from_matrix(*pinhole)  # first alone, so that an error names the matrix's line
            known = file.distortion_model in DISTORTION_MODELS
            keys = ("distortion_coefficients", "data") if known else ("distortion_model",)
            model = "equidistant" if file.fisheye_model else file.distortion_model
            camera = Camera.from_matrix(*pinhole, file.distortion_coefficients.data, model)
            return replace(camera, source=str(path))
        except (ValidationError, GraspError) as error:
            if isinstance(error, ValidationError):
                keys = error.errors()[0]["loc"]
            if (line := yaml_line(path, keys)) is None:
                raise
            with error_context(f"line {line}"):
                raise


def encode_camera(camera: Camera) -> bytes:
    """Return the content of a YAML file in the format of ROS's camera_calibration."""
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
    return yaml.safe_dump(content, default_flow_style=None, sort_keys=False).encode()


def _matrix(values: Array) -> dict[str, object]:
    return {"rows": values.shape[0], "cols": values.shape[1], "data": values.ravel().tolist()}
