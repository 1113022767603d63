"""Tests of `Frame.from_cloud`, against ray-cast scenes."""

import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from cloud_samples import cloud_of, shuffled
from perceived import perceive
from raycast import Box, Raycaster

from grasp_perception import Camera, Frame, GraspError

CAMERA = Camera(200, 150, 260.0, 262.5, 97.25, 77.0)
RAYCASTER, BOX = Raycaster(0.7, 20, CAMERA), Box()
FRAME = RAYCASTER.frame(BOX)
FRAME.depth[20:30, 40:45] = np.nan
POINTS, COLOR = cloud_of(FRAME), FRAME.color


def assert_same_geometry(frame, pixels=0.002, meters=1e-6):
    assert frame.camera.matrix == pytest.approx(CAMERA.matrix, abs=pixels)
    assert frame.camera.distortion == ()
    np.testing.assert_allclose(frame.depth, FRAME.depth, atol=meters)


def surface(size, center, spacing, random=None):
    """Return points (N, 3) in the world on a level rectangle, on a grid or else at random."""
    xy = np.mgrid[0 : size[0] : spacing, 0 : size[1] : spacing].reshape(2, -1).T
    xy = random.uniform(0, size, xy.shape) if random else xy
    return np.column_stack([xy - np.divide(size, 2), np.zeros(len(xy))]) + center


@pytest.mark.parametrize("hole", [np.nan, 0, np.inf, -np.inf])
def test_an_organized_cloud_gives_its_frame_back(hole):
    frame = Frame.from_cloud(np.nan_to_num(POINTS, nan=hole), COLOR, name="a", up=(0, 0, -2))
    assert_same_geometry(frame)
    assert (frame.color == COLOR).all()
    assert (frame.name, frame.up.tolist()) == ("a", [0, 0, -1])


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("axes", [(), 0, 1, (0, 1)])
def test_a_flipped_or_transposed_grid_is_turned_upright(axes, transposed):
    stored = (np.flip(each, axes).swapaxes(0, int(transposed)) for each in (POINTS, COLOR))
    frame = Frame.from_cloud(*stored)
    assert_same_geometry(frame)
    assert (frame.color == COLOR).all()


@pytest.mark.parametrize(
    "lens", [(-0.2, 0.1, 0.002, -0.001, 0.02), (0.5, -2.6, 0.001, 0, 1.5, 0.38, -2.4, 1.45)]
)
def test_lens_distortion_is_recovered(lens):
    pixels = np.dstack(np.meshgrid(np.arange(200.0), np.arange(150.0)))
    rays = replace(CAMERA, distortion=lens).rays(pixels)
    frame = Frame.from_cloud(rays * FRAME.depth[..., None])
    assert np.array_equal(frame.depth, FRAME.depth, equal_nan=True)
    assert np.abs(frame.camera.rays(pixels) - rays).max() * CAMERA.fx < 0.05


def test_points_that_were_rounded_to_millimeters_keep_their_camera():
    for points, colors in ((POINTS, COLOR), shuffled(POINTS, COLOR)):
        assert_same_geometry(Frame.from_cloud(points.round(3), colors), 0.05, 0.00051)


@pytest.mark.parametrize("shape", [(-1, 3), (1, -1, 3), (-1, 50, 3)])
def test_a_shuffled_cloud_gives_its_frame_back(shape):
    frame = Frame.from_cloud(*(each.reshape(shape) for each in shuffled(POINTS, COLOR)))
    assert_same_geometry(frame)
    measured = np.isfinite(FRAME.depth)
    assert (frame.color == COLOR)[measured].all()
    assert np.abs(frame.color.astype(int) - COLOR)[~measured].max() < 20


def test_holes_that_have_no_color_take_that_of_their_surroundings():
    frame = Frame.from_cloud(POINTS, COLOR * np.isfinite(POINTS))
    assert np.abs(frame.color.astype(int) - COLOR).max() < 20


@pytest.mark.parametrize("tilt", [0, 35])
@pytest.mark.parametrize("random", [None, np.random.default_rng(0)], ids=["voxels", "random"])
@pytest.mark.parametrize("height", [0.04, 0.35])
def test_a_surface_has_no_holes_and_hides_what_is_behind_it(tilt, random, height):
    raycaster = Raycaster(0.8, tilt)
    middle = raycaster.position * height / raycaster.position[2]
    table = surface((0.6, 0.5), (0, 0, 0), 0.003, random)
    lid = surface((0.1, 0.08), middle, 0.003, random)
    colors = np.repeat(np.uint8([[0, 0, 200], [200, 0, 0]]), [len(table), len(lid)], axis=0)
    frame = Frame.from_cloud(
        raycaster.rotation.inv().apply(np.vstack([table, lid]) - raycaster.position), colors
    )
    assert 0.7 < 0.8 / frame.camera.fx / 0.003 < 1.5  # a pixel for about each point

    rays = (
        cloud_of(replace(frame, depth=np.ones(frame.depth.shape)))
        @ raycaster.rotation.as_matrix().T
    )

    def trace(center, size):
        depth = (center[2] - raycaster.position[2]) / rays[..., 2]
        offsets = (raycaster.position + rays * depth[..., None] - center)[..., :2]
        return depth, (np.abs(offsets) < np.divide(size, 2)).all(axis=2)

    def inner(mask):
        return cv2.erode(mask.astype(np.uint8), np.ones((9, 9)), borderValue=0) > 0

    (lid_depth, on_lid), (table_depth, on_table) = (
        trace(middle, (0.1, 0.08)),
        trace([0] * 3, (0.6, 0.5)),
    )
    for depth, where, red in ((lid_depth, on_lid, 200), (table_depth, on_table & ~on_lid, 0)):
        errors = np.abs(frame.depth - depth)[inner(where)]
        assert errors.max() < 0.005
        assert np.median(errors) < 0.001
        assert np.mean(frame.color[inner(where), 0] == red) > 0.99


