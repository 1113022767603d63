"""Simple objects for the ray caster, each with the top-down grasps that its shape allows.

Lengths are in meters, and the table is the plane z = 0. A new object lies at the origin, with its
length along x. Colors are RGB from 0 to 1.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from ..grasp import Rectangle
from ..utils.arrays import Array

UPRIGHT = np.eye(3)
ALONG_X = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])  # turns a cylinder's axis onto x
ALONG_Y = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])
MAX_LABEL_SPAN_M = 0.09  # wider parts get no label
LABEL_JAW_M = 0.035
Projection = Callable[[Array], Array]  # from points (N, 3) in the world to pixels (N, 2)


@dataclass(frozen=True, eq=False)
class Solid:
    """A unit cube, cylinder or sphere, stretched to `radii`, rotated and shifted.

    A cylinder's axis is its own z. A tube is a cylinder that is open at the top.
    """

    kind: Literal["box", "cylinder", "tube", "ellipsoid"]
    center: Array
    rotation: Array  # columns: its own axes in the world
    radii: Array
    color: Array  # RGB, 0 to 1

    def intersect(self, origins: Array, directions: Array) -> tuple[Array, Array]:
        """Return the distance (N,) along each ray, infinite for a miss, and the normal (N, 3)."""
        start = np.broadcast_to((origins - self.center) @ self.rotation, directions.shape)
        start, step = start / self.radii, directions @ self.rotation / self.radii
        with np.errstate(divide="ignore", invalid="ignore"):
            distance, normal = _HITS[self.kind](start, step)
            normal = normal / self.radii @ self.rotation.T
            normal /= np.linalg.norm(normal, axis=1, keepdims=True)
        return np.where(distance > 0, distance, np.inf), normal


def _slabs(start: Array, step: Array) -> tuple[Array, Array]:
    """Return the ray parameters at which each coordinate enters and leaves [-1, 1]."""
    low, high = (-1 - start) / step, (1 - start) / step
    return np.minimum(low, high), np.maximum(low, high)


def _round(start: Array, step: Array) -> tuple[Array, Array]:
    """Return the ray parameters of entering and leaving the unit circle or sphere, or NaN."""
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


# Each takes rays in the unit solid's frame, and returns distances (NaN for a miss) and normals.
_HITS = {"box": _box, "cylinder": _cylinder, "tube": _tube, "ellipsoid": _ellipsoid}


class TopDownGrasp(NamedTuple):
    """A grasp from straight above, in the world's frame."""

    center: Array
    yaw: float  # of the closing line
    span: float  # the item's size along that line


@dataclass(frozen=True, eq=False)
class PrimitiveObject:
    """An object made of solids, with its grasps."""

    solids: tuple[Solid, ...]
    grasps: tuple[TopDownGrasp, ...]
    radius: float  # of a circle on the table that holds it

    def moved(self, x: float, y: float, yaw: float) -> PrimitiveObject:
        """Return the object rotated by `yaw` radians about z, and then shifted to (x, y)."""
        cos, sin = math.cos(yaw), math.sin(yaw)
        rotation, shift = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]), (x, y, 0)
        solids = [
            replace(it, center=rotation @ it.center + shift, rotation=rotation @ it.rotation)
            for it in self.solids
        ]
        grasps = [TopDownGrasp(rotation @ at + shift, own + yaw, s) for at, own, s in self.grasps]
        return PrimitiveObject(tuple(solids), tuple(grasps), self.radius)


def box(length: float, width: float, height: float, color: Array) -> PrimitiveObject:
    """Return a box, grasped across its width, and also along its length if it is nearly square."""
    radii = np.array([length, width, height]) / 2
    level = height - min(height / 2, 0.01)
    grasps = _along(length, width, level)
    if length < min(MAX_LABEL_SPAN_M, 1.25 * width):
        grasps += (TopDownGrasp(np.array([0, 0, level]), 0, length),)
    solid = Solid("box", np.array([0, 0, height / 2]), UPRIGHT, radii, color)
    return PrimitiveObject((solid,), grasps, math.hypot(length, width) / 2)


def rod(length: float, diameter: float, color: Array) -> PrimitiveObject:
    """Return a cylinder that lies on its side."""
    radii = np.array([diameter, diameter, length]) / 2
    solid = Solid("cylinder", np.array([0, 0, diameter / 2]), ALONG_X, radii, color)
    grasps = _along(length, diameter, diameter / 2)
    return PrimitiveObject((solid,), grasps, math.hypot(length, diameter) / 2)


