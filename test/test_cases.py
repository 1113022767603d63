"""The hard frames in shared/data/cases, each against its expect.txt, and real objects' meshes.

Numbers are meters in the optical frame. Where a case says "near" or "about" and gives no
distance, the constants below do.
"""

import re
from dataclasses import replace
from math import dist

import numpy as np
import pytest
from hand_check import (
    approach,
    closing,
    closing_error,
    degrees_between,
    hand_points,
    palm_points,
)
from scipy.spatial.transform import Rotation

from grasp_perception import read_frames
from grasp_perception.data.images import read_mask
from grasp_perception.gripper import PANDA
from results import mesh_check

NEAR_M, ABOUT_M, ALONG_DEGREES = 0.04, 0.02, 30


@pytest.fixture
def read(shared):
    """A function that returns a case's frame, with its mask if it has one."""

    def read(case, **options):
        folder = shared / "cases" / case
        mask = read_mask(folder / "mask.png") if (folder / "mask.png").exists() else None
        return replace(next(read_frames(folder, **options)), mask=mask)

    return read


@pytest.fixture
def detect(pipeline, read):
    """A function that returns a case's grasps."""
    return lambda case: pipeline.detect(read(case))


def measured_points(frame, region):
    """Return the points (N, 3) that the depth shows in a region (H, W)."""
    region = region & ~np.isnan(frame.depth)
    return frame.camera.rays(np.argwhere(region)[:, ::-1]) * frame.depth[region][:, None]


def between_the_pads(grasp, points):
    """Return which points (N, 3) the fingers sweep as they close."""
    x, y, z = Rotation.from_quat(grasp.orientation).inv().apply(points - grasp.position).T
    return (
        (np.abs(x) < PANDA.finger_width / 2) & (np.abs(y) < grasp.width / 2) & (z < PANDA.tip_reach)
    )


def distance_from_axis(points, through, axis):
    return np.linalg.norm(np.cross(np.subtract(points, through), axis), axis=-1)


@pytest.mark.parametrize(
    "case", ["bare-surface", "fixed-rail", "glare-on-table", "reaching-arm", "real-glare"]
)
def test_nothing_to_take(detect, case):
    assert list(detect(case)) == []


def test_basket(pipeline, read):
    frame = read("basket")
    best, points = pipeline.detect(frame)[0], measured_points(frame, frame.mask)
    assert min(closing_error(best, wall) for wall in ((0, -0.94, 0.34), (1, 0, 0))) < ALONG_DEGREES
    assert 0.002 < np.ptp(points[between_the_pads(best, points)] @ closing(best)) < 0.02
    assert not mesh_check.in_hand(best, points).any()
    assert best.width == pytest.approx(0.03, abs=ABOUT_M)


def test_black_block(detect):
    for grasp in detect("black-block"):
        assert 0.6 - grasp.position[2] >= 0.062
        assert dist(grasp.position, (0.05, 0, 0.52)) < NEAR_M


def test_reasons_in_a_tower_name_only_listed_objects_and_ask_for_no_second_choice(pipeline, read):
    for at in (None, (321, 241), (321, 251)):
        objects = pipeline.detect(read("tower"), at=at).objects
        reasons = " ".join(each.reason or "" for each in objects)
        assert "in the way" in reasons and "budget" not in reasons
        assert {*map(int, re.findall(r"Object (\d+)", reasons))} <= {each.id for each in objects}


