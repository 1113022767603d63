"""A place is empty only if the camera sees it, and no object is in it."""

from dataclasses import replace

import numpy as np
import pytest
from raycast import QVGA, Box, Raycaster

from grasp_perception.geometry.boxes import moved
from grasp_perception.geometry.transforms import make_pose
from grasp_perception.picking.obstacles import Tote
from grasp_perception.session.emptiness import EMPTY, TOTE_INSET_M, what_remains
from grasp_perception.settings import Settings

CAMERA, GRAY = Raycaster(camera=QVGA), (90, 100, 130)
WALLS = [
    *(Box((0.02, 0.3, 0.12), (x, 0), 0, GRAY) for x in (-0.21, 0.21)),
    *(Box((0.44, 0.02, 0.12), (0, y), 0, GRAY) for y in (-0.16, 0.16)),
]


def verdict(pipeline, frame, at=(0, 0, 0)):
    """Return what remains in a tote whose floor is `at` this point, or with None in the view."""
    grasps = pipeline.detect(replace(frame, pose=CAMERA.pose))
    place = at and Tote(make_pose(at), (0.4, 0.3, 0.12)).interior(TOTE_INSET_M, 0.1)
    place = place and moved(np.linalg.inv(CAMERA.pose), place)
    return what_remains(grasps.scene, grasps.objects, place, grasps.reason or "none asked for")


def test_a_bare_table_and_a_tote_with_an_object_beside_it_are_empty(pipeline):
    assert verdict(pipeline, CAMERA.frame(), None).startswith(EMPTY)
    beside = CAMERA.frame(*WALLS, Box(xy=(0.33, 0), yaw=1.5))
    assert verdict(pipeline, beside).startswith(EMPTY)
    assert verdict(pipeline, beside, None).startswith("objects remain")


@pytest.mark.parametrize("thing", [Box(), Box((0.1, 0.018, 0.03), (0, 0.14), 0)])
def test_an_object_remains_even_against_a_wall(pipeline, thing):
    assert verdict(pipeline, CAMERA.frame(*WALLS, thing)).startswith("objects remain")


def test_an_object_outside_the_detectors_workspace_remains(pipeline):
    limited = pipeline.with_settings(Settings(workspace=(-1, -1, 0, 0, 1, 2)))
    assert "Check its workspace" in verdict(limited, CAMERA.frame(*WALLS, Box(xy=(0.1, 0))))


def test_a_tote_that_is_covered_out_of_view_or_without_depth_is_not_empty(pipeline):
    frame = CAMERA.frame(*WALLS)
    holes = frame.depth.copy()
    holes[:, 170:] = np.nan
    lid = Box((0.44, 0.34, 0.01), (0, 0), 0, GRAY, base=0.12)
    arm = Box((0.9, 0.1, 0.1), (0, -0.15), 0, GRAY, base=0.3)
    for unseen in (replace(frame, depth=holes), *(CAMERA.frame(*WALLS, b) for b in (lid, arm))):
        assert not verdict(pipeline, unseen).startswith(EMPTY)
    for at in ((0.5, 0, 0), (0, -3, 0)):
        assert "sees only" in verdict(pipeline, CAMERA.frame(), at)
