"""Link poses and joint positions, checked against the joints in each maker's URDF."""

import math

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from grasp_perception import Grasp, GraspError, Rectangle
from grasp_perception.gripper import GRIPPER_PRESETS, PANDA, load_gripper
from grasp_perception.picking.hands import (
    HAND_PRESETS,
    HandSettings,
    load_hand_kinematics,
    with_gripper_file,
)
from grasp_perception.picking.targets import symmetric_targets
from grasp_perception.ros.moveit.settings import RobotSettings

MM = 0.001


def chain(*steps):
    """Each step is an offset, and then a rotation vector."""
    pose = np.eye(4)
    for offset, rotation in steps:
        step = np.eye(4)
        step[:3, :3], step[:3, 3] = Rotation.from_rotvec(rotation).as_matrix(), offset
        pose = pose @ step
    return pose


# The middle of one pad's face, in the hand's link. The other pad is its mirror image.
def panda(q):
    """franka_description, with the pad at panda_hand_tcp's height."""
    return chain(((0, 0, 0), (0, 0, -math.pi / 4)), ((0, q, 0.1034), (0, 0, 0)))


def robotiq_2f85(q):
    """robotiq_description. The last offset is measured on the fingertip's collision mesh."""
    return chain(
        ((0.03060114, 0, 0.05490452), (0, -q, 0)),
        ((0.03152616, 0, -0.00376347), (0, 0, 0)),
        ((0.00563134, 0, 0.04718515), (0, q, 0)),
        ((-0.02526, 0, 0.03202), (0, 0, 0)),
    )


def robotiq_2f140(q):
    """robotiq_description. The pad is 7.5 mm thick."""
    return chain(
        ((0, -0.030601, 0.054905), (math.pi / 2 + 0.725 - q, 0, 0)),
        ((0, 0.01821999, 0.02600182), (0, 0, 0)),
        ((0, 0.0817554, -0.02822034), (q - 0.725, 0, 0)),
        ((0, 0.0457554, -0.02722034 - 0.00375), (0, 0, 0)),
    )


each_hand = pytest.mark.parametrize("pad", [panda, robotiq_2f85, robotiq_2f140])


@each_hand
def test_the_link_pose_puts_the_pads_at_the_grasp(pad):
    hand, random = HAND_PRESETS[pad.__name__], np.random.default_rng(0)
    for _ in range(20):
        tcp = chain((random.uniform(-1, 1, 3), random.normal(size=3)))
        link = hand.link_pose(tcp)
        closed = link @ pad(hand.joint_closed)
        assert np.linalg.norm(closed[:3, 3] - tcp[:3, 3]) < MM
        assert link[:3, 2] == pytest.approx(tcp[:3, 2])
        assert hand.tcp_pose(link) == pytest.approx(tcp)


@each_hand
def test_the_joint_opens_the_pads_along_the_closing_axis_by_the_width(pad):
    hand = HAND_PRESETS[pad.__name__]
    for width in np.linspace(0.002, hand.opening(hand.joint_open), 12):
        x, y, z = (hand.link_pose(np.eye(4)) @ pad(hand.joint_position(width)))[:3, 3]
        assert (x, 2 * abs(y)) == pytest.approx((0, width), abs=0.1 * MM)
        assert z < 0.1 * MM  # however far they close, the tips reach no deeper than planned
        assert hand.opening(hand.joint_position(width)) == pytest.approx(width)


def test_every_gripper_preset_has_kinematics():
    assert {*HAND_PRESETS, "none"} == set(GRIPPER_PRESETS)


def test_settings_override_a_preset():
    hand = load_hand_kinematics("panda", HandSettings(hand_link="fr3_link8", joint_open=0.0395))
    assert (hand.link, hand.joint_position(0.08), hand.joint_position(0.05)) == (
        "fr3_link8",
        0.0395,
        0.025,
    )


def test_a_custom_gripper_needs_its_link_and_joint(tmp_path):
    (path := tmp_path / "mine.yaml").write_text(yaml.dump(PANDA.dimensions))
    with pytest.raises(GraspError, match="Set hand_joint, tcp_offset, joint_open, joint_closed"):
        load_hand_kinematics(str(path), HandSettings(hand_link="palm"))
    given = {"hand_joint": "jaw", "tcp_offset": 0.1, "joint_open": 0, "joint_closed": 1}
    hand = load_hand_kinematics(str(path), HandSettings(hand_link="palm", **given))
    assert hand.joint_position(0.02) == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("gripper", "given", "words"),
    [
        ("none", {}, "Name a gripper"),
        ("panda", {"joint_open": 0, "joint_closed": 0.04}, "no wider"),
    ],
)
def test_a_hand_that_cannot_work_is_refused(gripper, given, words):
    with pytest.raises(GraspError, match=words):
        load_hand_kinematics(gripper, HandSettings(**given))


