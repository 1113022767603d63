"""Tests of registering depth to the color camera."""

from dataclasses import replace

import numpy as np
import pytest
from driver_messages import pinhole, render_box
from raycast import Box, Raycaster

from grasp_perception.geometry.transforms import pose_from_xyz_rpy
from grasp_perception.geometry.zbuffer import register_depth

COLOR = pinhole(320, 240)


@pytest.mark.parametrize("distortion", [(), (0.1, -0.19, 0, 0, 0)])
def test_depth_from_a_turned_and_shifted_camera_matches_the_color_cameras_own(distortion):
    color, lens = replace(COLOR, distortion=distortion), pinhole(320, 240, 293)
    one, other, box = Raycaster(), Raycaster(0.78, 28, lens), Box(xy=(0.05, -0.03))
    shift = one.rotation.inv().apply(other.position - one.position)
    to_color = pose_from_xyz_rpy((*shift, np.radians(3), 0, 0))
    found = register_depth(other.frame(box).depth, lens, color, to_color)
    error = np.abs(found - render_box(color, box)[1])
    assert np.isnan(found[60:180, 60:260]).mean() < 0.005
    assert np.nanpercentile(error, 99) < 0.0025


def test_what_only_the_color_camera_sees_is_a_hole():
    depth = np.full((240, 320), 1.0, np.float32)
    depth[:, 100:200] = 0.5
    row = register_depth(depth, COLOR, COLOR, pose_from_xyz_rpy((10 / COLOR.fx, 0, 0)))[120]
    expected = [np.nan] * 10 + [1] * 100 + [np.nan] * 10 + [0.5] * 100 + [1] * 100
    np.testing.assert_allclose(row, expected)
