"""How the poses that a search can afford are shared between objects and places."""

import math

import numpy as np

from ..utils.arrays import Array, group_ranks

CELL_M = 0.04  # the budget is shared between cubes of this size, and between objects


def spread_out(
    places: Array, objects: Array, scores: Array, count: int, decays: tuple[float, float]
) -> Array:
    """Return the indices of `count` good places (N, D), of which few share a cell or an object.

    A score is multiplied by the first decay for each better one in its cell, and by the second for
    each better one on its object.
    """
    cells = np.floor(places / CELL_M) @ 1024.0 ** np.arange(places.shape[1])
    worth, order = np.log(scores + 1e-30), np.argsort(-scores, kind="stable")
    for groups, decay in zip((cells, objects), decays, strict=True):
        worth[order] += group_ranks(groups[order]) * math.log(decay)
        order = np.argsort(-worth, kind="stable")
    return order[:count]
