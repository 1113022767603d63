"""Lets the cells around each peak vote on it.

A lone sharp peak is often a fluke or the very end of a good stretch. The rectangle that overlaps
the most likely ones is the safer grasp. Rectangles are columns of x, y, angle, opening and jaw.
"""

import math

import numpy as np

from ...arrays import Array
from ...rectangle import wrap_angle

POWER = 3  # of a cell's score, which is its weight in the vote
HALF_SUPPORT = 4.0  # keeps a voted score near the scores of its cells
LIKE_ANGLE = math.radians(29)


def vote(peaks: Array, voters: Array, scores: Array) -> tuple[Array, Array]:
    """Each peak moved to the mean of its supporters, and a score from 0 to 1 for their support.

    The peaks must be among the voters.
    """
    dx, dy = voters[:2, None] - peaks[:2, :, None]
    peak, voter = (dx * dx + dy * dy < np.square(peaks[3:].max(axis=0))[:, None]).nonzero()
    weights, voters = (scores**POWER)[voter], voters.take(voter, axis=1)

    def total(values: Array) -> Array:
        return np.bincount(peak, values, peaks.shape[1]).astype(np.float32)

    difference, overlap = _compare(peaks, peak, voters)
    votes = weights * overlap
    moved = peaks + np.array([*map(total, difference * votes)]) / total(votes)
    support = total(weights * _compare(moved, peak, voters)[1])
    moved = moved.astype(float)
    moved[2] = wrap_angle(moved[2])
    return moved, (support / (support + HALF_SUPPORT)) ** (1 / POWER)


def _compare(peaks: Array, peak: Array, other: Array) -> tuple[Array, Array]:
    """Each pair's difference, and its Jaccard index as if parallel: 0 if it is far from that."""
    own, cos, sin = peaks.take(peak, axis=1), np.cos(peaks[2])[peak], np.sin(peaks[2])[peak]
    dx, dy, turn, *_ = difference = other - own
    turn -= np.rint(turn / math.pi) * math.pi
    apart = np.abs([dx * cos + dy * sin, dy * cos - dx * sin])
    sides, others = own[3:], other[3:]
    along, across = np.minimum((sides + others) / 2 - apart, np.minimum(sides, others)).clip(0)
    union = sides[0] * sides[1] + others[0] * others[1] - along * across
    return difference, along * across / union * (np.abs(turn) < LIKE_ANGLE)
