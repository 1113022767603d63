"""The labels of hand poses, against boxes whose answers are known."""

from itertools import product

import numpy as np
import pytest
from raycast import Box

from grasp_perception.geometry.poses import Poses
from grasp_perception.gripper import PANDA
from grasp_perception.simulation.physics.surfaces import Solids, sample_surface
from grasp_perception.tools.hand.prediction import OPENINGS, VARIANTS
from grasp_perception.training.quality.labels import Truth, find_contacts, label_poses

TABLE, BOX = Box((0.5, 0.5, 0.02), yaw=0, base=-0.02), Box((0.16, 0.04, 0.04), yaw=0)
UP = np.array([0, 0, 1.0])
UNMOVED = np.flatnonzero((VARIANTS[:, :2] == 0).all(axis=1))  # one variant for each opening
WIDEST = UNMOVED[-1]


def solids_of(*boxes, fixed=()):
    """Return a table with boxes, which are the bodies from 1 on, and its surface."""
    hulls, corners = [TABLE, *fixed, *boxes], np.array(list(product((-0.5, 0.5), repeat=3)))
    solids = Solids(
        np.vstack([box.center + corners * box.size @ box.axes.T for box in hulls]),
        np.full(len(hulls), 8),
        np.r_[np.zeros(1 + len(fixed), int), 1 : len(boxes) + 1],
        np.array([box.center for box in (TABLE, *boxes)]),
        np.full(len(boxes) + 1, 0.1),
        np.zeros(len(boxes) + 1),
    )
    return solids, sample_surface(solids, np.random.default_rng(0))


def from_above(x=0.0, y=0.0, z=0.022, yaw=0.0):
    """Return one pose, which closes along the world's y axis if `yaw` is 0."""
    closing = np.array([(-np.sin(yaw), np.cos(yaw), 0)])
    return Poses.from_axes(np.array([(x, y, z)]), closing, -UP[None])


def label(world, pose, target=0):
    solids, surface = world
    return label_poses(Truth(surface, solids.centres, solids.loads), target, pose, PANDA, UP)


@pytest.fixture(scope="module")
def world():
    return solids_of(BOX)


def test_contacts_are_on_the_boxs_sides(world):
    contacts = find_contacts(world[1], from_above(), PANDA)
    clearance, bite, bodies, sides, normals = (each[0, UNMOVED[2]] for each in contacts)
    assert clearance == pytest.approx((0.048 - 0.04) / 2, abs=0.001)
    assert bite == pytest.approx(0.04 - 0.022 + PANDA.tip_reach, abs=0.001)
    assert bodies.tolist() == [1, 1]
    assert sides == pytest.approx([0.02, -0.02], abs=0.001)
    assert normals == pytest.approx(np.array([(0, 1, 0), (0, -1, 0)]), abs=0.01)


def test_a_central_grasp_holds_at_every_opening_that_clears_the_box(world):
    labels, fits = label(world, from_above()), OPENINGS * PANDA.max_opening > 0.04
    assert labels.free[0, UNMOVED].tolist() == fits.tolist()
    assert labels.grip[0, UNMOVED] == pytest.approx(fits * 1.0)
    assert labels.loose[0] == 1
    assert labels.correction[0] == pytest.approx([0, 0, 0], abs=0.001)


@pytest.mark.parametrize(
    "pose",
    [from_above(yaw=np.pi / 2), from_above(x=0.15, z=-0.003), from_above(y=0.045)],
    ids=["along the box", "in the table", "a finger on its top"],
)
def test_a_hand_that_meets_something_is_not_free(world, pose):
    labels = label(world, pose)
    assert labels.free[0, WIDEST] == labels.grip[0, WIDEST] == 0


def test_a_hand_in_the_air_is_free_and_holds_nothing(world):
    labels = label(world, from_above(z=0.1))
    assert labels.free.all()
    assert not labels.grip.any()


@pytest.mark.parametrize(
    ("neighbor", "free"),
    [
        (Box((0.04, 0.04, 0.1), (0, 0.11), 0), 0),  # the palm
        (Box((0.04, 0.04, 0.1), (0, 0.135), 0), 1),
        (Box((0.04, 0.04, 0.045), (0, 0.11), 0), 1),
        (Box((0.1, 0.1, 0.01), yaw=0, base=0.3), 0),  # the way in
    ],
)
def test_the_palm_and_the_way_in_count(neighbor, free):
    assert label(solids_of(BOX, neighbor), from_above()).free[0, WIDEST] == free


@pytest.mark.parametrize("mirror", [(1, 1, 1), (-1, 1, 1), (1, -1, 1)])
def test_the_correction_centers_and_squares_a_sloppy_grasp(world, mirror):
    sloppy = from_above(0.025, 0.006, yaw=0.2)
    sloppy = sloppy._replace(rotations=sloppy.rotations * mirror)
    labels = label(world, sloppy)
    along, across, yaw = labels.correction[0]
    assert sloppy.moved(np.array([(along, across, 0)])).positions[0, :2] == pytest.approx(
        [0, 0], abs=0.006
    )
    closing = sloppy.rotate(np.array([(-np.sin(yaw), np.cos(yaw), 0)]))[0]
    assert abs(closing[0]) < 0.02
    assert 0 < labels.quality.max() < label(world, from_above()).quality.max() - 0.05


def test_a_hand_that_closes_on_two_boxes_or_on_the_wrong_one_has_no_grip():
    pair = solids_of(*(Box((0.06, 0.025, 0.04), (0, y), 0) for y in (-0.0125, 0.0125)))
    across, along = from_above(), from_above(y=0.0125, yaw=np.pi / 2)
    assert (label(pair, across).free[0, WIDEST], label(pair, across).grip[0, WIDEST]) == (1, 0)
    grips = [label(pair, along, target).grip[0, WIDEST] for target in (0, 1, 2)]
    assert grips == pytest.approx([1, 0, 1])


def test_a_fixture_can_be_gripped_but_is_not_loose():
    labels = label(solids_of(fixed=[BOX]), from_above())
    assert labels.grip[0, WIDEST] > 0.9
    assert labels.loose[0] == 0


def test_a_fixture_with_no_thickness_is_labelled_like_any_other():
    sheet = Box((0.1, 0.1, 0), yaw=0.3, base=0.3)
    assert not label(solids_of(BOX, fixed=[sheet]), from_above()).free[0, WIDEST]