def test_bowl(detect):
    best, directions = detect("bowl")[0], np.random.default_rng(0).normal(size=(100_000, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    directions[:, 2] = np.abs(directions[:, 2])
    # The depth shows half an ellipsoid with a wall of 4 mm, whose rim is at z = 0.53.
    radii = np.array([(0.075, 0.075, 0.07), (0.071, 0.071, 0.066)]).repeat(50_000, axis=0)
    points, normals = directions * radii + (0, 0, 0.53), directions / radii
    held = between_the_pads(best, points)
    along = points[held] @ closing(best)
    for contact in (along.argmin(), along.argmax()):
        assert closing_error(best, normals[held][contact]) <= 26.6


def test_clear_bottle(detect):
    grasps = detect("clear-bottle")
    assert dist(grasps[0].position, (0, -0.017, 0.57)) < NEAR_M
    assert max(closing_error(grasp, (0, -0.87, 0.5)) for grasp in grasps) <= 25


def test_front_view_can(detect):
    best, center, up = detect("front-view-can")[0], (0, -0.01, 0.599), (0, -1, -0.09)
    assert distance_from_axis(best.position, center, up) < 0.033
    assert abs(np.subtract(best.position, center) @ up) < 0.06
    assert best.width > 0.066


def test_glass_beside_block(detect):
    up = 0, -0.5, -0.87
    for grasp in detect("glass-beside-block"):
        palm = palm_points(grasp)
        low = palm[palm @ up + 0.52 < 0.12]
        assert (distance_from_axis(low, (0.075, 0, 0.6), up) > 0.03).all(), grasp


def test_long_rod(detect):
    assert dist(detect("long-rod")[0].position, (0, -0.003, 0.788)) <= 0.045


def test_object_only_depth(detect):
    grasps = detect("object-only-depth")
    for best in grasps[:1]:
        assert dist(best.position, (0, -0.016, 0.591)) < NEAR_M
        assert degrees_between(approach(best), (0, 0.87, 0.5)) < ALONG_DEGREES
    for grasp in grasps:
        assert (hand_points(grasp) @ (0, -0.87, -0.5) + 0.3).min() > 0, grasp


def test_plate(pipeline, read):
    frame, beside = read("plate"), np.zeros((480, 640), bool)
    beside[::8, :100] = beside[::8, -100:] = True
    table = measured_points(frame, beside)
    down = np.linalg.lstsq(table, np.ones(len(table)))[0]
    assert [g for g in pipeline.detect(frame) if degrees_between(approach(g), down) <= 30] == []


def test_ray_length_depth(detect):
    grasps = detect("ray-length-depth")
    assert not grasps
    assert "curved" in grasps.reason


def test_shelf(detect):
    best = detect("shelf")[0]
    assert dist(best.position, (0, 0.009, 0.654)) < NEAR_M
    assert degrees_between(approach(best), (0, -0.42, 0.91)) <= 30
    assert best.width > 0.055


def test_small_cube(detect):
    best = detect("small-cube")[0]
    assert np.hypot(*best.position[:2]) <= 0.005


@pytest.mark.xfail(reason="the cube is four pixels wide, and is taken across its corners")
def test_small_cube_is_taken_across_its_faces(detect):
    best = detect("small-cube")[0]
    assert min(closing_error(best, side) for side in ((0.94, -0.34, 0), (-0.34, -0.94, 0))) <= 26


def test_small_stand(pipeline, read):
    frame = read("small-stand")
    box = measured_points(frame, frame.color[..., 0] > 2.0 * frame.color[..., 1])  # it is red
    grasps = pipeline.detect(frame)
    assert between_the_pads(grasps[0], box).sum() > 50
    assert max(grasp.position[2] for grasp in grasps) < 1  # the floor is beyond 1.3


def test_specks_in_air(detect):
    places = np.array([grasp.position for grasp in detect("specks-in-air")])
    assert np.linalg.norm(places - (0, -0.007, 0.681), axis=1).max() <= 0.045
    assert (places @ (0, -0.34, -0.94) + 0.658).max() <= 0.049


def test_standing_book(detect):
    best = detect("standing-book")[0]
    assert dist(best.position, (0, -0.093, 0.59)) < NEAR_M
    assert closing_error(best, (-0.26, -0.84, 0.48)) <= 15
    assert best.width == pytest.approx(0.045, abs=ABOUT_M)


def test_tenth_millimeter_depth(pipeline, read):
    untold = pipeline.detect(read("tenth-millimetre-depth"))
    told = pipeline.detect(read("tenth-millimetre-depth", depth_unit=0.0001))
    assert not untold
    assert "depth_unit" in untold.reason
    assert any(dist(grasp.position, (0, -0.002, 0.29)) <= 0.01 for grasp in told)
    assert all(grasp.position[2] < 2 for grasp in told)


def test_tote_rim_out_of_view(detect):
    for grasp in detect("tote-rim-out-of-view"):
        points = hand_points(grasp)
        assert (np.abs(points[points[:, 2] > 0.3, :2]) < (0.2, 0.15)).all(), grasp


def test_touching_blocks(detect):
    best = detect("touching-blocks")[0]
    assert distance_from_axis(best.position, (-0.013, -0.005, 0.581), (0, 0.26, 0.97)) <= 0.005
    assert closing_error(best, (0, -0.97, 0.26)) <= 15
    assert best.width > 0.06


def test_the_best_grasp_on_the_tower_holds_only_its_top(detect):
    best = detect("tower")[0]
    assert dist(best.position, (0.002, -0.04, 0.714)) < ABOUT_M
    assert (hand_points(best) @ (0, -0.74, -0.67) + 0.505).min() > 0.041


def test_the_masked_top_of_the_tower_is_taken_alone(pipeline, read):
    frame = read("tower")
    red = frame.color[..., 0] > 2.0 * frame.color[..., 1]
    grasps = pipeline.detect(replace(frame, mask=red))
    assert dist(grasps[0].position, (0.002, -0.04, 0.714)) < ABOUT_M
    for grasp in grasps:
        assert (hand_points(grasp) @ (0, -0.74, -0.67) + 0.505).min() > 0.041, grasp


def test_own_fingers(detect):
    grasps = detect("own-fingers")
    assert dist(grasps[0].position, (0, 0, 0.268)) < NEAR_M
    assert min(grasp.position[2] for grasp in grasps) > 0.2


def test_upside_down_desk(detect):
    best = detect("upside-down-desk")[0]
    assert distance_from_axis(best.position, (0.122, -0.027, 0.643), (0, 0.796, -0.606)) < 0.01
    assert degrees_between(approach(best), (0, -0.8, 0.61)) < ALONG_DEGREES
