"""Choosing objects by a point, an id or a class."""

from dataclasses import replace

import numpy as np
import pytest
from raycast import Box

from grasp_perception import GraspError
from grasp_perception.scene.choice import object_at_point
from grasp_perception.session.classes import ClassBox, Classes, ClassTracks, UnsureChoiceError

BOXES = Box((0.08, 0.04, 0.04), (-0.11, 0), 1.5), Box((0.08, 0.04, 0.04), (0.11, 0), 1.7)


@pytest.fixture(scope="module")
def objects(pipeline, small_raycaster):
    """The left object and the right one."""
    return sorted(pipeline.detect(small_raycaster.frame(*BOXES)).objects, key=lambda o: o.center[0])


def test_a_point_on_in_or_just_beside_an_object_chooses_it(objects, small_raycaster):
    def at(*point):
        return object_at_point(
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
    names = ClassTracks()
    assert names.update(boxes, objects[:1], small_raycaster.camera).named == {}
    assert names.update(boxes, objects, small_raycaster.camera).named == {objects[1].id: boxes[2]}
    assert names.update([], objects, small_raycaster.camera).named == {}


@pytest.fixture
def ask(pipeline, small_raycaster):
    """A function that returns the mask for the class `wanted`, and each box's true mask."""

    def ask(solids, classes, instances):
        """`classes` gives each name the indices of its solids, and a margin in pixels."""
        owners = small_raycaster.trace(solids)[3]
        frame = replace(small_raycaster.frame(*solids), instances=np.r_[instances, 0][owners])
        boxes = []
        for name, (indices, margin) in classes.items():
            v, u = np.isin(owners, indices).nonzero()
            bounds = u.min() - margin, v.min() - margin, u.max() + margin, v.max() + margin
            boxes.append(ClassBox(name, 0.9, bounds))
        grasps = pipeline.detect(frame)
        found = ClassTracks().update(boxes, grasps.objects, frame.camera)
        return found.select("wanted", grasps.objects, grasps.choice).mask, owners

    return ask


TRAY, IN_TRAY = Box((0.16, 0.14, 0.01), yaw=0), Box((0.06, 0.05, 0.04), yaw=0, base=0.01)
HOOKED = (
    Box((0.12, 0.05, 0.04), (-0.04, 0), 0),
    Box((0.08, 0.05, 0.02), (0.06, 0), 0),
    Box((0.03, 0.05, 0.02), (0.07, 0), 0, base=0.02),
)


@pytest.mark.parametrize(
    ("solids", "classes", "instances"),
    [
        (BOXES, {"wanted": ([1], 0), "rival": ([1], 1)}, [1, 2]),
        (BOXES, {"wanted": ([1], 12)}, [1, 2]),
        ((TRAY, IN_TRAY), {"wanted": ([0], 0), "block": ([1], 0)}, [1, 1]),
        # What is hidden under the lid has a box that fits a piece of the lid.
        (BOXES, {"wanted": ([1], 4), "lid": ([0, 1], 0)}, [1, 2]),
        (HOOKED, {"wanted": ([0, 1], 0), "ring": ([2], 0)}, [1, 2, 3]),
    ],
    ids=["a rival", "a wide box", "it holds another", "a piece of another", "another lies on it"],
)
def test_a_class_that_fits_no_object_clearly_is_refused(ask, solids, classes, instances):
    with pytest.raises(UnsureChoiceError, match="'wanted' is in view, but no single object"):
        ask(solids, classes, instances)


def test_a_class_leaves_out_a_neighbor_that_was_joined_to_its_object(ask):
    solids = Box((0.12, 0.04, 0.04), (-0.02, 0), 0), Box((0.04, 0.04, 0.04), (0.06, 0), 0)
    mask, owners = ask(solids, {"wanted": ([0], 0), "cube": ([1], 0)}, [1, 1])
    assert mask[owners == 0].mean() > 0.8
    assert not mask[owners == 1].any()


@pytest.mark.parametrize("around", [([0], 0), ([0], 60)], ids=["tray", "table"])
def test_a_class_is_found_in_a_tray_and_on_a_table(ask, around):
    mask, owners = ask((TRAY, IN_TRAY), {"wanted": ([1], 0), "around": around}, [1, 2])
    assert np.array_equal(mask, owners == 1)


def test_a_name_is_an_id_or_a_class(pipeline, small_raycaster):
    solids = [Box((0.04, 0.04, 0.04), (x, 0)) for x in (-0.15, -0.05, 0.05, 0.15)]
    ids = np.array([1, 2, 5, 7, 0])[small_raycaster.trace(solids)[3]]
    grasps = pipeline.detect(replace(small_raycaster.frame(*solids), instances=ids))
    names = {n: ClassBox(name, 1, (0, 0, n, 1)) for n, name in {1: "Cup", 2: "Cup", 7: "2"}.items()}

    def called(text):
        choice = Classes(list(names.values()), names).select(text, grasps.objects, grasps.choice)
        return np.unique(ids[choice.mask]).tolist()

    expected = {"cup": [1, 2], " 5": [5], "id:2": [2], "class:2": [7]}
    assert {text: called(text) for text in expected} == expected
    with pytest.raises(GraspError, match="Write id:2 or class:2"):
        called("2")
    with pytest.raises(GraspError, match=r"no object is called 'mug'.*1 \(Cup\), 2 \(Cup\), 5, 7"):
        called("mug")
