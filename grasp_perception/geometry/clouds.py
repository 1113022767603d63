"""Point clouds that keep the image's grid, and normals that hold beside holes and edges."""

from functools import lru_cache

import numpy as np

from ..camera import Camera
from ..utils.arrays import Array
from ..utils.kernels import as_float32, kernel

NORMAL_RADIUS_PX = 2  # pixels to each neighbor; at one, a Kinect's depth steps hide the slope
MAX_DEPTH_SLOPE = 8.0  # a step deeper than this many times its width is an edge, not a slope


def subsample(image: Array, stride: int) -> Array:
    """Return a view of the image with the middle pixel of every `stride` by `stride` block."""
    return image[stride // 2 :: stride, stride // 2 :: stride]


@lru_cache(maxsize=8)
def pixel_rays(camera: Camera, stride: int) -> Array:
    """Return the rays (3, h, w) through the pixels that `subsample` keeps, as points at z = 1.

    The array is cached, and so is read-only.
    """
    columns = np.arange(stride // 2, camera.width, stride)
    rows = np.arange(stride // 2, camera.height, stride)
    rays = camera.rays(np.dstack(np.meshgrid(columns, rows)))
    planar = np.ascontiguousarray(rays.transpose(2, 0, 1), np.float32)
    planar.flags.writeable = False
    return planar


def back_project(depth: Array, camera: Camera, stride: int = 1) -> Array:
    """Return the points (3, h, w) of every `stride`-th pixel, in the camera's frame.

    `depth` is (H, W). Both it and the points are in meters, with NaN at holes.
    """
    points: Array = pixel_rays(camera, stride) * subsample(depth, stride)
    return points


def surface_normals(points: Array, pitch: float) -> Array:
    """Return unit normals (3, h, w) that face the camera, NaN where the surface is unknown.

    Args:
        points: (3, h, w) in meters in the camera's frame, NaN at holes.
        pitch: the angle between neighboring pixels, in radians.
    """
    normals = np.empty(points.shape, np.float32)
    _fill_normals(as_float32(points), NORMAL_RADIUS_PX * pitch, normals)
    return normals


@kernel
def _fill_normals(points: Array, baseline: float, normals: Array) -> None:
    rows, columns = points.shape[1:]
    down, across = _tangents(points, baseline, 1, 0), _tangents(points, baseline, 0, 1)
    for i in range(rows):
        for j in range(columns):
            x = down[1, i, j] * across[2, i, j] - down[2, i, j] * across[1, i, j]
            y = down[2, i, j] * across[0, i, j] - down[0, i, j] * across[2, i, j]
            z = down[0, i, j] * across[1, i, j] - down[1, i, j] * across[0, i, j]
            length = np.sqrt(x * x + y * y + z * z)  # 0 gives NaN
            normals[0, i, j], normals[1, i, j], normals[2, i, j] = (
                x / length,
                y / length,
                z / length,
            )


@kernel
def _tangents(points: Array, baseline: float, down: int, across: int) -> Array:
    """Return surface tangents (3, h, w) along one axis of the image, not normalized.

    Each is a blend of the steps to the neighbors on both sides, weighted toward the one that
    changes depth least. On a plane every blend is exact. Beside an edge or a hole, the far side has
    almost no weight. `baseline` is the width of a step, over its depth.
    """
    tangents, zero = np.zeros_like(points), np.float32(0)
    di, dj = down * NORMAL_RADIUS_PX, across * NORMAL_RADIUS_PX
    count = max(0, points.shape[2] - dj)
    weights, steps = np.empty(count, np.float32), np.empty(count, np.float32)
    for i in range(points.shape[1] - di):
        near, far = points[2, i], points[2, i + di, dj:]
        for j in range(count):
            slope = ((far[j] - near[j]) / (near[j] * np.float32(baseline))) ** 2
            weight = np.float32(1) / (np.float32(1) + slope + slope) ** 2
            weights[j] = weight if slope < MAX_DEPTH_SLOPE**2 else zero
        for k in range(3):
            near, far = points[k, i], points[k, i + di, dj:]
            for j in range(count):
                steps[j] = (far[j] - near[j]) * weights[j] if weights[j] else zero
            for row in (tangents[k, i, :count], tangents[k, i + di, dj:]):
                for j in range(count):
                    row[j] += steps[j]
    return tangents
