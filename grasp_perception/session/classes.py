"""Choosing among a frame's objects: by a point in space, by an id, or by a detector's class."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..camera import Camera
from ..errors import GraspError
from ..frame import Frame
from ..geometry.transforms import quaternion_to_matrix
from ..planning.results import SceneObject, object_pixels, visible_area, visible_surface
from ..scene.scene import Scene
from ..utils.arrays import Array

MAX_POINT_DISTANCE_M = 0.02  # a point this near to an object's box still chooses it
MIN_BOX_OVERLAP = 0.4  # the intersection over the union, of a class's box and an object's
MIN_CLEAR_OVERLAP = 0.8  # an object that fits so well may lie in another, as an apple in a bowl
MAX_SHARED_PER_OVERLAP = 0.6  # the worse an object fits its box, the less that box may meet another
FURNITURE_SIDE_M = 0.3  # a larger box is that of a table or a tote
MIN_SURE_AREA_M2 = 0.0005  # a finger pad's, with some room
BOX_SLACK_PX = 2
UNSURE = (
    "{!r} is in view, but no single object clearly fits its box. Other things may hide or touch "
    "it. Take those away first, or choose it by a mask."
)


class UnsureChoiceError(GraspError):
    """What was asked for is in view, but it is not clear which object it is."""


class ClassBox(NamedTuple):
    """What an object detector saw: a class, its score, and a box in the color image."""

    name: str
    score: float
    bounds: tuple[float, float, float, float]  # left, top, right and bottom, in pixels


class ObjectNames:
    """Gives each box's class to the object that clearly fits it, which keeps it as it moves."""

    def __init__(self) -> None:
        self._boxes: Sequence[ClassBox] = ()
        self._named: dict[int, int] = {}  # a box's index, by the id of its object

    @property
    def unplaced(self) -> list[ClassBox]:
        """The boxes that have named no object."""
        return [box for index, box in enumerate(self._boxes) if index not in self._named.values()]

    def update(
        self, boxes: Sequence[ClassBox], objects: Sequence[SceneObject], camera: Camera
    ) -> dict[int, ClassBox]:
        """Return the classes by object id. New `boxes` take the place of all earlier ones."""
        if boxes is not self._boxes:
            self._boxes, self._named = boxes, {}
        named = self._named
        if unused := set(range(len(boxes))) - set(named.values()):
            unnamed = [each for each in objects if each.id not in named]
            outlines = {each: _bounds(each, camera) for each in unnamed}
            pairs = [
                (_overlap(outlines[o], boxes[i].bounds), o, i) for o in unnamed for i in unused
            ]
            for overlap, each, index in sorted(pairs, key=lambda pair: -pair[0]):
                free = each.id not in named and index not in named.values()
                if not free or overlap < MIN_BOX_OVERLAP:
                    continue
                if overlap > MIN_CLEAR_OVERLAP or _sure(each, boxes[index], boxes, camera).any():
                    named[each.id] = index
        return {each.id: boxes[named[each.id]] for each in objects if each.id in named}


def _sure(thing: SceneObject, box: ClassBox, boxes: Sequence[ClassBox], camera: Camera) -> Array:
    """Return which of an object's pixels (N,) are in its box, and in none of another class.

    The others may show a neighbor that the segmenter has joined to it, or that lies on top of it.
    """
    points, fit = visible_surface(thing)[0], _overlap(_bounds(thing, camera), box.bounds)
    if fit < MIN_BOX_OVERLAP:  # it has moved since, so the boxes say nothing more
        return np.ones(len(points), bool)
    seen, meters = camera.project(points), float(points[:, 2].mean()) / camera.fx

    def inside(low: Array, high: Array) -> Array:
        return np.asarray(((seen > low - BOX_SLACK_PX) & (seen < high + BOX_SLACK_PX)).all(axis=1))

    sure = inside(*np.reshape(box.bounds, (2, 2)))
    for other in boxes:
        low, high = np.reshape(other.bounds, (2, 2))
        sides, covered = (high - low) * meters, inside(low, high)
        if other.name == box.name or 2 * other.score < box.score or sides.min() > FURNITURE_SIDE_M:
            continue
        # The other may then lie in it, or on a part that the segmenter has cut off.
        filled = covered.mean() * visible_area(thing) > sides.prod()
        smaller = min(_shared_area(each, each) for each in (other.bounds, box.bounds))
        tangled = _shared_area(other.bounds, box.bounds) > MAX_SHARED_PER_OVERLAP * fit * smaller
        if tangled and (filled or fit < MIN_CLEAR_OVERLAP):
            return np.zeros(len(points), bool)
        lies_in_it = covered.all() and _overlap(other.bounds, box.bounds) < 0.5
        if not (lies_in_it and fit > MIN_CLEAR_OVERLAP):
            sure &= ~covered
    return sure & (sure.mean() > min(0.5, MIN_SURE_AREA_M2 / visible_area(thing)))


