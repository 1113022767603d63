"""Tests of the estimate of gravity and of the choice of the support plane."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from perceived import perceive
from raycast import KINECT, QVGA, Box, Raycaster
from scipy.spatial.transform import Rotation

from grasp_perception import Frame
from grasp_perception.scene.levels import find_support

CLUTTER = [Box((0.15, 0.1, 0.05), (x, y)) for x in (-0.2, 0, 0.2) for y in (-0.1, 0.1)]


@pytest.mark.parametrize(("distance", "tilt"), [(0.6, 0), (0.8, 25), (1.1, 45)])
def test_the_table_is_found_under_clutter_and_noise(distance, tilt):
    raycaster = Raycaster(distance, tilt)
    support = find_support(raycaster.frame(*CLUTTER, noise=0.002).depth, KINECT)
    assert raycaster.rotation.apply(support.axes[2]) == pytest.approx([0, 0, 1], abs=0.003)
    assert support.camera_height == pytest.approx(raycaster.position[2], abs=0.002)
    assert np.linalg.det(support.axes) == pytest.approx(1)


def test_the_outline_ends_at_the_tables_edge():
    raycaster = Raycaster(0.8, 0)
    support = find_support(raycaster.frame(Box((0.6, 0.5, 0.2), yaw=0)).depth, KINECT)
    assert support.camera_height == pytest.approx(0.6, abs=1e-3)
    assert support.distance_inside(np.zeros(2)) == pytest.approx(0.25, abs=0.012)


@pytest.mark.parametrize(
    "depth", [np.full((480, 640), np.nan), np.random.default_rng(0).uniform(0.3, 3, (480, 640))]
)
def test_empty_or_random_depth_has_no_support(depth):
    support = find_support(depth.astype(np.float32), KINECT)
    assert support is None if np.isnan(depth).all() else not support.observed


def assert_level(raycaster, support, height=0.0):
    """Assert that the support is horizontal and `height` meters above the world's z = 0."""
    assert raycaster.rotation.apply(support.axes[2]) == pytest.approx([0, 0, 1], abs=0.01)
    assert support.camera_height == pytest.approx(raycaster.position[2] - height, abs=0.003)


def test_the_table_is_preferred_to_a_larger_wall():
    raycaster, wall = Raycaster(0.8, 60), Box((4, 0.1, 2), (0, 0.05), 0)
    boxes = wall, Box((0.1, 0.04, 0.04), (0, -0.15))
    assert (raycaster.trace(boxes)[3] == 0).mean() >= 0.5
    assert_level(raycaster, find_support(raycaster.frame(*boxes, noise=0.001).depth, KINECT))


def test_a_small_table_is_preferred_to_a_larger_floor():
    raycaster = Raycaster(1.8, 10)
    boxes = Box((0.45, 0.4, 0.7), (0.15, -0.1), 0), Box((0.1, 0.04, 0.74), (0.15, -0.1))
    assert (raycaster.trace(boxes)[3] < 0).mean() > 0.75
    assert_level(raycaster, find_support(raycaster.frame(*boxes, noise=0.001).depth, KINECT), 0.7)


def test_a_bins_floor_is_found_inside_a_larger_rim():
    raycaster = Raycaster(0.6, 0)
    rim = [Box((2, 1, 0.1), (0, side * 0.6), 0) for side in (-1, 1)]
    rim += [Box((1, 2, 0.1), (side * 0.64, 0), 0) for side in (-1, 1)]
    boxes = *rim, Box((0.1, 0.04, 0.04))
    assert (raycaster.trace(boxes)[3] < 0).mean() < 0.2
    assert_level(raycaster, find_support(raycaster.frame(*boxes, noise=0.001).depth, KINECT))


def test_the_top_of_a_box_that_fills_the_view_is_not_the_table():
    raycaster = Raycaster(0.3, 0)
    assert_level(raycaster, find_support(raycaster.frame(Box((0.2, 0.14, 0.08))).depth, KINECT))


