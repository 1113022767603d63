"""Simple solids and where rays hit them. The table is the plane z = 0."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..arrays import Array


@dataclass(frozen=True, eq=False)
class Solid:
    """A unit cube, cylinder or sphere, stretched to `radii`, turned and moved.

    A cylinder's axis is its own z. A tube is a cylinder that is open at the top.
    """

    kind: Literal["box", "cylinder", "tube", "ellipsoid"]
    centre: Array
    rotation: Array  # columns: its own axes in the world
    radii: Array
    color: Array  # RGB, 0 to 1

    def hit(self, origins: Array, directions: Array) -> tuple[Array, Array]:
        """The distance along each ray (N, 3), infinite for a miss, and the normal there."""
        start = np.broadcast_to((origins - self.centre) @ self.rotation, directions.shape)
        start, step = start / self.radii, directions @ self.rotation / self.radii
        with np.errstate(divide="ignore", invalid="ignore"):
            distance, normal = _HITS[self.kind](start, step)
            normal = normal / self.radii @ self.rotation.T
            normal /= np.linalg.norm(normal, axis=1, keepdims=True)
        return np.where(distance > 0, distance, np.inf), normal


def _slabs(start: Array, step: Array) -> tuple[Array, Array]:
    """When each coordinate enters and leaves [-1, 1]."""
    low, high = (-1 - start) / step, (1 - start) / step
    return np.minimum(low, high), np.maximum(low, high)


def _round(start: Array, step: Array) -> tuple[Array, Array]:
    """When a ray enters and leaves the unit circle or sphere. NaN for a miss."""
    a, b, c = (step * step).sum(1), (start * step).sum(1), (start * start).sum(1) - 1
    root = np.sqrt(b * b - a * c)
    return (-b - root) / a, (-b + root) / a


def _box(start: Array, step: Array) -> tuple[Array, Array]:
    enter, leave = _slabs(start, step)
    distance = np.where(enter.max(1) < leave.min(1), enter.max(1), np.nan)
    return distance, np.eye(3)[enter.argmax(1)] * -np.sign(step)


def _ellipsoid(start: Array, step: Array) -> tuple[Array, Array]:
    distance, _ = _round(start, step)
    return distance, start + step * distance[:, None]


def _cylinder(start: Array, step: Array) -> tuple[Array, Array]:
    wall, wall_exit = _round(start[:, :2], step[:, :2])
    cap, cap_exit = _slabs(start[:, 2], step[:, 2])
    enter = np.maximum(wall, cap)
    radial = (start + step * enter[:, None]) * (1, 1, 0)
    normal = np.where((wall > cap)[:, None], radial, -np.sign(step) * (0, 0, 1))
    return np.where(enter < np.minimum(wall_exit, cap_exit), enter, np.nan), normal


def _tube(start: Array, step: Array) -> tuple[Array, Array]:
    bore, bottom = 0.86, -0.85
    distance, normal = _cylinder(start, step)
    entry = start + step * distance[:, None]
    inside = (entry[:, 2] > 0.999) & (np.hypot(entry[:, 0], entry[:, 1]) < bore)
    _, wall = _round(start[:, :2] / bore, step[:, :2] / bore)
    floor = (bottom - start[:, 2]) / step[:, 2]
    inward = (start + step * wall[:, None]) * (-1, -1, 0)
    normal = np.where((inside & (wall < floor))[:, None], inward, normal)
    return np.where(inside, np.minimum(wall, floor), distance), normal


_HITS = {"box": _box, "cylinder": _cylinder, "tube": _tube, "ellipsoid": _ellipsoid}
