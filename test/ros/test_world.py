"""Gravity, several views and a target in another frame, through upstream's tf2."""

from dataclasses import replace

import numpy as np
import pytest
from driver_messages import header
from geometry_msgs.msg import Point, PointStamped
from raycast import Box
from ros_harness import INPUTS, make_transform, messages, messages_at
from scipy.spatial.transform import Rotation

from grasp_perception import GraspError, GraspSession

tf2 = pytest.importorskip("tf2_ros", reason="tf2_ros is not installed")


@pytest.fixture
def rig(make_rig):
    rig = make_rig("world")
    rig.connect_camera()
    return rig


@pytest.fixture
def detected(monkeypatch):
    """The scenes that the node's pipeline has built."""
    scenes, update = [], GraspSession.update

    def recording(*arguments, **named):
        scenes.append((grasps := update(*arguments, **named)).scene)
        return grasps

    monkeypatch.setattr(GraspSession, "update", recording)
    return scenes


def mount(rig, node, *links):
    """Publish static transforms, and wait until the node has them."""
    tf2.StaticTransformBroadcaster(rig).sendTransform(list(links))
    last = links[-1].header.frame_id, links[-1].child_frame_id, header(0).stamp
    rig.until(lambda: node.transforms.lookup_now(*last) is not None)


@pytest.mark.parametrize(
    ("parent", "parameters", "known"),
    [
        ("base_link", {}, True),
        ("cell", {"target_frame": "cell"}, True),
        ("cell", {"world_frame": "cell"}, True),
        ("cell", {}, False),
        ("base_link", {"world_frame": "none"}, False),
    ],
)
def test_gravity_comes_from_a_named_or_usual_frame(
    rig, start, detected, small_raycaster, small_frame, parent, parameters, known
):
    node = start("world", **parameters)
    mount(
        rig, node, make_transform(parent, "eye", small_raycaster.position, small_raycaster.rotation)
    )
    assert rig.ask(messages(small_frame)).poses
    values = {each.key: each.value for each in rig.until(lambda: rig.status("grasps: ")).values}
    assert values["gravity"] == (parent if known else "estimated")
    if known:
        assert detected[-1].frame.pose[:3, 3] == pytest.approx(small_raycaster.position)
        assert detected[-1].frame.up == pytest.approx(small_raycaster.rotation.as_matrix()[2])


@pytest.mark.parametrize(("position", "roll"), [((0, 0, 1), 0), ((0, 0, 1), 150), ((0, 0, 0), 290)])
def test_a_frame_that_is_no_world_does_not_give_gravity(
    rig, start, detected, small_frame, position, roll
):
    node = start("world", target_frame="tool")
    rotation = Rotation.from_euler("x", roll, degrees=True)
    mount(rig, node, make_transform("tool", "eye", position, rotation))
    assert rig.ask(messages(small_frame)).poses
    assert detected[-1].frame.up is None


@pytest.mark.parametrize("parameter", ["target_frame", "world_frame"])
def test_an_inverted_camera_pose_is_refused_until_it_is_skipped(
    rig, start, small_raycaster, small_frame, parameter
):
    node = start("world", **{parameter: "base_link"})
    rotation = small_raycaster.rotation.inv()
    position = -rotation.apply(small_raycaster.position)
    mount(rig, node, make_transform("base_link", "eye", position, rotation))
    assert not rig.ask(messages(small_frame)).poses
    assert rig.until(lambda: rig.status("pose is inverted"))
    assert rig.set(skip_checks="gravity").successful
    rig.until(
        lambda: "inverted" not in rig.status("").message, lambda: rig.ask(messages(small_frame))
    )


def test_a_missing_world_frame_is_a_warning(rig, start, small_frame):
    start("world", world_frame="nowhere", tf_timeout=0)
    assert rig.ask(messages(small_frame)).poses
    assert rig.until(lambda: rig.status("gravity is estimated")).level == b"\x01"


def opposite(raycaster, box):
    """Return the position, the rotation and the frame of a camera on the table's other side."""
    half_turn = Rotation.from_euler("z", np.pi)
    seen = replace(box, xy=(-box.xy[0], -box.xy[1]))
    return (
        half_turn.apply(raycaster.position),
        half_turn * raycaster.rotation,
        raycaster.frame(seen),
    )


def test_a_second_camera_adds_its_view_where_it_agrees(
    rig, make_rig, start, detected, small_raycaster, small_frame
):
    node, second = start("world", other_cameras="/right"), make_rig("right")
    second.connect_camera()
    position, rotation, _ = opposite(small_raycaster, Box())
    mount(
        rig,
        node,
        make_transform("world", "eye", small_raycaster.position, small_raycaster.rotation),
        make_transform("world", "other_eye", position, rotation),
    )
    assert rig.ask(messages(small_frame)).poses
    assert rig.until(lambda: rig.status("the camera /right is left out")).level == b"\x01"

    def void_shares():
        rig.ask(messages(small_frame))
        return [round(np.isnan(view.measured).mean(), 1) > 0 for view in detected[-1].others]

    for box, void in ((Box(), False), (Box(xy=(0.1, 0)), True)):
        parts = messages(opposite(small_raycaster, box)[2])
        for message in parts.values():
            message.header.frame_id = "other_eye"
        rig.until(
            lambda void=void: void_shares() == [void],
            lambda parts=parts: second.send(parts),
        )


def test_a_second_camera_needs_its_own_topics(start):
    with pytest.raises(GraspError, match="other_cameras: '/right': its depth_topic is the first"):
        start("world", depth_topic=f"/{INPUTS['depth'][1]}", other_cameras="/right")


def test_a_wrist_camera_remembers_its_last_views(
    rig, start, detected, small_raycaster, small_frame
):
    start("world", target_frame="base", recent_views=2)
    robot = tf2.TransformBroadcaster(rig)
    here = small_raycaster.position, small_raycaster.rotation, small_frame

    def views_at(second, position, rotation, frame):
        parts, link = messages_at(second, frame), ("base", "eye", position, rotation, second)
        rig.until(
            lambda: rig.answer("grasps", parts),
            lambda: (robot.sendTransform(make_transform(*link)), rig.send(parts)),
        )
        return len(detected[-1].others)

    assert [views_at(100, *here), views_at(101, *here)] == [0, 0]
    assert views_at(102, *opposite(small_raycaster, Box())) == 1
    assert rig.set(max_view_age=0.001).successful
    assert views_at(103, *here) == 0


def test_a_target_may_be_in_any_frame(rig, start, small_raycaster):
    node = start("world")
    mount(
        rig, node, make_transform("tote", "eye", small_raycaster.position, small_raycaster.rotation)
    )
    rig.connect_camera(topics={"target": (PointStamped, "grasp_detector/target")})
    frame = small_raycaster.frame(*(Box((0.08, 0.04, 0.04), (x, 0), 1.5) for x in (-0.11, 0.11)))
    for name, x, sides in (("tote", 0.11, {1}), ("moon", 0.11, set()), ("tote", -0.11, {-1})):
        target = PointStamped(header=header(0, name), point=Point(x=x, z=0.02))
        rig.until(
            lambda s=sides: {np.sign(p.position.x) for p in rig.ask(messages(frame)).poses} == s,
            lambda target=target: rig.send({"target": target}),
        )