@dataclass(frozen=True)
class Aimed(Raycaster):
    """A small camera aimed at a point `height` meters above the floor, with a roll in degrees."""

    camera: object = KINECT.resized(160, 120)
    roll: float = 0.0

    @property
    def rotation(self):
        return super().rotation * Rotation.from_euler("z", self.roll, degrees=True)

    @property
    def up(self):
        return self.rotation.inv().apply([0, 0, 1])


def board(top, size=(0.8, 0.6), xy=(0, 0)):
    return Box((*size, 0.02), xy, 0, base=top - 0.02)


def cartons(bottom, y=0.0):
    return [Box((0.07, 0.05, 0.14), (x, y), 4 * x + 0.2, base=bottom) for x in (-0.12, 0.1)]


def wall(y):
    return Box((6, 0.02, 3), (0, y), 0)


def see(raycaster, objects, fixtures, up_given=False):
    """Return the scene, and the points (N, 3) of the objects in the camera's frame."""
    frame = raycaster.frame(*objects, *fixtures, noise=0.001)
    _, _, points, owner = raycaster.trace([*objects, *fixtures])
    on_objects = points[(owner >= 0) & (owner < len(objects))]
    scene = perceive(replace(frame, up=raycaster.up) if up_given else frame)
    return scene, raycaster.rotation.inv().apply(on_objects - raycaster.position)


def assert_rests_at(raycaster, scene, points, height):
    assert scene.cloud.support.observed
    assert scene.up @ raycaster.up > np.cos(np.radians(1))
    true_heights = points @ raycaster.up + raycaster.position[2] - height
    assert scene.height_above_support(points) == pytest.approx(true_heights, abs=0.003)
    assert scene.over_support(points).all()


@pytest.mark.parametrize("up_given", [False, True])
@pytest.mark.parametrize(
    ("tilt", "roll"), [(0, 130), (35, 180), (60, -90), (78, 20), (90, -20), (95, 0)]
)
def test_a_table_before_a_wall_is_found_from_any_camera(tilt, roll, up_given):
    raycaster = Aimed(0.7, tilt, height=0.7 + 0.15 * (tilt > 80), roll=roll)
    assert_rests_at(
        raycaster, *see(raycaster, cartons(0.7), [board(0.7), wall(0.31)], up_given), 0.7
    )


@pytest.mark.parametrize("up_given", [False, True])
@pytest.mark.parametrize("tilt", [65, 85])
def test_the_support_in_a_shelf_is_the_board_that_bears_the_objects(tilt, up_given):
    raycaster = Aimed(0.9, tilt, height=0.88)
    boards = [board(top, (0.8, 0.35)) for top in (0.5, 0.8, 1.1)]
    sides = [Box((0.02, 0.35, 1.4), (x, 0), 0) for x in (-0.41, 0.41)]
    back = Box((0.8, 0.02, 1.4), (0, 0.185), 0)
    scene, points = see(raycaster, cartons(0.8), [*boards, *sides, back], up_given)
    assert_rests_at(raycaster, scene, points, 0.8)
    tops = [raycaster.position[2] - level.camera_height for level in scene.cloud.support.levels]
    assert pytest.approx(0.5, abs=0.005) in tops


@pytest.mark.parametrize(("tilt", "roll"), [(0, 0), (30, 0), (30, 180)])
def test_a_bins_wall_is_not_its_floor(tilt, roll):
    raycaster = Aimed(0.55, tilt, roll=roll)
    walls = [Box((0.5, 0.01, 0.2), (0, y), 0) for y in (-0.2, 0.2)]
    walls += [Box((0.01, 0.4, 0.2), (x, 0), 0) for x in (-0.25, 0.25)]
    assert_rests_at(raycaster, *see(raycaster, cartons(0, 0.05), walls), 0)


def test_a_small_stand_is_preferred_to_the_floor():
    raycaster = Aimed(0.8, 25, height=0.7)
    scene, points = see(raycaster, [Box(base=0.7)], [board(0.7, (0.2, 0.2))])
    assert_rests_at(raycaster, scene, points, 0.7)
    assert not scene.over_support(
        raycaster.rotation.inv().apply([(0.4, 0.3, 0.02) - raycaster.position])
    ).any()


