"""The collision rules, against brute force."""

import numpy as np
import pytest
from hand_check import block_points, hand_points
from scipy.spatial.transform import Rotation

from grasp_perception import Grasp
from grasp_perception.geometry.poses import Poses
from grasp_perception.geometry.transforms import OrientedBox, make_pose
from grasp_perception.gripper import PANDA, ROBOTIQ_2F85, ROBOTIQ_2F140
from grasp_perception.planning.collision import (
    MAX_STRAY_POINTS,
    hits_boxes,
    hits_points,
)
from grasp_perception.scene.occupied import NOISE_M
from grasp_perception.tools.hand.sweep import PALM_MARGIN_M, hand_boxes

HANDS = pytest.mark.parametrize(
    "gripper", [PANDA, ROBOTIQ_2F85, ROBOTIQ_2F140], ids=["panda", "2f85", "2f140"]
)


def random_hands(gripper, count=60):
    """Return poses near the origin and their widths. Half are mirrored, as in a search."""
    random = np.random.default_rng(0)
    rotations = Rotation.from_quat(random.normal(size=(count, 4))).as_matrix()
    rotations[::2, :, 0] *= -1
    widths = random.uniform(0.2, 1, count) * gripper.max_opening
    return Poses(random.normal(0, 0.06, (count, 3)), rotations), widths


def points_inside(poses, widths, gripper, points, margin):
    """Return how many points (P, 3) are in each hand, whose boxes are grown by `margin`."""
    counts = []
    for position, rotation, boxes in zip(*poses, hand_boxes(widths, gripper), strict=True):
        local = ((points - position) @ rotation).T
        low, high = boxes.swapaxes(0, 1)[..., None]
        counts.append(((local > low - margin) & (local < high + margin)).all(1).any(0).sum())
    return np.array(counts)


@HANDS
def test_a_hand_meets_an_obstacle_just_when_it_holds_a_point_of_it(gripper):
    poses, widths = random_hands(gripper)
    size, pose = np.array([0.03, 0.06, 0.09]), make_pose((0.01, 0, 0.02), (0.3, -0.5, 0.2, 0.8))
    points = block_points(*np.outer(size, (-0.5, 0.5))) @ pose[:3, :3].T + pose[:3, 3]
    half_diagonal = np.linalg.norm(size) / 19 / 2  # of a cell between those points
    far = OrientedBox(make_pose((5, 0, 0)), (1, 1, 1))
    hits = hits_boxes(poses, hand_boxes(widths, gripper), [OrientedBox(pose, tuple(size)), far])
    assert 0.2 < hits.mean() < 0.9
    assert not points_inside(poses, widths, gripper, points, 0)[~hits].any()
    assert points_inside(poses, widths, gripper, points, half_diagonal)[hits].all()


def test_a_hand_that_is_wholly_inside_an_obstacle_meets_it():
    room = OrientedBox(np.eye(4), (3, 3, 3))
    poses, widths = random_hands(PANDA)
    assert hits_boxes(poses, hand_boxes(widths, PANDA), [room]).all()
    assert not hits_boxes(poses, hand_boxes(widths, PANDA), []).any()


@HANDS
def test_a_hand_meets_a_cloud_just_when_several_points_are_well_inside_it(gripper):
    poses, widths = random_hands(gripper)
    points = np.random.default_rng(1).normal(0, 0.02, (300, 3))
    least = points_inside(poses, widths, gripper, points, -NOISE_M)
    most = points_inside(poses, widths, gripper, points, np.c_[list(PALM_MARGIN_M)])
    hits = hits_points(poses, hand_boxes(widths, gripper, NOISE_M), points.T.astype(np.float32))
    assert 0.2 < hits.mean() < 0.9
    assert hits[least > MAX_STRAY_POINTS].all()
    assert not hits[most <= MAX_STRAY_POINTS].any()
    assert not hits_points(
        poses, hand_boxes(widths, gripper, NOISE_M), np.zeros((3, 0), np.float32)
    ).any()


@pytest.mark.parametrize(
    ("point", "hit"),
    [
        ((0, 0.105, -0.06), True),
        ((0, 0.09, 0.003 - PANDA.palm_distance), True),
        ((0, 0.09, 0.005 - PANDA.palm_distance), False),
        ((0, 0.042, 0), False),
    ],
)
def test_the_palm_keeps_its_distance_but_a_finger_may_graze(point, hit):
    hand = Poses(np.zeros((1, 3)), np.eye(3)[None]), hand_boxes(np.array([0.08]), PANDA, NOISE_M)
    assert hits_points(*hand, np.array([point] * 3, np.float32).T)[0] == hit


@pytest.mark.parametrize("width", [0.024, 0.08])
def test_the_boxes_cover_the_hand_and_leave_the_space_between_the_fingers(width):
    hand = Poses(np.zeros((1, 3)), np.eye(3)[None]), np.array([width]), PANDA
    points = hand_points(Grasp(1, None, (0, 0, 0), (0, 0, 0, 1), width))
    assert points_inside(*hand, points, 1e-6) == len(points)
    between = block_points((-0.2, 0.2), (-width / 2, width / 2), (-PANDA.palm_distance, 0.1))
    assert points_inside(*hand, between, -1e-6) == 0
