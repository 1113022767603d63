"""A scene as kernels read it, and where in it a point is."""

from typing import NamedTuple

import numpy as np

from ..geometry.pinhole import scene_projection
from ..geometry.vectors import Vector, dot, plus, vector_at
from ..utils.arrays import Array
from ..utils.kernels import inlined, kernel
from .support import MAX_GRASP_OVERHANG_M, Levels, height_above_levels
from .visibility import is_seen_free

MAX_OVERHANG_M = 0.1  # how far outside a support's outline it still gives a height
MAX_GRASP_HEIGHT_M = 0.45  # what is higher above a support does not stand on it


class SceneArrays(NamedTuple):
    """The fields of a `Scene`, its support and its `Visibility` that have these names."""

    to_image: Array
    filled: Array
    with_bumps: Array
    unseen: Array
    nearest_around: Array
    labels: Array
    levels: Levels
    up: Vector
    camera_height: float
    unseen_floor: float  # NaN if a support is seen
    max_range: float  # the depth beyond which nothing is grasped


@inlined
def height_above_support(scene: SceneArrays, point: Vector) -> float:
    """Return a point's height above the nearest support under it, or NaN."""
    return height_above_levels(scene.levels, point, -MAX_OVERHANG_M)


@inlined
def clearance(scene: SceneArrays, point: Vector) -> float:
    """Return how far a tool may reach down from a point. It is NaN if nothing is under it."""
    if np.isnan(scene.unseen_floor):
        return height_above_support(scene, point)
    return dot(point, scene.up) - scene.unseen_floor


@kernel
def over_support(scene: SceneArrays, points: Array) -> Array:
    """Return `Scene.over_support`."""
    over, projection = np.empty(len(points), np.bool_), scene_projection(scene.to_image)
    for n in range(len(points)):
        point = vector_at(points, n)
        over[n] = point[2] < scene.max_range
        if not (over[n] and np.isnan(scene.unseen_floor)):
            continue
        height = height_above_levels(scene.levels, point, -MAX_GRASP_OVERHANG_M)
        rise = dot(point, scene.up) + scene.camera_height
        if np.isnan(height) and rise > 0:
            foot = plus(point, -rise, scene.up)
            over[n] = not is_seen_free(scene.nearest_around, scene.unseen, projection, foot, False)
        else:
            over[n] = height < MAX_GRASP_HEIGHT_M
    return over
