"""Which way to lean the hand where something tall, such as a bin's wall, is in its way."""

import math
from collections.abc import Iterator

import numpy as np

from ..arrays import Array
from .heightmap import HeightMap
from .spots import lattice, spots_of

TILTS = np.radians([18, 29.9])
TALL = 0.03  # metres over the object; the palm passes above anything lower
ALIKE = math.cos(math.radians(25))
_AROUND = lattice(*[np.linspace(-0.098, 0.098, 15)] * 2).reshape(-1, 1)
_PUSHES = -_AROUND / (np.abs(_AROUND) + 0.01) ** 3


def escapes(upright: HeightMap, points: Array) -> Iterator[tuple[Array, Array]]:
    """Groups of the points (N, 3), in their order, each with a direction to come from."""
    if not len(points):
        return
    places = points @ upright.axes.T
    heights = upright.bulk(spots_of(places), np.ones(len(places)), _AROUND.ravel())
    away = ((heights > places[:, 2] + TALL) * _PUSHES).sum(axis=0, dtype=complex)
    lengths = np.abs(away)
    left = np.flatnonzero(lengths > 0)
    while left.size:
        way = away[left[0]] / lengths[left[0]]
        alike = (away[left] / way).real > ALIKE * lengths[left]
        for tilt in TILTS:
            lean = way * math.sin(tilt)
            yield left[alike], (lean.real, lean.imag, math.cos(tilt)) @ upright.axes
        left = left[~alike]
