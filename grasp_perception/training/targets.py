"""What the network should output for a set of labels: the inverse of decoding."""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..detectors.networks.maps import FIELDS, STRIDE, TYPICAL_SIDE
from ..rectangle import Rectangle, wrap_angle

ANGLE_SPREAD = math.radians(12)
LEAST_SPREAD = 2.5  # view pixels, so that a small label still reaches a cell


def encode(rectangles: Sequence[Rectangle], cells: int, bins: int) -> Array:
    """Maps (FIELDS, bins, cells, cells), with a quality from 0 to 1 in place of the logit.

    Quality falls off around each label: slowly across the closing line, where a shifted grasp
    still holds, and fast along it. Each cell and bin is given the label that suits it best.
    """
    if not rectangles:
        return np.zeros((FIELDS, bins, cells, cells), np.float32)
    table = np.array([(r.x, r.y, r.angle, r.opening, r.jaw) for r in rectangles], np.float32)
    x, y, angle, opening, jaw = table.T[..., None, None, None]
    places = np.arange(cells, dtype=np.float32) * STRIDE
    bin_angles = np.arange(bins, dtype=np.float32)[:, None, None] * math.pi / bins
    dx, dy, turn = x - places, y - places[:, None], wrap_angle(angle - bin_angles)
    along = (dx * np.cos(angle) + dy * np.sin(angle)) / np.maximum(opening / 6, LEAST_SPREAD)
    across = (dy * np.cos(angle) - dx * np.sin(angle)) / np.maximum(jaw / 2.5, LEAST_SPREAD)
    distance = along**2 + across**2 + (turn / ANGLE_SPREAD) ** 2
    best = distance.argmin(axis=0)[None]
    sizes = np.log(opening / TYPICAL_SIDE), np.log(jaw / TYPICAL_SIDE)
    fields = (distance, dx / STRIDE, dy / STRIDE, turn * bins / math.pi, *sizes)
    maps = np.concatenate(
        [np.take_along_axis(np.broadcast_to(field, distance.shape), best, 0) for field in fields]
    )
    maps[0] = np.exp(-maps[0].clip(max=40) / 2) * (maps[0] < 16)
    return maps
