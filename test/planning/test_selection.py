"""From drawn rectangles to poses, with and without a hand, and which of them are published."""

from dataclasses import replace
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pytest
from hand_check import assert_clear, closing, closing_error, is_on, place_of
from raycast import KINECT, QVGA, Box, Raycaster

from grasp_perception import Frame, Rectangle
from grasp_perception.detectors.contract import ScoredRectangle
from grasp_perception.detectors.proposals import lift_rectangles
from grasp_perception.geometry.poses import Poses
from grasp_perception.gripper import PANDA
from grasp_perception.planning.selection import find_duplicates, share_out


@pytest.fixture
def select(pipeline_with):
    """A function that returns a frame's grasps, as if the detector had drawn these rectangles."""

    def select(frame, *rectangles, score=0.9, **settings):
        scores = np.broadcast_to(score, len(rectangles)).tolist()
        drawn = list(map(ScoredRectangle, scores, rectangles))

        def propose(detector, choice, effort):
            return lift_rectangles(drawn, choice.scene)

        found = {"propose": propose, "find_rectangles": lambda *_: drawn}
        with patch.multiple("grasp_perception.pipeline", **found):
            return pipeline_with(**settings).detect(frame)

    return select


@pytest.mark.parametrize("yaw", [0, 0.8, 1.6])
@pytest.mark.parametrize(("distance", "tilt"), [(0.6, 0), (0.8, 40), (1.1, 25)])
def test_a_sloppy_rectangle_is_centered_and_squared(select, distance, tilt, yaw):
    raycaster, box = Raycaster(distance, tilt), Box(xy=(0.08, -0.05), yaw=yaw)
    sloppy = raycaster.rectangle(box, shift=(0.01, 0.009), yaw=0.25)
    grasp = select(raycaster.frame(box, noise=0.001), sloppy)[0]
    place, closing, approach = raycaster.errors(box, grasp.position, grasp.orientation)
    assert abs(place[1]) < 0.003
    assert closing < 7
    assert approach < 3
    assert 0.045 < grasp.width < 0.07
    pixel = KINECT.project(np.array([grasp.position]))[0]
    assert (grasp.rectangle.x, grasp.rectangle.y) == pytest.approx(pixel, abs=1)


@pytest.mark.parametrize("yaw", [0.3, 0.8, 2.2])
def test_with_no_gripper_the_pose_is_the_rectangle_in_space(select, yaw):
    raycaster, box = Raycaster(0.8, 40), Box(yaw=yaw)
    (grasp,) = select(raycaster.frame(box), raycaster.rectangle(box, opening=0.1), gripper="none")
    place, closing, _ = raycaster.errors(box, grasp.position, grasp.orientation)
    assert place == pytest.approx([0, 0, 0.04], abs=0.001)
    assert closing < 0.5
    assert grasp.width == pytest.approx(0.1, abs=0.001)


@pytest.mark.parametrize("height", [0.008, 0.02, 0.05, 0.15])
def test_fingertips_are_beside_the_box_and_above_the_table_and_the_palm_is_clear(select, height):
    raycaster, box = Raycaster(), Box((0.12, 0.04, height))
    level = place_of(raycaster, box, select(raycaster.frame(box), raycaster.rectangle(box))[0])[2]
    assert 0.002 < level - PANDA.tip_reach < height - 0.003
    assert level + PANDA.palm_distance > height + 0.005


def test_a_box_wider_than_the_hand_is_rejected_however_small_the_rectangle(select):
    raycaster, box = Raycaster(), Box((0.15, 0.1, 0.04))
    frame, drawn = raycaster.frame(box), raycaster.rectangle(box, opening=0.06)
    narrow = select(frame, drawn)
    assert not narrow
    assert narrow.rejected["too_wide"]
    assert "opens wider" in narrow.reason
    assert 0.11 < select(frame, drawn, max_width=0.14)[0].width <= 0.14


def test_the_width_stops_at_the_hands_limit(select):
    raycaster, box = Raycaster(), Box((0.15, 0.07, 0.04))
    assert select(raycaster.frame(box), raycaster.rectangle(box, opening=0.1))[0].width == 0.08


