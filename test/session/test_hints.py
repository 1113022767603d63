"""A frame that goes on from the last one is still judged by what it shows itself."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from driver_messages import pinhole
from hand_check import assert_clear
from raycast import Box, Raycaster

from grasp_perception import GraspSession
from grasp_perception import pipeline as pipeline_module
from grasp_perception.session.hints import REFRESH_FRAMES

RAYCASTER, BOX = Raycaster(0.8, 25, pinhole(320, 240, 525)), Box(yaw=0)


@pytest.fixture
def after_box(pipeline):
    """A function that returns the scenes of the box's frame and of the next, and the grasps."""

    def detect(frame):
        session = GraspSession(pipeline, hold_grasps=False)
        first, second = (session.update(each, time=0) for each in (RAYCASTER.frame(BOX), frame))
        return first.scene, second.scene, second

    return detect


def test_the_support_is_kept_while_an_object_moves(after_box):
    first, second, grasps = after_box(RAYCASTER.frame(replace(BOX, xy=(0.01, 0))))
    assert second.cloud.support is first.cloud.support
    assert grasps[0].score > 0.9


@pytest.mark.parametrize("change", [{"distance": 0.797}, {"tilt": 26}, {"distance": 0.7}])
def test_a_support_that_has_moved_is_found_anew(after_box, change):
    moved = replace(RAYCASTER, **change)
    _, second, _ = after_box(moved.frame(BOX))
    assert second.cloud.support.camera_height == pytest.approx(moved.position[2], abs=0.001)


def test_the_last_grasps_give_way_to_a_new_obstacle(after_box):
    boxes = BOX, Box((0.03, 0.02, 0.09), (0, 0.036), 0, (170, 165, 155))
    grasps = after_box(RAYCASTER.frame(*boxes))[2]
    assert grasps
    for grasp in grasps:
        assert_clear(RAYCASTER, boxes, grasp)


@pytest.mark.parametrize(("tilt", "yaw"), [(25, 0.9), (25, 1.6), (40, 0), (10, 0.2)])
def test_a_box_or_a_camera_that_turns_at_once_is_grasped_squarely(after_box, tilt, yaw):
    raycaster, box = replace(RAYCASTER, tilt=tilt), replace(BOX, yaw=yaw)
    best = after_box(raycaster.frame(box))[2][0]
    place, closing, approach = raycaster.errors(box, best.position, best.orientation)
    assert abs(place[1]) < 0.008 and closing < 12 and approach < 5


def test_no_grasp_outlives_its_object(after_box):
    assert not after_box(RAYCASTER.frame())[2]


def test_another_mask_starts_afresh(after_box, pipeline):
    boxes = BOX, Box((0.08, 0.03, 0.03), (0.1, 0.1), 0.5)
    frame = replace(RAYCASTER.frame(*boxes), mask=RAYCASTER.trace(boxes)[3] == 1)
    assert [g.position for g in after_box(frame)[2]] == [g.position for g in pipeline.detect(frame)]


def test_an_object_that_enters_gets_a_grasp(pipeline):
    session = GraspSession(pipeline)
    for x in np.linspace(0.3, 0.12, 10):
        frame = RAYCASTER.frame(replace(BOX, xy=(-0.1, 0)), Box((0.06, 0.03, 0.03), (x, 0), 1.5))
        grasps = session.update(frame, time=0)
    assert {np.sign(grasp.position[0]) for grasp in grasps} == {-1, 1}


def test_the_detector_and_the_support_finder_run_once_in_a_while(pipeline):
    session, frame = GraspSession(pipeline, hold_grasps=False), RAYCASTER.frame(BOX)
    with patch.object(pipeline_module, "propose", wraps=pipeline_module.propose) as propose:
        scenes = [session.update(frame, time=0).scene for _ in range(REFRESH_FRAMES + 1)]
    assert len({scene.cloud.support for scene in scenes}) == propose.call_count == 2
