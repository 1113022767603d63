"""The pixels of a depth image that show the robot's own links."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from ..camera import Camera
from ..geometry.clouds import pixel_rays
from ..geometry.hulls import BOX_CORNERS, Hulls
from ..utils.arrays import Array
from ..utils.kernels import kernel

HOUSING_RADIUS_M = 0.02  # the camera looks out of a hull that comes this near its optical origin
MIN_DEPTH_M = 1e-3


def robot_mask(
    depth: Array,
    camera: Camera,
    links: Mapping[str, Hulls],
    poses: Mapping[str, Array],
    padding: float,
) -> Array | None:
    """Return the (H, W) mask of the points on a link and the holes that one covers, or None.

    Args:
        depth: (H, W) float32 meters, with NaN at holes.
        camera: the depth's calibration.
        links: each link's shape, in its own frame.
        poses: (4, 4) from a link's frame to the optical frame. A link without one is not masked.
        padding: how far each face of a link is moved outward, in meters.
    """
    if not poses:
        return None
    planes = np.concatenate([links[name].planes for name in poses])
    corners = np.concatenate([links[name].corners for name in poses]) + padding * BOX_CORNERS
    placed = np.repeat(list(poses.values()), [len(links[name].planes) for name in poses], axis=0)
    planes = planes @ np.linalg.inv(placed)
    corners = corners @ placed[:, :3, :3].transpose(0, 2, 1) + placed[:, None, :3, 3]
    is_housing = planes[..., 3].max(axis=1) < max(padding, HOUSING_RADIUS_M)
    planes[..., 3] -= padding

    mask, rays = np.zeros(depth.shape, bool), pixel_rays(camera, 1)
    planar = np.ascontiguousarray(planes.transpose(0, 2, 1), np.float32)
    windows, farthest = _windows(corners, camera), corners[..., 2].max(axis=1)
    for index in np.flatnonzero(farthest > 0):
        _mark(mask, depth, rays, planar[index], windows[index], not is_housing[index])
    return mask if mask.any() else None


def _windows(corners: Array, camera: Camera) -> Array:
    """Return the left, right, top and bottom (N, 4) of the pixels that may show boxes (N, 8, 3)."""
    depths = corners[..., 2:]
    slopes = corners[..., :2] / depths.clip(min=MIN_DEPTH_M)
    # A box that reaches behind the camera goes on to the image's edge, on the sides where it lies.
    behind = depths.min(axis=1) < MIN_DEPTH_M
    low, high = slopes.min(axis=1), slopes.max(axis=1)
    low[behind & (low < 0)], high[behind & (high > 0)] = -np.inf, np.inf
    edges = []
    for axis, (most, least) in enumerate(_ray_bounds(camera)):
        edges += [most.searchsorted(low[:, axis]), least.searchsorted(high[:, axis], "right")]
    return np.column_stack(edges)


@lru_cache(maxsize=4)
def _ray_bounds(camera: Camera) -> list[tuple[Array, Array]]:
    """Return the rays' greatest x up to each column and their least from it on, and so for y."""
    x, y, _ = pixel_rays(camera, 1)
    return [
        (np.maximum.accumulate(each.max(0)), np.minimum.accumulate(each.min(0)[::-1])[::-1].copy())
        for each in (x, y.T)
    ]


@kernel
def _mark(
    mask: Array, depth: Array, rays: Array, planes: Array, window: Array, covers_holes: bool
) -> None:
    """Set the pixels in a window that show one hull, whose planes are (4, P)."""
    left, right, top, bottom = window
    a, b, c, d = planes[0], planes[1], planes[2], planes[3]
    last = 0  # the plane that ruled out the last point most likely rules out its neighbor too
    for row in range(top, bottom):
        for column in range(left, right):
            x, y, z = rays[0, row, column], rays[1, row, column], depth[row, column]
            if np.isnan(z):
                if covers_holes and not mask[row, column]:
                    mask[row, column] = _ray_hits(planes, x, y)
            elif (a[last] * x + b[last] * y + c[last]) * z + d[last] <= 0:
                outside = False
                for plane in range(len(a)):  # with no early exit, this loop is vectorized
                    outside |= (a[plane] * x + b[plane] * y + c[plane]) * z + d[plane] > 0
                if not outside:
                    mask[row, column] = True
                    continue
                for last in range(len(a)):
                    if (a[last] * x + b[last] * y + c[last]) * z + d[last] > 0:
                        break


@kernel
def _ray_hits(planes: Array, x: float, y: float) -> bool:
    """Return whether the ray through (x, y, 1) meets the hull with these planes (4, P)."""
    enters, leaves = 0.0, np.inf
    for plane in range(planes.shape[1]):
        slope = planes[0, plane] * x + planes[1, plane] * y + planes[2, plane]
        if slope < 0:
            enters = max(enters, -planes[3, plane] / slope)
        elif slope > 0:
            leaves = min(leaves, -planes[3, plane] / slope)
        elif planes[3, plane] > 0:
            return False
        if enters > leaves:
            return False
    return True
