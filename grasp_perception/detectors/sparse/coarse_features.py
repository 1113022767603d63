"""Low-resolution features of a view: where objects may be, and the direction of their edges."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...scene.views import View
from ...utils.arrays import Array
from .windows import WINDOW_ORIGIN_PX, WINDOW_STRIDE_PX, window_centers

COARSE_CELL_PX = 5  # the side of a cell, in view pixels
OBJECTNESS_CHANNELS = 3  # rise above the table, holes in depth, and contrast with the table's color
EDGE_CHANNELS = 3  # edges in height, in color, and in the strongest objectness channel
FULL_RISE_M, FULL_CONTRAST = 0.015, 60.0  # objectness is 1 from here; contrast in gray levels
MIN_OBJECTNESS = 0.35
MAX_CENTERS = 1200  # limits the time on a patterned table; the weakest centers are dropped


@dataclass(frozen=True, eq=False)
class CoarseFeatures:
    """A view's features on a grid of cells, and the window centers that are worth searching."""

    # (rows, columns, 13): the objectness channels, the height, then the strength, the cos 2φ part
    # and the sin 2φ part of each kind of edge.
    cells: Array
    region: Array  # (h, w) bool: the view pixels where a grasp's center may be
    centers: Array  # (N, 2): x and y of the window centers in the region that may be on an object
    components: Array  # (N,): the connected component that each center belongs to


def _allowed_region(view: View) -> Array:
    """Return a boolean image (h, w) of the pixels that are over the support and in the mask."""
    region = np.zeros(view.color.shape[:2], np.uint8)
    if view.outline is None:
        region[:] = 1
    else:
        cv2.fillConvexPoly(region, np.rint(view.outline).astype(np.int32), 1)
    return region > 0 if view.mask is None else (region > 0) & view.mask


def compute_coarse_features(view: View, geometry: Array) -> CoarseFeatures:
    """Return the coarse features of a view.

    `geometry` (h, w, 4) is the view's: the height above the support in meters, then the normal.
    """
    region = _allowed_region(view)
    # Edges are computed on half cells. At the size of a cell, a pen would have no edges.
    color = _resize_to_half_cells(view.color)
    heights = np.ascontiguousarray(geometry[..., 0])
    hole = _resize_to_half_cells(np.isnan(heights).astype(np.float32))
    height = _resize_to_half_cells(np.nan_to_num(heights)) / (1 - hole).clip(0.01)
    rise = (height - _table_level(height) * (hole < 1)).clip(-0.01, 0.3)
    difference = cv2.absdiff(color, _background(color))
    contrast = np.maximum.reduce(cv2.split(difference)).astype(np.float32)
    objectness = [(rise / FULL_RISE_M).clip(0, 1), hole, (contrast / FULL_CONTRAST).clip(0, 1)]

    log_height = np.arcsinh(rise * 100)
    gray = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY).astype(np.float32) / FULL_CONTRAST
    edges = [_edges(image) for image in (log_height, gray, np.maximum.reduce(objectness))]
    fine = [*objectness, log_height, *(edge[part] for part in range(3) for edge in edges)]
    size = color.shape[1] // 2, color.shape[0] // 2
    cells = cv2.merge([cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in fine])
    return CoarseFeatures(cells, region, *_likely_centers(cells[..., :OBJECTNESS_CHANNELS], region))


def _resize_to_half_cells(image: Array) -> Array:
    """Return the image with two pixels per cell, after padding it to whole window strides."""
    rows, columns = image.shape[:2]
    padded = cv2.copyMakeBorder(
        image, 0, -rows % WINDOW_STRIDE_PX, 0, -columns % WINDOW_STRIDE_PX, cv2.BORDER_REPLICATE
    )
    size = padded.shape[1] * 2 // COARSE_CELL_PX, padded.shape[0] * 2 // COARSE_CELL_PX
    return cv2.resize(padded, size, interpolation=cv2.INTER_AREA)


def _background(image: Array) -> Array:
    """Return the uint8 image without its objects. A wide median keeps the table and its edges."""
    median = cv2.medianBlur(np.ascontiguousarray(image[2::4, 2::4]), 21)
    return cv2.resize(median, image.shape[1::-1], interpolation=cv2.INTER_LINEAR)


def _table_level(height: Array) -> Array:
    """Return the table's measured height in meters. Sensors bend a plane by a few millimeters."""
    quantized = np.rint(height.clip(-0.006, 0.006) * 5000 + 30).astype(np.uint8)
    return (_background(quantized).astype(np.float32) - 30) / 5000


def _edges(image: Array) -> tuple[Array, Array, Array]:
    """Return each pixel's edge strength, from 0 to 1, and that strength times cos 2φ and sin 2φ.

    φ is the direction of the gradient.
    """
    dx, dy = (cv2.Sobel(image, cv2.CV_32F, *order, scale=0.25) for order in ((1, 0), (0, 1)))
    squared = dx * dx + dy * dy
    scale = 1 / (squared + 0.25)
    return squared * scale, (dx * dx - dy * dy) * scale, 2 * dx * dy * scale


def _likely_centers(objectness: Array, region: Array) -> tuple[Array, Array]:
    """Return the window centers (N, 2) that may be on an object, and their components (N,).

    Height alone misses flat, black and transparent objects, so any one channel is enough.
    """
    rise, hole, contrast = cv2.split(objectness)
    near = cv2.dilate(np.maximum.reduce([rise, hole, contrast]), np.ones((3, 3), np.uint8))
    strength = cv2.blur(3 * rise + hole + contrast, (3, 3))
    centers = window_centers(region)
    columns, rows = ((centers - WINDOW_ORIGIN_PX) // COARSE_CELL_PX).T
    likely = np.flatnonzero(near[rows, columns] > MIN_OBJECTNESS)
    kept = likely[np.argsort(-strength[rows, columns][likely], kind="stable")[:MAX_CENTERS]]
    on_grid = rows[kept] // 2, columns[kept] // 2
    occupied = np.zeros(near[::2, ::2].shape, np.uint8)
    occupied[on_grid] = 1
    return centers[kept], cv2.connectedComponents(occupied)[1][on_grid]
