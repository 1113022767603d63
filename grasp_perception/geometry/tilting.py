"""Which way to lean the hand where something tall, such as a bin's wall, is in its way."""

import math
from collections.abc import Iterator

import numpy as np

from ..arrays import Array
from .heightmap import HeightMap

TILTS = np.radians([18, 29.9])
TALL = 0.03  # metres over the object; the palm passes above anything lower
ALIKE = math.cos(math.radians(25))
_AROUND = np.linspace(-0.098, 0.098, 15)


def escapes(upright: HeightMap, points: Array) -> Iterator[tuple[Array, Array]]:
    """Groups of the points (N, 3), in their order, each with a direction to come from."""
    if not len(points):
        return
    spots = points @ upright.axes.T
    east = np.tile([1.0, 0], (len(spots), 1))
    tall = upright.bulk(spots[:, :2], east, _AROUND, _AROUND) > spots[:, 2, None, None] + TALL
    offsets = np.dstack(np.meshgrid(_AROUND, _AROUND))
    pushes = -offsets / (np.linalg.norm(offsets, axis=2, keepdims=True) + 0.01) ** 3
    away = np.einsum("nij,ijk->nk", tall, pushes)
    lengths = np.linalg.norm(away, axis=1)
    left = np.flatnonzero(lengths > 0)
    while left.size:
        way = away[left[0]] / lengths[left[0]]
        alike = away[left] @ way > ALIKE * lengths[left]
        for tilt in TILTS:
            yield left[alike], np.append(way * math.sin(tilt), math.cos(tilt)) @ upright.axes
        left = left[~alike]
