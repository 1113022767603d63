"""Choosing objects by a point, an id or a class."""

import numpy as np
import pytest
from raycast import Box

from grasp_perception import GraspError
from grasp_perception.targeting import (
    ClassBox,
    ObjectNames,
    UnsureChoiceError,
    object_at,
    objects_called,
)

BOXES = Box((0.08, 0.04, 0.04), (-0.11, 0), 1.5), Box((0.08, 0.04, 0.04), (0.11, 0), 1.7)


@pytest.fixture(scope="module")
def objects(pipeline, small_raycaster):
    """The left object and the right one."""
    return sorted(pipeline.detect(small_raycaster.frame(*BOXES)).objects, key=lambda o: o.center[0])


def test_a_point_on_in_or_just_beside_an_object_chooses_it(objects, small_raycaster):
    def at(*point):
        return object_at(
            small_raycaster.rotation.inv().apply(point - small_raycaster.position), objects
        )

    left, right = (each.id for each in objects)
    assert [at(0.11, 0, 0.04), at(-0.11, 0, 0.02), at(0.14, 0, 0)] == [right, left, right]
    assert [at(0, 0, 0), at(0.11, 0, 0.1)] == [None, None]


def test_an_object_takes_the_class_whose_box_fits_it_best(objects, small_raycaster):
    rows, columns = np.nonzero(small_raycaster.trace(BOXES)[3] == 1)
    bounds = np.array([columns.min(), rows.min(), columns.max(), rows.max()])
    boxes = [
        ClassBox("table", 0.99, (0, 0, 160, 120)),
        ClassBox("soap", 0.9, tuple(bounds + 4)),
        ClassBox("sponge", 0.6, tuple(bounds)),
        ClassBox("nothing", 0.9, (40, 60, 40, 60)),
    ]
    names = ObjectNames()
    assert names.update(boxes, objects[:1], small_raycaster.camera) == {}
    assert names.update(boxes, objects, small_raycaster.camera) == {objects[1].id: boxes[2]}
    assert names.update([], objects, small_raycaster.camera) == {}


@pytest.mark.parametrize("case", ["a rival class", "a box far larger than what is seen"])
def test_a_class_that_fits_no_object_clearly_is_refused(objects, small_raycaster, case):
    rows, columns = np.nonzero(small_raycaster.trace(BOXES)[3] == 1)
    bounds = np.array([columns.min(), rows.min(), columns.max(), rows.max()])
    boxes = [ClassBox("prism", 0.9, tuple(bounds)), ClassBox("mug", 0.8, tuple(bounds + 1))]
    if case != "a rival class":
        boxes = [ClassBox("prism", 0.9, tuple(bounds + (-12, -12, 12, 12)))]
    names = ObjectNames()
    named = names.update(boxes, objects, small_raycaster.camera)
    assert named == {}
    with pytest.raises(UnsureChoiceError, match="'prism' is in view, but no single object"):
        objects_called("prism", [each.id for each in objects], named, names.unplaced)


def test_a_name_is_an_id_or_a_class():
    names = {n: ClassBox(name, 1, (0, 0, 1, 1)) for n, name in {1: "Cup", 2: "Cup", 7: "2"}.items()}
    expected = {"cup": [1, 2], " 5": [5], "id:2": [2], "class:2": [7]}
    assert {text: objects_called(text, [1, 2, 5, 7], names) for text in expected} == expected
    with pytest.raises(GraspError, match="Write id:2 or class:2"):
        objects_called("2", [1, 2, 5, 7], names)
    with pytest.raises(GraspError, match=r"no object is called 'mug'.*1 \(Cup\), 2 \(Cup\), 5, 7"):
        objects_called("mug", [1, 2, 5, 7], names)
