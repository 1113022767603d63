"""The thesis's grid of rectangles. Windows are rows of x, y, angle, opening and jaw, in pixels."""

import math
from collections.abc import Iterable
from dataclasses import astuple
from itertools import product

import numpy as np

from ...arrays import Array
from ...rectangle import Rectangle

STRIDE = 10
ORIGIN = 2  # the first place's x and y, which is the middle of the sketch's first cell
SIDES = np.arange(10, 91, 10)
TURN = math.radians(15)
ANGLES = np.arange(-6, 6) * TURN
SHAPES = np.array(list(product(ANGLES, SIDES, SIDES)))  # what is tried at each place


def as_windows(rectangles: Iterable[Rectangle]) -> Array:
    return np.array([astuple(rectangle) for rectangle in rectangles], float).reshape(-1, 5)


def windows_at(places: Array) -> Array:
    """Every shape at each of the places (N, 2)."""
    return np.hstack([places.repeat(len(SHAPES), axis=0), np.tile(SHAPES, (len(places), 1))])


def places_in(region: Array) -> Array:
    """The grid's places (N, 2) where an image is nonzero."""
    return np.argwhere(region[ORIGIN::STRIDE, ORIGIN::STRIDE])[:, ::-1] * STRIDE + ORIGIN


def nearest_shapes(windows: Array) -> Array:
    """Indices into SHAPES."""
    turns = np.rint((windows[:, 2] - ANGLES[0]) / TURN).astype(int) % len(ANGLES)
    openings, jaws = np.abs(windows[:, 3:, None] - SIDES).argmin(axis=2).T
    return (turns * len(SIDES) + openings) * len(SIDES) + jaws


def neighbours(windows: Array) -> Array:
    """The windows one step away on the grid."""
    steps = np.diag([STRIDE, STRIDE, TURN, SIDES[0], SIDES[0]])
    moved = (windows[:, None] + np.vstack([steps, -steps])).reshape(-1, 5)
    return np.unique(np.hstack([moved[:, :2], SHAPES[nearest_shapes(moved)]]), axis=0)
