"""The true surface of a scene as points, from which grasps are labelled."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..utils.arrays import Array
from ..utils.kernels import as_float32, kernel

OBJECT_SPACING_M, FIXTURE_SPACING_M = 0.0018, 0.0035  # between points, on average
CELL_M = 0.02  # points are grouped in cubes of this size, so that most can be skipped at once
MAX_CUT_EDGE_M = 0.1  # a longer triangle that leaves the bounds is halved before it is sampled


class Surface(NamedTuple):
    """Points in the world's frame, sorted by the cell that they lie in."""

    points: Array  # (N, 3) float32
    normals: Array  # (N, 3) float32, outward or inward
    bodies: Array  # (N,); 0 is fixed
    cells: Array  # (C, 3): the cells' centers
    starts: Array  # (C + 1,): the index of each cell's first point


def sample_triangles(triangles: Array, bodies: Array, bounds: Array, random: Generator) -> Surface:
    """Return random points that evenly cover the triangles (T, 3, 3) of `bodies` (T,).

    Only what lies between the corners `bounds` (2, 3) is covered.
    """
    triangles, bounds = as_float32(triangles), as_float32(bounds)
    while True:
        low, high = triangles.min(axis=1), triangles.max(axis=1)
        meets = ((high > bounds[0]) & (low < bounds[1])).all(axis=1)
        cut = meets & ((low < bounds[0]) | (high > bounds[1])).any(axis=1)
        cut &= (high - low).max(axis=1) > MAX_CUT_EDGE_M
        if not cut.any():
            break
        triangles = np.concatenate([triangles[meets & ~cut], *_halved(triangles[cut])])
        bodies = np.concatenate([bodies[meets & ~cut], bodies[cut], bodies[cut]])
    triangles, bodies = triangles[meets], bodies[meets].astype(np.int32)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    doubled = np.linalg.norm(normals, axis=1) + 1e-12
    spacing = np.where(bodies > 0, OBJECT_SPACING_M, FIXTURE_SPACING_M)
    faces = np.repeat(np.arange(len(bodies)), random.poisson(doubled / 2 / spacing**2))
    shape = np.ceil((bounds[1] - bounds[0]) / CELL_M).astype(int) + 1
    weights = random.random((len(faces), 2), np.float32)
    points, faces, counts = _sorted_points(triangles, faces, weights, bounds, shape)
    (cells,) = counts.nonzero()
    centers = bounds[0] + (np.transpose(np.unravel_index(cells, shape)) + 0.5) * CELL_M
    normals = (normals / doubled[:, None]).take(faces, axis=0)
    starts = np.r_[0, counts[cells].cumsum()]
    return Surface(points, normals, bodies.take(faces), as_float32(centers), starts)


def _halved(triangles: Array) -> tuple[Array, Array]:
    """Return both halves (T, 3, 3) of each triangle, cut across its longest edge."""
    longest = np.linalg.norm(triangles - np.roll(triangles, -1, axis=1), axis=2).argmax(axis=1)
    a, b, c = (triangles[np.arange(len(longest)), (longest + k) % 3] for k in range(3))
    return np.stack([a, (a + b) / 2, c], axis=1), np.stack([(a + b) / 2, b, c], axis=1)


@kernel
def _sorted_points(
    triangles: Array, faces: Array, weights: Array, bounds: Array, shape: Array
) -> tuple[Array, Array, Array]:
    """Return a point on each of the `faces`, those faces, and how many lie in each cell."""
    points, cells = np.empty((len(faces), 3), np.float32), np.zeros(len(faces), np.intp)
    counts = np.zeros(shape[0] * shape[1] * shape[2] + 1, np.intp)  # the last is for those outside
    for n, t in enumerate(faces):
        a, b, inside = weights[n, 0], weights[n, 1], True
        if a + b > 1:
            a, b = np.float32(1) - a, np.float32(1) - b
        for k in range(3):
            x = (1 - a - b) * triangles[t, 0, k] + a * triangles[t, 1, k] + b * triangles[t, 2, k]
            points[n, k], cells[n] = x, cells[n] * shape[k] + int((x - bounds[0, k]) / CELL_M)
            inside &= bounds[0, k] < x < bounds[1, k]
        cells[n] = cells[n] if inside else len(counts) - 1
        counts[cells[n]] += 1
    ends, in_order, owners = counts.cumsum(), np.empty_like(points), np.empty_like(faces)
    for n, cell in enumerate(cells):
        ends[cell] -= 1
        owners[ends[cell]] = faces[n]
        for k in range(3):
            in_order[ends[cell], k] = points[n, k]
    return in_order[: ends[-1]], owners[: ends[-1]], counts[:-1]
