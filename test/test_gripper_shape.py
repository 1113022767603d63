"""A gripper's taper, advancing pads, wrist and boxes, in the collision check and in physics."""

import numpy as np
import pytest
from raycast import Box as Block
from raycast import Raycaster

from grasp_perception import GraspPipeline
from grasp_perception.geometry.poses import Poses
from grasp_perception.geometry.transforms import OrientedBox, make_pose
from grasp_perception.gripper import PANDA, ROBOTIQ_2F85, Box, Gripper
from grasp_perception.planning.collision import hits_boxes, hits_points
from grasp_perception.scene.occupied import NOISE_M
from grasp_perception.tools.hand.sweep import hand_boxes

PLAIN = Gripper(**PANDA.dimensions)
CAMERA = Box(center=(0.08, 0.02, -0.06), size=(0.04, 0.09, 0.03))
WITH_CAMERA = Gripper(**PANDA.dimensions, boxes=[CAMERA])
THICK_WRIST = Gripper(**PANDA.dimensions, wrist_radius=0.08, wrist_setback=0.03)


def hits(gripper, point, width=0.08):
    """Return whether a hand at the origin meets a point, on which both checks must agree."""
    pose, widths = Poses(np.zeros((1, 3)), np.eye(3)[None]), np.array([width])
    (by_box,) = hits_boxes(
        pose, hand_boxes(widths, gripper), [OrientedBox(make_pose(point), (1e-4,) * 3)]
    )
    points = np.tile(np.float32(point), (5, 1)).T
    assert hits_points(pose, hand_boxes(widths, gripper, NOISE_M), points) == [by_box]
    return by_box


def test_a_file_of_eight_dimensions_has_two_finger_steps_a_palm_and_a_wrist():
    gripper = Gripper(**PANDA.dimensions | {"finger_thickness": 0.012})
    boxes = hand_boxes(np.array([0.06]), gripper)[0]
    expected = [
        (10, 42, 9),
        (10, 49, -23.5),
        (10, -30, 9),
        (10, -30, -23.5),
        (32, 104, -38),
        (45, 45, -103),
    ]
    assert 1000 * boxes[:, 1] == pytest.approx(np.array(expected))
    assert boxes[:, 0, 2] == pytest.approx([-0.373] * 6)


@pytest.mark.parametrize("turn", [(1, 1, 1), (-1, -1, 1)])
def test_a_box_is_checked_along_its_way_in_for_both_turns_of_the_wrist(turn):
    for point, inside in [
        ((0.09, 0.06, -0.05), True),
        ((0.09, 0.06, -0.22), True),
        ((0.09, 0.06, -0.04), False),
        ((0.09, -0.06, -0.05), False),
    ]:
        assert hits(WITH_CAMERA, np.multiply(point, turn)) == inside
        assert not hits(PLAIN, np.multiply(point, turn))


def test_the_wrist_has_the_size_that_the_file_gives():
    assert [hits(each, (0.07, 0, -0.08)) for each in (PLAIN, THICK_WRIST)] == [False, True]


def test_a_robotiq_is_thin_at_its_tips_and_thick_behind_them():
    assert [hits(ROBOTIQ_2F85, (0, 0.04, z), 0.04) for z in (0.01, -0.02)] == [False, True]


def test_a_robotiq_needs_room_ahead_of_its_tips_when_it_is_wide_open():
    assert [hits(ROBOTIQ_2F85, (0, w / 2 + 0.007, 0.028), w) for w in (0.03, 0.085)] == [
        False,
        True,
    ]


def test_the_reach_of_the_body_is_that_of_its_farthest_part():
    sideways = np.array([(1, -1, 0), (0, 0, 1), (0, 0, 0)])
    assert (PLAIN.body_corners @ sideways).max(axis=0) == pytest.approx([0.045, 0.045, 0.104])
    assert (WITH_CAMERA.body_corners @ sideways).max(axis=0) == pytest.approx([0.1, 0.1, 0.104])


def test_closing_pads_stay_above_the_table():
    raycaster, block = Raycaster(0.7, 0), Block((0.12, 0.05, 0.025))
    grasps = GraspPipeline(gripper="robotiq_2f85", detector="none").detect(raycaster.frame(block))
    assert grasps
    for grasp in grasps:
        tips = make_pose(grasp.position, grasp.orientation) @ (
            (0, 0, ROBOTIQ_2F85.tip_reach + ROBOTIQ_2F85.advance(grasp.width), 1)
        )
        assert (raycaster.position + raycaster.rotation.apply(tips[:3]))[2] > 0.002


@pytest.mark.parametrize(
    ("gripper", "point"), [(WITH_CAMERA, (0.09, 0.06, -0.05)), (THICK_WRIST, (0.07, 0, -0.08))]
)
def test_the_simulated_hand_has_the_boxes_and_the_wrist(gripper, point):
    mujoco = pytest.importorskip("mujoco")
    from grasp_perception.simulation.physics.hand import HAND, add_hand

    def touches(gripper):
        spec = mujoco.MjSpec()
        add_hand(spec, gripper)
        spec.worldbody.add_geom(size=(0.002, 0, 0), pos=spec.body(f"{HAND} mount").pos + point)
        data = mujoco.MjData(model := spec.compile())
        mujoco.mj_forward(model, data)
        return 0 in data.contact.geom

    all_pad = Gripper(**PANDA.dimensions | {"palm_distance": PANDA.tip_reach})
    assert [touches(each) for each in (gripper, PLAIN)] == [True, False]
    assert touches(all_pad) is False
