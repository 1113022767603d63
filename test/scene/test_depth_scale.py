"""Depth is corrected to a support or a tote whose place is known."""

from dataclasses import replace

import numpy as np
import pytest
from raycast import QVGA, Box, Raycaster

from grasp_perception import GraspError, GraspSession
from grasp_perception.scene import sanity

RAYCASTER, BOX = Raycaster(0.7, 25, QVGA), Box()


def scaled(factor, *boxes, raycaster=RAYCASTER):
    frame = raycaster.frame(*boxes, noise=0.001)
    return replace(frame, depth=frame.depth * factor, pose=raycaster.pose)


def assert_on_the_box(grasps):
    place, *_ = RAYCASTER.errors(BOX, grasps[0].position, grasps[0].orientation)
    assert abs(place[1]) < 0.004
    assert 0.012 < place[2] < 0.04


@pytest.mark.parametrize("factor", [0.88, 0.97, 1, 1.03, 1.12])
def test_depth_is_corrected_to_the_support(pipeline_with, factor):
    grasps = pipeline_with(support_height=0).detect(scaled(factor, BOX))
    assert grasps.scene.scale.ratio == pytest.approx(factor, abs=0.002)
    assert_on_the_box(grasps)


def test_depth_is_corrected_to_a_totes_floor(pipeline_with):
    x, y, z = RAYCASTER.to_camera(np.zeros(3))
    pipeline = pipeline_with(obstacles=[f"tote {x} {y} {z} 0.5 0.4 0.02"])
    assert_on_the_box(pipeline.detect(replace(scaled(1.05, BOX), pose=None, up=None)))


def test_a_tote_out_of_view_corrects_nothing(pipeline_with):
    x, y, z = RAYCASTER.to_camera(np.array([2, 0, 0.04]))
    grasps = pipeline_with(obstacles=[f"tote {x} {y} {z} 0.5 0.4 0.1"]).detect(scaled(1, BOX))
    assert grasps.scene.scale is None
    assert_on_the_box(grasps)


def test_the_top_of_a_large_flat_box_is_not_taken_for_the_support(pipeline_with):
    raycaster = Raycaster(0.45, 20, QVGA)
    frame = scaled(1.02, Box((0.32, 0.26, 0.04), yaw=0.2), raycaster=raycaster)
    scale = pipeline_with(support_height=0).detect(frame).scene.scale
    assert scale.ratio == pytest.approx(1.02, abs=0.002)


@pytest.mark.parametrize("factor", [1, 1.02])
@pytest.mark.parametrize("height", [0.03, 0.05])
def test_a_board_on_a_table_may_be_the_support(pipeline_with, height, factor):
    board = Box((0.4, 0.3, height), yaw=0, color=(90, 90, 160))
    frame = scaled(factor, board, Box(base=height))
    scale = pipeline_with(support_height=height).detect(frame).scene.scale
    assert scale.ratio == pytest.approx(factor, abs=0.002)


@pytest.mark.parametrize("there", [True, False])
def test_a_tote_corrects_depth_only_if_its_walls_are_there(pipeline_with, there, caplog):
    sanity._warn_of_scale.cache_clear()
    walls = [Box((0.42, 0.01, 0.12), (0, side * 0.155), 0) for side in (-1, 1)]
    walls += [Box((0.01, 0.32, 0.12), (side * 0.205, 0), 0) for side in (-1, 1)]
    x, y, z = RAYCASTER.to_camera(np.zeros(3))
    pipeline = pipeline_with(obstacles=[f"tote {x} {y} {z} 0.4 0.3 0.12"])
    scale = pipeline.detect(scaled(0.95, BOX, *walls * there)).scene.scale
    assert (scale and scale.ratio) == (pytest.approx(0.95, abs=0.002) if there else None)
    assert ("off by -5%" in caplog.text) == there


@pytest.mark.parametrize("height", [-0.2, 0.15, 0.9])
def test_an_error_too_large_for_scale_is_refused_unless_overruled(pipeline_with, height):
    grasps = pipeline_with(support_height=height).detect(scaled(1, BOX))
    assert (len(grasps), dict(grasps.rejected)) == (0, {"depth_scale": 1})
    assert "support_height" in grasps.reason
    overruled = pipeline_with(support_height=height, skip_checks=["depth_scale"])
    assert_on_the_box(overruled.detect(scaled(1, BOX)))


def test_support_height_needs_a_pose(pipeline_with):
    with pytest.raises(GraspError, match="needs the camera's pose"):
        pipeline_with(support_height=0).detect(RAYCASTER.frame(BOX))


def test_each_view_is_corrected_by_its_own_error(pipeline_with):
    other = scaled(0.96, BOX, raycaster=Raycaster(0.7, -30, QVGA))
    (view,) = pipeline_with(support_height=0).detect(scaled(1.03, BOX), others=[other]).scene.others
    assert np.nanmedian(view.measured / other.depth) == pytest.approx(1 / 0.96, abs=0.003)
    assert np.isnan(view.measured).mean() < 0.02  # the views agree, so nothing was voided


def test_a_repeated_answer_is_checked_in_corrected_depth(pipeline_with):
    session, frame = GraspSession(pipeline_with(support_height=0)), scaled(0.95, BOX)
    first = session.update(frame, time=0)
    assert session.update(frame, time=0.03) is first
