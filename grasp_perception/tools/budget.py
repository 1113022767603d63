"""How the poses that a search can afford are shared between objects and places."""

import numpy as np

from ..utils.arrays import Array
from ..utils.kernels import kernel

CELL_M = 0.04  # the budget is shared between cubes of this size, and between objects
BUCKETS = 4093  # of the hash table that counts the places in each


def spread_out(
    places: Array, objects: Array, scores: Array, count: int, decays: tuple[float, float]
) -> Array:
    """Return the indices of `count` good places (N, D), of which few share a cell or an object.

    A score is multiplied by the first decay for each better one in its cell, and by the second for
    each better one on its object.
    """
    cells = np.floor(places / CELL_M) @ 61.0 ** np.arange(places.shape[1])
    costs = -np.log(scores + 1e-30, dtype=float)
    for groups, decay in zip((cells, objects), decays, strict=True):
        _add_rank_costs(costs, costs.argsort(kind="stable"), groups.astype(np.intp), decay)
    return costs.argsort(kind="stable")[:count]


@kernel
def _add_rank_costs(costs: Array, order: Array, groups: Array, decay: float) -> None:
    counts = np.zeros(BUCKETS, np.int32)
    for index in order:
        costs[index] -= np.log(decay) * counts[groups[index] % BUCKETS]
        counts[groups[index] % BUCKETS] += 1
