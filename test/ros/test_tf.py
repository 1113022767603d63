"""`target_frame` and the other TF features. All but the first test need upstream's tf2."""

import numpy as np
import pytest
from driver_messages import BOX, depth_message, header, info_message, pinhole, render_box
from raycast import Box, Raycaster
from ros_harness import (
    INPUTS,
    assert_grasps_box,
    make_transform,
    messages,
    messages_at,
    pose_values,
)
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo

from grasp_perception import Frame
from grasp_perception.ros.common import tf


@pytest.fixture
def tf2():
    return pytest.importorskip("tf2_ros", reason="tf2_ros is not installed")


@pytest.fixture
def rig(make_rig):
    rig = make_rig("tf")
    rig.connect_camera()
    return rig


def test_without_tf2_only_tf_is_off(rig, start, small_frame, monkeypatch):
    monkeypatch.setattr(tf, "find_spec", lambda _: None)
    start("tf", target_frame="base", publish_tf=True)
    status = rig.until(lambda: rig.status("tf2_ros"), lambda: rig.send(messages(small_frame)))
    assert status.level == b"\x01"
    rig.until(
        lambda: rig.status("no transform from 'eye' to 'base'"),
        lambda: rig.send(messages(small_frame)),
    )
    assert not rig.received["grasps"]
    assert rig.set(target_frame="/eye").successful
    assert rig.ask(messages(small_frame)).poses


def test_a_moving_camera_is_placed_at_each_frames_stamp(tf2, rig, start, small_raycaster):
    start("tf", target_frame="table", publish_tf=True)
    rig.listen("grasp_details", "overlay", "markers")
    robot, buffer = tf2.TransformBroadcaster(rig), tf2.Buffer()
    listener = tf2.TransformListener(buffer, rig)
    first = messages_at(100, small_raycaster.frame(Box()))
    status = rig.until(lambda: rig.status("no transform"), lambda: rig.send(first))
    assert status.level == b"\x01"
    assert not rig.received["grasps"]

    ids = []
    for second, aside in [(100, 0.0), (110, 0.08), (20, -0.02)]:  # then the bag loops
        parts = messages_at(second, small_raycaster.frame(Box(xy=(-aside, 0))))
        sweep = [
            make_transform(
                "table",
                "eye",
                small_raycaster.position + (aside + step, 0, 0),
                small_raycaster.rotation,
                second + step,
            )
            for step in (-0.25, 0.25)
        ]
        rig.until(
            lambda parts=parts: all(
                rig.answer(n, parts) for n in ("grasps", "grasp_details", "overlay")
            ),
            lambda parts=parts, sweep=sweep: (robot.sendTransform(sweep), rig.send(parts)),
        )
        answer = rig.answer("grasps", parts)
        position, orientation = pose_values(answer.poses[0])
        assert answer.header.frame_id == "table"
        assert rig.answer("overlay", parts).header.frame_id == "eye"
        assert np.hypot(*position[:2]) < 0.012
        assert 0 < position[2] < 0.04
        assert Rotation.from_quat(orientation).apply([0, 0, 1])[2] < -0.99
        ids.append(np.frombuffer(rig.answer("grasp_details", parts).data, "<u4")[14])
        if second == 100:
            asked = "table", "tf/grasp_detector/best_grasp", tf2.Time(seconds=second)
            rig.until(
                lambda asked=asked: buffer.can_transform(*asked),
                lambda parts=parts: rig.send(parts),
            )
            transform = buffer.lookup_transform(*asked).transform.translation
            assert [transform.x, transform.y, transform.z] == pytest.approx(position)
    assert len(set(ids)) == 1
    listener.unregister()


def test_the_workspace_may_be_in_another_frame(tf2, rig, start, small_raycaster):
    start("tf", workspace=[-0.1, -0.1, 0.0, 0.1, 0.1, 0.2], workspace_frame="tote")
    mounting = make_transform(
        "tote", "eye", small_raycaster.position - (0.11, 0, 0), small_raycaster.rotation
    )
    robot = tf2.StaticTransformBroadcaster(rig)
    robot.sendTransform(mounting)
    boxes = [Box((0.08, 0.04, 0.04), (x, 0), 1.5) for x in (-0.11, 0.11)]
    answer = rig.ask(messages(small_raycaster.frame(*boxes)))
    assert answer.header.frame_id == "eye"
    assert {np.sign(pose.position.x) for pose in answer.poses} == {1}


def test_depth_is_corrected_to_support_height_and_its_error_is_reported(
    tf2, rig, start, small_raycaster, small_frame
):
    start("tf", support_height=0.0, workspace_frame="table")
    robot = tf2.StaticTransformBroadcaster(rig)
    mounting = make_transform("table", "eye", small_raycaster.position, small_raycaster.rotation)
    robot.sendTransform(mounting)
    parts = messages(Frame(small_frame.color, small_frame.depth * 1.05, small_frame.camera))
    assert_grasps_box(small_raycaster, Box(), rig.ask(parts).poses[0])
    status = rig.until(lambda: rig.status("depth is off"), lambda: rig.send(parts))
    values = {each.key: each.value for each in status.values}
    assert float(values["depth_error_percent"]) == pytest.approx(5, abs=0.2)


def test_tf_registers_depth_ahead_of_the_offset(tf2, make_rig, start):
    rig, camera, lens = make_rig("tf"), pinhole(320, 240), pinhole(320, 240, 290)
    robot = tf2.StaticTransformBroadcaster(rig)
    robot.sendTransform(make_transform("eye", "infrared", (0.05, 0, 0)))
    node = start("tf", registered=False, depth_offset=[-0.05, 0.0, 0.0])
    node.transforms.lookup("eye", "infrared", header(0).stamp, 60)
    rig.connect_camera(topics=INPUTS | {"lens": (CameraInfo, "camera/depth/camera_info")})
    parts = messages_at(1, Frame(*render_box(camera), camera))
    parts |= {"depth": depth_message(render_box(lens, aside=0.05)[1]), "lens": info_message(lens)}
    parts["depth"].header = parts["lens"].header = header(1, "infrared")
    assert_grasps_box(Raycaster(), BOX, rig.ask(parts).poses[0])
