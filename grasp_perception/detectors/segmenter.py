"""Instance segmentation: a small U-Net marks loose things, the borders between them, and glass.

Its inputs are the same on any plane, so it needs neither a support nor gravity. It sees the whole
frame, since only the border of the image tells a rail or an arm from a rod.
"""

from pathlib import Path

import cv2
import numpy as np

from ..scene.embedding import EMBEDDING_SIZE, EMBEDDING_STRIDE
from ..scene.grouping import Grouping, Logits
from ..scene.perceptron import Perceptron
from ..scene.visibility import Visibility
from ..utils.arrays import Array
from ..utils.kernels import BYTE_ZERO, kernel, squashed, to_byte
from .networks.onnx_runner import OnnxRunner
from .weights import EXPORT_FORMAT, weights_from_metadata

SHIPPED_SEGMENTER = Path(__file__).parent / "shipped" / "segmenter.onnx"
CHANNELS = 12
ODD_CHANNELS = slice(6, 9, 2), slice(5, 8, 2)  # change sign if the rows or the columns are mirrored
CELL = 4  # the network's outputs come in squares of so many pixels
STRIDE = 32  # the network's largest, to which images are padded
MAX_FILL_PIXELS = 2.5  # deeper inside a hole, the filled depth says nothing


class Segmenter:
    """Finds loose things and their borders, with no model of them."""

    def __init__(self, model: bytes | None = None, threads: int | None = None) -> None:
        """Load the bytes that `train segmenter` wrote, or else the shipped ones."""
        self._network = OnnxRunner(model or SHIPPED_SEGMENTER.read_bytes(), threads)
        fitted = weights_from_metadata(self._network.metadata, EXPORT_FORMAT).calibration
        self.grouping = Grouping(*(Perceptron(*map(np.array, fitted[n])) for n in Grouping._fields))

    def __call__(self, view: Visibility) -> Logits:
        """Return what the network makes of each pixel of a frame's view."""
        cells = self._network(segmenter_inputs(view)[None])[0]
        logits = np.empty((3, *view.filled.shape), np.float32)
        shape = (-(-side // EMBEDDING_STRIDE) for side in view.filled.shape)
        embedding = np.empty((*shape, EMBEDDING_SIZE), np.float32)
        _unpack(cells, logits, embedding)
        return Logits(logits[0], logits[1], logits[2], embedding)


@kernel
def _unpack(cells: Array, logits: Array, embedding: Array) -> None:
    """Fill `logits` (3, h, w) and `embedding` from the network's outputs, which come in cells."""
    side = CELL // EMBEDDING_STRIDE
    for i in range(embedding.shape[0]):
        for j in range(embedding.shape[1]):
            first = 3 * CELL * CELL + EMBEDDING_SIZE * (i % side * side + j % side)
            for k in range(EMBEDDING_SIZE):
                embedding[i, j, k] = cells[i // side, j // side, np.uint32(first + k)]
    for i in range(logits.shape[1]):
        row, first = cells[i // CELL], i % CELL * CELL
        for j in range(logits.shape[2]):
            for k in range(3):
                logits[k, i, j] = row[j // CELL, 3 * (first + j % CELL) + k]


def segmenter_inputs(view: Visibility) -> Array:
    """Return the network's input (h, w, CHANNELS) as `to_byte` gives it, padded to `STRIDE`.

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
    padded = rows + -rows % STRIDE, columns + -columns % STRIDE
    inputs = np.full((*padded, CHANNELS), BYTE_ZERO, np.uint8)
    surface = view.filled, du, dv, fine, middle, coarse
    _fill_inputs(view.color, lines, *surface, view.hole_radii, float(view.camera.fx), inputs)
    return inputs


@kernel
def _fill_inputs(
    color: Array, lines: Array, depth: Array, du: Array, dv: Array, fine: Array, middle: Array,
    coarse: Array, hole_radii: Array, focal: float, out: Array,
) -> None:  # fmt: skip
    one, f, columns = np.float32(1), np.float32(focal), depth.shape[1]
    row = np.empty((CHANNELS - 3, columns), np.uint8)  # planar, so that the compiler vectorizes
    for i in range(depth.shape[0]):
        for j in range(columns):
            z, known = depth[i, j], np.float32(hole_radii[i, j] < MAX_FILL_PIXELS)
            x, y = du[i, j] * z * f, dv[i, j] * z * f
            scale = known / np.sqrt(one + x * x + y * y)
            row[1, j] = to_byte(-one if hole_radii[i, j] > 0 else squashed(z / f, 0.002))
            row[2, j], row[3, j] = to_byte(x * scale), to_byte(y * scale)
        for j in range(columns):
            row[0, j] = to_byte(squashed(lines[i, j], 10))
        for k, image, scale in ((4, du, 0.015), (5, dv, 0.015)):
            for j in range(columns):
                z, known = depth[i, j], np.float32(hole_radii[i, j] < MAX_FILL_PIXELS)
                row[k, j] = to_byte(known * squashed(image[i, j] * z * z, scale))
        for k, image, scale in ((6, fine, 0.002), (7, middle, 0.005), (8, coarse, 0.02)):
            for j in range(columns):
                z, known = depth[i, j], np.float32(hole_radii[i, j] < MAX_FILL_PIXELS)
                row[k, j] = to_byte(known * squashed(z - image[i, j] * z * z, scale))
        for j in range(columns):
            for k in range(3):
                out[i, j, k] = color[i, j, k]
            for k in range(CHANNELS - 3):
                out[i, j, 3 + k] = row[k, j]
