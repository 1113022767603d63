"""Grasps from any side: level cameras, `approach_from`, the user's cone, and obstacles."""

from dataclasses import replace

import numpy as np
import pytest
from hand_check import approach, assert_clear, assert_sound, degrees_between, is_on, tilt_of
from raycast import QVGA, Box, Raycaster

OBLIQUE, LEVEL = Raycaster(0.65, 55, QVGA, 0.06), Raycaster(0.6, 88, QVGA, 0.12)
CARTON = Box((0.05, 0.045, 0.16), yaw=0.1)


@pytest.fixture(scope="module")
def carton():
    """An oblique view of an upright box, which a hand can take from above or from the side."""
    return OBLIQUE.frame(CARTON, noise=0.001)


def as_setting(kind, center, size):
    """Return the text of an obstacle, whose center is given in the world of `OBLIQUE`."""
    return " ".join(map(str, [kind, *OBLIQUE.to_camera(np.array(center)), *size]))


@pytest.mark.parametrize("pose", [LEVEL.pose, None], ids=["told up", "estimated up"])
def test_a_level_camera_gets_a_sound_grasp(pipeline, pose):
    grasps = pipeline.detect(replace(LEVEL.frame(CARTON, noise=0.001), pose=pose))
    assert_sound(LEVEL, [CARTON], grasps[0])
    assert grasps[0].score > 0.5


def test_a_box_on_a_shelf_is_taken_from_the_front(pipeline):
    wood = (150, 120, 80)
    roof, back = Box((1, 0.3, 0.02), yaw=0, base=0.22), Box((1, 0.02, 0.6), (0, 0.16), 0)
    boxes = [CARTON, replace(roof, color=wood), replace(back, color=wood)]
    grasps = pipeline.detect(replace(LEVEL.frame(*boxes, noise=0.001), pose=LEVEL.pose))
    assert_sound(LEVEL, boxes, grasps[0])
    assert tilt_of(LEVEL, grasps[0]) > 55
    for grasp in grasps:
        assert_clear(LEVEL, boxes[1:], grasp)


@pytest.mark.parametrize(
    ("side", "least", "most"), [("above", 0, 30), ("side", 60, 120), ("auto", 0, 30)]
)
def test_approach_from_limits_the_tilt(pipeline_with, carton, side, least, most):
    grasps = pipeline_with(approach_from=side).detect(carton)
    assert_sound(OBLIQUE, [CARTON], grasps[0])
    assert all(least - 0.5 <= tilt_of(OBLIQUE, grasp) <= most + 0.5 for grasp in grasps)


def test_any_lists_both_sides_and_auto_keeps_them_for_the_object(pipeline_with, carton):
    listed = pipeline_with(approach_from="any").detect(carton)
    (only,) = pipeline_with().detect(carton).objects
    for grasps in (listed, only.grasps):
        tilts = [tilt_of(OBLIQUE, grasp) for grasp in grasps]
        assert min(tilts) < 30 and max(tilts) > 45


@pytest.mark.parametrize("direction", [(0, 1, -1), (0, 2, 0)])
def test_every_approach_is_in_the_users_cone(pipeline_with, carton, direction):
    seen = OBLIQUE.rotation.inv().apply(direction)
    in_camera = pipeline_with(approach_direction=tuple(seen), approach_cone=0.2)
    in_world = pipeline_with(approach_direction=direction, approach_cone=0.2)
    for pipeline, pose in ((in_camera, None), (in_world, OBLIQUE.pose)):
        grasps = pipeline.plan(pipeline.choose(pipeline.perceive(carton, to_workspace=pose)))
        assert_sound(OBLIQUE, [CARTON], grasps[0])
        assert all(degrees_between(approach(grasp), seen) < 11.5 for grasp in grasps)


def test_no_hand_comes_up_through_the_table(pipeline_with, carton):
    up = tuple(OBLIQUE.rotation.inv().apply((0, 0, 1)))
    grasps = pipeline_with(approach_direction=up).detect(carton)
    assert not grasps
    assert grasps.reason


def test_an_unseen_obstacle_overhead_leaves_grasps_from_the_side(pipeline_with, carton):
    lamp = Box((0.3, 0.2, 0.05), yaw=0, base=0.24)
    in_camera = pipeline_with(obstacles=as_setting("box", lamp.center, lamp.size))
    in_world = pipeline_with(obstacles="box 0 0 0.265 0.3 0.2 0.05")
    for pipeline, pose in ((in_camera, None), (in_world, OBLIQUE.pose)):
        grasps = pipeline.plan(pipeline.choose(pipeline.perceive(carton, to_workspace=pose)))
        assert is_on(OBLIQUE, CARTON, grasps[0])
        for grasp in grasps:
            assert_clear(OBLIQUE, [lamp], grasp)


def test_an_unseen_tote_leaves_grasps_from_above(pipeline_with, carton):
    walls = [Box((0.34, 0.02, 0.2), (0, y), 0) for y in (-0.14, 0.14)]
    walls += [Box((0.02, 0.3, 0.2), (x, 0), 0) for x in (-0.16, 0.16)]
    tote = as_setting("tote", (0, 0, 0), (0.3, 0.26, 0.2))
    grasps = pipeline_with(obstacles=tote, approach_from="any").detect(carton)
    assert is_on(OBLIQUE, CARTON, grasps[0])
    for grasp in grasps:
        assert_clear(OBLIQUE, walls, grasp)


def test_an_object_inside_an_obstacle_is_blocked(pipeline_with, carton):
    cage = as_setting("box", CARTON.center, (0.2, 0.2, 0.2))
    grasps = pipeline_with(obstacles=cage).detect(carton)
    assert not grasps
    assert "as blocked" in grasps.objects[0].reason
    assert "given obstacles" in grasps.objects[0].reason


def test_a_narrow_board_at_a_wall_may_have_a_roof_out_of_view(pipeline):
    raycaster, box = Raycaster(0.6, 72, QVGA, height=1.05), Box((0.04, 0.04, 0.14), base=1)
    board, wall = Box((1.5, 0.3, 0.02), yaw=0, base=0.98), Box((1.5, 0.02, 2), (0, 0.16), 0)
    boxes = [replace(each, color=(150, 120, 80)) for each in (board, wall)] + [box]
    roof = Box((1.5, 0.3, 0.02), yaw=0, base=1.36)
    grasps = pipeline.detect(replace(raycaster.frame(*boxes, noise=0.001), pose=raycaster.pose))
    assert grasps.scene.shelf_opening and is_on(raycaster, box, grasps[0])
    for grasp in grasps:
        assert_clear(raycaster, [roof], grasp)


def test_a_low_table_over_a_wide_floor_is_no_shelf(pipeline):
    raycaster, box = Raycaster(0.7, 62, QVGA, height=0.35), Box((0.12, 0.03, 0.025), base=0.35)
    grasps = pipeline.detect(raycaster.frame(Box((1.2, 0.7, 0.35), yaw=0), box, noise=0.001))
    assert grasps.scene.cloud.support.levels and not grasps.scene.shelf_opening
    assert is_on(raycaster, box, grasps[0]) and tilt_of(raycaster, grasps[0]) < 30