def test_the_top_of_a_box_in_a_stack_is_not_a_stand():
    raycaster = Aimed(0.6, 30)
    assert_rests_at(raycaster, *see(raycaster, [Box((0.25, 0.2, 0.15)), Box(base=0.15)], []), 0)


def test_the_outline_reaches_under_objects_whose_feet_are_out_of_view():
    raycaster = Aimed(0.45, 90, height=0.87)
    scene, points = see(raycaster, cartons(0.7, -0.17), [board(0.7)])
    assert_rests_at(raycaster, scene, points, 0.7)


def test_the_outline_does_not_grow_where_the_floor_shows_under_a_thing():
    raycaster = Aimed(0.9, 0, height=0.7)
    scene, points = see(raycaster, [Box(xy=(0.3, 0), yaw=1.5, base=0.9)], [board(0.7, (0.4, 0.4))])
    assert_level(raycaster, scene.cloud.support, 0.7)
    assert not scene.over_support(points).any()


@pytest.mark.parametrize("behind", [0.6, 4.0])
def test_a_table_seen_edge_on_gives_up_but_no_support(behind):
    raycaster = Aimed(0.7, 90, height=0.7, roll=10)
    legs = [Box((0.04, 0.04, 0.68), (x, -0.2), 0) for x in (-0.25, 0.25)]
    scene, points = see(raycaster, cartons(0.7), [board(0.7), *legs, wall(behind)])
    assert scene.up @ raycaster.up > np.cos(np.radians(5))
    assert not scene.cloud.support.observed
    assert scene.over_support(points).all()


@pytest.mark.parametrize(("tilt", "roll"), [(10, 100), (45, 0), (65, 10)])
def test_the_faces_of_objects_give_up_where_all_else_is_blanked(tilt, roll):
    raycaster, boxes = (
        Aimed(0.5, tilt, roll=roll),
        [Box((0.1, 0.08, 0.06)), Box(xy=(0.15, 0), yaw=1)],
    )
    frame = raycaster.frame(*boxes)
    scene = perceive(replace(frame, depth=np.where(raycaster.trace(boxes)[3] < 0, 0, frame.depth)))
    assert scene.up @ raycaster.up > np.cos(np.radians(5))
    assert not scene.cloud.support.observed


def test_a_table_riddled_with_holes_keeps_its_whole_outline():
    raycaster = Aimed(0.8, 20)
    frame = raycaster.frame(Box())
    holes = np.random.default_rng(0).random(frame.depth.shape) < 0.3
    whole, riddled = (
        find_support(depth, raycaster.camera)
        for depth in (frame.depth, np.where(holes, np.nan, frame.depth))
    )
    assert riddled.distance_inside(whole.outline).min() > -0.05


def test_without_the_estimate_a_level_camera_is_taken_to_look_down():
    frame = Aimed(0.7, 85, height=0.8).frame(*cartons(0.7), board(0.7), wall(0.31))
    assert perceive(frame, estimate_up=False).up[2] < -0.99


@pytest.mark.parametrize("roll", [0, 70, 200])
def test_a_table_with_only_a_flat_thing_on_it_is_no_wall_before_the_floor(roll):
    raycaster = Aimed(0.62, 5, height=0.7, roll=roll)
    table, card = Box((0.66, 0.66, 0.04), yaw=0.6, base=0.66), Box((0.09, 0.09, 0.008), base=0.7)
    scene = perceive(raycaster.frame(table, card))
    assert scene.cloud.support.observed
    assert scene.cloud.support.camera_height == pytest.approx(raycaster.position[2] - 0.7, abs=0.01)


@pytest.mark.parametrize("tilt", [20, 55, 88])
def test_an_upside_down_camera_finds_gravity(tilt):
    raycaster = Raycaster(0.7, tilt, QVGA, height=0.1 * (tilt > 80))
    frame = raycaster.frame(Box(), Box((0.05, 0.05, 0.12), (0.12, 0.03)), noise=0.001)
    turned = Frame(frame.color[::-1, ::-1].copy(), frame.depth[::-1, ::-1].copy(), QVGA)
    assert perceive(turned).up @ (raycaster.pose[2, :3] * (-1, -1, 1)) > 0.99
