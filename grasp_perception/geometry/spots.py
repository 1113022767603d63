"""Places and directions in a plane, as complex numbers.

A product turns one by the other, so `1j * closing` points sideways, and `spot / closing` has the
parts of a spot along and across the closing line.
"""

import numpy as np

from ..arrays import Array


def spots_of(points: Array) -> Array:
    """The first two coordinates of points (..., 3)."""
    return points[..., 0] + 1j * points[..., 1]


def points_of(spots: Array, heights: Array) -> Array:
    """(N, 3)."""
    return np.array([spots.real, spots.imag, heights]).T


def lattice(along: Array, across: Array) -> Array:
    """(across, along): offsets from a place, where the real axis is its closing line."""
    return np.add.outer(1j * across, along).astype(np.complex64)
