"""The convex parts that every simulated thing is made of.

Sizes are whole lengths, not half lengths, in meters. Angles are in radians.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from ..utils.arrays import Array

Point = Sequence[float] | Array
ORIGIN = (0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Part:
    """A convex shape and its pose in the frame of its body."""

    kind: Literal["box", "cylinder", "capsule", "ellipsoid", "mesh"]
    size: Array  # as MuJoCo takes it; a mesh's is its corners
    center: Array
    rotation: Rotation = field(default_factory=Rotation.identity)
    fill: float = 1.0  # the fraction of its volume that has weight

    def moved(self, shift: Point = ORIGIN, yaw: float = 0.0) -> "Part":
        """Return the part rotated by `yaw` about the z axis, and then shifted."""
        rotation = Rotation.from_rotvec([0, 0, yaw])
        return replace(
            self, center=rotation.apply(self.center) + shift, rotation=rotation * self.rotation
        )


def box(size: Point, center: Point = ORIGIN, pitch: float = 0.0) -> Part:
    """Return a box, rotated by `pitch` about its y axis."""
    return Part("box", np.divide(size, 2), np.array(center), Rotation.from_rotvec([0, pitch, 0]))


def ellipsoid(size: Point, center: Point = ORIGIN) -> Part:
    """Return an ellipsoid with the given three diameters."""
    return Part("ellipsoid", np.divide(size, 2), np.array(center))


def convex_hull(corners: Array, fill: float = 1.0) -> Part:
    """Return the convex hull of points (N, 3)."""
    return Part("mesh", corners, np.zeros(3), fill=fill)


def rod(
    start: Point, end: Point, diameter: float, kind: Literal["cylinder", "capsule"] = "cylinder"
) -> Part:
    """Return a cylinder or a capsule whose axis runs from `start` to `end`."""
    axis = np.subtract(end, start)
    size = np.array([diameter / 2, np.linalg.norm(axis) / 2, 0])
    return Part(kind, size, np.add(start, end) / 2, Rotation.align_vectors(axis, [0, 0, 1])[0])


def upright_cylinder(diameter: float, low: float, high: float) -> Part:
    """Return a cylinder on the z axis, between two heights."""
    return rod((0, 0, low), (0, 0, high), diameter)


def capsule_chain(points: Array, diameter: float) -> list[Part]:
    """Return capsules that join successive points (N, 3)."""
    return [rod(a, b, diameter, "capsule") for a, b in zip(points, points[1:], strict=False)]


def circle(radius: float, count: int, height: float = 0.0, arc: float = 2 * math.pi) -> Array:
    """Return points (count + 1, 3) on an arc about the z axis. A whole one ends where it starts."""
    angles = np.linspace(0, arc, count + 1)
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles), 0 * angles + height])


def vessel(base: float, mouth: float, height: float, wall: float) -> list[Part]:
    """Return a bottom and a ring of 12 slats. `base` and `mouth` are its two diameters."""
    slats, flare = 12, (mouth - base) / 2
    size = wall, mouth * math.tan(math.pi / slats), math.hypot(height, flare)
    slat = box(size, ((base + mouth) / 4 - wall / 2, 0, height / 2), math.atan2(flare, height))
    ring = [slat.moved(yaw=2 * math.pi * index / slats) for index in range(slats)]
    return [upright_cylinder(base, -wall, wall), *ring]
