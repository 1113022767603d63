"""The hand's compiled stages, each against exact geometry or a plain derivation."""

from dataclasses import replace

import numpy as np
import pytest
from perceived import perceive
from raycast import QVGA, Box, Raycaster
from scipy.spatial.transform import Rotation

from grasp_perception.geometry.poses import Poses, pose_at
from grasp_perception.gripper import PANDA
from grasp_perception.planning.search import score_poses
from grasp_perception.scene.choice import choose
from grasp_perception.tools.contract import Rejections
from grasp_perception.tools.hand.hand import Hand
from grasp_perception.tools.hand.prediction import VARIANTS, Prediction
from grasp_perception.tools.hand.sampling import _promise
from grasp_perception.tools.hand.shape import hand_shape
from grasp_perception.tools.hand.sweep import MIN_TIP_HEIGHT_M, hidden_fingers, support_overlap
from grasp_perception.tools.query import Query

CAMERA = Raycaster(0.6, 40, QVGA)
BAR, OTHER = Box((0.16, 0.04, 0.06), yaw=0), Box((0.04, 0.04, 0.04), (0.2, 0), 0, (40, 60, 200))


@pytest.fixture(scope="module")
def query():
    scene = perceive(CAMERA.frame(BAR, OTHER))
    return Query(choose(scene), -scene.up)


def from_above(*positions):
    """Return poses in the optical frame, which close along the world's y."""
    closing, down = (np.tile(each, (len(positions), 1)) for each in ((0, 1.0, 0), (0, 0, -1.0)))
    poses = Poses.from_axes(np.array(positions, float), closing, down)
    return poses.transformed(np.linalg.inv(CAMERA.pose))


def hand_that_likes(variant, correction=(0, 0, 0)):
    def predict(query, poses):
        ones = np.ones((poses.size, len(VARIANTS)), "f4")
        grip = ones * np.where(np.isclose(VARIANTS, variant).all(axis=1), 1, 0.5).astype("f4")
        return Prediction(ones, grip, ones, ones[:, 0], np.tile(correction, (poses.size, 1)))

    return Hand(PANDA, predict)


def test_points_that_are_fixed_to_poses_are_projected_as_by_the_camera(query):
    view, random = query.scene.visibility, np.random.default_rng(0)
    poses = Poses(random.normal((0, 0, 0.6), 0.03, (20, 3)), Rotation.random(20, 0).as_matrix())
    grid = random.normal(0, 0.02, (30, 3))
    points = (poses.positions[:, None] + grid @ poses.rotations.mT).reshape(-1, 3)
    *pixels, depths = view.project(poses, grid).reshape(3, -1)
    assert np.transpose(pixels) == pytest.approx(view.camera.project(points), abs=1e-3)
    assert depths == pytest.approx(points[:, 2], abs=1e-5)


def test_first_poses_across_a_bar_are_centered_on_it(query):
    poses = hand_that_likes(0).sample(query, 200, np.random.default_rng(0), Rejections())
    poses = poses.transformed(CAMERA.pose)
    across = (np.abs(poses.closing[:, 1]) > 0.95) & (poses.approach[:, 2] < -0.95)
    across &= np.abs(poses.positions[:, 0]) < 0.06
    assert across.sum() > 10
    assert abs(np.median(poses.positions[across, 1])) < 0.01
    assert (poses.positions[across, 2] - PANDA.tip_reach < 0.06).mean() > 0.9


def test_a_hand_holds_the_object_between_its_fingers(query):
    scene, poses = query.scene, from_above((0, 0, 0.05), (0.2, 0, 0.03), (-0.2, 0, 0.02))
    bar, other, table = scene.instances.labels.take(hand_that_likes(0).held_pixels(scene, poses))
    assert {bar, other} == {1, 2}
    assert table == 0


