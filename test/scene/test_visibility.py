"""Free, occupied and unseen space, against the exact boxes that the depth came from."""

from dataclasses import replace

import numpy as np
import pytest
from raycast import KINECT, QVGA, Box, Raycaster
from scipy.ndimage import distance_transform_edt

from grasp_perception.scene.holes import GLARE, HOLE, MEASURED, OUT_OF_VIEW, fill_holes
from grasp_perception.scene.visibility import build_visibility, look_up

RAYCASTER = Raycaster(0.7, 25, QVGA)
PATCH = np.s_[100:120, 150:170]


def visibility(frame, raycaster=RAYCASTER):
    up = raycaster.pose[2, :3]
    return build_visibility(frame, up)


def test_where_there_is_depth_nothing_is_in_doubt():
    frame = RAYCASTER.frame(Box())
    view = visibility(frame)
    seen = view.unseen == MEASURED
    assert seen.mean() > 0.999
    for depth in (view.measured, view.filled, view.nearest):
        assert np.array_equal(depth[seen], frame.depth[seen])


def test_a_speck_is_removed_and_a_small_thing_is_not():
    frame = RAYCASTER.frame()
    table = frame.depth.copy()
    frame.depth[50:53, 50:53] -= 0.2
    frame.depth[150:156, 50:56] -= 0.2
    view = visibility(frame)
    assert np.isnan(view.measured[50:53, 50:53]).all()
    assert np.abs(view.nearest - table)[:100].max() < 0.03
    assert np.array_equal(view.measured[100:], frame.depth[100:])


@pytest.mark.parametrize(("color", "unseen"), [(255, GLARE), (None, HOLE), (10, 1)])
def test_color_tells_glare_from_a_dropout_and_from_a_thing(color, unseen):
    frame = RAYCASTER.frame()
    frame.depth[PATCH] = np.nan
    if color:
        frame.color[PATCH] = color
    view = visibility(frame)
    assert np.median(view.unseen[PATCH]) == pytest.approx(unseen, abs=0.06)
    assert np.count_nonzero(view.unseen != MEASURED) == 400
    assert (view.nearest < view.filled - 0.02).any() == (unseen != GLARE)


def test_without_color_a_hole_may_be_a_thing():
    frame = replace(RAYCASTER.frame(), color=None)
    frame.depth[PATCH] = np.nan
    view = visibility(frame)
    assert not view.has_color
    assert (view.unseen[PATCH] > HOLE + 0.2).all()


@pytest.mark.parametrize("tilt", [0, 30, 60])
@pytest.mark.parametrize("height", [0.03, 0.12])
def test_a_thing_with_no_depth_is_behind_the_bound_of_its_hole(tilt, height):
    raycaster = Raycaster(0.7, tilt, QVGA)
    box = Box((0.08, 0.05, height), (0.05, 0.02), color=(15, 15, 15))
    frame, (depth, *_, owners) = raycaster.frame(box), raycaster.trace([box])
    frame.depth[owners == 0] = np.nan
    view = visibility(frame, raycaster)
    assert np.mean((view.nearest < depth + 0.005)[owners == 0]) > 0.97
    assert np.mean((view.nearest > depth - 0.3)[owners == 0]) == 1


def test_an_oblique_view_bounds_a_hole_tightly_at_its_foot():
    raycaster, box = Raycaster(0.7, 60, QVGA), Box((0.08, 0.05, 0.12), yaw=0, color=(15, 15, 15))
    frame, (depth, normals, _, owners) = raycaster.frame(box), raycaster.trace([box])
    frame.depth[owners == 0] = np.nan
    front = normals[..., 1] < -0.9
    assert np.median(np.abs(visibility(frame, raycaster).nearest - depth)[front]) < 0.02


def test_depth_that_is_all_holes_or_specks_has_no_visibility():
    frame = RAYCASTER.frame()
    frame.depth[::2] = frame.depth[:, ::2] = np.nan
    assert visibility(frame) is None


@pytest.mark.parametrize("distortion", [(), (-0.3, 0.1, 0.002, -0.002, 0)])
def test_a_reduced_image_keeps_the_geometry_and_maps_back_to_the_frame(distortion):
    raycaster = Raycaster(0.7, 25, replace(KINECT, distortion=distortion))
    box = Box(xy=(0.25, 0.1))
    view, mask = visibility(raycaster.frame(box), raycaster), raycaster.trace([box])[3] == 0
    reduced = view.from_frame(mask.view(np.uint8))
    assert reduced.shape == view.measured.shape == (240, 320)
    local = (raycaster.to_world(view.points[:, reduced > 0].T) - box.center) @ box.axes
    outside = (np.abs(local) - np.divide(box.size, 2)).max(axis=1)
    assert np.nanmax(np.abs(outside)) < 0.002
    assert (view.to_frame(reduced) != mask).sum() < 0.08 * mask.sum()


def test_a_look_up_tells_free_space_from_hidden_space_and_from_what_is_out_of_view():
    view = visibility(RAYCASTER.frame(Box()))
    points = RAYCASTER.to_camera(np.array([(0, 0, 0.06), (0, 0, 0.03), (2, 0, 0)]))
    seen = view.project_points(points)
    above, inside, _ = (look_up(view.filled, seen) - seen[2]).ravel()
    assert inside < -0.009 and above > 0.019
    assert look_up(view.unseen, seen, OUT_OF_VIEW).ravel().tolist() == [0, 0, OUT_OF_VIEW]


def test_any_number_of_points_can_be_looked_up():
    view = build_visibility(Raycaster(0.8, 0).frame(), np.array([0, 0, -1.0]))
    points = np.outer(np.repeat([0.5, 0.9], 40_000), (0, 0, 1))
    assert np.array_equal(view.sees_through(points), points[:, 2] < 0.8)


def test_a_hole_takes_the_depth_of_the_nearest_measured_pixel():
    random = np.random.default_rng(0)
    depth = random.uniform(0.5, 1, (30, 40)).astype("f4")
    depth[random.random(depth.shape) < 0.97] = np.nan
    filled, radii, sources = fill_holes(depth)
    exact = distance_transform_edt(np.isnan(depth))
    taken = np.hypot(*(np.divmod(sources.astype(int), 40) - np.indices(depth.shape)))
    assert radii == pytest.approx(exact, rel=0.025)
    assert taken == pytest.approx(exact, rel=0.05)
    assert np.array_equal(filled, depth.take(sources))
