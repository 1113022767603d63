"""Grasps for a cup, on boxes whose geometry is exact."""

from dataclasses import replace

import numpy as np
import pytest
from hand_check import approach, place_of, tilt_of
from raycast import QVGA, Box, Raycaster

from grasp_perception import Frame, GraspError, GraspSession

CAMERA = Raycaster(0.7, 20, QVGA)
WIDE, THIN = (
    Box((0.16, 0.12, 0.05), (-0.1, 0), 0.3),
    Box((0.12, 0.015, 0.03), (0.13, 0), 1.4, (40, 60, 200)),
)


@pytest.fixture(scope="module")
def cup(pipeline_with):
    return pipeline_with(gripper="cup_20")


@pytest.mark.parametrize("tilt", [0, 40])
def test_the_cup_lands_square_on_the_middle_of_a_top(cup, tilt):
    camera = Raycaster(0.7, tilt, QVGA)
    grasp = cup.detect(camera.frame(WIDE, noise=0.001))[0]
    x, y, z = place_of(camera, WIDE, grasp)
    assert (grasp.tool, grasp.width) == ("cup_20", 0.02)
    assert np.hypot(x, y) < 0.025
    assert z == pytest.approx(0.05, abs=0.001)
    assert tilt_of(camera, grasp) < 5
    assert grasp.rectangle.opening == pytest.approx(0.02 * QVGA.fx / grasp.position[2], rel=0.3)


def test_an_object_that_is_narrower_than_the_cup_says_so(cup):
    grasps = cup.detect(CAMERA.frame(THIN, noise=0.0005))
    assert not grasps
    assert "smaller cup" in grasps.reason
    assert "smaller cup" in grasps.objects[0].reason


def test_no_lip_lies_across_two_objects_or_a_hole(cup):
    halves = [
        Box((0.08, 0.12, 0.05), (x, 0), 0, c)
        for x, c in ((-0.04, (200, 50, 40)), (0.04, (40, 60, 200)))
    ]
    frame = replace(CAMERA.frame(*halves), instances=CAMERA.trace(halves)[3] + 1)
    u, v = CAMERA.pixel((0.04, 0, 0.05))
    frame.depth[v - 3 : v + 4, u - 3 : u + 4] = np.nan
    places = CAMERA.to_world([each.position for each in cup.detect(frame)])
    assert set(np.sign(places[:, 0])) == {-1, 1}
    assert np.abs(places[:, 0]).min() > 0.009
    assert np.linalg.norm(places - (0.04, 0, 0.05), axis=1).min() > 0.012


def test_what_is_on_top_comes_first(cup):
    top = Box((0.07, 0.06, 0.03), (-0.14, 0.01), 1, (40, 160, 60), base=0.05)
    assert CAMERA.to_world(cup.detect(CAMERA.frame(WIDE, top, noise=0.0005))[0].position)[2] > 0.075


def test_a_thick_body_keeps_clear_of_a_wall_that_a_tube_passes(cup, pipeline_with):
    low, wall = Box((0.05, 0.05, 0.02), (0, 0), 0), Box((0.02, 2, 0.15), (0.04, 0), 0, (90, 90, 90))
    frame, at = CAMERA.frame(low, wall), CAMERA.pixel((0, 0, 0.02))
    assert cup.detect(frame, at=at)
    for grasp in pipeline_with(gripper="robotiq_epick").detect(frame, at=at):
        axis = grasp.position - np.outer(np.linspace(0.015, 0.13, 9), approach(grasp))
        assert CAMERA.to_world(axis)[:, 0].max() < 0.03 - 0.04


def test_two_tools_share_one_ranked_list(pipeline_with):
    grasps = pipeline_with(gripper="panda+cup_20").detect(CAMERA.frame(WIDE, THIN, noise=0.0005))
    scores = [each.score for each in grasps]
    assert scores == sorted(scores, reverse=True)
    assert {(each.tool, CAMERA.to_world(each.position)[0] > 0.05) for each in grasps} == {
        ("cup_20", False),
        ("panda", True),
    }


def test_a_stream_keeps_the_grasps_of_both_tools(pipeline_with):
    session = GraspSession(pipeline_with(gripper="panda+cup_20"))
    for shift in (0, 0, 0.004, 0.008):
        boxes = (replace(each, xy=np.add(each.xy, shift)) for each in (WIDE, THIN))
        assert {each.tool for each in session.detect(CAMERA.frame(*boxes))} == {"panda", "cup_20"}


def test_a_cup_needs_depth(cup):
    with pytest.raises(GraspError, match="needs depth"):
        cup.detect(Frame(CAMERA.frame(WIDE).color))


def test_a_hand_is_never_told_to_use_a_smaller_cup(pipeline_with):
    card = Box((0.07, 0.05, 0.003))
    grasps = pipeline_with(gripper="panda").detect(CAMERA.frame(card, WIDE))
    reasons = [grasps.reason, *(each.reason for each in grasps.objects)]
    assert not grasps
    assert not any("cup" in reason for reason in reasons)
