"""A grasp as drawn on an image."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

from .arrays import Array

Angle = TypeVar("Angle", float, Array)


def wrap_angle(angle: Angle) -> Angle:
    """Into [-pi/2, pi/2): a two-finger hand is the same after half a turn."""
    # The second modulo catches a tiny negative sum, which the first rounds up to pi.
    return (angle + math.pi / 2) % math.pi % math.pi - math.pi / 2


@dataclass(frozen=True)
class Rectangle:
    """In pixels. The hand closes along `angle`, measured from +u toward +v."""

    x: float
    y: float
    angle: float
    opening: float
    jaw: float

    @classmethod
    def between(cls, one: Array, other: Array, jaw: float) -> Rectangle:
        """The rectangle whose jaws are centred on two pixels."""
        (x, y), (du, dv) = ((one + other) / 2).tolist(), (other - one).tolist()
        return cls(x, y, wrap_angle(math.atan2(dv, du)), math.hypot(du, dv), float(jaw))

    @classmethod
    def from_corners(cls, corners: Array) -> Rectangle:
        """From four corners in Cornell's order: the first edge is the closing direction."""
        a, b, c, d = corners
        jaw = (math.dist(a, d) + math.dist(b, c)) / 2
        return cls.between((a + d) / 2, (b + c) / 2, jaw)

    def corners(self) -> Array:
        """(4, 2), in Cornell's order."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        sides = np.array([[cos, sin], [-sin, cos]]) * [[self.opening], [self.jaw]]
        return np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) @ sides / 2 + (self.x, self.y)

    def jaw_centres(self) -> Array:
        """(2, 2): the two ends of the closing line."""
        reach = np.array([math.cos(self.angle), math.sin(self.angle)]) * self.opening / 2
        return np.array([-reach, reach]) + (self.x, self.y)

    def transformed(self, affine: Array) -> Rectangle:
        """The same grasp in an image warped by a 2x3 matrix."""
        return Rectangle.from_corners(self.corners() @ affine[:, :2].T + affine[:, 2])

    def angle_to(self, other: Rectangle) -> float:
        return abs(wrap_angle(self.angle - other.angle))

    def jaccard(self, other: Rectangle) -> float:
        """Area of the intersection over area of the union."""
        _, outline = cv2.rotatedRectangleIntersection(self._box(self), other._box(self))
        shared = 0.0 if outline is None else cv2.contourArea(cv2.convexHull(outline))
        return shared / (self.opening * self.jaw + other.opening * other.jaw - shared)

    def _box(self, origin: Rectangle) -> cv2.typing.RotatedRect:
        # OpenCV works in float32, so keep the coordinates small.
        centre = float(self.x - origin.x), float(self.y - origin.y)
        return centre, (float(self.opening), float(self.jaw)), math.degrees(self.angle)