def egg(length: float, diameter: float, color: Array) -> PrimitiveObject:
    """Return an ellipsoid. One that is nearly a sphere can be grasped in any direction."""
    radii = np.array([length, diameter, diameter]) / 2
    center = np.array([0, 0, diameter / 2])
    grasps = _around(diameter, diameter / 2) if length < 1.15 * diameter else ()
    solid = Solid("ellipsoid", center, UPRIGHT, radii, color)
    grasps = grasps or _along(length / 2, diameter, diameter / 2)
    return PrimitiveObject((solid,), grasps, length / 2)


def can(diameter: float, height: float, color: Array) -> PrimitiveObject:
    """Return an upright cylinder."""
    radii = np.array([diameter, diameter, height]) / 2
    solid = Solid("cylinder", np.array([0, 0, height / 2]), UPRIGHT, radii, color)
    grasps = _around(diameter, height - min(height / 2, 0.01))
    return PrimitiveObject((solid,), grasps, diameter / 2)


def cup(diameter: float, height: float, color: Array) -> PrimitiveObject:
    """Return an upright tube with a bottom, grasped by its rim."""
    outside = can(diameter, height, color)
    rim, level = 0.465 * diameter, height - 0.005
    grasps = tuple(
        TopDownGrasp(np.array([rim * math.cos(yaw), rim * math.sin(yaw), level]), yaw, 0.01)
        for yaw in np.linspace(0, 2 * math.pi, 16, endpoint=False)
    )
    return PrimitiveObject((replace(outside.solids[0], kind="tube"),), grasps, outside.radius)


def hammer(length: float, diameter: float, color: Array) -> PrimitiveObject:
    """Return a handle with a head across one end, grasped by the handle."""
    handle = rod(length, diameter, color)
    radii = np.array([0.7 * diameter, 0.7 * diameter, 0.22 * length])
    center = np.array([length / 2, 0, radii[0]])
    head = Solid("cylinder", center, ALONG_Y, radii, np.full(3, 0.2 + 0.4 * color[1]))
    grasps = _along(0.85 * length, diameter, diameter / 2)
    return PrimitiveObject((*handle.solids, head), grasps, 0.55 * length + diameter)


def random_object(random: np.random.Generator) -> PrimitiveObject:
    """Return one of the objects above, with a random size and color."""
    uniform = random.uniform
    gray = uniform(0.03, 0.95)
    color = gray + (random.random(3) - gray) * random.choice([0.15, 1.0], p=[0.35, 0.65])
    kind = random.choice(6, p=[0.38, 0.17, 0.12, 0.11, 0.12, 0.1])
    if kind == 0:
        width = uniform(0.012, 0.085)
        height = math.exp(uniform(math.log(0.012), math.log(0.2)))
        return box(min(width * uniform(1, 4) + uniform(0, 0.04), 0.25), width, height, color)
    if kind == 1:
        diameter = uniform(0.01, 0.07)
        return rod(diameter + uniform(0.03, 0.17), diameter, color)
    if kind == 2:
        diameter = uniform(0.025, 0.075)
        return egg(diameter * max(1, uniform(0.6, 2.2)), diameter, color)
    if kind == 3:
        return can(uniform(0.025, 0.075), uniform(0.02, 0.15), color)
    if kind == 4:
        return cup(uniform(0.075, 0.17), uniform(0.035, 0.11), color)
    return hammer(uniform(0.12, 0.24), uniform(0.014, 0.03), color)


def label_rectangle(
    center: Array, across: Array, closing: Array, span: float, project: Projection, shown: Array
) -> Rectangle | None:
    """Return a grasp's rectangle, sized like Cornell's, or None if its object is hidden there.

    `across` and `closing` are its unit axes (3,), and `shown` (H, W) marks the object's pixels.
    """
    along, across = closing * (0.55 * span + 0.014), across * LABEL_JAW_M / 2
    middle, a, b, c, d = project(center + np.array([0 * along, -along, along, -across, across]))
    u, v = np.rint(middle).astype(int).clip(-2)
    visible = shown[max(v - 1, 0) : v + 2, max(u - 1, 0) : u + 2].any()
    return Rectangle.between(a, b, math.dist(c, d)) if visible else None


def _along(length: float, span: float, level: float) -> tuple[TopDownGrasp, ...]:
    """Return grasps across the x axis at height `level`, near the middle so that it hangs level."""
    reach = min(0.25 * length, max(0, length / 2 - LABEL_JAW_M))
    stations = np.linspace(-reach, reach, 1 + 2 * math.ceil(reach / 0.025))
    return tuple(TopDownGrasp(np.array([x, 0, level]), math.pi / 2, span) for x in stations)


def _around(span: float, level: float) -> tuple[TopDownGrasp, ...]:
    """Return grasps through the z axis at height `level`, in six directions."""
    yaws = np.linspace(0, math.pi, 6, endpoint=False)
    return tuple(TopDownGrasp(np.array([0, 0, level]), yaw, span) for yaw in yaws)
