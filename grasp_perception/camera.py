"""The camera model: pinhole intrinsics with lens distortion, and projection in both directions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from .errors import GraspError
from .utils.arrays import Array

MIN_IMAGE_SIDE_PX = 32
MIN_SCENE_DEPTH_M, MAX_SCENE_DEPTH_M = 0.1, 5.0  # a scene outside this range is in other units
MAX_DEPTH_M = 65.535  # 16-bit millimeters end here, and what is farther counts as a hole
DISTORTION_MODELS = "", "plumb_bob", "rational_polynomial", "equidistant"
CROP_SOURCE = "of a region of interest"  # the `source` of a camera that is known to be a crop
# The pose of the optical frame in the camera's body frame, whose x is forward and z is up.
OPTICAL_IN_BODY = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]], float)
_REMEDY = "Calibrate the camera, for example with ROS's camera_calibration."
_UNDISTORT_CRITERIA = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 0.001  # iterations, px


def same_aspect_ratio(size: tuple[int, int], other: tuple[int, int]) -> bool:
    """Return whether two image sizes (width, height) have the same aspect ratio, within 1%."""
    return math.isclose(size[0] * other[1], size[1] * other[0], rel_tol=0.01)


@dataclass(frozen=True)
class Camera:
    """A pinhole camera, with OpenCV's distortion coefficients if it has any.

    The image size, the focal lengths and the principal point are in pixels. Points are in the
    optical frame: x to the right, y down and z forward. `source` says where the calibration came
    from, such as a file's name, and appears in messages.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    source: str = field(default="", compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "distortion", tuple(map(float, self.distortion)))
        if not all(map(math.isfinite, (self.fx, self.fy, self.cx, self.cy, *self.distortion))):
            raise GraspError(f"the calibration holds NaN or infinity. {_REMEDY}")
        if min(self.fx, self.fy) <= 1:
            raise GraspError(
                f"no calibration: the focal length is {self.fx:g}, {self.fy:g} px "
                f"for {self.width}x{self.height} images. {_REMEDY}"
            )
        if min(self.width, self.height) < 1:
            raise GraspError(
                f"no calibration: it is for images of {self.width}x{self.height}. {_REMEDY}"
            )
        if len(self.distortion) not in (0, 4, 5, 8, 12, 14):
            raise GraspError(
                f"the calibration has {len(self.distortion)} distortion coefficients. "
                "Give 5 (plumb_bob) or 8 (rational_polynomial)."
            )
        if not self._is_plausible():
            raise GraspError(
                f"the calibration fits no real lens: focal length {self.fx:g}, {self.fy:g} px, "
                f"center {self.cx:g}, {self.cy:g} and distortion {self.distortion} for "
                f"{self.width}x{self.height} images. {_REMEDY}"
            )

    def _is_plausible(self) -> bool:
        """Return whether a real lens could have this calibration.

        The image must lie within 80° of the optical axis, the focal lengths must be bounded and
        similar, and the distortion must be invertible.
        """
        across = max(abs(self.cx), abs(self.width - self.cx)) / self.fx
        down = max(abs(self.cy), abs(self.height - self.cy)) / self.fy
        if max(across, down) > 5.7 or max(self.fx, self.fy) > min(1e5, 8 * self.fx, 8 * self.fy):
            return False
        if not self.distortion:
            return True
        # Many usable calibrations fail in the corners, so test halfway to the corners.
        pixels = np.array([[1, 1], [1, 3], [3, 1], [3, 3]]) / 4 * (self.width, self.height)
        return bool(np.abs(self.project(self.rays(pixels)) - pixels).max() < 1)

    @classmethod
    def from_matrix(
        cls,
        matrix: Array | Sequence[float],
        width: int,
        height: int,
        distortion: Sequence[float] = (),
        model: str = "plumb_bob",
    ) -> Camera:
        """Return the camera for a 3x3 intrinsic matrix and the other fields of a CameraInfo.

        An equidistant (fisheye) `model` is converted to the rational one.
        """
        k = np.ravel(matrix).astype(float).tolist()
        if len(k) != 9:
            raise GraspError(f"the camera matrix has {len(k)} values. Give the 3x3 matrix K.")
        if max(abs(k[6]), abs(k[7])) > 0.01:
            raise GraspError(
                f"the camera matrix has the last row {k[6]:g}, {k[7]:g}, {k[8]:g}, so it is "
                "probably transposed, as MATLAB and Open3D store it. "
                "Give it row by row: fx, 0, cx, 0, fy, cy, 0, 0, 1."
            )
        if not any(distortion):
            distortion = ()
        elif model == "equidistant":
            pinhole = cls(width, height, k[0], k[4], k[2], k[5])
            return replace(pinhole, distortion=_fisheye_as_rational(pinhole, distortion))
        elif model not in DISTORTION_MODELS:
            raise GraspError(
                f"the distortion model {model!r} is not supported. "
                "Use plumb_bob, rational_polynomial or equidistant, or rectified images."
            )
        return cls(width, height, k[0], k[4], k[2], k[5], tuple(distortion))

    @property
    def matrix(self) -> Array:
        """The 3x3 intrinsic matrix K, in pixels."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    @property
    def distortion_model(self) -> str:
        """The name that ROS gives to the model of `distortion`."""
        return "rational_polynomial" if len(self.distortion) > 5 else "plumb_bob"

    def resized(self, width: int, height: int, what: str = "color") -> Camera:
        """Return the same camera at another resolution.

        Another aspect ratio raises a `GraspError` that calls the image stream `what`.
        """
        if (width, height) == (self.width, self.height):
            return self
        if not same_aspect_ratio((width, height), (self.width, self.height)):
            raise GraspError(
                f"the calibration is for {self.width}x{self.height} images but {what} is "
                f"{width}x{height}. Give the calibration of this {what} stream."
            )
        return self.scaled(width / self.width, height / self.height)

    def scaled(self, sx: float, sy: float) -> Camera:
        """Return the camera of an image that is scaled by `sx` in width and `sy` in height."""
        if sx == sy == 1:
            return self
        width, height = int(self.width * sx + 1e-6), int(self.height * sy + 1e-6)
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return replace(
            self, width=width, height=height, fx=self.fx * sx, fy=self.fy * sy, cx=cx, cy=cy
        )

    def rays(self, pixels: Array) -> Array:
        """Return the undistorted rays (..., 3) through pixels (..., 2), as points at z = 1."""
        flat = np.asarray(pixels, float).reshape(-1, 1, 2)
        if self.distortion:  # with a wide lens, OpenCV's default of five iterations is pixels off
            lens = np.array(self.distortion)
            flat = cv2.undistortImagePoints(flat, self.matrix, lens, None, _UNDISTORT_CRITERIA)
        xy = (flat.reshape(-1, 2) - (self.cx, self.cy)) / (self.fx, self.fy)
        return np.column_stack([xy, np.ones(len(xy))]).reshape(*np.shape(pixels)[:-1], 3)

    def project(self, points: Array) -> Array:
        """Return the pixels (N, 2) at which points (N, 3) in the optical frame appear."""
        if not self.distortion or not len(points):  # OpenCV is slow, as it computes derivatives too
            flat = np.reshape(points, (-1, 3))
            depth = np.where(flat[:, 2:] == 0, 1, flat[:, 2:])
            return np.asarray(flat[:, :2] / depth * (self.fx, self.fy) + (self.cx, self.cy))
        zero = np.zeros(3)
        pixels, _ = cv2.projectPoints(points, zero, zero, self.matrix, np.array(self.distortion))
        return pixels.reshape(-1, 2)


def _fisheye_as_rational(camera: Camera, fisheye: Sequence[float]) -> tuple[float, ...]:
    """Return the 8 coefficients of the rational model that best fit an equidistant lens."""
    if len(fisheye) < 4 or any(fisheye[4:]) or not all(abs(k) < 100 for k in fisheye):
        raise GraspError(f"an equidistant lens has 4 small coefficients. {_REMEDY}")
    corner = math.hypot(camera.width / camera.fx, camera.height / camera.fy) / 2
    angles = np.linspace(0.01, min(1.1 * corner, 1.2), 100)
    radii = np.tan(angles)
    ratios = angles * np.polyval([*fisheye[3::-1], 1], angles**2) / radii
    powers = radii[:, None] ** [2, 4, 6]
    k = np.linalg.lstsq(np.hstack([powers, -ratios[:, None] * powers]), ratios - 1)[0].tolist()
    return k[0], k[1], 0, 0, *k[2:]