def test_only_a_finger_that_is_low_behind_the_bar_is_hidden(query):
    poses = from_above((0, 0, 0.015), (0, 0, 0.1), (-0.2, 0, 0.015))
    assert hidden_fingers(poses, np.full(3, 0.05), query.scene, PANDA) == pytest.approx([0.5, 0, 0])


def test_a_pose_becomes_its_best_variant_that_is_clear_of_the_table(query):
    low = PANDA.tip_reach + MIN_TIP_HEIGHT_M + 0.001
    found = hand_that_likes((0.01, 0.005, 0.6)).score(query, from_above((0, 0, 0.1), (0, 0, low)))
    moved = found.poses.transformed(CAMERA.pose).positions
    assert np.abs(moved[0]) == pytest.approx([0, 0.005, 0.09], abs=1e-4)
    assert found.widths[0] == pytest.approx(0.6 * PANDA.max_opening)
    assert moved[1, 2] >= low - 0.002


def test_the_first_successor_takes_the_correction_and_others_stray(query):
    hand = hand_that_likes((0, 0, 0.6), (0.01, 0.004, 0.2))
    parent = hand.score(query, from_above((0, 0, 0.1)))
    moved = hand.improve(query, parent, 3, np.random.default_rng(0))
    shifts = (moved.positions - parent.positions) @ parent.rotations[0]
    closing = moved.closing[0] @ parent.rotations[0]
    assert shifts[0] == pytest.approx([0.01, 0.004, 0], abs=1e-5)
    assert closing == pytest.approx([-np.sin(0.2), np.cos(0.2), 0], abs=1e-5)
    assert (np.linalg.norm(shifts[1:] - shifts[0], axis=1) > 0.001).all()


def test_a_sure_grip_that_may_touch_ranks_below_a_fair_one_that_is_safe():
    free, grip = np.array([[0.88, 0.94]]), np.array([[0.98, 0.75]])
    risky, safe = Prediction(free, grip, np.ones((1, 2)), np.ones(1), np.zeros((1, 3))).quality[0]
    assert safe > risky


def test_a_pose_across_a_bar_has_more_promise_than_one_on_a_corner_or_with_no_room(query):
    poses = from_above((0, 0, 0.05), (0.06, 0, 0.05), (0, 0, 0.05))
    turns = Rotation.from_rotvec(np.outer(np.radians([0, 45, 90]), (0, 0, 1))).as_matrix()
    poses = Poses(poses.positions, poses.rotations @ turns)
    across, corner, along = _promise(query.scene.arrays, hand_shape(PANDA), poses, np.zeros(3))[0]
    assert across > 1
    assert max(corner, along) < across / 2


def test_a_thorough_search_does_not_allow_a_finger_inside_the_bar(query):
    hand, poses = hand_that_likes((0, 0, 0.8)), from_above((0, 0, 0.05), (0, 0.03, 0.05))
    assert score_poses(query, hand, poses).allowed.tolist() == [True, True]
    thorough = replace(query, thorough=True)
    assert score_poses(thorough, hand, poses).allowed.tolist() == [True, False]


def test_a_hand_reaches_into_the_table_as_far_as_its_lowest_corner(query):
    random, scene = np.random.default_rng(0), query.scene
    poses = Poses(
        from_above((0, 0, 0.05)).positions.repeat(20, 0), Rotation.random(20, random).as_matrix()
    )
    tips = [
        (x * PANDA.finger_width / 2, y * PANDA.max_opening / 2, PANDA.tip_reach)
        for x in (-1, 1)
        for y in (-1, 1)
    ]
    corners = poses.positions[:, None] + np.vstack([PANDA.body_corners, tips]) @ poses.rotations.mT
    lowest = CAMERA.to_world(corners.reshape(-1, 3))[:, 2].reshape(20, -1).min(axis=1)
    overlaps = [
        support_overlap(scene.arrays, hand_shape(PANDA), pose_at(poses, n), 0.0) for n in range(20)
    ]
    assert overlaps == pytest.approx(-lowest, abs=0.001)
