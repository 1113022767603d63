"""Instance segmentation: a small U-Net marks loose things, the borders between them, and glass.

Its inputs are the same on any plane, so it needs neither a support nor gravity. It sees the whole
frame, since only the border of the image tells a rail or an arm from a rod.
"""

from pathlib import Path

import cv2
import numpy as np

from ..scene.grouping import Logits
from ..scene.visibility import Visibility
from ..utils.arrays import Array
from ..utils.kernels import kernel
from .networks.onnx_runner import OnnxRunner

SHIPPED_SEGMENTER = Path(__file__).parent / "shipped" / "segmenter.onnx"
CHANNELS = 12
STRIDE = 32  # the network's largest, to which images are padded
MAX_FILL_PIXELS = 2.5  # deeper inside a hole, the filled depth says nothing


class Segmenter:
    """Finds loose things and their borders, with no model of them."""

    def __init__(self, path: Path = SHIPPED_SEGMENTER, threads: int | None = None) -> None:
        self._network = OnnxRunner(path.read_bytes(), threads)

    def __call__(self, view: Visibility) -> Logits:
        """Return what the network makes of each pixel of a frame's view."""
        rows, columns = view.filled.shape
        logits = self._network(segmenter_inputs(view)[None])[0, :, :rows, :columns]
        return Logits(*np.ascontiguousarray(logits))


def segmenter_inputs(view: Visibility) -> Array:
    """Return the network's input (h, w, CHANNELS) from -1 to 1, padded with zeros to `STRIDE`.

    The channels are the color and its fine lines, the normal, the steps in depth, the relief at
    three scales, and the size of a pixel, which is negative in a hole. Inverse depth is linear on a
    plane, so its difference from a blurred copy is zero there.
    """
    inverse, (rows, columns) = 1 / view.filled, view.filled.shape
    small = cv2.resize(inverse, (columns // 4, rows // 4), interpolation=cv2.INTER_AREA)
    fine = cv2.GaussianBlur(inverse, (7, 7), 1.3)
    middle, coarse = (
        cv2.resize(cv2.GaussianBlur(small, (0, 0), width), (columns, rows)) for width in (1, 4)
    )
    du, dv = (cv2.Sobel(inverse, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
    gray = cv2.cvtColor(view.color, cv2.COLOR_RGB2GRAY)
    lines = cv2.subtract(gray, cv2.blur(gray, (5, 5)), dtype=cv2.CV_32F)
    inputs = np.zeros((rows + -rows % STRIDE, columns + -columns % STRIDE, CHANNELS), np.float32)
    surface = view.filled, du, dv, fine, middle, coarse
    _fill_inputs(view.color, lines, *surface, view.hole_radii, float(view.camera.fx), inputs)
    return inputs


@kernel
def _fill_inputs(
    color: Array, lines: Array, depth: Array, du: Array, dv: Array, fine: Array, middle: Array,
    coarse: Array, hole_radii: Array, focal: float, out: Array,
) -> None:  # fmt: skip
    one, f = np.float32(1), np.float32(focal)
    for i in range(depth.shape[0]):
        for j in range(depth.shape[1]):
            z, known = depth[i, j], np.float32(hole_radii[i, j] < MAX_FILL_PIXELS)
            x, y = du[i, j] * z * f, dv[i, j] * z * f
            scale = known / np.sqrt(one + x * x + y * y)
            for k in range(3):
                out[i, j, k] = np.float32(color[i, j, k]) / np.float32(128) - one
            out[i, j, 3] = _squashed(lines[i, j], 10)
            out[i, j, 4] = -one if hole_radii[i, j] > 0 else _squashed(z / f, 0.002)
            out[i, j, 5], out[i, j, 6] = x * scale, y * scale
            out[i, j, 7] = known * _squashed(du[i, j] * z * z, 0.015)
            out[i, j, 8] = known * _squashed(dv[i, j] * z * z, 0.015)
            out[i, j, 9] = known * _squashed(z - fine[i, j] * z * z, 0.002)
            out[i, j, 10] = known * _squashed(z - middle[i, j] * z * z, 0.005)
            out[i, j, 11] = known * _squashed(z - coarse[i, j] * z * z, 0.02)


@kernel
def _squashed(value: np.float32, scale: float) -> np.float32:
    return value / (abs(value) + np.float32(scale))
