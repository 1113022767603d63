import numpy as np
import pytest
from raycast import KINECT, Box, Shot

from grasp_perception.geometry.support import find_support

CLUTTER = [Box((0.15, 0.1, 0.05), (x, y)) for x in (-0.2, 0, 0.2) for y in (-0.1, 0.1)]


@pytest.mark.parametrize(("distance", "tilt"), [(0.6, 0), (0.8, 25), (1.1, 45)])
def test_the_table_is_found_under_clutter_and_noise(distance, tilt):
    shot = Shot(distance, tilt)
    support = find_support(shot.frame(*CLUTTER, noise=0.002).depth, KINECT)
    assert shot.rotation.apply(support.axes[2]) == pytest.approx([0, 0, 1], abs=0.003)
    assert support.camera_height == pytest.approx(shot.eye[2], abs=0.002)
    assert np.linalg.det(support.axes) == pytest.approx(1)


def test_the_outline_ends_at_the_tables_edge():
    shot = Shot(0.8, 0)
    support = find_support(shot.frame(Box((0.6, 0.5, 0.2), yaw=0)).depth, KINECT)
    assert support.camera_height == pytest.approx(0.6, abs=1e-3)
    assert support.margin(np.zeros(2)) == pytest.approx(0.25, abs=0.012)


@pytest.mark.parametrize(
    "depth", [np.full((480, 640), np.nan), np.random.default_rng(0).uniform(0.3, 3, (480, 640))]
)
def test_holes_or_static_are_no_surface(depth):
    assert find_support(depth.astype(np.float32), KINECT) is None