def test_stray_points_do_not_change_the_resolution():
    random = np.random.default_rng(0)
    table = surface((0.4, 0.3), (0, 0, 0.8), 0.002, random)
    strays = random.uniform((-9, -9, -1), (9, 9, 4), (200, 3))
    plain, camera = (Frame.from_cloud(each).camera for each in (table, np.vstack([table, strays])))
    assert camera.fx == pytest.approx(plain.fx, rel=0.05)


@pytest.mark.parametrize("organized", [True, False])
def test_a_given_camera_is_the_frames_camera(organized):
    points, colors = (POINTS, COLOR) if organized else shuffled(POINTS, COLOR)
    assert_same_geometry(Frame.from_cloud(points, colors, CAMERA), pixels=0)
    other = Camera(300, 240, 500.0, 500.0, 149.5, 119.5)
    frame = Frame.from_cloud(points, colors, other if organized else other.matrix)
    assert frame.camera == other
    assert np.mean(np.abs(frame.depth - Raycaster(0.7, 20, other).frame(BOX).depth) < 0.002) > 0.98


@pytest.mark.parametrize(
    "colors",
    [COLOR / 255, COLOR.astype(int), COLOR * np.uint16(257), np.dstack([COLOR, COLOR[..., 0]])],
    ids=["floats", "integers", "16 bits", "RGBA"],
)
def test_colors_come_in_any_usual_type(colors):
    assert (Frame.from_cloud(POINTS, colors).color == COLOR).all()


def test_a_brightness_or_no_color_gives_gray():
    assert (Frame.from_cloud(POINTS, COLOR[..., 0]).color == COLOR[..., :1]).all()
    assert (Frame.from_cloud(POINTS).color == 128).all()


WORLD = RAYCASTER.trace([BOX])[2].reshape(-1, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "is empty"),
        ((np.zeros((0, 3)),), "is empty"),
        ((POINTS * np.nan,), "all 30,000 points.*NaN"),
        ((np.zeros((999, 3)),), "all 999 points"),
        ((np.broadcast_to(1.0, (10**9, 3)),), "too large"),
        ((WORLD.T,), r"shape \(3, 30000\)"),
        (([[1, 2, 3], [4]],), "different lengths"),
        (("cloud.ply",), "Give numbers"),
        (([[0, 0, 1]],), "1 points do not fill"),
        ((np.ones((5000, 3)) * (0, 0, 1),), "do not fill"),
        ((POINTS[::20, ::20],), "do not fill"),
        ((POINTS[70],), "do not fill"),
        ((POINTS * 1000,), "m away.*depth_unit.*0.001"),
        ((POINTS * 1e30,), "m away"),
        ((POINTS * (1, -1, -1),), "not in a camera's optical frame.*along -z"),
        ((POINTS[..., [2, 0, 1]] * (1, -1, -1),), r"along \+x"),
        ((WORLD,), "world frame"),
        ((WORLD + (0.6, 0, 0.1),), "not in a camera's optical frame"),
        ((POINTS, COLOR[:9]), r"colors are uint8 of shape \(9, 200, 3\)"),
        ((POINTS, None, [1, 2]), "3x3 matrix"),
        ((POINTS.reshape(-1, 3), None, [1, 2]), "3x3 matrix"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_bad_cloud_is_refused_with_its_cause(arguments, message):
    with pytest.raises(GraspError, match=message):
        Frame.from_cloud(*arguments)


def test_a_table_above_the_origin_is_refused_and_a_cropped_cloud_is_not():
    def fault(*arguments):
        return perceive(Frame.from_cloud(*arguments)).fault

    assert not fault(POINTS[40:, 70:].reshape(-1, 3))
    assert not fault(cloud_of(Raycaster(0.7, 0, CAMERA).frame(BOX)))
    assert fault(WORLD + (0.3, 0, 0.75)).check == "world_cloud"
    assert fault(WORLD + (0, 0, 0.75), None, CAMERA).check == "world_cloud"


def test_memory_grows_by_less_than_150_bytes_a_point():
    points = surface((0.5, 0.5), (0, 0, 0.8), 0.0007, np.random.default_rng(0))
    colors = np.zeros(points.shape, np.uint8)
    tracemalloc.start()
    Frame.from_cloud(points, colors)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * len(points)
