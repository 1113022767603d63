"""The color camera's calibration."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from .arrays import Array
from .errors import GraspError

_CALIBRATE = "Calibrate the camera, for example with ROS's camera_calibration."


def same_shape(size: tuple[int, int], other: tuple[int, int]) -> bool:
    """Whether one image size is the other at another resolution."""
    return math.isclose(size[0] * other[1], size[1] * other[0], rel_tol=0.01)


@dataclass(frozen=True)
class Camera:
    """A pinhole camera, with OpenCV's distortion coefficients if it has any."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "distortion", tuple(map(float, self.distortion)))
        if not all(map(math.isfinite, (self.fx, self.fy, self.cx, self.cy, *self.distortion))):
            raise GraspError(f"the calibration holds NaN or infinity. {_CALIBRATE}")
        if min(self.fx, self.fy) <= 1 or min(self.width, self.height) < 1:
            raise GraspError(
                f"no calibration: the focal length is {self.fx:g}, {self.fy:g} px "
                f"for {self.width}x{self.height} images. {_CALIBRATE}"
            )
        if len(self.distortion) not in (0, 4, 5, 8, 12, 14):
            raise GraspError(
                f"the calibration has {len(self.distortion)} distortion coefficients. "
                "Give 5 (plumb_bob) or 8 (rational_polynomial)."
            )

    @classmethod
    def from_matrix(
        cls,
        matrix: Array | Sequence[float],
        width: int,
        height: int,
        distortion: Sequence[float] = (),
        model: str = "plumb_bob",
    ) -> Camera:
        """From the 3x3 intrinsic matrix and the other fields of ROS's CameraInfo."""
        k = np.ravel(matrix).astype(float).tolist()
        if len(k) != 9:
            raise GraspError(f"the camera matrix has {len(k)} values. Give the 3x3 matrix K.")
        if not any(distortion):
            distortion = ()
        elif model not in ("", "plumb_bob", "rational_polynomial"):
            raise GraspError(
                f"the distortion model {model!r} is not supported. "
                "Use plumb_bob or rational_polynomial, or rectified images."
            )
        return cls(width, height, k[0], k[4], k[2], k[5], tuple(distortion))

    @property
    def matrix(self) -> Array:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    @property
    def distortion_model(self) -> str:
        return "rational_polynomial" if len(self.distortion) > 5 else "plumb_bob"

    def resized(self, width: int, height: int) -> Camera:
        """The same camera at another resolution."""
        if (width, height) == (self.width, self.height):
            return self
        if not same_shape((width, height), (self.width, self.height)):
            raise GraspError(
                f"the calibration is for {self.width}x{self.height} images but color is "
                f"{width}x{height}. Give the calibration of this color stream."
            )
        sx, sy = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return replace(
            self, width=width, height=height, fx=self.fx * sx, fy=self.fy * sy, cx=cx, cy=cy
        )

    def rays(self, pixels: Array) -> Array:
        """The points at depth 1 that pixels (..., 2) see, as (..., 3)."""
        flat = np.asarray(pixels, float).reshape(-1, 1, 2)
        xy = cv2.undistortPoints(flat, self.matrix, np.array(self.distortion)).reshape(-1, 2)
        return np.column_stack([xy, np.ones(len(xy))]).reshape(*np.shape(pixels)[:-1], 3)

    def project(self, points: Array) -> Array:
        """The pixels (N, 2) at which points (N, 3) appear."""
        still = np.zeros(3)
        pixels, _ = cv2.projectPoints(points, still, still, self.matrix, np.array(self.distortion))
        return pixels.reshape(-1, 2)
