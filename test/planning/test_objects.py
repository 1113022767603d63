"""Objects: their masks, boxes and grasps, and the choice of one by a mask or a pixel."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from hand_check import assert_sound, is_on, place_of
from raycast import QVGA, Box, Raycaster
from scipy.spatial.transform import Rotation

from grasp_perception import Frame, GraspError
from grasp_perception.display.text import format_json

RAYCASTER = Raycaster(0.7, 25)
BOXES = (
    Box((0.12, 0.04, 0.04), (-0.17, 0.06), 0.5),
    Box((0.09, 0.035, 0.06), (0, -0.1), 2, (40, 160, 60)),
    Box((0.08, 0.03, 0.025), (0, 0.12), 0, (40, 60, 200)),
    Box((0.16, 0.13, 0.05), (0.2, 0.03), 1.2, (200, 180, 40)),  # too wide for the hand
)


@pytest.fixture(scope="module")
def frame():
    return RAYCASTER.frame(*BOXES, noise=0.001)


@pytest.fixture(scope="module")
def owners():
    """The index of the box at each pixel, or -1."""
    return RAYCASTER.trace(BOXES)[3]


@pytest.fixture(scope="module")
def grasps(pipeline, frame):
    return pipeline.detect(frame)


def object_of(grasps, box):
    """Return the one object whose mask covers the box's center."""
    u, v = RAYCASTER.pixel(box.center)
    (found,) = [each for each in grasps.objects if each.mask[v, u]]
    return found


def jaccard(one, other):
    return (one & other).sum() / (one | other).sum()


def test_each_box_is_one_object_with_a_mask_of_the_images_size(grasps, owners):
    assert len({each.id for each in grasps.objects} - {0}) == len(grasps.objects) == len(BOXES)
    for index, box in enumerate(BOXES):
        mask = object_of(grasps, box).mask
        assert (mask.shape, mask.dtype) == ((480, 640), bool)
        assert jaccard(mask, owners == index) > 0.8


@pytest.mark.parametrize("box", BOXES)
def test_an_objects_box_is_the_true_one(grasps, box):
    found = object_of(grasps, box)
    assert RAYCASTER.to_world(found.center) == pytest.approx(box.center, abs=0.006)
    assert found.size == pytest.approx(box.size, abs=0.01)
    axes = (RAYCASTER.rotation * Rotation.from_quat(found.orientation)).as_matrix()
    assert axes[2, 2] > np.cos(np.radians(1))
    assert abs(axes[:, 0] @ box.axes[:, 0]) > np.cos(np.radians(6))


def test_the_box_of_a_stacks_top_does_not_reach_to_the_table_behind_it(pipeline):
    raycaster = Raycaster(0.7, 50, QVGA)
    boxes = [Box((0.1, 0.1, 0.2), yaw=0), Box((0.1, 0.1, 0.04), (0, 0), 0, (40, 60, 200), base=0.2)]
    frame = replace(raycaster.frame(*boxes, noise=0.001), instances=raycaster.trace(boxes)[3] + 1)
    assert pipeline.detect(frame).objects[1].size[2] == pytest.approx(0.04, abs=0.02)


def test_each_object_has_its_own_grasps_or_a_reason(grasps):
    for box in BOXES[:3]:
        found = object_of(grasps, box)
        assert found.reason is None
        assert_sound(RAYCASTER, [box, *BOXES], found.grasps[0])
        assert {grasp.object_id for grasp in found.grasps} == {found.id}
        assert all(is_on(RAYCASTER, box, grasp) for grasp in found.grasps)
    wide = object_of(grasps, BOXES[3])
    assert wide.grasps == ()
    assert "opens wider" in wide.reason


def test_every_list_is_sorted_and_each_listed_grasp_is_one_of_its_objects(grasps):
    own = {each.id: each.grasps for each in grasps.objects}
    for ranked in (grasps, *own.values()):
        scores = [grasp.score for grasp in ranked]
        assert scores == sorted(scores, reverse=True)
        assert all(0.5 <= score <= 1 for score in scores)
    assert all(grasp in own[grasp.object_id] for grasp in grasps)


