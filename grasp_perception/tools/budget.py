"""How the poses that a search can afford are shared between objects and places."""

import numpy as np

from ..geometry.vectors import Vector
from ..utils.arrays import Array
from ..utils.kernels import inlined, kernel

CELL_M = 0.04  # the budget is shared between cubes of this size, and between objects


@inlined
def cell_of(point: Vector) -> int:
    """Return an even number for the cube that holds a point. Far cubes may share one."""
    x, y, z = np.floor(point[0] / CELL_M), np.floor(point[1] / CELL_M), np.floor(point[2] / CELL_M)
    return 2 * int(x + 61 * (y + 61 * z))


@kernel
def cells_of(points: Array) -> Array:
    """Return `cell_of` each point (N, 3)."""
    cells = np.empty(len(points), np.int32)
    for n in range(len(points)):
        cells[n] = cell_of((points[n, 0], points[n, 1], points[n, 2]))
    return cells


@kernel
def spread_out(
    cells: Array, objects: Array, scores: Array, count: int, decays: tuple[float, float]
) -> Array:
    """Return the indices of up to `count` positive scores (N,), few of one cell or one object.

    The best is taken, again and again. Each time, the scores in its cell are multiplied by the
    first decay, and those on its object by the second.
    """
    worth, chosen = scores.astype(np.float64), np.empty(min(count, len(scores)), np.int64)
    bits = worth.view(np.int64)  # they sort like the scores, and their maximum vectorizes
    for rank in range(len(chosen)):
        most, best = 0, 0
        for n in range(len(bits)):
            most = max(most, bits[n])
        if not most:
            return chosen[:rank]
        for n in range(len(bits)):
            best = max(best, n if bits[n] == most else 0)
        chosen[rank], worth[best], cell, own = best, 0, cells[best], objects[best]
        for n in range(len(worth)):
            worth[n] *= decays[0] if cells[n] == cell else 1.0
            worth[n] *= decays[1] if objects[n] == own else 1.0
    return chosen
