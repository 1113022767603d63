"""The `gripper` command, on small URDFs whose dimensions are known."""

import math
import re

import cv2
import numpy as np
import pytest
import trimesh

from grasp_perception import GraspError
from grasp_perception.cli.commands import run
from grasp_perception.gripper import read_gripper_file
from grasp_perception.picking.hands import HandSettings, load_hand_kinematics
from grasp_perception.tools.hand.sweep import hand_boxes
from grasp_perception.tools.hand.urdf.drawing import HAND_RGB
from grasp_perception.tools.hand.urdf.measuring import measure_hand
from grasp_perception.tools.hand.urdf.reading import UrdfHand

PALM = '<box size="0.05 0.14 0.06"/>'
SLIDE = '<axis xyz="0 1 0"/><limit lower="0" upper="0.03" effort="1" velocity="1"/>'
DIMENSIONS = {
    "max_opening": 0.06,
    "finger_width": 0.016,
    "finger_thickness": 0.008,
    "knuckle_thickness": 0.02,
    "tip_reach": 0.01,
    "palm_distance": 0.04,
    "palm_length": 0.14,
    "palm_width": 0.05,
}


def box(size):
    return f'<box size="{size}"/>'


def link(name, *shapes):
    """Each shape is a geometry and its position."""
    parts = (
        f'<collision><origin xyz="{xyz}"/><geometry>{shape}</geometry></collision>'
        for shape, xyz in shapes
    )
    return f'<link name="{name}">{"".join(parts)}</link>'


def joint(parent, child, xyz="0 0 0", rpy="0 0 0", kind="fixed", inside=""):
    ends = f'<parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}" rpy="{rpy}"/>'
    return f'<joint name="{child}_joint" type="{kind}">{ends}{inside}</joint>\n'


def mimic(name, multiplier=1):
    return f'<mimic joint="{name}_joint" multiplier="{multiplier}"/>'


def sliding(extra="", palm=PALM, rack=()):
    """A hand whose 2 cm pads are centered 10 cm from the palm's back."""
    text = link("palm", (palm, "0 0 0.03"))
    pad, root = (box(".016 .008 .02"), "0 .004 .04"), (box(".02 .017 .03"), "0 .0115 .015")
    for name, yaw, follow in (("left", 0, ""), ("right", math.pi, mimic("left"))):
        text += link(name, pad, root, *rack)
        text += joint("palm", name, "0 0 0.06", f"0 0 {yaw}", "prismatic", SLIDE + follow)
    return f'<?xml version="1.0"?>\n<robot name="hand">\n{text}{extra}</robot>\n'


def linkage():
    """A hand whose pads ride on cranks, 4 cm sideways and 3 cm forward, and meet at 0.927 rad."""
    text = link("palm", ('<cylinder radius="0.03" length="0.06"/>', "0 0 0.03"))
    hinge = '<axis xyz="1 0 0"/><limit lower="0" upper="1" effort="1" velocity="1"/>'
    for name, yaw, follow in (("left", 0, ""), ("right", math.pi, mimic("left"))):
        text += link(name, ('<sphere radius="0.004"/>', "0 0.03 0.0225"))
        text += joint(
            "palm", name, f"0 {0.02 * math.cos(yaw)} 0.05", f"0 0 {yaw}", "revolute", hinge + follow
        )
        text += link(f"{name}_tip", (box(".02 .01 .03"), "0 -.015 .025"))
        text += joint(
            name, f"{name}_tip", "0 .04 .03", "0 0 0", "revolute", hinge + mimic(name, -1)
        )
    return f'<robot name="hand">{text}</robot>'


def right_finger(text, old, new):
    """The URDF with only the last `old` replaced."""
    return new.join(text.rsplit(old, 1))


def three_jaws(follow):
    text = link("palm", (box(".1 .1 .04"), "0 0 .02"))
    for turn, name in enumerate("abc"):
        text += link(name, (box(".01 .01 .07"), "0 .008 .075"))
        inside = SLIDE + (follow if turn else "")
        text += joint("palm", name, "0 0 0", f"0 0 {turn * 2.0944}", "prismatic", inside)
    return f'<robot name="hand">{text}</robot>'


