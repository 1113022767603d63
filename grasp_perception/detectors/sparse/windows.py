"""The thesis's grid of candidate rectangles, which are called windows.

Arrays of windows are (N, 5): x, y, angle, opening and jaw, in view pixels and radians. A window's
shape is its angle, opening and jaw.
"""

import math
from collections.abc import Iterable
from dataclasses import astuple
from itertools import product

import numpy as np

from ...grasp import Rectangle
from ...utils.arrays import Array

WINDOW_STRIDE_PX = 10
WINDOW_ORIGIN_PX = 2  # x and y of the first center, which is the middle of the first coarse cell
WINDOW_SIDES_PX = np.arange(10, 91, 10)
ANGLE_STEP_RAD = math.radians(15)
ANGLES = np.arange(-6, 6) * ANGLE_STEP_RAD
# The angle, opening and jaw of each window that is tried at a center.
WINDOW_SHAPES = np.array(list(product(ANGLES, WINDOW_SIDES_PX, WINDOW_SIDES_PX)))


def rectangles_to_windows(rectangles: Iterable[Rectangle]) -> Array:
    """Return the rectangles as windows (N, 5)."""
    return np.array([astuple(rectangle) for rectangle in rectangles], float).reshape(-1, 5)


def windows_at(centers: Array) -> Array:
    """Return a window of every shape at each of the centers (N, 2), as (N * shapes, 5)."""
    shapes = np.tile(WINDOW_SHAPES, (len(centers), 1))
    return np.hstack([centers.repeat(len(WINDOW_SHAPES), axis=0), shapes])


def window_centers(region: Array) -> Array:
    """Return x and y (N, 2) of the grid's centers at which the image `region` is nonzero."""
    grid = slice(WINDOW_ORIGIN_PX, None, WINDOW_STRIDE_PX)
    return np.argwhere(region[grid, grid])[:, ::-1] * WINDOW_STRIDE_PX + WINDOW_ORIGIN_PX


def nearest_shapes(windows: Array) -> Array:
    """Return the index (N,) in WINDOW_SHAPES of the shape that is nearest to each window's."""
    angles = np.rint((windows[:, 2] - ANGLES[0]) / ANGLE_STEP_RAD).astype(int) % len(ANGLES)
    openings, jaws = np.abs(windows[:, 3:, None] - WINDOW_SIDES_PX).argmin(axis=2).T
    return (angles * len(WINDOW_SIDES_PX) + openings) * len(WINDOW_SIDES_PX) + jaws


def neighboring_windows(windows: Array) -> Array:
    """Return the distinct windows (M, 5) that are one grid step from any of the given ones."""
    steps = np.diag(
        [WINDOW_STRIDE_PX, WINDOW_STRIDE_PX, ANGLE_STEP_RAD, WINDOW_SIDES_PX[0], WINDOW_SIDES_PX[0]]
    )
    moved = (windows[:, None] + np.vstack([steps, -steps])).reshape(-1, 5)
    return np.unique(np.hstack([moved[:, :2], WINDOW_SHAPES[nearest_shapes(moved)]]), axis=0)
