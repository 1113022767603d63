"""The array type for annotations, and faster forms of what NumPy does slowly on small arrays."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def cross(one: Array, other: Array) -> Array:
    """Return the cross product (3, ...) of two arrays (3, ...), along the first axis."""
    (ax, ay, az), (bx, by, bz) = one, other
    return np.array([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])


def sigmoid(logits: Array) -> Array:
    """Return 1 / (1 + exp(-logits)), without overflow.

    Importing SciPy's version would add half a second to a node's start.
    """
    return np.exp(-np.logaddexp(0, -logits))


def logit(probabilities: Array) -> Array:
    """Return the inverse of `sigmoid`, bounded so that 0 and 1 give finite values."""
    bounded = np.clip(probabilities, 1e-6, 1 - 1e-6, dtype=float)
    return np.asarray(np.log(bounded / (1 - bounded)))


def group_ranks(groups: Array) -> Array:
    """Return for each entry (N,) how many earlier ones are in the same group."""
    order, ranks = np.argsort(groups, kind="stable"), np.empty(len(groups), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def group_maxima(groups: Array, values: Array, count: int) -> Array:
    """Return the greatest of the `values` (N,) in each of `count` groups, or 0 if that is more."""
    maxima = np.zeros(count)
    np.maximum.at(maxima, groups, values)
    return maxima


def quantile(values: Array, fraction: float) -> float:
    """Return `np.quantile(values, fraction)` for a 1-D array that is not empty and has no NaN."""
    rank = fraction * (len(values) - 1)
    parted = np.partition(values, index := math.floor(rank))  # it is slow for two ranks at once
    below = parted[index].item()
    above = parted[index + 1 :].min().item() if rank > index else below
    return float(below + (above - below) * (rank % 1))


def to_8_bits(values: Array) -> Array:
    """Return unsigned brightness values, of which there is at least one, as uint8.

    An infrared camera uses as few as 10 of its 16 bits, except in highlights. So this keeps the
    highest 8 bits that more than 1% of the values use.
    """
    bright = int(quantile(values.ravel()[::7], 0.99))
    return np.minimum(values >> max(bright.bit_length() - 8, 0), 255).astype(np.uint8)
