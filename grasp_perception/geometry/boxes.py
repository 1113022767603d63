"""The geometry of boxes that planning needs. Lengths are in meters, and z is up."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from ..utils.arrays import Array
from .transforms import OrientedBox, make_pose, transform_points

Boxes = Sequence[OrientedBox]
TINY = 1e-9


def moved(transform: Array, box: OrientedBox) -> OrientedBox:
    """Return a box after a (4, 4) transform."""
    return OrientedBox(transform @ box.pose, box.size)


def resized(box: OrientedBox, low: ArrayLike, high: ArrayLike) -> OrientedBox:
    """Return the box between two corners (3,), which are given in the frame of `box`."""
    x, y, z = np.subtract(high, low).tolist()
    return OrientedBox(box.pose @ make_pose(np.add(low, high) / 2), (x, y, z))


def grown(box: OrientedBox, margin: ArrayLike) -> OrientedBox:
    """Return a box that is larger by `margin` on every side, or by three along its axes."""
    half = np.add(np.divide(box.size, 2), margin)
    return resized(box, -half, half)


def extended_down(box: OrientedBox, distance: float) -> OrientedBox:
    """Return a box whose bottom is lower by `distance`, or higher if that is negative."""
    half = np.divide(box.size, 2)
    return resized(box, -half - (0, 0, distance), half)


def height_above(box: OrientedBox, point: Array) -> float:
    """Return how far a point (3,) is above the plane of a box's top face."""
    return float(_local(box, point)[2] - box.size[2] / 2)


def covers(box: OrientedBox, point: Array) -> bool:
    """Return whether a point (3,) is in a box, or straight above or below it."""
    return bool((np.abs(_local(box, point)) <= np.divide(box.size, 2))[:2].all())


def contains(box: OrientedBox, points: Array) -> Array:
    """Return which points (..., 3) are in a box."""
    return np.asarray((np.abs(_local(box, points)) <= np.divide(box.size, 2)).all(axis=-1))


def with_hole(box: OrientedBox, point: Array, radius: float) -> list[OrientedBox]:
    """Return the parts of a box that remain around a square hole at a point (3,), from above."""
    half, center = np.divide(box.size, 2), _local(box, point)
    if (np.abs(center) >= half + radius)[:2].any():
        return [box]
    cuts = np.clip([-half, center - radius, center + radius, half], -half, half)
    parts = [
        resized(box, (cuts[i, 0], cuts[j, 1], -half[2]), (cuts[i + 1, 0], cuts[j + 1, 1], half[2]))
        for i, j in product(range(3), repeat=2)
        if (i, j) != (1, 1)
    ]
    return [part for part in parts if min(part.size) > TINY]


def clear_distance(moving: Boxes, direction: Array, fixed: Boxes, minimum: float) -> float:
    """Return the shortest move, of at least `minimum`, after which no box overlaps a fixed one.

    The `moving` boxes go along the unit vector `direction`, and may pass through the others.
    """
    distance = minimum
    for enter, leave in sorted(_overlap(a, direction, b) for a, b in product(moving, fixed)):
        if enter < distance < leave:
            distance = leave
    return distance


def _overlap(moving: OrientedBox, direction: Array, fixed: OrientedBox) -> tuple[float, float]:
    """Return the distances between which a moving box overlaps another, by separating axes."""
    own, other = moving.pose[:3, :3].T, fixed.pose[:3, :3].T
    axes = np.vstack([own, other, np.cross(own[:, None], other).reshape(9, 3)])
    axes = axes[np.linalg.norm(axes, axis=1) > 1e-3]
    reach = (np.abs(axes @ own.T) @ moving.size + np.abs(axes @ other.T) @ fixed.size) / 2
    gap, rate = axes @ (fixed.pose - moving.pose)[:3, 3], axes @ direction
    ends = np.array([gap - reach, gap + reach]) / np.where(np.abs(rate) < TINY, TINY, rate)
    return float(ends.min(axis=0).max()), float(ends.max(axis=0).min())


def _local(box: OrientedBox, point: Array) -> Array:
    return transform_points(np.linalg.inv(box.pose), point)
