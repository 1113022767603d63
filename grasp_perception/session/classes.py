"""Classes: which object each box of an object detector means, and the choice by id or class."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..camera import Camera
from ..errors import GraspError
from ..scene.choice import Choice, UnsureChoiceError
from ..scene.objects import SceneObject
from ..utils.arrays import Array

MIN_BOX_OVERLAP = 0.4  # the intersection over the union, of a class's box and an object's
MIN_CLEAR_OVERLAP = 0.8  # an object that fits so well may lie in another, as an apple in a bowl
MAX_SHARED_PER_OVERLAP = 0.6  # the worse an object fits its box, the less that box may meet another
FURNITURE_SIDE_M = 0.3  # a larger box is that of a table or a tote
MIN_SURE_AREA_M2 = 0.0005  # a finger pad's, with some room
BOX_SLACK_PX = 2


class ClassBox(NamedTuple):
    """What an object detector saw: a class, its score, and a box in the color image."""

    name: str
    score: float
    bounds: tuple[float, float, float, float]  # left, top, right and bottom, in pixels


class Classes(NamedTuple):
    """An object detector's boxes, and those that name an object of one frame, by its id."""

    boxes: Sequence[ClassBox] = ()
    named: Mapping[int, ClassBox] = {}

    def select(self, text: str, objects: Sequence[SceneObject], choice: Choice) -> Choice:
        """Return the choice of the one of `objects` with this id, or of all those of this class.

        Some detectors number their classes, so the text may start with `id:` or `class:`. It raises
        `GraspError` if there is none, and `UnsureChoiceError` if it may be another.
        """
        wanted, names = text.strip().casefold(), self.named
        bare = wanted.removeprefix("class:")
        boxes = [b for b in self.boxes if b.name.casefold() in (wanted, bare)]
        by_id = [each for each in objects if wanted in (str(each.id), f"id:{each.id}")]
        by_class = [each for each in objects if names.get(each.id) in boxes]
        if by_id and by_class and by_id != by_class:
            raise GraspError(f"{text!r} is an id and a class. Write id:{wanted} or class:{wanted}.")
        if by_id:
            return choice.among([by_id[0].id])
        sure = [o.pixels[_sure(o, names[o.id], self.boxes, choice.scene.camera)] for o in by_class]
        if any(map(len, sure)):
            region = np.zeros_like(choice.region)
            region.put(np.concatenate(sure), True)
            return choice.within(region)
        if by_class or any(box not in names.values() for box in boxes):
            raise UnsureChoiceError(
                f"{text!r} is in view, but no single object clearly fits its box. Other things may "
                "hide or touch it. Take those away first, or choose it by a mask."
            )
        ids = [each.id for each in objects]
        seen = ", ".join(f"{n} ({names[n].name})" if n in names else str(n) for n in ids) or "none"
        remedy = "an id or a class" if names else "an id, or publish classes on ~/detections"
        raise GraspError(
            f"no object is called {text!r}. The objects are: {seen}. Give {remedy}. "
            "For words, start with text:"
        )


class ClassTracks:
    """Gives each box's class to the object that fits it, which keeps the class as it moves."""

    def __init__(self) -> None:
        self._boxes: Sequence[ClassBox] = ()
        self._named: dict[int, int] = {}  # a box's index, by the id of its object

    def update(
        self, boxes: Sequence[ClassBox], objects: Sequence[SceneObject], camera: Camera
    ) -> Classes:
        """Return the classes of a frame's objects. New `boxes` replace all earlier ones."""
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
        return Classes(boxes, {o.id: boxes[named[o.id]] for o in objects if o.id in named})


def _sure(thing: SceneObject, box: ClassBox, boxes: Sequence[ClassBox], camera: Camera) -> Array:
    """Return which of an object's pixels (N,) are in its box, and in none of another class.

    The others may show a neighbor that the segmenter has joined to it, or that lies on top of it.
    """
    points, fit = thing.points, _overlap(_bounds(thing, camera), box.bounds)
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
        filled = covered.mean() * thing.area > sides.prod()
        smaller = min(_shared_area(each, each) for each in (other.bounds, box.bounds))
        tangled = _shared_area(other.bounds, box.bounds) > MAX_SHARED_PER_OVERLAP * fit * smaller
        if tangled and (filled or fit < MIN_CLEAR_OVERLAP):
            return np.zeros(len(points), bool)
        lies_in_it = covered.all() and _overlap(other.bounds, box.bounds) < 0.5
        if not (lies_in_it and fit > MIN_CLEAR_OVERLAP):
            sure &= ~covered
    return sure & (sure.mean() > min(0.5, MIN_SURE_AREA_M2 / thing.area))


def _bounds(scene_object: SceneObject, camera: Camera) -> list[float]:
    """Return an object's left, top, right and bottom in the color image, in pixels."""
    pixels = camera.project(scene_object.points)
    return [*pixels.min(axis=0).tolist(), *pixels.max(axis=0).tolist()]


def _overlap(one: Sequence[float], other: Sequence[float]) -> float:
    """Return the intersection over the union of two boxes: left, top, right and bottom."""
    shared = _shared_area(one, other)
    return shared and shared / (_shared_area(one, one) + _shared_area(other, other) - shared)


def _shared_area(one: Sequence[float], other: Sequence[float]) -> float:
    width, height = (min(one[i + 2], other[i + 2]) - max(one[i], other[i]) for i in (0, 1))
    return width * height if width > 0 and height > 0 else 0.0
