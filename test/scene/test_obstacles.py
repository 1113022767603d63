from dataclasses import replace

import numpy as np
import pytest
from perceived import perceive
from raycast import Box, Raycaster

from grasp_perception.scene.limits import WorkspaceLimits
from grasp_perception.settings import Obstacle

RAYCASTER = Raycaster(0.8, 30)
TO_WORLD = np.block([[RAYCASTER.rotation.as_matrix(), RAYCASTER.position[:, None]], [np.eye(4)[3]]])


@pytest.fixture(scope="module")
def frame():
    return RAYCASTER.frame(Box())


def solid(scene, *world_points):
    points = RAYCASTER.rotation.inv().apply(np.array(world_points) - RAYCASTER.position)
    inside = [
        (np.abs((points - pose[:3, 3]) @ pose[:3, :3]) < np.array(size) / 2).all(axis=1)
        for pose, size in scene.obstacles
    ]
    return np.any(inside, axis=0)


@pytest.mark.parametrize(("position", "to_workspace"), [("0 0 0.8", None), ("0 0 0", TO_WORLD)])
def test_a_tote_stands_upright_and_open_in_either_frame(frame, position, to_workspace):
    tote = Obstacle.parse(f"tote {position} 0.4 0.3 0.2")
    scene = perceive(frame, WorkspaceLimits(to_workspace=to_workspace, obstacles=(tote,)))
    walls = (0.205, 0, 0.19), (-0.205, 0, 0.01), (0, 0.155, 0.1), (0.205, -0.155, 0.1)
    assert solid(scene, *walls, (0, 0, -0.01)).all()
    assert not solid(scene, (0, 0, 0), (0, 0, 0.2), (0.195, 0.145, 0.1), (0.205, 0, 0.21)).any()


@pytest.mark.parametrize(("position", "to_workspace"), [("0 0 0.8", None), ("0 0 0", TO_WORLD)])
def test_yaw_turns_a_box_counterclockwise_seen_from_above(frame, position, to_workspace):
    box = Obstacle.parse(f"box {position} 0.4 0.02 0.1 0.7854")
    scene = perceive(frame, WorkspaceLimits(to_workspace=to_workspace, obstacles=(box,)))
    assert solid(scene, (0.1, 0.1, 0.04), (-0.1, -0.1, -0.04)).all()
    assert not solid(scene, (0.1, -0.1, 0), (0, 0, 0.06)).any()


def test_a_camera_on_its_side_still_gets_an_upright_box(frame):
    limits = WorkspaceLimits(obstacles=(Obstacle.parse("box 0 0 1 .1 .2 .3"),))
    ((pose, _),) = perceive(replace(frame, up=(1, 0, 0)), limits).obstacles
    assert pose[:3, :3] == pytest.approx(np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]]))


def test_a_direction_is_turned_into_the_cameras_frame():
    down = WorkspaceLimits(to_workspace=TO_WORLD).direction_in_camera((0, 0, -2))
    assert RAYCASTER.rotation.apply(down) == pytest.approx([0, 0, -1])
    assert WorkspaceLimits().direction_in_camera((0, 3, 4)) == pytest.approx([0, 0.6, 0.8])
