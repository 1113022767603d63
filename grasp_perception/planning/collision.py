"""Collision checking: whether a tool, on its whole way in, meets what is known to be there.

This is the rule for what is certain: measured points, the support and the user's obstacles. The
quality model estimates the risk in what is not, such as holes and hidden space.
"""

from collections.abc import Sequence

import numpy as np

from ..geometry.poses import Poses, pose_at, to_tool
from ..geometry.transforms import OrientedBox
from ..utils.arrays import Array
from ..utils.kernels import as_float32, kernel

MAX_STRAY_POINTS = 2  # so that a sensor's noise does not block a tool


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
    counts = _count_points(poses, as_float32(boxes), points, np.zeros(points.shape[1], np.int32), 1)
    return np.asarray(counts[:, 0] > MAX_STRAY_POINTS)


def count_points(poses: Poses, boxes: Array, points: Array, labels: Array) -> Array:
    """Return how many points (3, P) of each label (P,) lie in each tool's `boxes`: (N, labels)."""
    size = int(labels.max(initial=0)) + 1
    return _count_points(poses, as_float32(boxes), as_float32(points), labels, size)


@kernel
def _count_points(poses: Poses, boxes: Array, points: Array, labels: Array, size: int) -> Array:
    local, near = np.empty_like(points), np.empty(points.shape[1], np.bool_)
    owners, inside, bounds = np.empty_like(labels), np.empty_like(near), np.empty((2, 3))
    xs, ys, zs, counts = local[0], local[1], local[2], np.zeros((len(boxes), size), np.int32)
    for n in range(len(boxes)):
        for k in range(3):
            bounds[0, k], bounds[1, k] = np.inf, -np.inf
            for box in boxes[n]:
                bounds[0, k], bounds[1, k] = (
                    min(bounds[0, k], box[0, k]),
                    max(bounds[1, k], box[1, k]),
                )
        to_tool(points, pose_at(poses, n), bounds, local, near)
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
    return counts
