"""Depth registration: reprojecting a depth image into the color camera's view."""

from functools import lru_cache

import cv2
import numpy as np

from ..camera import MIN_IMAGE_SIDE_PX, Camera
from ..utils.arrays import Array
from .clouds import back_project

MAX_SURFACE_STEP = 0.02  # two neighbors this close, relative to their depth, are one surface
MAX_RAY_TANGENT = 3.0  # the tangent of the largest angle from the optical axis
TABLE_SIZE = 512  # samples along each side of the distortion table


def register_depth(depth: Array, lens: Camera, color: Camera, to_color: Array) -> Array:
    """Return the depth image that the `color` camera would have measured.

    `depth` comes from the camera `lens`, and `to_color` is the 4x4 transform from that camera's
    frame to the color camera's. Input and output are in meters, with NaN at holes.

    The result is no finer than the input, so that its points leave no gaps; it may be smaller than
    the color image. What only the color camera sees is a hole.
    """
    min_scale = MIN_IMAGE_SIDE_PX * 4 / min(color.width, color.height)
    scale = min(1, max(lens.fx / color.fx, min_scale))
    target = color.resized(round(color.width * scale), round(color.height * scale))
    transform = to_color.astype(np.float32)
    with np.errstate(all="ignore"):
        points = np.einsum("ij,jhw->ihw", transform[:3, :3], back_project(depth, lens))
        x, y, z = points + transform[:3, 3, None, None]
        u, v = np.rint(_project_rays(x / z, y / z, target))
    seen = (z > 0) & (u >= 0) & (u < target.width) & (v >= 0) & (v < target.height)
    nearest = np.full((target.height, target.width), np.inf, np.float32)
    np.minimum.at(
        nearest.ravel(), v[seen].astype(int) * target.width + u[seen].astype(int), z[seen]
    )
    for image in (nearest, nearest.T):
        _close_cracks(image)
    return np.where(np.isinf(nearest), np.nan, nearest)


def _project_rays(x: Array, y: Array, camera: Camera) -> Array:
    """Return the pixels (2, h, w) at which the rays (x, y, 1) meet the image.

    `Camera.project` is too slow for a whole image, so distortion is looked up in a table.
    """
    if not camera.distortion:
        return np.array([x * camera.fx + camera.cx, y * camera.fy + camera.cy])
    grid, table = _distortion_table(camera)
    column, row = (
        np.nan_to_num(ray * float(grid[axis, axis]) + float(grid[axis, 2]), nan=-9).clip(
            -9, TABLE_SIZE + 9
        )
        for axis, ray in enumerate((x, y))
    )
    return cv2.remap(table, column, row, cv2.INTER_LINEAR, borderValue=(np.nan,) * 2).transpose(
        2, 0, 1
    )


@lru_cache(maxsize=2)
def _distortion_table(camera: Camera) -> tuple[Array, Array]:
    """Return a 3x3 matrix from rays to table cells, and the table of their distorted pixels.

    The table spans only the camera's view, because beyond it the distortion polynomial folds back
    into the image.
    """
    steps = np.linspace(-0.01, 1.01, 9)
    rays = camera.rays(np.dstack(np.meshgrid(steps * camera.width, steps * camera.height)))
    rays = np.nan_to_num(rays[..., :2]).reshape(-1, 2).clip(-MAX_RAY_TANGENT, MAX_RAY_TANGENT)
    fx, fy = (TABLE_SIZE - 1) / np.ptp(rays, axis=0).clip(1e-3)
    left, top = rays.min(axis=0)
    grid = np.array([[fx, 0, -left * fx], [0, fy, -top * fy], [0, 0, 1]])
    table, _ = cv2.initUndistortRectifyMap(
        camera.matrix,
        np.array(camera.distortion),
        np.eye(3),
        grid,
        (TABLE_SIZE, TABLE_SIZE),
        cv2.CV_32FC2,
    )
    return grid, table


def _close_cracks(depth: Array) -> None:
    """Fill one-pixel gaps along each row, in place, with the mean of their two neighbors.

    Where reprojection stretches a surface, a pixel between two of its points shows what is behind.
    """
    left, middle, right = depth[:, :-2], depth[:, 1:-1], depth[:, 2:]
    with np.errstate(invalid="ignore"):
        mean = (left + right) / 2
        crack = (np.abs(left - right) < MAX_SURFACE_STEP * mean) & (
            middle - mean > MAX_SURFACE_STEP * mean
        )
    middle[crack] = mean[crack]