@pytest.mark.parametrize("pad", [robotiq_2f85, robotiq_2f140])
def test_the_modeled_advance_covers_that_of_the_linkage(pad):
    hand, gripper = HAND_PRESETS[pad.__name__], GRIPPER_PRESETS[pad.__name__]
    for width in np.linspace(0, hand.opening(hand.joint_open), 12):
        advance = (pad(hand.joint_closed) - pad(hand.joint_position(width)))[2, 3]
        assert -0.2 * MM < gripper.advance(width) - advance < 2 * MM


@each_hand
def test_a_targets_link_pose_puts_the_open_pads_at_the_detected_grasp(pad):
    hand, gripper = HAND_PRESETS[pad.__name__], GRIPPER_PRESETS[pad.__name__]
    for width in (0.03, 0.06, 0.08):
        grasp = Grasp(0.9, Rectangle(0, 0, 0, 1, 1), (0, 0, 0), (0, 0, 0, 1), width)
        for target in symmetric_targets(grasp, None, gripper).values():
            opened = hand.link_pose(target.tcp) @ pad(hand.joint_position(width))
            assert abs(opened[2, 3]) < 2 * MM


@pytest.fixture
def file(tmp_path):
    """A gripper file for a link that approaches along its +x, and closes along its +y."""
    keys = {"hand_link": "tool", "hand_joint": "jaw", "joint_open": 0.04, "joint_closed": 0}
    keys |= {"tcp_origin": [0, 0, 0.01, 0, math.pi / 2, 0], "tcp_offset": 0.1}
    keys |= {"touch_links": ["left", "right"], "grip_effort": 5}
    (tmp_path / "mine.yaml").write_text(yaml.dump(PANDA.dimensions | keys))
    return str(tmp_path / "mine.yaml")


def test_a_file_gives_a_link_that_approaches_along_any_axis(file):
    hand = load_hand_kinematics(file, HandSettings())
    tcp = hand.tcp_pose(np.eye(4))
    assert (hand.link, hand.joint) == ("tool", "jaw")
    assert pytest.approx(np.array([(0, 1, 0), (1, 0, 0), (0.1, 0, 0.01)])) == tcp[:3, 1:].T
    assert hand.link_pose(tcp) == pytest.approx(np.eye(4))


def test_a_file_replaces_defaults_and_parameters_replace_the_file(file):
    robot = with_gripper_file(file, RobotSettings())
    assert (robot.touch_links, robot.grip_effort) == (("left", "right"), 5)
    assert with_gripper_file(file, RobotSettings(grip_effort=9)).grip_effort == 9
    hand = load_hand_kinematics(file, HandSettings(joint_open=0.03))
    assert (hand.joint_position(0.04), hand.joint_position(0.08)) == (0.02, 0.03)


def with_stroke(file, stroke):
    with open(file, "a") as text:
        text.write(f"stroke: {stroke}")
    return file


def test_a_stroke_that_stops_short_is_a_least_opening(file):
    with_stroke(file, [[0, 0.04], [0.04, 0.08]])
    assert load_gripper(file).min_opening == 0.04
    assert load_hand_kinematics(file, HandSettings()).min_opening == 0.04
    with pytest.raises(GraspError, match="stop 0.04 m apart"):
        load_gripper(file, max_width=0.03)


def test_a_stroke_ends_where_the_fingers_meet(file):
    with_stroke(file, [[-0.04, 0.06], [-0.02, 0.02], [0, 0], [0.04, 0.08]])
    hand = load_hand_kinematics(file, HandSettings())
    assert list(map(hand.joint_position, (0.02, 0.06))) == pytest.approx([0.01, 0.03])


def test_a_stroke_that_turns_back_is_refused(file):
    with pytest.raises(GraspError, match="mine.yaml: its stroke both widens and narrows"):
        load_hand_kinematics(
            with_stroke(file, [[0, 0], [0.02, 0.08], [0.04, 0.06]]), HandSettings()
        )


def test_a_files_offset_is_not_applied_to_another_link(file):
    with pytest.raises(GraspError, match="measured from tool.*--link flange"):
        load_hand_kinematics(file, HandSettings(hand_link="flange"))
    assert (
        load_hand_kinematics(file, HandSettings(hand_link="flange", tcp_offset=0.2)).link
        == "flange"
    )