@pytest.fixture
def measure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def measure(text, *flags, path="hand.urdf"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(text if isinstance(text, bytes) else text.encode())
        assert run(["gripper", path, *flags]) == 0
        return read_gripper_file("hand.yaml")

    return measure


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_sliding_fingers_are_measured_and_drawn(measure, encoding):
    file = measure(sliding("<!-- ${from} xacro -->").replace("\n", "\r\n").encode(encoding))
    assert file.dimensions == pytest.approx(DIMENSIONS, abs=2e-4)
    assert np.array(file.taper) == pytest.approx(np.array([(0, 0.016, 0.008), (0.02, 0.02, 0.02)]))
    assert (file.pad_advance, file.boxes, file.stroke) == (0, (), None)
    assert file.touch_links == ("palm", "left", "right")
    hand = load_hand_kinematics("hand.yaml", HandSettings())
    assert (hand.link, hand.joint, hand.joint_position(0.04)) == ("palm", "left_joint", 0.02)
    assert (
        pytest.approx(np.array([(0, 1, 0), (0, 0, 1), (0, 0, 0.1)]))
        == hand.tcp_pose(np.eye(4))[:3, 1:].T
    )
    picture = cv2.imread("hand.png")[:500]
    assert (picture[..., 2] < 100).mean() > 0.1  # the hand, darkened by the model over it
    assert not (picture == HAND_RGB).all(axis=2).any()  # and none of it outside the model


SYMMETRIC = sliding().replace('lower="0"', 'lower="-0.03"')
OPEN_AT_ZERO = sliding().replace(".004 .04", ".034 .04").replace(".0115", ".0415")
# One hand, written in many ways, with the joint's open and closed positions.
SAME_HAND = {
    "a long axis": (sliding().replace('"0 1 0"', '"0 2 0"'), 0.03, 0),
    "a short axis": (sliding().replace('"0 1 0"', '"0 0.5 0"'), 0.03, 0),
    "symmetric limits": (SYMMETRIC, 0.03, 0),
    "symmetric limits, reversed": (SYMMETRIC.replace('"0 1 0"', '"0 -1 0"'), -0.03, 0),
    "a limit far past the contact": (
        OPEN_AT_ZERO.replace('"0 1 0"', '"0 -1 0"').replace('upper="0.03"', 'upper="0.07"'),
        0,
        0.03,
    ),
    "no mimic": (sliding().replace(mimic("left"), ""), 0.03, 0),
    "no mimic, symmetric limits": (SYMMETRIC.replace(mimic("left"), ""), 0.03, 0),
}


@pytest.mark.parametrize("way", SAME_HAND)
def test_a_hand_is_the_same_however_its_joints_are_written(measure, way):
    text, opened, closed = SAME_HAND[way]
    file = measure(text)
    assert file.dimensions == pytest.approx(DIMENSIONS, abs=2e-4)
    assert (file.min_opening, file.tcp_offset) == pytest.approx((0, 0.1), abs=2e-4)
    hand = load_hand_kinematics("hand.yaml", HandSettings())
    positions = [hand.joint_position(width) for width in np.linspace(0, 0.06, 7)]
    assert positions == pytest.approx(np.linspace(closed, opened, 7), abs=2e-4)


def test_racks_that_reach_past_the_middle_count_as_the_palm(measure):
    file = measure(sliding(rack=[(box(".008 .06 .004"), ".005 -.02 .002")]))
    assert file.dimensions == pytest.approx(DIMENSIONS | {"palm_distance": 0.036}, abs=3e-4)
    assert (file.tcp_offset, file.min_opening, file.boxes) == (0.1, 0, ())


def test_fingers_that_stop_apart_have_a_least_opening(measure):
    file = measure(sliding().replace('lower="0"', 'lower="0.02"'))
    assert (file.shape.min_opening, file.max_opening) == (0.04, 0.06)
    hand = load_hand_kinematics("hand.yaml", HandSettings())
    assert (hand.min_opening, hand.joint_position(0.05)) == pytest.approx((0.04, 0.025))


@pytest.mark.parametrize(
    ("size", "center", "larger"),
    [
        (".016 .016 .02", "0 .008 .04", {"finger_thickness": 0.016}),
        (".016 .008 .03", "0 .004 .045", {"tip_reach": 0.02}),
    ],
)
def test_the_grasp_is_between_the_pads_of_unlike_fingers(measure, size, center, larger):
    file = measure(
        right_finger(right_finger(sliding(), ".016 .008 .02", size), "0 .004 .04", center)
    )
    assert file.dimensions == pytest.approx(DIMENSIONS | larger, abs=2e-4)
    assert (file.tcp_offset, file.tcp_origin, file.joint_closed) == (0.1, None, 0)


def test_a_linkage_has_advancing_pads_and_a_curved_stroke(measure):
    file = measure(linkage())
    assert (file.max_opening, file.pad_advance) == pytest.approx((0.08, 0.02), abs=2e-4)
    assert (file.tcp_offset, file.palm_distance) == pytest.approx((0.125, 0.045), abs=3e-4)
    hand = load_hand_kinematics("hand.yaml", HandSettings())
    assert hand.joint_closed == pytest.approx(math.atan2(4, 3), abs=0.005)
    assert hand.opening(0.5) == pytest.approx(0.08 * math.cos(0.5) - 0.06 * math.sin(0.5), abs=3e-4)


def test_the_model_covers_the_hand_at_every_opening(tmp_path):
    (tmp_path / "hand.urdf").write_text(linkage())
    file, postures = measure_hand(UrdfHand(tmp_path / "hand.urdf"))
    for posture in postures:
        low, high = hand_boxes(np.array([posture.opening]), file.shape)[0].swapaxes(0, 1)
        points = np.vstack(list(posture.links.values())).reshape(-1, 1, 3)
        assert np.maximum(low - points, points - high).max(axis=2).min(axis=1).max() < 0.001


def test_a_robots_tool_link_may_point_any_way_and_its_camera_becomes_a_box(measure):
    robot = link("arm", ('<mesh filename="package://arm/not_needed.stl"/>', "0 0 0")) + link("tool")
    robot += joint("arm", "tool", kind="continuous")
    robot += joint("tool", "palm", "0.02 0 0.005", f"0 {math.pi / 2} 0")
    robot += link("camera", (box(".03 .09 .02"), "0 0 0")) + joint("palm", "camera", ".05 .01 .04")
    file = measure(sliding(robot), "--link", "tool")
    assert file.dimensions == pytest.approx(DIMENSIONS, abs=2e-4)
    assert [(each.center, each.size) for each in file.boxes] == [
        ((0.05, 0.01, -0.06), (0.03, 0.09, 0.02))
    ]
    tcp = load_hand_kinematics("hand.yaml", HandSettings()).tcp_pose(np.eye(4))
    assert (
        pytest.approx(np.array([(0, 1, 0), (1, 0, 0), (0.12, 0, 0.005)]), abs=1e-4) == tcp[:3, 1:].T
    )


@pytest.mark.parametrize(
    ("name", "saved", "flags"),
    [
        ("package://mine/meshes/palm.stl", "download/meshes/palm.stl", ()),
        ("package://mine/palm.dae", "opt/share/mine/palm.dae", ()),
        ("package://mine/palm.obj", "src/mine/palm.obj", ("--packages", "src")),
        ("../palm.STL", "download/palm.STL", ()),
    ],
)
def test_a_mesh_is_found_and_scaled(measure, tmp_path, monkeypatch, name, saved, flags):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "opt"))
    (tmp_path / saved).parent.mkdir(parents=True)
    trimesh.creation.box((50, 140, 60)).export(tmp_path / saved)
    text = sliding(palm=f'<mesh filename="{name}" scale="0.001 0.001 0.001"/>')
    file = measure(text, *flags, path="download/urdf/hand.urdf")
    assert file.dimensions == pytest.approx(DIMENSIONS, abs=2e-4)


