"""The turn that puts the pads square to an object's sides."""

import math

import numpy as np

from ..arrays import Array
from .fitting import Fits
from .heightmap import CELL, HeightMap
from .spots import lattice

ACROSS = np.linspace(-0.027, 0.027, 19)  # wider than a pad, since a sensor's outlines are ragged
LEAST, MOST = math.radians(1), math.radians(25)
_MIDDLE = slice(7, 12)


def squared(heightmap: HeightMap, fits: Fits) -> Array:
    """Closing lines across the object's midline. A large turn is measured short, so twice."""
    reach = fits.fingers + 0.006
    along = np.arange(-reach.max(), reach.max(), CELL)
    between = (-reach[1] < along[:, None]) & (along[:, None] < reach[0])
    offsets, closing = lattice(along, ACROSS), fits.closing
    for _ in range(2):
        solid = (heightmap.sample(fits.anchor, closing, offsets) > fits.tip) & between
        closing = closing * np.exp(1j * _skew(solid))
    return closing


def _skew(solid: Array) -> Array:
    """Of the midline of shapes (ACROSS, along, N), as far as they keep their breadth."""
    low, high = solid.argmax(axis=1), solid.shape[1] - solid[:, ::-1].argmax(axis=1)
    breadth, middle = (high - low) * CELL, (high + low) * (CELL / 2)
    usual = np.sort(breadth[_MIDDLE], axis=0)[2]
    counted = solid.any(axis=1) & (np.abs(breadth - usual) < 0.0051)
    offsets = counted * ACROSS[:, None]
    offsets -= counted * (offsets.sum(axis=0) / np.maximum(counted.sum(axis=0), 1))
    turn = -np.arctan((offsets * middle).sum(axis=0) / ((offsets * offsets).sum(axis=0) + 2e-5))
    return np.where(np.abs(turn) < LEAST, 0, turn.clip(-MOST, MOST))
