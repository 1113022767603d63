"""Point clouds that keep the image's grid, and normals that hold beside holes and edges."""

from functools import lru_cache

import numpy as np

from ..camera import Camera
from ..utils.arrays import Array, cross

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
    baseline = points[2] * np.float32(NORMAL_RADIUS_PX * pitch)
    normals = cross(_tangent(points, baseline, 1), _tangent(points, baseline, 2))
    length = np.sqrt(np.einsum("ihw,ihw->hw", normals, normals))
    length[length == 0] = np.nan
    normals /= length
    return normals


def _tangent(points: Array, baseline: Array, axis: int) -> Array:
    """Return surface tangents (3, h, w) along an image `axis`, not normalized.

    Each is a blend of the steps to the neighbors on both sides, weighted toward the one that
    changes depth least. On a plane every blend is exact. Beside an edge or a hole, the far side has
    almost no weight. `baseline` (h, w) is the width of a step in meters.
    """
    skip = (slice(None),) * axis
    head, tail = (*skip, slice(None, -NORMAL_RADIUS_PX)), (*skip, slice(NORMAL_RADIUS_PX, None))
    steps = points[tail] - points[head]
    slope = np.square(steps[2] / baseline[head[1:]])
    usable = slope < MAX_DEPTH_SLOPE**2
    steps /= np.square(1 + 2 * slope)
    np.copyto(steps, 0, where=~usable)
    tangent = np.zeros_like(points)
    tangent[head] = steps
    tangent[tail] += steps
    return tangent