BAD_FILES = {
    "it is xacro. Run `xacro hand.urdf": sliding().replace("0.14", "${length}"),
    "xacro": '<robot xmlns:x="http://www.ros.org/wiki/xacro"><x:include filename="a"/></robot>',
    "not XML": sliding()[:300],
    "<sdf> and not <robot>": "<sdf/>",
    "not a valid URDF": sliding(joint("palm", "a") + joint("a", "palm")),
    "mine/a.stl is missing.*--packages": sliding(palm='<mesh filename="package://mine/a.stl"/>'),
    "hand.urdf: it cannot be read as a mesh": sliding(palm='<mesh filename="hand.urdf"/>'),
    "in meters": sliding(palm=box("50 140 60")),
    "0 to 30. Give its limits in meters": sliding().replace('upper="0.03"', 'upper="30"'),
    "0 to 57. Give its limits in radians": linkage().replace('upper="1"', 'upper="57"'),
    "has no direction": sliding().replace('"0 1 0"', '"0 0 0"'),
    "is no number": sliding().replace(".016 .008", "nan .008"),
    "no joint moves": sliding().replace("prismatic", "fixed").replace(mimic("left"), ""),
    "three or more jaws.*Write its file": three_jaws(mimic("a")),
    "3 jaws.*Write its file": three_jaws(""),
    "one moving jaw.*Write its file": right_finger(sliding(), "prismatic", "fixed").replace(
        mimic("left"), ""
    ),
    "move unequally": sliding().replace(mimic("left"), mimic("left", 0.85)),
    "do not face each other": sliding().replace("0 .004 .04", ".02 .004 .04"),
    "fingertips turn.*Write its file": linkage().replace('multiplier="-1"', 'multiplier="-0.7"'),
    "has no range": sliding().replace('upper="0.03"', ""),
    "needs a <collision>": sliding().replace("collision", "visual"),
    "do not close toward their middle": sliding().replace(mimic("left"), mimic("left", -1)),
    "parallel pads": linkage().replace('multiplier="-1"', 'multiplier="0"'),
    "do not stand out": sliding(palm=box("0.3 0.3 0.3")),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_file_that_cannot_be_measured_is_refused_with_the_cause(measure, tmp_path, cause):
    with pytest.raises(GraspError, match=cause):
        measure(BAD_FILES[cause])
    assert [each.name for each in tmp_path.iterdir()] == ["hand.urdf"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--link left", "one of palm"),
        ("--joint a", "--joint left_joint"),
        ("--output hand.urdf", ".yaml"),
    ],
)
def test_a_wrong_name_is_answered_with_the_right_one(measure, flags, words):
    with pytest.raises(GraspError, match=re.escape(words)):
        measure(sliding(), *flags.split())


def test_a_file_is_replaced_only_when_it_is_named(measure, tmp_path):
    (tmp_path / "hand.yaml").write_text("mine")
    with pytest.raises(GraspError, match="exists"):
        measure(sliding())
    assert (tmp_path / "hand.yaml").read_text() == "mine"
    assert measure(sliding(), "--output", "hand.yaml").max_opening == 0.06
