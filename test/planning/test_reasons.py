"""The reasons and remedies that come with an empty answer."""

import re

import numpy as np
import pytest
from perceived import perceive
from raycast import KINECT, Box, Raycaster

from grasp_perception import Frame, read_frames
from grasp_perception.data.images import read_mask
from grasp_perception.planning.reasons import explain_no_grasps


def test_an_answer_with_a_grasp_has_no_reason(pipeline, small_frame):
    grasps = pipeline.detect(small_frame)
    assert grasps
    assert grasps.reason is None


def test_a_bare_table_has_a_reason_and_no_objects(pipeline, small_raycaster):
    grasps = pipeline.detect(small_raycaster.frame())
    assert (len(grasps), grasps.objects) == (0, ())
    assert re.search("saw nothing to grasp|must rise above the surface", grasps.reason)


def test_there_is_a_reason_though_nothing_was_rejected(small_frame):
    assert "saw nothing to grasp" in explain_no_grasps(perceive(small_frame), None, {})


def test_with_no_support_the_remedy_is_to_give_up_or_to_look_down():
    frame = Raycaster(0.6, 78, KINECT.resized(160, 120)).frame(Box((0.06, 0.06, 0.12)))
    reason = explain_no_grasps(perceive(frame, estimate_up=False), None, {})
    assert "Give the direction of up, or tilt the camera down" in reason


def test_a_blind_sensor_is_told_to_aim_at_the_table(pipeline, small_frame):
    blind = Frame(small_frame.color, np.zeros_like(small_frame.depth), small_frame.camera)
    assert "100% of it is holes" in pipeline.detect(blind).reason


@pytest.mark.parametrize(
    ("rejected", "remedy"),
    [
        ({"flat": 30, "too_wide": 1}, "opens wider"),
        ({"low_score": 30, "too_wide": 10}, "lower min_score"),
        ({"flat": 4, "blocked": 2}, "room"),
        ({"low_score": 3}, "lower min_score"),
        ({"flat": 900, "not_loose": 20, "blocked": 1}, "ask for it with a mask"),
        ({"too_wide": 5, "wrong_side": 5}, "approach_from"),
    ],
)
def test_the_remedy_is_for_the_candidate_that_came_nearest(small_frame, rejected, remedy):
    assert remedy in explain_no_grasps(perceive(small_frame), None, rejected)


@pytest.mark.parametrize("size", [(0.15, 0.1, 0.04), (0.12, 0.12, 0.04), (0.14, 0.095, 0.05)])
def test_a_lone_box_that_is_too_wide_is_not_said_to_be_blocked(pipeline, size):
    assert "opens wider" in pipeline.detect(Raycaster().frame(Box(size, yaw=1))).reason


def test_the_remedy_is_for_the_object_and_not_for_the_walls_around_it(pipeline):
    walls = [Box((0.02, 1.9, 0.08), (x, 0), yaw=0) for x in (-0.2, 0.2)]
    raycaster = Raycaster(0.7, 20, KINECT.resized(320, 240))
    grasps = pipeline.detect(raycaster.frame(Box((0.1, 0.1, 0.03)), *walls))
    assert grasps.rejected["not_loose"] > 100
    assert "opens wider" in grasps.reason


def test_an_empty_bin_is_said_to_hold_no_object(pipeline):
    walls = [Box((0.02, 1.9, 0.08), (x, 0), yaw=0) for x in (-0.2, 0.2)]
    grasps = pipeline.detect(Raycaster(0.7, 20, KINECT.resized(320, 240)).frame(*walls))
    assert grasps.reason.startswith("No object was found")


def test_an_object_with_no_depth_is_named_as_the_cause(pipeline, small_raycaster):
    frame = small_raycaster.frame(Box((0.07, 0.06, 0.06), color=(10, 10, 10)))
    depth = np.where(frame.color.max(axis=2) < 40, np.nan, frame.depth)
    grasps = pipeline.detect(Frame(frame.color, depth, frame.camera))
    assert "holes in depth" in grasps.reason
    assert "holes in depth" in grasps.objects[0].reason


@pytest.mark.parametrize("case", ["basket", "front-view-can"])
def test_a_hard_frame_has_either_a_grasp_or_a_reason(pipeline, shared, case):
    folder = shared / "cases" / case
    frame = next(read_frames(folder))
    mask = read_mask(folder / "mask.png") if case == "basket" else None
    grasps = pipeline.detect(Frame(frame.color, frame.depth, frame.camera, mask))
    assert bool(grasps) != bool(grasps.reason)


def test_each_of_many_objects_gets_a_grasp(pipeline):
    places = [(x, y) for x in (-0.24, -0.08, 0.08, 0.24) for y in (-0.14, 0.02, 0.18)]
    boxes = [Box((0.06, 0.03, 0.03), xy, yaw=index) for index, xy in enumerate(places)]
    objects = pipeline.detect(Raycaster(0.8, 15).frame(*boxes, noise=0.001)).objects
    assert [bool(each.grasps) for each in objects] == [True] * len(boxes)


def test_an_object_that_the_budget_did_not_reach_says_so(pipeline_with):
    places = [(x, y) for x in np.arange(-0.36, 0.37, 0.08) for y in np.arange(-0.24, 0.25, 0.08)]
    frame = Raycaster(0.8, 10).frame(*(Box((0.04, 0.03, 0.03), xy) for xy in places), noise=0.001)
    reasons = [each.reason for each in pipeline_with(effort=0.25).detect(frame).objects]
    assert any("budget ran out" in reason for reason in filter(None, reasons))
    assert not any("as flat" in reason for reason in filter(None, reasons))


def test_the_object_that_blocks_another_is_named(pipeline_with):
    raycaster = Raycaster(0.7, 10)
    low = Box((0.14, 0.04, 0.03), yaw=0)
    tall = Box((0.2, 0.12, 0.12), (0, 0.083), yaw=0, color=(40, 90, 200))
    objects = pipeline_with(approach_from="above").detect(raycaster.frame(low, tall)).objects
    blocked, blocker = sorted(objects, key=lambda each: each.size[2])
    assert f"Object {blocker.id} is in the way" in blocked.reason
    assert "too wide" in blocker.reason


def test_a_click_on_an_object_with_no_grasp_does_not_blame_a_mask(pipeline):
    raycaster, low = Raycaster(0.7, 15), Box((0.05, 0.04, 0.02), yaw=0)
    places = (0.062, 0), (-0.062, 0), (0, 0.057), (0, -0.057)
    walls = [Box((0.07, 0.07, 0.03), xy, 0, (40, 60 + 40 * n, 200)) for n, xy in enumerate(places)]
    grasps = pipeline.detect(
        raycaster.frame(low, *walls, noise=0.001), at=raycaster.pixel((0, 0, 0.02))
    )
    assert not grasps
    assert grasps.rejected["outside_mask"]
    assert "Make the mask" not in grasps.reason
