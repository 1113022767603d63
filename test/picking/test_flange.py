"""Poses for a robot's SDK, against poses that are worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest

from grasp_perception import Grasp, GraspError, Push, Rectangle, robot_pose

# It looks straight down from 0.8 m above (0.5, 0), so its z is the world's -z.
CAMERA = np.array([(1, 0, 0, 0.5), (0, -1, 0, 0), (0, 0, -1, 0.8), (0, 0, 0, 1)])
GRASP = Grasp(0.9, Rectangle(0, 0, 0, 9, 9), (0.1, 0.2, 0.75), (0, 0, 0, 1), 0.05, 1, "panda")


def test_the_tool_center_point_and_its_approach():
    pose = robot_pose(GRASP, CAMERA)
    assert pose[:3, 3] == pytest.approx((0.6, -0.2, 0.05))
    assert pose[:3, :3] == pytest.approx(np.diag([1, -1, -1]))
    assert robot_pose(GRASP, CAMERA.tolist(), back_off=0.1)[:3, 3] == pytest.approx(
        (0.6, -0.2, 0.15)
    )
    push = Push(GRASP.position, GRASP.orientation, (0, 0, 0), 1, "panda")
    assert robot_pose(push, CAMERA) == pytest.approx(pose)


def test_a_pandas_flange_is_behind_the_pads_and_turned_by_an_eighth():
    pose = robot_pose(GRASP, CAMERA, tool="panda")
    assert pose[:3, 3] == pytest.approx((0.6, -0.2, 0.05 + 0.1034))
    assert pose[:3, 0] == pytest.approx((0.5**0.5, -(0.5**0.5), 0))


def test_a_cup_is_pressed_on():
    pose = robot_pose(replace(GRASP, tool="cup_20"), CAMERA, tool="cup_20")
    assert pose[2, 3] == pytest.approx(0.05 + 0.25 - 0.003)


def test_a_tool_at_any_pose_lands_on_the_grasp():
    sideways = np.array([(0, 0, 1, 0.2), (0, 1, 0, 0), (-1, 0, 0, 0.03), (0, 0, 0, 1)])
    flange = robot_pose(GRASP, CAMERA, tool=sideways)
    assert flange @ sideways == pytest.approx(robot_pose(GRASP, CAMERA))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"camera_pose": None}, "camera_pose is None"),
        ({"camera_pose": CAMERA.T}, "Transpose it"),
        (
            {"camera_pose": CAMERA * (1, 1, 1, 1000) - np.diag((0, 0, 0, 999))},
            "as if in millimeters",
        ),
        ({"back_off": 100}, "Give 0 to 1 meters"),
        ({"tool": "cup_20"}, "is for panda"),
        ({"tool": np.eye(4) + np.eye(4, k=3) * 103}, "Give it in meters"),
        ({"move": replace(GRASP, position=None)}, "no grasp with a pose"),
    ],
)
def test_a_mistake_is_named(change, cause):
    with pytest.raises(GraspError, match=cause):
        robot_pose(**{"move": GRASP, "camera_pose": CAMERA} | change)