def test_max_grasps_is_shared_out(pipeline_with, frame):
    few = pipeline_with(max_grasps=3).detect(frame)
    assert sorted(grasp.object_id for grasp in few) == sorted(
        object_of(few, box).id for box in BOXES[:3]
    )
    one = pipeline_with(max_grasps=1).detect(frame)
    assert list(one) == [few[0]]
    assert [len(object_of(one, box).grasps) for box in BOXES] == [1, 1, 1, 0]


def test_the_json_has_the_objects_without_their_masks(grasps):
    listed = json.loads(format_json("a", grasps))["objects"]
    for entry, each in zip(listed, grasps.objects, strict=True):
        assert entry == {
            "id": each.id,
            "center": list(each.center),
            "size": list(each.size),
            "orientation": list(each.orientation),
            "reason": each.reason,
            "grasps": json.loads(json.dumps([asdict(grasp) for grasp in each.grasps])),
        }


def test_the_same_frame_gives_the_same_answer_after_another(pipeline, frame, grasps, small_frame):
    pipeline.detect(small_frame, at=(80, 60))
    assert format_json("a", pipeline.detect(frame)) == format_json("a", grasps)


@pytest.mark.parametrize("distortion", [(), (-0.3, 0.1, 0.002, -0.002, 0)])
def test_the_users_instances_keep_their_ids_and_masks(pipeline, distortion):
    raycaster = Raycaster(0.55, 25, replace(QVGA, distortion=distortion))
    boxes, ids = BOXES[:3], [2**31 - 1, 70_000, 3]
    image = np.array([*ids, 0])[raycaster.trace(boxes)[3]]
    frame = replace(raycaster.frame(*boxes, noise=0.001), instances=image)
    grasps = pipeline.detect(frame)
    objects = {each.id: each for each in grasps.objects}
    assert objects.keys() == {grasp.object_id for grasp in grasps} == set(ids)
    for box, number in zip(boxes, ids, strict=True):
        assert np.array_equal(objects[number].mask, image == number)
        assert raycaster.to_world(objects[number].center) == pytest.approx(box.center, abs=0.006)
        assert_sound(raycaster, [box], objects[number].grasps[0])
    assert json.loads(format_json("a", grasps))["objects"][-1]["id"] == ids[0]
    chosen = pipeline.detect(frame, at=raycaster.pixel(boxes[0].center))
    assert {grasp.object_id for grasp in chosen} == {ids[0]}


def test_our_masks_follow_a_distorted_lens(pipeline):
    raycaster = Raycaster(0.6, 10, replace(QVGA, distortion=(-0.3, 0.1, 0, 0, 0)))
    box = Box(xy=(0.23, 0.1))
    grasps = pipeline.detect(raycaster.frame(box, noise=0.001))
    assert jaccard(grasps.objects[0].mask, raycaster.trace([box])[3] == 0) > 0.8
    assert_sound(raycaster, [box], grasps[0])


def test_negative_ids_are_refused(frame, owners):
    with pytest.raises(GraspError, match="ids from -1 to 3.*0 for the background"):
        replace(frame, instances=owners)


@pytest.mark.parametrize("largest", [5, 2**31 - 1])
def test_a_mask_on_what_the_users_instances_left_out_makes_a_new_id(
    pipeline, frame, owners, largest
):
    grasps = pipeline.detect(replace(frame, instances=largest * (owners == 0), mask=owners == 1))
    assert is_on(RAYCASTER, BOXES[1], grasps[0])
    assert 0 < grasps[0].object_id < 2**32
    assert grasps[0].object_id != largest


def test_instances_that_are_all_background_give_no_grasp(pipeline, frame):
    grasps = pipeline.detect(replace(frame, instances=np.zeros((480, 640), np.uint8)))
    assert (len(grasps), grasps.objects) == (0, ())
    assert grasps.reason


@pytest.mark.parametrize("how", ["pixel", "mask", "six pixels"])
@pytest.mark.parametrize("index", [0, 2])
def test_only_the_chosen_object_gets_grasps(pipeline, frame, owners, index, how):
    box = BOXES[index]
    u, v = RAYCASTER.pixel(box.center + box.axes[:, 0] * 0.03)
    click = np.zeros((480, 640), bool)
    click[v : v + 2, u : u + 3] = True
    mask = {"mask": owners == index, "six pixels": click}.get(how)
    grasps = pipeline.detect(replace(frame, mask=mask), at=(u, v) if how == "pixel" else None)
    assert_sound(RAYCASTER, [box, *BOXES], grasps[0])
    assert abs(place_of(RAYCASTER, box, grasps[0])[0]) < 0.02  # not where the pixel is
    assert {grasp.object_id for grasp in grasps} == {object_of(grasps, box).id}
    assert "not chosen" in object_of(grasps, BOXES[1]).reason


