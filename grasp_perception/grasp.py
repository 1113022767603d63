"""A grasp: its rectangle in the image, and its pose."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from .utils.arrays import Array

Angle = TypeVar("Angle", float, Array)


def wrap_angle(angle: Angle) -> Angle:
    """Return an angle in radians wrapped into [-pi/2, pi/2).

    A two-finger hand is the same after half a turn.
    """
    # The second modulo catches a tiny negative sum, which the first rounds up to pi.
    return (angle + math.pi / 2) % math.pi % math.pi - math.pi / 2


@dataclass(frozen=True)
class Rectangle:
    """A grasp as an oriented rectangle in an image, in pixels.

    `x` and `y` are its center. The hand closes along `angle`, in radians from +u toward +v.
    `opening` is its length in that direction, and `jaw` its length across it.
    """

    x: float
    y: float
    angle: float
    opening: float
    jaw: float

    @classmethod
    def between(cls, one: Array, other: Array, jaw: float) -> Rectangle:
        """Return the rectangle whose jaws are centered on two pixels (u, v)."""
        (x, y), (du, dv) = ((one + other) / 2).tolist(), (other - one).tolist()
        return cls(x, y, wrap_angle(math.atan2(dv, du)), math.hypot(du, dv), float(jaw))

    @classmethod
    def from_corners(cls, corners: Array) -> Rectangle:
        """Return the rectangle with these corners (4, 2), given in Cornell's order.

        In that order, the first edge runs along the closing direction.
        """
        a, b, c, d = corners
        jaw = (math.dist(a, d) + math.dist(b, c)) / 2
        return cls.between((a + d) / 2, (b + c) / 2, jaw)

    def corners(self) -> Array:
        """Return the corners (4, 2) in pixels, with the first edge along the closing direction."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        along, across = complex(cos, sin) * self.opening / 2, complex(-sin, cos) * self.jaw / 2
        offsets = -along - across, along - across, along + across, across - along
        return np.array([(self.x + each.real, self.y + each.imag) for each in offsets])

    def jaw_centres(self) -> Array:
        """Return the centers (2, 2) of the two jaws in pixels: the ends of the closing line."""
        du, dv = math.cos(self.angle) * self.opening / 2, math.sin(self.angle) * self.opening / 2
        return np.array([(self.x - du, self.y - dv), (self.x + du, self.y + dv)])

    def transformed(self, affine: Array) -> Rectangle:
        """Return the same grasp in an image that is warped by a 2x3 affine matrix."""
        (a, b, left), (c, d, top) = affine.tolist()
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        du, dv = a * cos + b * sin, c * cos + d * sin
        return Rectangle(
            a * self.x + b * self.y + left,
            c * self.x + d * self.y + top,
            wrap_angle(math.atan2(dv, du)),
            self.opening * math.hypot(du, dv),
            self.jaw * math.hypot(b * cos - a * sin, d * cos - c * sin),
        )

    def angle_to(self, other: Rectangle) -> float:
        """Return the angle between the two closing lines, from 0 to pi/2 radians."""
        return abs(wrap_angle(self.angle - other.angle))

    def jaccard(self, other: Rectangle) -> float:
        """Return the Jaccard index: the area of the intersection over that of the union."""
        # OpenCV's own intersection loses corners where two edges lie on one line.
        center, rotation = complex(self.x, self.y), cmath.rect(1, self.angle)
        outline = [(complex(*corner) - center) / rotation for corner in other.corners().tolist()]
        for side in (self.opening, self.jaw) * 2:
            outline = [-1j * corner for corner in _clip_polygon(outline, side / 2)]
        intersection = abs(sum((a.conjugate() * b).imag for a, b in _edges(outline))) / 2
        return intersection / (self.opening * self.jaw + other.opening * other.jaw - intersection)


def _clip_polygon(outline: list[complex], limit: float) -> list[complex]:
    """Return the part of a convex polygon whose real coordinate is at most `limit`."""
    kept = []
    for a, b in _edges(outline):
        if a.real <= limit:
            kept.append(a)
        if (a.real <= limit) != (b.real <= limit):
            kept.append(a + (b - a) * (limit - a.real) / (b.real - a.real))
    return kept


def _edges(outline: list[complex]) -> Iterator[tuple[complex, complex]]:
    """Return each edge of a closed polygon as its two ends."""
    return zip(outline, outline[1:] + outline[:1], strict=True)


@dataclass(frozen=True)
class Grasp:
    """A rectangle with a score from 0 to 1 and, where there is depth, a pose.

    The pose is the point midway between the finger pads, in the color camera's optical frame.
    +Z approaches and +Y closes. `orientation` is a quaternion x, y, z, w, and `width` is how
    far to open the fingers before the approach. Lengths are meters. `object_id` is the id of the
    object in `Grasps.objects` that the hand holds, and `tool` is the name of the hand.

    A cup's pose is the center of its lip on the surface, with +Z into the surface. Its `width` is
    its diameter, and its rectangle is the square around it.
    """

    score: float
    rectangle: Rectangle
    position: tuple[float, float, float] | None = None
    orientation: tuple[float, float, float, float] | None = None
    width: float | None = None
    object_id: int | None = None
    tool: str | None = None


@dataclass(frozen=True)
class Push:
    """A move of the closed hand `tool` that shifts an object, in the frame and axes of a `Grasp`.

    The hand comes in along its +Z to `position`, moves straight to `end`, and backs out.
    """

    position: tuple[float, float, float]
    orientation: tuple[float, float, float, float]
    end: tuple[float, float, float]
    object_id: int
    tool: str
