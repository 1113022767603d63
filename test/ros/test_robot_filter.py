"""The robot's links are left out, by /robot_description and TF."""

from dataclasses import replace

import numpy as np
import pytest
from raycast import Box
from rclpy.qos import DurabilityPolicy, QoSProfile
from ros_harness import make_transform, messages, messages_at
from scipy.spatial.transform import Rotation
from std_msgs.msg import String
from urdf_text import box, link, urdf

from grasp_perception import read_frames
from grasp_perception.ros.common import tf

PART, ARM = Box((0.08, 0.04, 0.04), (-0.11, 0), 1.5), Box((0.08, 0.04, 0.04), (0.11, 0), 1.7)
LINKS = link("arm", box(*ARM.size)), link("table", box(2, 2, 0.001), joint="fixed")


@pytest.fixture
def rig(make_rig):
    rig = make_rig("filter")
    rig.connect_camera()
    return rig


def describe(rig, text):
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    rig.create_publisher(String, "/robot_description", latched).publish(String(data=text))


def robot_status(rig):
    reports = rig.received["diagnostics"][-1:]
    return "".join(v.value for each in reports for v in each.status[0].values if v.key == "robot")


def sides(answer):
    return {np.sign(pose.position.x) for pose in answer.poses}


def test_a_link_is_left_out_where_it_was_at_the_frames_stamp(rig, start, small_raycaster, tmp_path):
    tf2, view = pytest.importorskip("tf2_ros", reason="tf2_ros is not installed"), small_raycaster
    describe(rig, urdf(*LINKS, link("lost", box(1, 1, 1))))
    start("filter", save_folder=str(tmp_path), hold_grasps=False)
    fixed, moving = tf2.StaticTransformBroadcaster(rig), tf2.TransformBroadcaster(rig)
    camera = make_transform("base", "eye", view.position, view.rotation)
    fixed.sendTransform([camera, make_transform("base", "table", (0, 0, 0))])
    frame, turn = view.frame(PART, ARM), Rotation.from_euler("z", ARM.yaw)

    def comes_to(expected, second, states):
        """Send the frame and the link's offsets, by their stamps, until these sides get grasps."""
        parts = messages_at(second, frame)
        sweep = [make_transform("base", "arm", ARM.center + (0, y, 0), turn, t) for t, y in states]

        def is_expected():
            moving.sendTransform(sweep)
            rig.received["grasps"].clear()
            return sides(rig.ask(parts)) == expected

        assert rig.until(is_expected)
        return parts

    comes_to({-1}, 100, [(99.75, -0.2), (100.25, 0.2)])
    rig.until(
        lambda: robot_status(rig).startswith("links left out: 1. lost: no transform to 'eye'")
    )
    describe(rig, urdf(link("housing", box(1, 1, 1), joint="fixed")))  # as a camera's driver does
    comes_to({-1, 1}, 102, [(101, 0)])  # too old to tell where the link is
    parts = comes_to({-1}, 103, [(102.75, 0)])  # a little late

    assert rig.trigger("save_frame", lambda: rig.send(parts)).success
    (saved,) = read_frames(tmp_path)
    assert np.isnan(saved.depth[view.trace([PART, ARM])[3] == 1]).all()


def test_what_cannot_be_left_out_is_said_once(rig, start, small_raycaster, monkeypatch, caplog):
    monkeypatch.setattr(tf, "find_spec", lambda _: None)
    describe(rig, urdf(*LINKS, link("hand", '<mesh filename="package://absent/hand.stl"/>')))
    start("filter")
    rig.until(lambda: "hand: the mesh package://absent/hand.stl is missing" in robot_status(rig))
    for y in (0, 0.02):
        frame = small_raycaster.frame(PART, replace(ARM, xy=(0.11, y)))
        assert sides(rig.ask(messages(frame))) == {-1, 1}
    rig.until(lambda: "arm: no transform to 'eye'. tf2_ros is not installed" in robot_status(rig))
    assert [caplog.text.count(words) for words in ("hand.stl", "arm: no transform")] == [1, 1]


def test_the_filter_can_be_turned_off(rig, start):
    node = start("filter", robot_filter=False)
    rig.until(lambda: robot_status(rig) == "off")
    assert "/robot_description" not in [each.topic_name for each in node.subscriptions]
