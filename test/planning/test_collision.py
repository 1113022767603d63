"""Hands among obstacles, checked against the exact boxes that the depth came from."""

import cv2
import numpy as np
import pytest
from hand_check import assert_clear, place_of
from raycast import KINECT, Box, Raycaster

from grasp_perception import Frame, GraspError, GraspPipeline
from grasp_perception.gripper import GRIPPER_PRESETS


def tote(length, width, depth):
    walls = [Box((length, 0.01, depth), (0, y * width / 2), 0, (60, 80, 160)) for y in (-1, 1)]
    return walls + [
        Box((0.01, width, depth), (x * length / 2, 0), 0, (60, 80, 160)) for x in (-1, 1)
    ]


@pytest.mark.parametrize("name", ["panda", "robotiq_2f85", "robotiq_2f140"])
def test_no_likely_grasp_of_any_hand_touches_anything(name):
    raycaster = Raycaster(0.7, 10)
    boxes = [
        Box((0.12, 0.03, 0.03), (0, 0), 0),
        Box((0.1, 0.05, 0.12), (0.02, 0.1), 0.2, (40, 160, 60)),
        Box((0.09, 0.04, 0.05), (-0.13, -0.04), 1.2, (30, 60, 200)),
    ]
    grasps = GraspPipeline(gripper=name, min_score=0.5).detect(raycaster.frame(*boxes, noise=0.001))
    assert grasps
    for grasp in grasps:
        assert grasp.width <= GRIPPER_PRESETS[name].max_opening
        assert_clear(raycaster, boxes, grasp, GRIPPER_PRESETS[name])


def test_only_the_wide_hand_takes_a_wide_box(pipeline):
    raycaster, box = Raycaster(), Box((0.2, 0.11, 0.06))
    frame = raycaster.frame(box, noise=0.001)
    assert not pipeline.detect(frame)
    assert 0.11 < GraspPipeline(gripper="robotiq_2f140").detect(frame)[0].width <= 0.14


def test_the_hand_leans_away_from_a_bins_wall_and_only_there(pipeline_with):
    pipeline = pipeline_with(effort=4)  # a short search settles for the box's near edge
    raycaster, walls = Raycaster(0.8, 0), tote(0.5, 0.4, 0.13)
    for y, least, most in ((0, 0, 1), (0.175, 10, 30.01)):
        box = Box((0.04, 0.045, 0.035), (0, y), 0)
        best = pipeline.detect(raycaster.frame(box, *walls, noise=0.0005))[0]
        place, _, tilt = raycaster.errors(box, best.position, best.orientation)
        assert np.abs(place[:2]).max() < 0.02
        assert least <= tilt <= most
        assert_clear(raycaster, [box, *walls], best)


def test_an_empty_bin_gets_no_grasp(pipeline):
    assert not pipeline.detect(Raycaster(0.8, 15).frame(*tote(0.45, 0.35, 0.12), noise=0.001))


def test_the_middle_of_a_bar_is_preferred(pipeline):
    raycaster, bar = Raycaster(), Box((0.24, 0.03, 0.03))
    assert (
        abs(place_of(raycaster, bar, pipeline.detect(raycaster.frame(bar, noise=0.001))[0])[0])
        < 0.025
    )


def test_the_top_of_a_pile_is_preferred(pipeline):
    raycaster, lower = Raycaster(0.7, 0), Box((0.22, 0.04, 0.03), yaw=0)
    upper = Box((0.13, 0.035, 0.06), yaw=1.4, color=(40, 60, 200))  # from above, it lies across
    place = place_of(
        raycaster, upper, pipeline.detect(raycaster.frame(lower, upper, noise=0.001))[0]
    )
    assert abs(place[1]) < 0.01


def test_with_no_surface_the_approach_is_along_the_local_normal(pipeline_with):
    raycaster, box = Raycaster(0.6, 25), Box((0.14, 0.045, 0.02))
    frame = raycaster.frame(box)
    frame.depth[raycaster.trace([box])[3] < 0] = np.nan
    best = pipeline_with(min_score=0.1).detect(frame)[0]
    place, closing, approach = raycaster.errors(box, best.position, best.orientation)
    assert abs(place[1]) < 0.008
    assert closing < 12
    assert approach < 8


def test_a_workspace_picks_one_of_two_boxes_or_says_that_it_left_none():
    raycaster, boxes = Raycaster(), (Box(xy=(-0.15, 0)), Box(xy=(0.15, 0), yaw=2))
    frame = raycaster.frame(*boxes)
    grasps = GraspPipeline(workspace=[0, -1, 0, 1, 1, 2]).detect(frame)
    assert abs(place_of(raycaster, boxes[1], grasps[0])[1]) < 0.008
    assert all(grasp.position[0] > 0 for grasp in grasps)
    nothing = GraspPipeline(workspace=(0.5, -1, 0, 1, 1, 2)).detect(frame)
    assert not nothing
    assert nothing.rejected["outside_workspace"]
    with pytest.raises(GraspError, match="workspace.*is empty"):
        GraspPipeline(workspace=(1, 0, 0, 0, 1, 1))


def test_a_wrist_cameras_own_fingers_are_neither_grasped_nor_in_the_way(pipeline, tmp_path):
    raycaster, box = Raycaster(0.35, 0), Box((0.1, 0.03, 0.03), yaw=0)
    clean = raycaster.frame(box)
    fingers = np.zeros((480, 640), np.uint8)
    fingers[330:, 250:290] = fingers[330:, 350:390] = 255
    color, depth = clean.color.copy(), clean.depth.copy()
    color[fingers > 0], depth[fingers > 0] = 30, 0.2
    cv2.imwrite(str(tmp_path / "fingers.png"), fingers)
    frame = Frame(color, depth, KINECT)

    def on_box(grasp):
        place, closing, tilt = raycaster.errors(box, grasp.position, grasp.orientation)
        return abs(place[1]) < 0.008 and place[2] < 0.03 and closing < 12 and tilt < 1

    assert not any(map(on_box, pipeline.detect(frame)))
    grasps = GraspPipeline(self_mask=tmp_path / "fingers.png").detect(frame)
    assert on_box(grasps[0])
    assert all(place_of(raycaster, box, grasp)[2] < 0.04 for grasp in grasps)
    assert (frame.depth[fingers > 0] == np.float32(0.2)).all()
