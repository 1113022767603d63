"""Comparing the edges of depth with those of color, to tell whether depth is registered."""

import cv2
import numpy as np

from ..geometry.clouds import subsample
from ..utils.arrays import Array
from ..utils.kernels import kernel

EDGE_COLUMNS = 213  # edges are compared on a grid about this wide
MIN_WIDTH_FOCALS = 1.2  # a narrower image is taken for a crop, and keeps the whole image's grid
MIN_DEPTH_STEP = 0.015  # as a fraction of depth
MIN_COLOR_GRADIENT = 40  # of a 3x3 Sobel filter, which gives four times a step's height
MIN_EDGE_POINTS, MAX_EDGE_POINTS = 30, 200
MAX_PARALLEL = 0.65  # of the depth edges; parallel ones meet any line in color by chance
SLACK, MAX_SHIFT = 2, (40, 12)  # cells, and across and down; stereo matching widens near things
ZOOMS = 1.04 ** np.arange(-4, 15)  # from a Kinect's narrow depth lens to a RealSense's wide one
EDGE_BLUR, RIDGE_CELLS = 0.7, 15  # a true match is about as narrow as the first
MIN_PEAK = 4.0  # in standard deviations, above the match in place
MIN_MATCH, MIN_GAIN = 0.45, 0.2  # fractions of the depth edges that lie on color edges


def edges_are_displaced(color: Array, depth: Array, focal: float) -> bool:
    """Return whether depth edges fit color edges far better when shifted, zoomed or mirrored.

    `color` is (H, W, 3) uint8, `depth` is (H, W) in meters, and `focal` is in pixels.
    """
    stride = max(1, round(max(depth.shape[1], MIN_WIDTH_FOCALS * focal) / EDGE_COLUMNS))
    depth = subsample(depth, stride).copy()
    cells, directions = _depth_edges(depth)
    if len(cells) < MIN_EDGE_POINTS or np.bincount(directions).max() > MAX_PARALLEL * len(cells):
        return False
    edges = _color_edges(np.require(color, requirements=["C", "W"]), stride)
    center, (across, down) = (np.array(depth.shape) - 1) / 2, MAX_SHIFT

    def matches(zoom: float, mirror: int = 1) -> Array:
        moved = np.rint(center + (cells - center) * (zoom, mirror * zoom)).astype(int)
        met = _match_fractions(edges, moved, mirror * directions % 4, MAX_SHIFT)
        # A texture fits anywhere, and a board's edge all along it, so only a peak is evidence.
        met_near = cv2.GaussianBlur(met, (0, 0), EDGE_BLUR)
        ridges = (cv2.blur(met_near, size) for size in ((RIDGE_CELLS, 1), (1, RIDGE_CELLS)))
        return np.array([met, met_near - np.maximum(*ridges)])

    shifted = matches(1)
    near = shifted[:, down - SLACK : down + SLACK + 1, across - SLACK : across + SLACK + 1]
    met_in_place, peak_in_place = near.max(axis=(1, 2))
    if peak_in_place == shifted[1].max() > MIN_PEAK / 2 * shifted[1].std():
        return False  # as in most frames, which then need no more time
    met, peaks = np.stack([*map(matches, ZOOMS), matches(1, -1)], axis=1)
    stands_out = peaks.max() - max(peak_in_place, 0) > MIN_PEAK * (peaks.std() + 0.3 / len(cells))
    # The rim of a tote also fits the outline of its floor, but hardly better than its own.
    return bool(stands_out and met.flat[peaks.argmax()] > max(MIN_MATCH, met_in_place + MIN_GAIN))


def _depth_edges(depth: Array) -> tuple[Array, Array]:
    """Return the rows and columns (N, 2) of depth steps, and their directions (N,) from 0 to 3."""
    # A sensor's shadow is a hole on the far side of a step, so holes take their farthest neighbor.
    known = cv2.patchNaNs(depth.copy(), 0)
    filled = np.where(known > 0, known, cv2.dilate(known, np.ones((5, 5), np.uint8)))
    logs = np.log(np.where(filled > 0, filled, np.nan))
    smooth = cv2.medianBlur(cv2.patchNaNs(logs.copy(), 0), 3)
    steps = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    slope = cv2.morphologyEx(steps, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    across, down = (cv2.Sobel(logs, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    # A steep surface changes as much everywhere, while a step is narrow and stands out from it.
    pixels = np.flatnonzero((steps - slope > MIN_DEPTH_STEP) & np.isfinite(across + down))
    pixels = pixels[:: 1 + len(pixels) // MAX_EDGE_POINTS]
    angles = np.arctan2(down.take(pixels), across.take(pixels))
    cells = np.column_stack(np.divmod(pixels, depth.shape[1]))
    return cells, np.rint(angles / (np.pi / 4)).astype(int) % 4


@kernel
def _color_edges(image: Array, stride: int) -> Array:
    """Return a subsampled mask (4, h, w) of the edges that face four directions, 45° apart."""
    color = image[stride // 2 :: stride, stride // 2 :: stride]
    rows, columns, channels = color.shape
    edges = np.zeros((4, rows, columns), np.bool_)
    planes = np.empty((channels, rows, columns), "f4")
    for i in range(rows):  # planar, so that the compiler vectorizes
        for j in range(columns):
            for k in range(channels):
                planes[k, i, j] = color[i, j, k]
    count, faintest = max(columns - 2, 0), np.float32(channels * MIN_COLOR_GRADIENT**2)
    for i in range(1, rows - 1):
        xx, yy, xy = np.zeros(count, "f4"), np.zeros(count, "f4"), np.zeros(count, "f4")
        for k in range(channels):
            a, b, c = planes[k, i - 1], planes[k, i], planes[k, i + 1]
            for j in range(count):  # Sobel's filter
                across, down = b[j + 2] - b[j], c[j + 1] - a[j + 1]
                x = a[j + 2] - a[j] + across + across + c[j + 2] - c[j]
                y = c[j] - a[j] + down + down + c[j + 2] - a[j + 2]
                xx[j], yy[j], xy[j] = xx[j] + x * x, yy[j] + y * y, xy[j] + x * y
        for j in range(count):
            mean = np.float32(0.5) * (xx[j] + yy[j])
            least = max(faintest, np.float32(1.2) * mean)
            edges[0, i, j + 1], edges[1, i, j + 1] = xx[j] > least, mean + xy[j] > least
            edges[2, i, j + 1], edges[3, i, j + 1] = yy[j] > least, mean - xy[j] > least
    return edges


@kernel
def _match_fractions(
    edges: Array, cells: Array, directions: Array, max_shift: tuple[int, int]
) -> Array:
    """Return for each shift the fraction of `cells` that lie on a color edge of their direction.

    The result is an image with no shift in its middle. `max_shift` is in cells across and down.
    """
    (rows, columns), (across, down) = edges.shape[1:], max_shift
    met = np.zeros((2 * down + 1, 2 * across + 1), np.int32)
    for n, (i, j) in enumerate(cells):
        first, end = max(j - across, 0), min(j + across + 1, columns)
        for row in range(max(i - down, 0), min(i + down + 1, rows) if first < end else 0):
            source, target = (
                edges[directions[n], row, first:end],
                met[row - i + down, first - j + across :],
            )
            for k in range(len(source)):
                target[k] += source[k]
    return met.astype(np.float32) / np.float32(len(cells))
