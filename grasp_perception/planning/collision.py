"""Collision checking: whether a tool, on its whole way in, meets what is known to be there.

This is the rule for what is certain: measured points, the support and the user's obstacles. The
quality model estimates the risk in what is not, such as holes and hidden space.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..geometry.poses import Poses, to_tool
from ..geometry.transforms import OrientedBox
from ..scene.scene import Scene
from ..utils.arrays import Array
from ..utils.kernels import as_float32, kernel

NOISE_M, MAX_STRAY_POINTS = 0.003, 2  # so that a sensor's noise does not block a tool
MIN_THING_CONTRAST = 0.9  # of `Visibility.unseen`
MIN_DOUBT_M = 0.08  # a hole that can hide no more than this is left to the quality model
MAX_WALL_RISE_M = 0.3  # above the last point of a wall that is in view
WALL_STEP_M = 0.005  # or the corner of a palm would pass between the points


def hits_boxes(poses: Poses, boxes: Array, obstacles: Sequence[OrientedBox]) -> Array:
    """Return which tools meet an obstacle, by the separating axis test. All share one frame.

    `boxes` are from `Tool.sweep`.
    """
    hits = np.zeros(poses.size, bool)
    centers, halves = boxes.mean(axis=2), np.diff(boxes, axis=2)[:, :, 0] / 2
    for pose, size in obstacles:
        # In each tool's frame: the obstacle's axes as rows, and the 15 axes that may separate.
        own = pose[:3, :3].T @ poses.rotations
        crossed = np.cross(np.eye(3)[:, None], own[:, None]).reshape(-1, 9, 3)
        axes = np.concatenate([np.broadcast_to(np.eye(3), own.shape), own, crossed], axis=1).mT
        apart = np.abs(
            (centers - (pose[:3, 3] - poses.positions)[:, None] @ poses.rotations) @ axes
        )
        reach = halves @ np.abs(axes) + (np.divide(size, 2) @ np.abs(own @ axes))[:, None]
        hits |= (apart <= reach + 1e-9).all(axis=2).any(axis=1)
    return hits


def hits_points(poses: Poses, boxes: Array, points: Array) -> Array:
    """Return which tools have more than a few of the float32 points (3, P) inside their `boxes`."""
    counts = count_points(poses, boxes, points, np.zeros(points.shape[1], np.int32))
    return np.asarray(counts.sum(axis=1) > MAX_STRAY_POINTS)


def count_points(poses: Poses, boxes: Array, points: Array, labels: Array) -> Array:
    """Return how many points (3, P) of each label (P,) lie in each tool's `boxes`: (N, labels)."""
    counts = np.zeros((poses.size, labels.max(initial=0) + 1), np.int32)
    bounds = np.stack([boxes[:, :, 0].min(axis=1), boxes[:, :, 1].max(axis=1)], axis=1)
    _count_points(*map(as_float32, (*poses, bounds, boxes, points)), labels, counts)
    return counts


@kernel
def _count_points(
    positions: Array, rotations: Array, bounds: Array, boxes: Array, points: Array, labels: Array,
    counts: Array,
) -> None:  # fmt: skip
    local, near = np.empty_like(points), np.empty(points.shape[1], np.bool_)
    owners, inside = np.empty_like(labels), np.empty_like(near)
    xs, ys, zs = local[0], local[1], local[2]
    for n in range(len(positions)):
        to_tool(points, positions[n], rotations[n], bounds[n], local, near)
        count = 0
        for p in range(len(near)):  # those near move to the front, so that the rest vectorizes
            if near[p]:
                xs[count], ys[count], zs[count], owners[count] = xs[p], ys[p], zs[p], labels[p]
                inside[count], count = False, count + 1
        for box in boxes[n]:
            x0, y0, z0, x1, y1, z1 = box.ravel()
            for p in range(count):
                across = (x0 < xs[p]) & (xs[p] < x1) & (y0 < ys[p]) & (ys[p] < y1)
                inside[p] |= across & (z0 < zs[p]) & (zs[p] < z1)
        for p in range(count):
            counts[n, owners[p]] += inside[p]


@lru_cache(maxsize=1)  # each pass of a search asks, and then the session
def occupied_points(scene: Scene) -> Array:
    """Return float32 points (3, P) in the optical frame: measured ones, and walls beyond the view.

    The support's own points are left out, since the plane stands for them without their noise.
    """
    points, support = scene.visibility.points, scene.cloud.support
    clouds = [points[:, ::2, ::2].reshape(3, -1)]
    for view in scene.others:
        own = view.points[:, ::2, ::2].reshape(3, -1)
        clouds.append(view.pose[:3, :3].T @ (own - view.pose[:3, 3:]))
    seen = np.concatenate(clouds, axis=1, dtype=np.float32)
    keep = ~np.isnan(seen[2])
    if support.observed:
        keep &= np.abs(scene.up.astype("f4") @ seen + support.camera_height) > NOISE_M
    sides = points, points[:, ::-1], points.mT, points.mT[:, ::-1]
    walls = [_rising_walls(side[:, :, ::2], scene.up) for side in sides]
    parts = seen.compress(keep, axis=1), *walls, _unmeasured_things(scene)
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _unmeasured_things(scene: Scene) -> Array:
    """Return points (3, P) that fill each thing on the support which shows only in color.

    Nothing says how tall a black or a clear thing is, so it is taken to be as tall as it can be.
    """
    view = scene.visibility
    holes = np.flatnonzero(view.unseen > 0)
    things = view.unseen.take(holes) > MIN_THING_CONTRAST
    things |= scene.unmeasured.take(scene.instances.labels.take(holes))
    pixels = holes[things & (view.filled.take(holes) - view.nearest.take(holes) > MIN_DOUBT_M)][::3]
    feet = view.surface(pixels)
    alone = np.abs(scene.height_above_support(feet.T)) < 0.01
    shrink = (1 - view.nearest.take(pixels) / view.filled.take(pixels))[alone]
    return np.hstack([feet[:, alone] * (1 - part * shrink) for part in (0.4, 0.7, 1)])


def _rising_walls(points: Array, up: Array) -> Array:
    """Return points (3, P) that continue the walls which leave an image (3, h, w) at its first row.

    Nothing says that such a wall ends where the view does, so it is taken to go on upward.
    """
    first = np.isnan(points[2, : points.shape[1] // 8 + 1]).argmin(axis=0)
    rows = np.minimum(first + [[0], [4], [8]], points.shape[1] - 1)
    edge, middle, inner = points[:, rows, np.arange(len(first))].swapaxes(0, 1)
    steps = np.array([edge - middle, middle - inner])
    rising = (np.einsum("i,sin->sn", up, steps) > 0.85 * np.linalg.norm(steps, axis=1)).all(axis=0)
    rising[1:-1] &= rising[:-2] & rising[2:]
    heights = np.outer(up, np.arange(WALL_STEP_M, MAX_WALL_RISE_M, WALL_STEP_M))
    return np.asarray(edge[:, rising, None] + heights[:, None]).reshape(3, -1)
