"""The points that a tool must miss: those that were measured, and some that are surely there."""

from functools import lru_cache

import numpy as np

from ..geometry.clouds import pixel_rays
from ..geometry.vectors import Vector, dot, plus, scaled
from ..utils.arrays import Array
from ..utils.kernels import inlined, kernel
from .scene import Scene
from .space import SceneArrays, height_above_support

NOISE_M = 0.003  # of a measured point
MIN_STEP_M = 0.008  # between neighboring pixels; a smaller one may be noise
MIN_THING_CONTRAST = 0.9  # of `Visibility.unseen`
MIN_DOUBT_M = 0.08  # a hole that can hide no more than this is left to the quality model
MAX_WALL_RISE_M = 0.3  # above the last point of a wall that is in view
WALL_STEP_M = 0.005  # or the corner of a palm would pass between the points


@lru_cache(maxsize=1)  # each pass of a search asks, and then the session
def occupied_points(scene: Scene) -> Array:
    """Return float32 points (3, P) in the optical frame: measured ones, and walls beyond the view.

    The support's own points are left out, since the plane stands for them without their noise.
    """
    view, support, parts = scene.visibility, scene.cloud.support, []
    noise, rays = NOISE_M if support.observed else -1.0, pixel_rays(view.camera, 1)
    for each in (view, *scene.others):
        plane, rotation = support.planes[0] @ np.linalg.inv(each.pose), each.pose[:3, :3]
        own = _off_plane(each.measured, pixel_rays(each.camera, 1), plane, noise)
        parts.append(own if each is view else (own - each.pose[:3, 3]) @ rotation)
    if len(tops := _wall_tops(view.measured, rays, scene.arrays.up)):
        heights = np.outer(np.arange(WALL_STEP_M, MAX_WALL_RISE_M, WALL_STEP_M), scene.up)
        parts.append((tops[:, None] + heights).reshape(-1, 3))
    parts.append(_unmeasured_things(scene.arrays, view.nearest, rays, scene.unmeasured))
    return np.concatenate(parts, dtype=np.float32).T.copy()


@inlined
def _point(depth: Array, rays: Array, i: int, j: int) -> Vector:
    return scaled((1.0 * rays[0, i, j], 1.0 * rays[1, i, j], 1.0), 1.0 * depth[i, j])


@kernel
def _off_plane(depth: Array, rays: Array, plane: Array, noise: float) -> Array:
    """Return a point (P, 3) for each 2x2 pixels, if it is more than `noise` from a plane (4,).

    It is the first pixel's, unless another is much nearer, as on a rim that is one pixel wide.
    """
    (rows, columns), count = depth.shape, 0
    points = np.empty(((rows + 1) * (columns + 1) // 4 + 1, 3), np.float32)
    for i in range(0, rows, 2):
        for j in range(0, columns, 2):
            y, x, below, right = i, j, min(i + 1, rows - 1), min(j + 1, columns - 1)
            for other in ((i, right), (below, j), (below, right)):
                if depth[other] < depth[y, x] - MIN_STEP_M:
                    y, x = other
            points[count, 0], points[count, 1], points[count, 2] = point = _point(depth, rays, y, x)
            count += abs(dot(point, (plane[0], plane[1], plane[2])) + plane[3]) > noise
    return points[:count]


@kernel
def _unmeasured_things(scene: SceneArrays, nearest: Array, rays: Array, unmeasured: Array) -> Array:
    """Return points (P, 3) that fill each thing on the support which shows only in color.

    Nothing says how tall a black or a clear thing is, so it is taken to be as tall as it can be.
    """
    points, count, seen = np.empty((nearest.size + 3, 3), np.float32), 0, 0
    for i in range(len(nearest)):
        for j in range(nearest.shape[1]):
            doubt, unseen = scene.filled[i, j] - nearest[i, j], scene.unseen[i, j]
            if doubt <= MIN_DOUBT_M or not (
                unseen > MIN_THING_CONTRAST or unseen > 0 and unmeasured[scene.labels[i, j]]
            ):
                continue
            foot, seen = _point(scene.filled, rays, i, j), seen + 1
            if seen % 3 == 1 and abs(height_above_support(scene, foot)) < 0.01:
                for part in (0.4, 0.7, 1.0):
                    points[count, 0], points[count, 1], points[count, 2] = scaled(
                        foot, 1 - part * doubt / foot[2]
                    )
                    count += 1
    return points[:count]


@kernel
def _wall_tops(depth: Array, rays: Array, up: Vector) -> Array:
    """Return the points (P, 3) at which walls leave the image.

    Nothing says that such a wall ends where the view does, so it is taken to go on upward.
    """
    tops, count = np.empty((sum(depth.shape) + 4, 3)), 0
    for side in range(4):
        length, run, last = depth.shape[1 - side // 2], 0, (0.0, 0.0, 0.0)
        for along in range(0, length, 2):
            rises, top = _wall_top(depth, rays, up, side, along)
            run = run + 1 if rises else 0
            if run >= 3:  # a wall is wider than a stray point
                tops[count, 0], tops[count, 1], tops[count, 2] = last
                count += 1
            last = top
    return tops[:count]


@inlined
def _wall_top(depth: Array, rays: Array, up: Vector, side: int, along: int) -> tuple[bool, Vector]:
    """Return whether the surface rises steeply to a place on an edge, and its last point."""
    size, first = depth.shape[side // 2], 0

    def point(steps: int) -> Vector:
        inward = max(size - 1 - steps, 0) if side % 2 else min(steps, size - 1)
        return _point(depth, rays, inward if side < 2 else along, along if side < 2 else inward)

    while first < size // 8 and np.isnan(point(first)[2]):
        first += 1
    rises = True
    for steps in (first, first + 4):
        step = plus(point(steps), -1.0, point(steps + 4))
        rises &= dot(step, up) > 0.85 * np.sqrt(dot(step, step))
    return rises, point(first)
