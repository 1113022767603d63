"""Conversion of depth images to point clouds that keep the image's grid."""

from functools import lru_cache

import numpy as np

from ..camera import Camera
from ..utils.arrays import Array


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
