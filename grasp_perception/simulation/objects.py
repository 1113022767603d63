"""Simple objects, each with the top-down grasps that its shape allows.

Lengths are in meters, and the table is the plane z = 0. A new object lies at the origin, with its
length along x. Colors are RGB from 0 to 1.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..grasp import Rectangle
from ..utils.arrays import Array
from . import parts
from .quick.mesh import FRONT, TRIM, Mesh, cuboid, revolve, turn

SIDES = 64  # of round things
MAX_LABEL_SPAN_M = 0.09  # wider parts get no label
LABEL_JAW_M = 0.035
Projection = Callable[[Array], Array]  # from points (N, 3) in the world to pixels (N, 2)


class TopDownGrasp(NamedTuple):
    """A grasp from straight above, in the world's frame."""

    center: Array
    yaw: float  # of the closing line
    span: float  # the item's size along that line


@dataclass(frozen=True, eq=False)
class PrimitiveObject:
    """An object with its grasps."""

    mesh: Mesh
    color: Array
    grasps: tuple[TopDownGrasp, ...]
    radius: float  # of a circle on the table that holds it

    def moved(self, x: float, y: float, yaw: float) -> PrimitiveObject:
        """Return the object rotated by `yaw` radians about z, and then shifted to (x, y)."""
        rotation, shift = turn(z=yaw), (x, y, 0)
        grasps = [TopDownGrasp(rotation @ at + shift, own + yaw, s) for at, own, s in self.grasps]
        return replace(self, mesh=self.mesh.moved(shift, rotation), grasps=tuple(grasps))


def box(length: float, width: float, height: float, color: Array) -> PrimitiveObject:
    """Return a box, grasped across its width, and also along its length if it is nearly square."""
    level = height - min(height / 2, 0.01)
    grasps = _along(length, width, level)
    if length < min(MAX_LABEL_SPAN_M, 1.25 * width):
        grasps += (TopDownGrasp(np.array([0, 0, level]), 0, length),)
    mesh = cuboid((length, width, height), (0, 0, height / 2))
    return PrimitiveObject(mesh, color, grasps, math.hypot(length, width) / 2)


def rod(length: float, diameter: float, color: Array) -> PrimitiveObject:
    """Return a cylinder that lies on its side."""
    part = parts.rod((-length / 2, 0, diameter / 2), (length / 2, 0, diameter / 2), diameter)
    mesh, grasps = Mesh.of([part], sides=SIDES), _along(length, diameter, diameter / 2)
    return PrimitiveObject(mesh, color, grasps, math.hypot(length, diameter) / 2)


def egg(length: float, diameter: float, color: Array) -> PrimitiveObject:
    """Return an ellipsoid. One that is nearly a sphere can be grasped in any direction."""
    part = parts.ellipsoid((length, diameter, diameter), (0, 0, diameter / 2))
    grasps = _around(diameter, diameter / 2) if length < 1.15 * diameter else ()
    grasps = grasps or _along(length / 2, diameter, diameter / 2)
    return PrimitiveObject(Mesh.of([part], sides=SIDES), color, grasps, length / 2)


def can(diameter: float, height: float, color: Array) -> PrimitiveObject:
    """Return an upright cylinder."""
    mesh = Mesh.of([parts.upright_cylinder(diameter, 0, height)], sides=SIDES)
    grasps = _around(diameter, height - min(height / 2, 0.01))
    return PrimitiveObject(mesh, color, grasps, diameter / 2)


def cup(diameter: float, height: float, color: Array) -> PrimitiveObject:
    """Return an upright tube with a bottom, grasped by its rim."""
    rim, level = 0.465 * diameter, height - 0.005
    grasps = tuple(
        TopDownGrasp(np.array([rim * math.cos(yaw), rim * math.sin(yaw), level]), yaw, 0.01)
        for yaw in np.linspace(0, 2 * math.pi, 16, endpoint=False)
    )
    profile = np.array([(1, 0), (1, 1), (0.86, 1), (0.86, 0.075), (0, 0.075)])
    mesh = revolve(profile * (diameter / 2, height), FRONT, SIDES)
    return PrimitiveObject(mesh, color, grasps, diameter / 2)


def hammer(length: float, diameter: float, color: Array) -> PrimitiveObject:
    """Return a handle with a head across one end, grasped by the handle."""
    ends = [(length / 2, side * 0.22 * length, 0.7 * diameter) for side in (-1, 1)]
    head = Mesh.of([parts.rod(ends[0], ends[1], 1.4 * diameter)], [TRIM], SIDES)
    mesh = Mesh.join([rod(length, diameter, color).mesh, head])
    grasps = _along(0.85 * length, diameter, diameter / 2)
    return PrimitiveObject(mesh, color, grasps, 0.55 * length + diameter)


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
