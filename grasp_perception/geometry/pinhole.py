"""Kernels that project points into an image, from the axes of a pose or from the scene's frame."""

from typing import Any

import numpy as np

from ..utils.arrays import Array
from ..utils.kernels import inlined
from .poses import Pose
from .vectors import Vector, dot, vector_at

MIN_DEPTH_M = 0.001  # what is nearer, or behind the camera, is projected as if it were this far

Row = tuple[Any, Any, Any, Any]
Projection = tuple[Row, Row, Row]  # a float32 matrix (3, 4), to homogeneous pixels


@inlined
def _row(to_image: Array, k: int, pose: Pose) -> Row:
    row = vector_at(to_image, k)
    x, y, z = dot(row, pose.across), dot(row, pose.closing), dot(row, pose.approach)
    offset = dot(row, pose.position) + to_image[k, 3]
    return np.float32(x), np.float32(y), np.float32(z), np.float32(offset)


@inlined
def pose_projection(to_image: Array, pose: Pose) -> Projection:
    """Return the projection from a pose's own axes, given the one (3, 4) from the scene's frame."""
    return _row(to_image, 0, pose), _row(to_image, 1, pose), _row(to_image, 2, pose)


@inlined
def scene_projection(to_image: Array) -> Projection:
    """Return a matrix (3, 4) as a projection."""
    x, y, z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
    return pose_projection(to_image, Pose((0.0, 0.0, 0.0), x, y, z))


@inlined
def project_point(projection: Projection, point: Vector) -> tuple[Any, Any, Any]:
    """Return a point's column, row and depth."""
    a, b, c = projection
    x, y, z = np.float32(point[0]), np.float32(point[1]), np.float32(point[2])
    depth = c[0] * x + c[1] * y + c[2] * z + c[3]
    scale = np.float32(1) / max(depth, np.float32(MIN_DEPTH_M))
    column, row = a[0] * x + a[1] * y + a[2] * z + a[3], b[0] * x + b[1] * y + b[2] * z + b[3]
    return column * scale, row * scale, depth


@inlined
def project_grid(projection: Projection, grid: Array, seen: Array) -> None:
    """Write column, row and depth (3, M) of float32 points (3, M)."""
    for m in range(grid.shape[1]):
        point = grid[0, m], grid[1, m], grid[2, m]
        seen[0, m], seen[1, m], seen[2, m] = project_point(projection, point)


@inlined
def is_in_image(column: Any, row: Any, shape: tuple[int, int]) -> bool:
    """Return whether a place lies on a pixel of an image."""
    u, v = column + np.float32(0.5), row + np.float32(0.5)
    return bool((u >= 0) & (v >= 0) & (u < np.float32(shape[1])) & (v < np.float32(shape[0])))


@inlined
def nearest_cell(column: Any, row: Any, shape: tuple[int, int]) -> tuple[Any, Any]:
    """Return the row and the column of the image's pixel that is nearest to a place."""
    u = min(max(np.float32(0), column), np.float32(shape[1] - 1)) + np.float32(0.5)
    v = min(max(np.float32(0), row), np.float32(shape[0] - 1)) + np.float32(0.5)
    return np.uint32(np.int32(v)), np.uint32(np.int32(u))  # unsigned, so no index is checked


@inlined
def nearest_pixel(column: Any, row: Any, shape: tuple[int, int]) -> np.uint32:
    """Return the flat index of that pixel."""
    i, j = nearest_cell(column, row, shape)
    return np.uint32(i * np.uint32(shape[1]) + j)


@inlined
def depth_behind(depth: Array, projection: Projection, point: Vector) -> float:
    """Return how far a point lies behind the surface of a depth image, in meters."""
    u, v, z = project_point(projection, point)
    return z - depth[nearest_cell(u, v, depth.shape)]
