"""Tests of surface normals against exact geometry."""

import numpy as np
import pytest
from raycast import KINECT, Box, Raycaster

from grasp_perception.geometry.clouds import back_project, surface_normals


def errors_in_degrees(raycaster, depth, truth):
    """Return the angles (H, W) between the normals of `depth` and the true world normals."""
    normals = surface_normals(back_project(depth.astype(np.float32), KINECT), 1 / KINECT.fx)
    cosines = np.einsum("ihw,hwi->hw", normals, truth @ raycaster.rotation.as_matrix())
    return np.degrees(np.arccos(cosines.clip(-1, 1)))


@pytest.mark.parametrize("tilt", [0, 25, 45])
def test_a_plane_has_its_normal_up_to_the_image_border(tilt):
    raycaster = Raycaster(tilt=tilt)
    depth, truth, *_ = raycaster.trace()
    assert errors_in_degrees(raycaster, depth, truth).max() < 0.2


def test_normals_are_right_beside_a_hole_and_unknown_in_it():
    raycaster = Raycaster()
    depth, truth, *_ = raycaster.trace()
    depth[200:230, 300:340] = depth[50, 50] = np.nan
    errors = errors_in_degrees(raycaster, depth, truth)
    assert (np.isnan(errors) == np.isnan(depth)).all()
    assert np.nanmax(errors) < 0.2


@pytest.mark.parametrize("height", [0.015, 0.1])
def test_normals_do_not_lean_across_a_depth_edge(height):
    raycaster = Raycaster(tilt=0)
    depth, truth, *_ = raycaster.trace([Box((0.101, 0.061, height), yaw=0)])
    assert errors_in_degrees(raycaster, depth, truth).max() < 1


def test_a_sphere_has_radial_normals():
    rays = back_project(np.ones((480, 640), np.float32), KINECT).astype(float)
    square = (rays**2).sum(axis=0)
    with np.errstate(invalid="ignore"):
        points = rays * (0.6 - np.sqrt(0.36 - square * (0.36 - 0.1**2))) / square
    radial = (points - np.array([0, 0, 0.6])[:, None, None]) / 0.1
    cosines = (surface_normals(points.astype(np.float32), 1 / KINECT.fx) * radial).sum(axis=0)
    assert cosines[radial[2] < -0.5].min() > np.cos(np.radians(2))
