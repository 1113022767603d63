"""Lets the cells around each peak vote on it.

A lone sharp peak is often a fluke or the very end of a good stretch. The rectangle that overlaps
the most likely ones is the safer grasp. Rectangles are rows of x, y, angle, opening and jaw.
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
    dx, dy = (voters[:, axis] - peaks[:, axis, None] for axis in (0, 1))
    peak, voter = np.nonzero(dx * dx + dy * dy < np.square(peaks[:, 3:].max(axis=1, keepdims=True)))
    weights, voters = scores[voter] ** POWER, voters[voter]

    votes = weights * _overlap(peaks[peak], voters)
    pulls = _difference(peaks[peak], voters) * votes[:, None]
    totals = np.column_stack([np.bincount(peak, column, len(peaks)) for column in pulls.T])
    moved = peaks + totals / np.bincount(peak, votes, len(peaks))[:, None]
    moved[:, 2] = wrap_angle(moved[:, 2])

    support = np.bincount(peak, weights * _overlap(moved[peak], voters), len(peaks))
    return moved, (support / (support + HALF_SUPPORT)) ** (1 / POWER)


def _difference(own: Array, other: Array) -> Array:
    difference = other - own
    difference[:, 2] = wrap_angle(difference[:, 2])
    return difference


def _overlap(own: Array, other: Array) -> Array:
    """The Jaccard index of each pair as if they were parallel, and 0 if they are far from it."""
    dx, dy, turn = _difference(own, other).T[:3]
    cos, sin = np.cos(own[:, 2]), np.sin(own[:, 2])
    apart = np.abs([dx * cos + dy * sin, dy * cos - dx * sin])
    sides, others = own.T[3:], other.T[3:]
    shared = np.minimum((sides + others) / 2 - apart, np.minimum(sides, others)).clip(0).prod(0)
    return shared / (sides.prod(0) + others.prod(0) - shared) * (np.abs(turn) < LIKE_ANGLE)