def test_the_fingers_fit_beside_a_near_neighbor(select):
    raycaster, box = Raycaster(tilt=0), Box(yaw=0)
    neighbor = Box((0.2, 0.1, 0.04), (0, 0.09), 0)
    grasp = select(raycaster.frame(box, neighbor), raycaster.rectangle(box))[0]
    assert is_on(raycaster, box, grasp)
    assert_clear(raycaster, [box, neighbor], grasp)


def test_a_picture_on_the_table_is_flat(select):
    raycaster, box = Raycaster(), Box((0.12, 0.04, 0.0001))
    grasps = select(raycaster.frame(box, noise=0.001), raycaster.rectangle(box))
    assert not grasps
    assert grasps.rejected["flat"]


def test_a_thin_object_that_leaves_a_hole_in_depth_is_in_doubt_unless_it_looks_opaque(select):
    raycaster, box = Raycaster(), Box((0.12, 0.014, 0.02))
    frame = raycaster.frame(box)
    frame.depth[raycaster.trace([box])[3] == 0] = np.nan
    colorless = replace(frame, color=None)
    assert not select(colorless, raycaster.rectangle(box))
    grasp = select(frame, raycaster.rectangle(box))[0]
    place, closing, _ = raycaster.errors(box, grasp.position, grasp.orientation)
    assert 0 < place[2] - PANDA.tip_reach < 0.02 - 0.003
    assert abs(place[1]) + 0.007 < grasp.width / 2
    assert closing < 7


@pytest.mark.parametrize("gripper", ["panda", "none"])
def test_what_lies_on_the_floor_is_off_the_support(select, gripper):
    raycaster, on_floor = Raycaster(1.0, 0), Box(xy=(0.55, 0), yaw=1.57)
    frame = raycaster.frame(Box((0.6, 0.7, 0.3), yaw=0), on_floor)
    grasps = select(frame, raycaster.rectangle(on_floor), gripper=gripper)
    assert not grasps
    assert grasps.rejected["off_support"]


def test_near_duplicates_go_and_a_crossing_grasp_stays(select, box_frame):
    first = Rectangle(100, 100, 0, 50, 20)
    others = replace(first, x=104, angle=0.2), replace(first, angle=-1.5), replace(first, x=300)
    grasps = select(Frame(box_frame.color), first, *others)
    assert [grasp.rectangle for grasp in grasps] == [first, *others[1:]]
    assert grasps.rejected == {"duplicate": 1}


def test_a_pose_repeats_only_a_near_one_of_its_group_that_closes_the_same_way():
    positions = np.outer([0, 0.005, 0, 0.03, 0], (1, 0, 0)) + (0, 0, 0.7)
    axes = np.array([(0, 1, 0), (0.1, -1, 0), (1, 0, 0), (0, 1, 0), (0, 1, 0)])
    poses = Poses.from_axes(positions, axes, np.tile((0, 0, 1.0), (5, 1)))
    repeats = find_duplicates(poses, np.array([1, 1, 1, 1, 2]))
    assert repeats.tolist() == [False, True, False, False, False]


def test_a_hands_grasps_are_distinct(pipeline, box_frame):
    grasps = pipeline.detect(box_frame)
    assert len(grasps) > 1
    assert grasps.rejected["duplicate"]
    for one, other in combinations(grasps, 2):
        apart = np.linalg.norm(np.subtract(one.position, other.position))
        assert apart > 0.012 or closing_error(one, closing(other)) > 25


def test_every_groups_first_comes_before_any_groups_second():
    groups = np.array([7, 7, 7, 2, 2, 5])
    assert np.flatnonzero(share_out(groups, 3)).tolist() == [0, 3, 5]
    assert np.flatnonzero(share_out(groups, 4)).tolist() == [0, 1, 3, 5]
    assert share_out(groups, 9).all()


