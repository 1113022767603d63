"""Tests of the metric scale and the size of views."""

import numpy as np
import pytest
from perceived import perceive
from raycast import KINECT, Box, Raycaster

from grasp_perception import Camera, Frame
from grasp_perception.scene.views import make_view, whole_view


@pytest.mark.parametrize(
    ("distance", "camera"),
    [
        (0.5, KINECT),
        (1.2, KINECT),
        (0.8, KINECT.resized(320, 240)),
        (0.8, Camera(1280, 720, 920.0, 860.0, 600.0, 380.0)),
    ],
)
def test_a_box_has_one_size_in_the_view_of_any_camera(distance, camera):
    box = Box((0.2, 0.1, 0.01), yaw=0)
    view = whole_view(Raycaster(distance, 0, camera).frame(box), 0.004)
    rows, columns = np.nonzero(view.geometry[..., 0] > 0.005)
    assert (np.ptp(columns) + 1, np.ptp(rows) + 1) == pytest.approx((50, 25), abs=2)
    assert np.median(view.geometry[rows, columns, 0]) == pytest.approx(0.01, abs=1e-4)
    center = view.to_frame @ (columns.mean(), rows.mean(), 1)
    assert center == pytest.approx((camera.cx, camera.cy), abs=0.004 * camera.fx / distance)


def test_a_view_pixel_halfway_between_two_shows_the_left_and_lower_one():
    raycaster = Raycaster(0.7, 0, KINECT.resized(160, 120))
    scene = perceive(raycaster.frame(Box(), noise=0.001))
    view = make_view(
        scene.frame, scene.cloud, 2 * scene.cloud.support.distance / scene.cloud.camera.fx
    )
    heights = scene.cloud.heights((slice(None), slice(None)))
    np.testing.assert_allclose(view.geometry[..., 0], heights[1::2, ::2], atol=1e-6)


def test_color_alone_gives_a_view_with_no_geometry():
    view = whole_view(Frame(np.zeros((960, 1280, 3), np.uint8)), 0.0033)
    assert view.color.shape == (240, 320, 3)
    assert view.geometry is None


def test_a_distant_scene_gives_a_view_of_bounded_size():
    view = whole_view(Raycaster(4.5, 0).frame(), 0.0033)
    assert view.color[..., 0].size == pytest.approx(800 * 600, rel=0.01)
