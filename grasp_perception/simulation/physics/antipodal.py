"""Antipodal grasps from the true geometry: rays find two opposed faces with room for fingers."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.random import Generator

from ...utils.arrays import Array
from .picking import WorldGrasp, is_approach_free, is_collision_free
from .world import World

MIN_NORMAL_COSINE = math.cos(math.radians(33))  # within the pads' friction cone
MAX_GRASP_DEPTH_M = 0.032  # from the top to the fingertips
_VISIBLE, _DOWN = np.array([1, 0, 0, 0, 0, 0], np.uint8), np.array([0.0, 0, -1])


class AntipodalGrasp(NamedTuple):
    """A grasp from above, with measurements of the object there, in meters."""

    grasp: WorldGrasp
    span: float  # between the contacts
    top: float  # the height of the surface over it


class _Hit(NamedTuple):
    """Where a ray meets the scene, in the world's frame. The body is -1 for a miss."""

    body: int
    point: Array
    normal: Array


def find_antipodal_grasps(
    world: World, body: int, random: Generator, tries: int
) -> Iterator[AntipodalGrasp]:
    """Yield distinct top-down grasps where the open hand fits, nearest the center of mass first."""
    center = world.data.xipos[body].copy()
    tops = _tops(world, body, random, tries)
    found = filter(None, [_grasp_under(world, top, random) for top in tops])
    kept: list[WorldGrasp] = []
    for candidate in sorted(found, key=lambda each: math.dist(each.grasp.position, center)):
        if any(_alike(candidate.grasp, other) for other in kept):
            continue
        for clearance in (0.02, 0.008):
            width = min(candidate.span + clearance, world.gripper.max_opening)
            target = candidate.grasp._replace(width=width)
            if is_collision_free(world, target):
                kept.append(target)
                yield candidate._replace(grasp=target)
                break


def find_front_grasps(
    world: World, body: int, random: Generator, tries: int
) -> Iterator[WorldGrasp]:
    """Yield level grasps that come from within 45° of -y, and touch nothing on their way in."""
    opening = world.gripper.max_opening
    for point in _points_near(world, body, random, tries):
        yaw = random.uniform(-math.pi / 4, math.pi / 4)
        approach = np.array([-math.sin(yaw), math.cos(yaw), 0])
        closing = np.cross(approach, _DOWN)
        one, other = (_cast(world, point + side * opening, -side) for side in (closing, -closing))
        if one.body != body or other.body != body:
            continue
        span = math.dist(one.point, other.point)
        if not _can_grip(world, one, other, closing):
            continue
        axes = np.column_stack([np.cross(closing, approach), closing, approach])
        grasp = WorldGrasp((one.point + other.point) / 2, axes, min(span + 0.02, opening))
        if is_approach_free(world, grasp):
            yield grasp


def _cast(world: World, start: Array, direction: Array) -> _Hit:
    """Return the first fixture or object that a ray meets. The hand is ignored."""
    geom, normal = np.zeros(1, np.int32), np.zeros(3)
    distance = mujoco.mj_ray(
        world.model, world.data, start, direction, _VISIBLE, True, -1, geom, normal
    )
    body = int(world.model.geom_bodyid[geom[0]]) if distance >= 0 else -1
    return _Hit(body, start + distance * direction, normal)


def _points_near(world: World, body: int, random: Generator, count: int) -> Array:
    """Return random points (count, 3) in the bounding boxes of the object's parts."""
    geoms = random.choice(np.flatnonzero(world.model.geom_bodyid == body), count)
    bounds = world.model.geom_aabb[geoms]
    local = bounds[:, :3] + bounds[:, 3:] * random.uniform(-1, 1, (count, 3)) ** 3
    rotated = np.einsum("nij,nj->ni", world.data.geom_xmat[geoms].reshape(-1, 3, 3), local)
    return np.asarray(world.data.geom_xpos[geoms] + rotated)


def _tops(world: World, body: int, random: Generator, tries: int) -> list[_Hit]:
    """Return random points of the object that can be seen from straight above."""
    starts = _points_near(world, body, random, tries) * (1, 1, 0) + (0, 0, 0.5)
    return [hit for start in starts if (hit := _cast(world, start, _DOWN)).body == body]


def _grasp_under(world: World, top: _Hit, random: Generator) -> AntipodalGrasp | None:
    """Return a grasp under a point on top of the object, or None if the faces there do not suit.

    The first closing direction is random. It is then aligned with the normals at the contacts.
    """
    height, floor = top.point[2], 0.008 if world.layout == "bin" else 0.0
    tip = max(height - MAX_GRASP_DEPTH_M * min(1, random.uniform(0.4, 2)), floor + 0.002)
    middle = np.append(top.point[:2], min(tip + world.gripper.tip_reach, (tip + height) / 2))
    closing = random.normal(size=3)
    for _ in range(3):
        closing = closing * (1, 1, 0) / (math.hypot(*closing[:2]) + 1e-9)
        hits = [_contact(world, top.body, middle, side * closing) for side in (1, -1)]
        if not (hits[0] and hits[1]):
            return None
        one, other = hits[0], hits[1]
        middle, normal_axis = (one.point + other.point) / 2, one.normal - other.normal
        aligned = closing @ normal_axis > 0.995 * math.hypot(*normal_axis[:2])
        if aligned:
            break
        closing = normal_axis
    span = math.dist(one.point, other.point)
    if not (aligned and _can_grip(world, one, other, closing)):
        return None
    above = _cast(world, middle + (0, 0, 0.5), _DOWN)
    position = np.append(middle[:2], tip + world.gripper.tip_reach)
    axes = np.column_stack([np.cross(closing, _DOWN), closing, _DOWN])
    height = above.point[2] if above.body == top.body else height
    return AntipodalGrasp(WorldGrasp(position, axes, span), span, height)


def _can_grip(world: World, one: _Hit, other: _Hit, closing: Array) -> bool:
    """Return whether two contacts fit into the hand, and lie within the pads' friction cones."""
    fits = math.dist(one.point, other.point) <= world.gripper.max_opening - 0.006
    return fits and bool(min(one.normal @ closing, -other.normal @ closing) >= MIN_NORMAL_COSINE)


def _contact(world: World, body: int, middle: Array, outward: Array) -> _Hit | None:
    """Return where a finger meets the object, coming from the nearest open space on one side."""
    for reach in np.arange(0.012, world.gripper.max_opening, 0.016):
        start = middle + reach * outward
        if _cast(world, start + (0, 0, 0.5), _DOWN).point[2] < start[2]:
            hit = _cast(world, start, -outward)
            return hit if hit.body == body and math.dist(hit.point, start) < reach + 0.01 else None
    return None


def _alike(one: WorldGrasp, other: WorldGrasp) -> bool:
    """Return whether two grasps are within 20° and 14 mm of each other, seen from above."""
    parallel = abs(one.axes[:, 1] @ other.axes[:, 1]) > math.cos(math.radians(20))
    return bool(parallel) and math.dist(one.position[:2], other.position[:2]) < 0.014