def test_every_rectangle_is_kept_or_counted(select, box_frame):
    mask = np.ones((480, 640))
    mask[:, :150] = 0
    row = [Rectangle(x, 100, 0, 50, 20) for x in (-5, 100, 200, 300, 400)]
    grasps = select(Frame(box_frame.color, mask=mask), *row, max_grasps=2)
    assert [grasp.rectangle.x for grasp in grasps] == [200, 300]
    assert grasps.rejected == {"outside_image": 1, "outside_mask": 1, "surplus": 1}


def test_the_score_threshold_holds_only_for_a_gripper(select, box_frame):
    drawn = Raycaster().rectangle(Box())
    assert select(Frame(box_frame.color), drawn, score=0.03).rejected == {"low_score": 1}
    assert len(select(box_frame, drawn, score=0.03, gripper="none", min_score=1)) == 1
    nothing = select(box_frame, drawn, min_score=1)
    assert not nothing
    assert nothing.rejected["low_score"]


def test_min_score_removes_only_the_grasps_below_it(select, box_frame):
    drawn = Raycaster().rectangle(Box())
    every = select(box_frame, drawn)
    threshold = every[len(every) // 2].score
    likely = select(box_frame, drawn, min_score=threshold)
    assert likely[0] == every[0]
    assert min(grasp.score for grasp in likely) >= threshold > every[-1].score


@pytest.mark.parametrize("gripper", ["panda", "none"])
def test_depth_with_no_surface_gives_no_pose(select, box_frame, gripper):
    frame = Frame(box_frame.color, np.zeros((480, 640), np.uint16), KINECT)
    grasps = select(frame, Raycaster().rectangle(Box()), gripper=gripper)
    assert grasps.rejected == {"no_support": 1}


@pytest.mark.parametrize("count", [1, 2])
def test_a_box_with_a_faint_rectangle_or_none_is_grasped_beside_a_sure_one(select, count):
    raycaster, boxes = Raycaster(0.7, 25, QVGA), (Box(xy=(-0.12, 0)), Box(xy=(0.12, 0)))
    drawn = map(raycaster.rectangle, boxes[:count])
    grasps = select(raycaster.frame(*boxes, noise=0.001), *drawn, score=[0.9, 0.08][:count])
    for box in boxes:
        best = next(grasp for grasp in grasps if is_on(raycaster, box, grasp))
        assert np.abs(place_of(raycaster, box, best)[:2]).max() < 0.02


def test_the_thin_top_of_a_tall_box_is_found_under_a_grazing_sight(select):
    raycaster, box = Raycaster(0.7, 60), Box((0.03, 0.04, 0.17), yaw=np.pi / 2)
    # As a detector draws it, a little down the near face.
    drawn = raycaster.rectangle(replace(box, size=(0.03, 0.04, 0.15)))
    grasp = select(raycaster.frame(box, noise=0.0005), drawn)[0]
    assert np.abs(place_of(raycaster, box, grasp)[:2]).max() < 0.01
    assert_clear(raycaster, [box], grasp)


def test_no_finger_goes_between_the_rows_of_points_on_a_broad_top(select):
    raycaster, box = Raycaster(0.9, 62), Box((0.25, 0.16, 0.1), yaw=0)
    drawn = replace(raycaster.rectangle(box), opening=14, jaw=14)
    frame = raycaster.frame(box, noise=0.001)
    assert not select(frame, drawn, approach_from="above", min_score=0.5)
    for grasp in select(frame, drawn, min_score=0.5):
        assert_clear(raycaster, [box], grasp)


@pytest.mark.parametrize("color", [(200, 50, 40), None])
def test_among_many_holes_only_one_of_another_color_is_an_object(select, color):
    raycaster, shape = Raycaster(0.8, 0), Box((0.1, 0.03, 0.0001), color=color or (0, 0, 0))
    frame = raycaster.frame(shape) if color else raycaster.frame()
    depth = np.where(raycaster.trace([shape])[3] == 0, np.nan, frame.depth)
    depth[:, 150:230] = depth[:, 420:500] = np.nan
    found = select(Frame(frame.color, depth, KINECT), raycaster.rectangle(shape))
    places = [each.center[:2] for each in found.objects]
    assert places == ([pytest.approx((0, 0), abs=0.01)] if color else [])
    assert color or not found
