"""Image files."""

from pathlib import Path

import cv2
import numpy as np

from ..arrays import Array
from ..errors import GraspError, blaming


def read_color(path: Path) -> Array:
    # Labels and depth refer to the stored pixels, so an EXIF rotation must not move them.
    bgr = _decode(path, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def read_depth(path: Path) -> Array:
    depth = _decode(path, cv2.IMREAD_UNCHANGED)
    if depth.dtype != np.uint16 or depth.ndim != 2:
        raise GraspError(
            f"{path}: depth is {depth.dtype} of shape {depth.shape}. "
            "Save it as a single-channel 16-bit PNG in millimetres."
        )
    return depth


def read_mask(path: Path) -> Array:
    return np.asarray(_decode(path, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH).any(axis=2))


def write_png(path: Path, image: Array) -> None:
    """Save an RGB or single-channel image, making its folder if needed."""
    stored = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    with blaming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(".png", stored)[1].tobytes())


def _decode(path: Path, flags: int) -> Array:
    with blaming(path):
        data = np.frombuffer(path.read_bytes(), np.uint8)
        image = cv2.imdecode(data, flags) if data.size else None
        if image is None:
            raise GraspError("the image is broken or not PNG or JPEG. Save or copy it again.")
    return image
