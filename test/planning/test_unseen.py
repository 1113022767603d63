"""Grasps where depth misses things or makes them up, and where other views fill the gaps."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hand_check import assert_clear, assert_sound, block_points, is_on
from raycast import QVGA, Box, Raycaster

from grasp_perception import Frame, GraspError
from grasp_perception.geometry.poses import Poses
from grasp_perception.gripper import PANDA
from grasp_perception.scene.choice import Choice
from grasp_perception.scene.occupied import occupied_points
from grasp_perception.tools.hand.features import grasp_features, hand_grids
from grasp_perception.tools.query import Query

RAYCASTER = Raycaster(0.6, 25, QVGA)
FRONT, BACK = Raycaster(0.7, 55, QVGA), Raycaster(0.7, -55, QVGA)
BLOCK, SCREEN = Box((0.09, 0.04, 0.04)), Box((0.3, 0.02, 0.15), (0, -0.08), 0, (60, 80, 160))


def posed(raycaster, *boxes):
    """Return a frame of the boxes, with its pose."""
    return replace(raycaster.frame(*boxes, noise=0.001), pose=raycaster.pose)


def without_depth_on_the_last(raycaster, *boxes):
    """Return a frame in which the last box shows only in color."""
    frame = raycaster.frame(*boxes, noise=0.001)
    frame.depth[raycaster.trace(boxes)[3] == len(boxes) - 1] = np.nan
    return frame


@pytest.mark.parametrize("tilt", [0, 30])
@pytest.mark.parametrize("height", [0.06, 0.1])
def test_no_hand_goes_into_a_black_block(pipeline, tilt, height):
    raycaster = Raycaster(0.6, tilt, QVGA)
    block = Box((0.09, 0.04, height), (0.05, 0), 1.2, (15, 15, 15))
    grasps = pipeline.detect(without_depth_on_the_last(raycaster, block))
    assert grasps or grasps.reason
    for grasp in grasps:
        assert_clear(raycaster, [block], grasp)


@pytest.mark.parametrize("x", [-0.075, 0.075])
def test_no_hand_goes_into_a_glass_beside_a_block(pipeline, x):
    block = replace(BLOCK, yaw=np.pi / 2)
    glass = Box((0.05, 0.05, 0.12), (x, 0), 0, (205, 205, 210))
    assert pipeline.detect(RAYCASTER.frame(block, noise=0.001))
    for grasp in pipeline.detect(without_depth_on_the_last(RAYCASTER, block, glass)):
        assert_clear(RAYCASTER, [glass], grasp)


@pytest.mark.parametrize("radius", [4, 8, 16])
def test_a_highlight_is_no_object(pipeline, radius):
    frame = RAYCASTER.frame(noise=0.001)
    spot = cv2.circle(np.zeros((240, 320), np.float32), (165, 125), radius, 1, -1)
    glow = (2 * cv2.GaussianBlur(spot, (0, 0), radius / 3)).clip(0, 1)[..., None]
    frame.color[:] = frame.color * (1 - glow) + 255 * glow
    frame.depth[spot > 0] = np.nan
    assert not pipeline.detect(frame)


def test_specks_in_the_air_are_neither_grasped_nor_in_the_way(pipeline):
    frame, random = RAYCASTER.frame(BLOCK, noise=0.001), np.random.default_rng(0)
    for row, column in [(112, 158), *random.integers((238, 318), size=(40, 2))]:
        frame.depth[row : row + 2, column : column + 3] -= random.uniform(0.06, 0.3)
    grasps = pipeline.detect(frame)
    assert_sound(RAYCASTER, [BLOCK], grasps[0])
    assert all(is_on(RAYCASTER, BLOCK, grasp) for grasp in grasps)


@pytest.mark.parametrize("kind", ["depth alone", "gray"])
def test_a_frame_without_color_gets_a_sound_grasp(pipeline, kind):
    frame = RAYCASTER.frame(BLOCK, noise=0.001)
    grasps = pipeline.detect(
        Frame(frame.color[..., 1] if kind == "gray" else None, frame.depth, QVGA)
    )
    assert_sound(RAYCASTER, [BLOCK], grasps[0])
    assert grasps[0].score > 0.5


def test_space_that_another_view_saw_free_is_free(pipeline):
    front, back = posed(FRONT, SCREEN), posed(BACK, SCREEN)
    rotation = FRONT.rotation.inv().as_matrix() @ np.diag([1, -1, -1])
    behind = Poses(FRONT.to_camera(np.array([(0, 0, 0.04)])), rotation[None])
    fine = hand_grids(PANDA)[0].T
    fingers = np.flatnonzero((np.abs(fine) < (0.015, 0.04, 0.01)).all(axis=1))
    for others, sign in (([], -1), ([back], 1)):
        scene = pipeline.perceive(front, others=others)
        features = grasp_features(Query(Choice.of_mask(scene), -scene.up), behind, PANDA)
        assert (sign * (features[0, fingers] - 128.0) / 127 > 0.3).all()


@pytest.mark.parametrize("column", [200, 201])
def test_a_rim_that_is_one_pixel_wide_is_occupied(pipeline, column):
    frame = Raycaster(0.6, 0, QVGA).frame()
    depth = frame.depth.copy()
    depth[60:180, column] = 0.5
    points = occupied_points(pipeline.perceive(replace(frame, depth=depth)))
    assert np.isclose(points[2], 0.5).sum() >= 120 / 2


def test_what_only_another_view_saw_is_occupied(pipeline):
    hidden = Box((0.06, 0.04, 0.04), (0, -0.02), 0)
    front, back = posed(FRONT, SCREEN, hidden), posed(BACK, SCREEN, hidden)
    counts = []
    for others in ([], [back]):
        scene = pipeline.perceive(front, others=others)
        offsets = FRONT.to_world(occupied_points(scene).T) - hidden.center
        counts.append((np.abs(offsets) < np.divide(hidden.size, 2) + 0.003).all(axis=1).sum())
    assert counts[0] == 0 and counts[1] > 50


def test_grasps_from_two_views_are_in_the_first_ones_frame(pipeline):
    box = replace(BLOCK, xy=(0.06, 0.05))
    for one, other in ((FRONT, BACK), (BACK, FRONT)):
        grasps = pipeline.detect(posed(one, box), others=[posed(other, box)])
        assert len(grasps.scene.others) == 1
        assert_sound(one, [box], grasps[0])


def test_a_view_is_void_only_where_something_has_come_or_gone(pipeline):
    stays, gone, new = Box(xy=(-0.2, 0)), Box(xy=(0.2, 0)), Box((0.05, 0.05, 0.08))
    scene = pipeline.perceive(posed(FRONT, stays, new), [posed(BACK, stays, gone)])
    (view,) = scene.others
    points = FRONT.to_world(occupied_points(scene).T)
    assert not (np.linalg.norm(points - gone.center - (0, 0, 0.02), axis=1) < 0.025).any()
    inside_new = block_points((-0.025, 0.025), (-0.025, 0.025), (0, 0.08), count=5) @ new.axes.T
    assert not view.sees_through(FRONT.to_camera(inside_new)).any()
    behind_the_old = FRONT.to_camera(np.array([(-0.2, 0.06, 0.025)]))
    assert view.sees_through(behind_the_old, coarse=True).all()


@pytest.mark.parametrize("before", [[], [Box(xy=(0.1, 0))], [BLOCK, Box(xy=(0.15, 0))]])
def test_a_view_from_before_something_moved_does_not_spoil_the_grasp(pipeline, before):
    grasps = pipeline.detect(posed(FRONT, BLOCK), others=[posed(BACK, *before)])
    assert_sound(FRONT, [BLOCK], grasps[0])
    assert len(grasps.objects) == 1


def test_every_one_of_several_views_needs_depth_and_a_pose(pipeline, small_frame):
    good, flat = replace(small_frame, pose=FRONT.pose), Frame(small_frame.color, pose=FRONT.pose)
    for frame, others, culprit in (
        (small_frame, [good], "the frame"),
        (good, [good, small_frame], r"others\[1\]"),
        (good, [flat], r"others\[0\]"),
        (good, [small_frame.depth], r"others\[0\]"),
    ):
        with pytest.raises(GraspError, match=f"{culprit} is no Frame with depth and a pose"):
            pipeline.detect(frame, others=others)


def test_a_lone_frame_as_others_is_refused(pipeline, small_frame):
    frame = replace(small_frame, pose=FRONT.pose)
    with pytest.raises(GraspError, match="others.*list"):
        pipeline.detect(frame, others=frame)


def test_a_blind_view_changes_nothing(pipeline):
    frame = posed(FRONT, BLOCK)
    blind = replace(frame, depth=np.zeros((240, 320), np.uint16))
    assert pipeline.detect(frame, others=[blind]) == pipeline.detect(frame)