def _bounds(scene_object: SceneObject, camera: Camera) -> list[float]:
    """Return an object's left, top, right and bottom in the color image, in pixels."""
    pixels = camera.project(visible_surface(scene_object)[0])
    return [*pixels.min(axis=0).tolist(), *pixels.max(axis=0).tolist()]


def _overlap(one: Sequence[float], other: Sequence[float]) -> float:
    """Return the intersection over the union of two boxes: left, top, right and bottom."""
    shared = _shared_area(one, other)
    return shared and shared / (_shared_area(one, one) + _shared_area(other, other) - shared)


def _shared_area(one: Sequence[float], other: Sequence[float]) -> float:
    width, height = (min(one[i + 2], other[i + 2]) - max(one[i], other[i]) for i in (0, 1))
    return width * height if width > 0 and height > 0 else 0.0


def object_at(point: Array, objects: Sequence[SceneObject]) -> int | None:
    """Return the id of the object at a point (3,) in the optical frame, or None.

    The point may be on the object or inside it. Where boxes overlap, the nearest surface decides.
    """
    distances = {}
    for each in objects:
        local = (point - each.center) @ quaternion_to_matrix(each.orientation)
        if (np.abs(local) <= np.array(each.size) / 2 + MAX_POINT_DISTANCE_M).all():
            distances[each.id] = np.linalg.norm(visible_surface(each)[0] - point, axis=1).min()
    return min(distances, key=distances.__getitem__, default=None)


def objects_called(
    text: str,
    ids: Collection[int],
    names: Mapping[int, ClassBox],
    unplaced: Sequence[ClassBox] = (),
) -> list[int]:
    """Return the object with this id, or all those of this class. Raise `GraspError` for none.

    Some detectors number their classes, so the text may start with `id:` or `class:`. The error is
    an `UnsureChoiceError` if the class is that of an `unplaced` box.
    """
    wanted = text.strip().casefold()

    def fits(box: ClassBox) -> bool:
        return wanted in (box.name.casefold(), f"class:{box.name.casefold()}")

    by_id = [each for each in ids if wanted in (str(each), f"id:{each}")]
    by_class = [each for each, box in names.items() if fits(box)]
    if by_id and by_class and by_id != by_class:
        raise GraspError(f"{text!r} is an id and a class. Write id:{wanted} or class:{wanted}.")
    if by_id or by_class:
        return by_id or by_class
    if any(map(fits, unplaced)):
        raise UnsureChoiceError(UNSURE.format(text))
    seen = ", ".join(f"{each} ({names[each].name})" if each in names else str(each) for each in ids)
    remedy = "Give an id or a class" if names else "Give an id, or publish classes on ~/detections"
    raise GraspError(f"no object is called {text!r}. The objects are: {seen or 'none'}. {remedy}.")


def instance_image(scene: Scene, objects: Sequence[SceneObject]) -> Array:
    """Return the uint16 image (H, W) of the objects' ids, with 0 for the background."""
    if scene.visibility is None:
        return np.zeros(scene.frame.color.shape[:2], np.uint16)
    ids = np.zeros(scene.visibility.filled.shape, np.uint16)
    for each in objects:
        ids.put(object_pixels(each), each.id)
    return scene.visibility.to_frame(ids)


def frame_for_choice(
    scene: Scene,
    objects: Sequence[SceneObject],
    ids: Sequence[int],
    names: Mapping[int, ClassBox] | None = None,
    unplaced: Sequence[ClassBox] = (),
) -> Frame:
    """Return the scene's frame with a mask on the objects with these ids.

    It carries the objects as its instances, so that detecting again keeps their ids. For a choice
    by class, give all `names` and `unplaced` boxes. The mask then covers what surely has the class.
    """
    frame, instances = scene.frame, instance_image(scene, objects)
    mask = np.isin(instances, ids)
    if names and scene.visibility and frame.camera:
        sure, boxes = (
            np.zeros(scene.visibility.filled.shape, np.uint8),
            [*names.values(), *unplaced],
        )
        for each in (each for each in objects if each.id in ids):
            sure.put(object_pixels(each)[_sure(each, names[each.id], boxes, frame.camera)], 1)
        if not sure.any():
            raise UnsureChoiceError(UNSURE.format(names[ids[0]].name))
        mask &= scene.visibility.to_frame(sure) > 0
    return replace(
        frame, mask=mask if frame.mask is None else mask & frame.mask, instances=instances
    )
