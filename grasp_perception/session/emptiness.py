"""Whether a frame shows that a place is empty, which takes more than finding no grasp there.

A place is an upright box in the optical frame that stands on its floor, such as the inside of a
tote. None is the place of all that is in view.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ..geometry.boxes import contains, grown
from ..geometry.transforms import OrientedBox, make_pose, transform_points
from ..scene.choice import MIN_OBJECT_AREA_M2
from ..scene.objects import SceneObject
from ..scene.scene import Scene
from ..utils.arrays import Array
from .object_tracks import MissingObject

EMPTY = "empty: "  # starts the message of `plan_grasps` if it saw the place, and no object
TOTE_INSET_M = 0.02  # a tote's place ends this far from its walls, where an object may still lie
WALL_REACH_M = 0.06  # from the place to the outside of such a wall
FLOOR_TOLERANCE_M = 0.02  # the error of a measured height
MIN_STANDING_AREA_M2 = 0.0008  # a smaller thing that was seen for a moment may be a bit of a rim
MIN_SEEN_FRACTION = 0.9  # of a place's floor; depth always has some holes
FLOOR_SAMPLES = 24  # along each side

_CORE = np.array([(0, 0, 0), *product((-0.25, 0.25), repeat=3)])  # of a unit cube


def what_remains(
    scene: Scene, objects: Sequence[SceneObject], place: OrientedBox | None, reason: str
) -> str:
    """Return the message for a place with no grasp. It starts with `EMPTY` if nothing remains.

    `reason` is the detector's own.
    """
    if left := objects_in(place, objects):
        return f"objects remain (ids {', '.join(map(str, left))}). {reason}"
    things = scene.instances.centers[1:][scene.instances.areas[1:] > MIN_OBJECT_AREA_M2]
    if place and contains(place, things).any():
        return "something is there that the detector leaves out. Check its workspace."
    if unseen := why_unseen(scene, place):
        return f"no grasp, and {unseen}"
    return f"{EMPTY}no object is there"


def objects_in(place: OrientedBox | None, objects: Sequence[SceneObject]) -> list[int]:
    """Return the ids of the objects in a place, or against the wall around it."""

    def is_in(each: SceneObject) -> bool:
        core = transform_points(make_pose(each.center, each.orientation), _CORE * each.size)
        return place is None or bool(contains(grown(place, TOTE_INSET_M), core).any())

    return [each.id for each in objects if is_in(each)]


def shows_in_depth(missing: MissingObject, scene: Scene, place: OrientedBox | None) -> bool:
    """Return whether a missing object's surface shows above the floor of a place.

    The segmenter may take the last thing in a tote for a part of the wall that it leans on.
    """
    center = missing.center[None]
    raised = scene.height_above_support(center)[0] > FLOOR_TOLERANCE_M
    inside = contains(place, center) if place else scene.over_support(center)
    inside &= scene.limits.contains(center)
    return bool(not missing.hidden and missing.area > MIN_STANDING_AREA_M2 and raised and inside[0])


def why_unseen(scene: Scene, place: OrientedBox | None) -> str | None:
    """Return why a scene may hide objects in a place, or None if it shows it."""
    if place is None:
        seen = scene.cloud.support.observed
        return None if seen else "no surface is in view. Aim the camera at the table."
    if (fraction := _seen_floor(scene, place).mean()) >= MIN_SEEN_FRACTION:
        return None
    return (
        f"the camera sees only {fraction:.0%} of the floor there. Let it see all of it, past the "
        "arm, and check the camera's pose and the tote's."
    )


def _seen_floor(scene: Scene, place: OrientedBox) -> Array:
    """Return for a grid (N,) on a place's floor whether the line of sight gets there.

    It may also end on an object, or on the wall around the place, which hides a strip from any
    camera that is not straight above.
    """
    view, size = scene.instances.view, np.array(place.size)
    steps = np.linspace(-0.5, 0.5, FLOOR_SAMPLES)
    floor = transform_points(place.pose, np.array(list(product(steps, steps, [-0.5]))) * size)
    if (floor[:, 2] <= 0).any():
        return np.zeros(len(floor), bool)
    pixels = np.rint(view.camera.project(floor))
    clipped = pixels.clip(0, (view.camera.width - 1, view.camera.height - 1))
    columns, rows = clipped.astype(int).T
    ends = view.points[:, rows, columns].T
    heights = (ends - floor) @ place.pose[:3, 2]
    on_wall = contains(grown(place, (WALL_REACH_M, WALL_REACH_M, 0)), ends) & ~contains(place, ends)
    on_object = (scene.instances.labels[rows, columns] > 0) & ~(heights > size[2])
    in_view = (pixels == clipped).all(axis=1)
    return np.asarray(in_view & ((heights < FLOOR_TOLERANCE_M) | on_wall | on_object))
