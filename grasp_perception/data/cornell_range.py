"""Cornell's pcdNNNNd.tiff, which holds the distance from the robot's base and not depth."""

from pathlib import Path

import cv2
import numpy as np

from ..arrays import Array
from ..errors import GraspError, blaming
from .cornell import KINECT

# With the camera where it stood for scenes 0100 to 0199, a point p of its frame, in metres, has
# range² = p·SQUARE·p + LINEAR·p + CONSTANT.
SQUARE = np.array(
    [
        [1.001304632, -0.00279371, 0.031415429],
        [0, 0.99351046, -0.040373359],
        [0, 0, 0.973109496],
    ]
)
LINEAR = np.array([0.375759777, -1.791031332, -0.440910183])
CONSTANT = 0.901979152
WHOLE = 0.002  # millimetres; a measured pixel lands this near a whole one, and a painted one not


def read_range(path: Path) -> Array:
    """Camera depth in uint16 millimetres, with the holes that were painted over restored."""
    with blaming(path):
        data = np.frombuffer(path.read_bytes(), np.uint8)
        ranges = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if data.size else None
        if ranges is not None and ranges.dtype == np.uint16:
            return ranges  # already converted to depth
        if ranges is None or ranges.shape != (KINECT.height, KINECT.width):
            raise GraspError("this is not a whole 640x480 range image. Copy it again.")
        depth = 1000 * _depth(ranges.astype(float))
        measured = (np.abs(depth - np.rint(depth)) < WHOLE) & (depth > 0) & (depth < 2**16 - 1)
        if measured.mean() < 0.5:
            raise GraspError(
                f"only {measured.mean():.0%} of its pixels give whole millimetres of depth, so the "
                "camera stood elsewhere than in scenes 0100 to 0199. Put the scene's point cloud, "
                f"{path.stem[:-1]}.txt, beside it, or remove the tiff to use color alone."
            )
    # One painted pixel in 250 lands on a whole millimetre by chance, but then it is alone.
    measured &= cv2.boxFilter(measured.astype(np.uint8), -1, (3, 3), normalize=False) > 3
    return np.where(measured, np.rint(depth), 0).astype(np.uint16)


def _depth(ranges: Array) -> Array:
    """The farther of the two points on each pixel's ray that have its range; NaN if none has."""
    v, u = np.indices(ranges.shape)
    rays = np.dstack([u, v, np.ones(ranges.shape)]) @ np.linalg.inv(KINECT.matrix).T
    a, b, c = (rays @ SQUARE * rays).sum(axis=2), rays @ LINEAR, CONSTANT - ranges**2
    with np.errstate(invalid="ignore"):
        depth = (np.sqrt(b**2 - 4 * a * c) - b) / (2 * a)
    return np.where(np.isfinite(depth), depth, np.nan)
