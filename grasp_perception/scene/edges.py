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
SLACK, MAX_SHIFT = (2, 2), (16, 8)  # cells across and down; stereo matching widens near things
ZOOMS = 1.04 ** np.arange(-4, 15)  # from a Kinect's narrow depth lens to a RealSense's wide one
MIN_MATCH, MIN_MATCH_GAIN = 0.5, 0.25  # fractions of the depth edges that lie on color edges
MIN_GAIN_OVER_CHANCE = 0.2


def edges_are_displaced(color: Array, depth: Array, focal: float) -> bool:
    """Return whether depth edges miss color edges, but meet them when shifted and zoomed.

    `color` is (H, W, 3) uint8, `depth` is (H, W) in meters, and `focal` is in pixels.
    """
    stride = max(1, round(max(depth.shape[1], MIN_WIDTH_FOCALS * focal) / EDGE_COLUMNS))
    depth = subsample(depth, stride)
    cells, directions = _depth_edges(depth)
    if len(cells) < MIN_EDGE_POINTS or np.bincount(directions).max() > MAX_PARALLEL * len(cells):
        return False
    color = subsample(color, stride).copy()  # a kernel is compiled anew for every other layout
    in_place = _best_match_fraction(_color_edges(color, cells, SLACK), cells, directions, SLACK)
    if in_place >= MIN_MATCH:
        return False
    edges = _color_edges(color, cells[:1], depth.shape[::-1])
    center = np.array(depth.shape) / 2
    zoomed = np.rint(center + np.multiply.outer(ZOOMS, cells - center)).astype(int)
    # A strong pattern, such as a striped table, meets the depth edges wherever they are put.
    rolled = np.roll(edges, edges.shape[2] // 4, axis=2)
    by_chance = (_best_match_fraction(rolled, each, directions, MAX_SHIFT) for each in zoomed)
    moved = max(_best_match_fraction(edges, each, directions, MAX_SHIFT) for each in zoomed)
    matches = moved >= max(MIN_MATCH, in_place + MIN_MATCH_GAIN)
    return matches and moved >= max(by_chance) + MIN_GAIN_OVER_CHANCE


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
    cells = np.argwhere((steps - slope > MIN_DEPTH_STEP) & np.isfinite(across + down))
    cells = cells[:: 1 + len(cells) // MAX_EDGE_POINTS].copy()
    angles = np.arctan2(down[tuple(cells.T)], across[tuple(cells.T)])
    return cells, np.rint(angles / (np.pi / 4)).astype(int) % 4


@kernel
def _color_edges(color: Array, cells: Array, reach: tuple[int, ...]) -> Array:
    """Return a mask (4, h, w) of the color edges that face each of four directions, 45° apart.

    It is filled only within `reach`, across and down, of some cells (N, 2).
    """
    rows, columns, channels = color.shape
    edges, wanted = np.zeros((4, rows, columns), np.bool_), np.zeros((rows, columns), np.bool_)
    for i, j in cells:
        wanted[max(i - reach[1], 0) : i + reach[1] + 1, max(j - reach[0], 0) : j + reach[0] + 1] = 1
    for i in range(1, rows - 1):
        for j in range(1, columns - 1):
            if not wanted[i, j]:
                continue
            xx = yy = xy = 0
            for k in range(channels):
                x = y = 0
                for step, weight in ((-1, 1), (0, 2), (1, 1)):  # Sobel's filter
                    x += weight * (np.int64(color[i + step, j + 1, k]) - color[i + step, j - 1, k])
                    y += weight * (np.int64(color[i + 1, j + step, k]) - color[i - 1, j + step, k])
                xx, yy, xy = xx + x * x, yy + y * y, xy + x * y
            least, mean = max(channels * MIN_COLOR_GRADIENT**2, 0.6 * (xx + yy)), (xx + yy) / 2
            edges[0, i, j], edges[1, i, j] = xx > least, mean + xy > least
            edges[2, i, j], edges[3, i, j] = yy > least, mean - xy > least
    return edges


@kernel
def _best_match_fraction(
    edges: Array, cells: Array, directions: Array, max_shift: tuple[int, int]
) -> float:
    """Return the greatest fraction of `cells` that lie on a color edge of their own direction.

    It tries every shift up to `max_shift`, which is in cells across and down.
    """
    (rows, columns), (across, down) = edges.shape[1:], max_shift
    met, inside = np.zeros((2 * down + 1, 2 * across + 1), np.int32), 0
    for n, (i, j) in enumerate(cells):
        if 0 <= i < rows and 0 <= j < columns:
            inside += 1
            first, end = max(j - across, 0), min(j + across + 1, columns)
            for row in range(max(i - down, 0), min(i + down + 1, rows)):
                source, target = (
                    edges[directions[n], row, first:end],
                    met[row - i + down, first - j + across :],
                )
                for k in range(len(source)):
                    target[k] += source[k]
    return float(met.max() / inside if inside >= max(MIN_EDGE_POINTS, 0.3 * len(cells)) else 0)