@pytest.mark.parametrize("at", [(0, 0), (639, 479), (100.4, 400.6)])
def test_a_pixel_on_the_bare_table_chooses_nothing(pipeline, frame, at):
    grasps = pipeline.detect(frame, at=at)
    assert not grasps
    assert "no object is at the pixel" in grasps.reason


@pytest.mark.parametrize("at", [(160, 5), (5, -1), (np.nan, 5), (1, 2, 3), 7, "middle", (1e300, 0)])
def test_a_bad_pixel_is_refused(pipeline, small_frame, at):
    with pytest.raises(GraspError, match="^at is .*column u and row v"):
        pipeline.detect(small_frame, at=at)


def test_a_pixel_needs_depth(pipeline, small_frame):
    with pytest.raises(GraspError, match="`at` needs depth"):
        pipeline.detect(Frame(small_frame.color), at=(80, 60))


def test_a_pixel_chooses_among_the_rectangles_of_gripper_none(pipeline_with, frame, owners):
    grasps = pipeline_with(gripper="none").detect(frame, at=RAYCASTER.pixel(BOXES[1].center))
    assert {owners[round(each.rectangle.y), round(each.rectangle.x)] for each in grasps} == {1}


@pytest.mark.parametrize("index", [0, 1])
def test_a_mask_on_one_of_two_touching_blocks_holds_it_alone(pipeline, index):
    raycaster, size = Raycaster(0.6, 15, QVGA), (0.06, 0.028, 0.04)
    blocks = [Box(size, (-0.014, 0), np.pi / 2), Box(size, (0.014, 0), np.pi / 2, (40, 60, 200))]
    mask = raycaster.trace(blocks)[3] == index
    best = pipeline.detect(replace(raycaster.frame(*blocks, noise=0.001), mask=mask))[0]
    place, closing, _ = raycaster.errors(blocks[index], best.position, best.orientation)
    assert closing > 75  # along its length, since across it the hand would close on both
    assert abs(place[1]) < 0.007
    assert_sound(raycaster, [blocks[index], *blocks], best)


@pytest.mark.parametrize("yaw", [0.2, 1.1])
def test_a_long_rod_is_one_object_and_is_taken_near_its_middle(pipeline, yaw):
    raycaster, rod = Raycaster(0.8, 15, QVGA), Box((0.45, 0.025, 0.025), yaw=yaw)
    grasps = pipeline.detect(raycaster.frame(rod, noise=0.001))
    assert [each.size[0] for each in grasps.objects] == pytest.approx([0.45], abs=0.03)
    assert abs(place_of(raycaster, rod, grasps[0])[0]) < 0.045


def test_a_rail_that_leaves_the_view_is_grasped_only_if_a_mask_asks(pipeline):
    raycaster, rail = Raycaster(0.7, 20, QVGA), Box((3, 0.03, 0.03), yaw=0.15)
    frame = raycaster.frame(rail, noise=0.001)
    assert not pipeline.detect(frame)
    asked = pipeline.detect(replace(frame, mask=raycaster.trace([rail])[3] == 0))
    assert_sound(raycaster, [rail], asked[0])


@pytest.mark.parametrize("yaw", [0.0, 0.3, 0.9])
def test_a_small_ring_is_held_across_its_outside(pipeline, yaw):
    angles = yaw + np.arange(16) * np.pi / 8
    ring = [
        Box((0.008, 0.011, 0.015), (0.022 * np.cos(each), 0.022 * np.sin(each)), each)
        for each in angles
    ]
    raycaster = Raycaster(0.5, 10)
    grasp = pipeline.detect(raycaster.frame(*ring, noise=0.0005))[0]
    assert np.hypot(*raycaster.to_world(grasp.position)[:2]) < 0.006
    assert grasp.width > 0.052
