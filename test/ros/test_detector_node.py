"""The real node in its own process, over DDS."""

import select
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import yaml
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from raycast import Box, Raycaster
from rclpy.qos import qos_profile_sensor_data
from ros_harness import OUTPUTS, assert_grasps_box, messages, node_command, pose_values, running
from visualization_msgs.msg import Marker

from grasp_perception.data.messages.images import decode_color
from grasp_perception.ros.common.conversions import encode_image
from grasp_perception.ros.detector.settings import NodeSettings, StartupSettings


@pytest.fixture(scope="module")
def log(root):
    command = node_command("detector_node", "cell")
    with running([*command, "--params-file", root / "config/detector.yaml"]) as read:
        yield read


@pytest.fixture
def rig(log, make_rig):
    rig = make_rig("cell")
    rig.connect_camera()
    return rig


@pytest.mark.parametrize("yaw", [0.0, 0.9, 1.9])
@pytest.mark.parametrize("tilt", [0, 20, 40])
@pytest.mark.parametrize("distance", [0.6, 0.85, 1.1])
def test_the_best_pose_grasps_across_the_box(rig, distance, tilt, yaw):
    raycaster, box = Raycaster(distance, tilt), Box(xy=(0.06, -0.04), yaw=yaw)
    assert_grasps_box(raycaster, box, rig.ask(messages(raycaster.frame(box, noise=0.001))).poses[0])


def test_all_outputs_agree(rig, log, box_frame):
    rig.listen(*list(OUTPUTS)[1:])
    parts = messages(box_frame)
    grasps, best, details, markers, overlay, normals = (rig.ask(parts, name) for name in OUTPUTS)
    assert {m.header.frame_id for m in (grasps, best, details, overlay, normals)} == {"eye"}
    assert best.pose == grasps.poses[0]

    layout = [(f.name, {7: "<f4", 6: "<u4"}[f.datatype]) for f in details.fields]
    points = np.frombuffer(details.data, layout)
    fields = "x y z qx qy qz qw score width u v angle opening jaw id object_id"
    assert " ".join(points.dtype.names) == fields
    assert len(set(points["id"])) == len(grasps.poses) == details.width
    assert points[0].tolist()[:7] == pytest.approx(sum(pose_values(best.pose), []), abs=1e-6)

    clear, *hands = markers.markers
    assert clear.action == Marker.DELETEALL
    assert [hand.pose for hand in hands] == list(grasps.poses)
    assert all(hand.lifetime.sec and hand.ns != clear.ns for hand in hands)
    assert 0 < (decode_color(overlay) != box_frame.color).mean() < 0.05
    assert decode_color(normals)[10, 10, 2] > 230

    health = rig.until(lambda: rig.status("grasps: "), lambda: rig.send(parts))
    assert health.level == DiagnosticStatus.OK
    assert {"rate_hz", "latency_ms"} <= {value.key for value in health.values}
    assert f"on device {health.hardware_id}" in log()


def test_an_empty_table_is_answered_and_clears_the_markers(rig, box_frame):
    rig.listen("best_grasp", "markers")
    rig.ask(messages(box_frame), "best_grasp")
    empty = messages(Raycaster().frame(wood=True))
    assert not rig.ask(empty).poses
    assert [marker.action for marker in rig.ask(empty, "markers").markers] == [Marker.DELETEALL]
    assert not rig.answer("best_grasp", empty)


@pytest.mark.parametrize("qos", [qos_profile_sensor_data, 10], ids=["best_effort", "reliable"])
def test_no_frame_is_lost_in_transport(log, make_rig, box_frame, qos):
    rig = make_rig("cell")
    rig.connect_camera(qos)
    expected = rig.ask(messages(box_frame)).poses
    rig.until(
        lambda: rig.received["diagnostics"][1:]
    )  # by now the node has matched this camera's QoS
    for parts in (messages(box_frame) for _ in range(10)):
        rig.send(parts)
        assert rig.until(lambda parts=parts: rig.answer("grasps", parts)).poses == expected


def test_a_burst_is_answered_with_its_newest_frame(rig, box_frame):
    rig.ask(messages(box_frame))
    burst = [messages(box_frame) for _ in range(40)]
    for parts in burst:
        rig.send(parts)
    rig.until(lambda: rig.answer("grasps", burst[-1]))
    assert not all(rig.answer("grasps", parts) for parts in burst)


def test_float_depth_and_bgr_color_give_the_grasp(rig, box_frame):
    parts = messages(box_frame)
    parts["color"] = encode_image(box_frame.color[..., ::-1], "bgr8", parts["color"].header)
    parts["depth"] = encode_image(box_frame.depth, "32FC1", parts["depth"].header)
    assert_grasps_box(Raycaster(), Box(), rig.ask(parts).poses[0])


def test_empty_headers_get_a_stamp_and_a_frame(rig, box_frame):
    parts = messages(box_frame)
    for message in parts.values():
        message.header.stamp, message.header.frame_id = Time(), ""
    before = rig.get_clock().now().to_msg().sec
    fresh = rig.until(
        lambda: [m for m in rig.received["grasps"] if m.header.stamp.sec >= before],
        lambda: rig.send(parts),
    )
    assert fresh[0].header.frame_id == "camera_rgb_optical_frame"


@pytest.mark.parametrize(
    ("part", "changes", "cause"),
    [
        ("color", {"encoding": "cmyk"}, "encoding 'cmyk'"),
        ("color", {"height": 500}, "color image is broken"),
        ("info", {"k": [0.0] * 9}, "no calibration: the focal length"),
        ("info", {"k": np.array([525, 0, 0, 0, 525, 0, 319.5, 239.5, 1])}, "transposed"),
        ("color", {"width": 20000}, "too large"),
        ("depth", {"width": 400}, "400x480 but color is 640x480"),
        ("depth", {"data": bytes([1, 0] * 640 * 480)}, "units"),
    ],
)
def test_a_bad_frame_is_explained_once_and_the_next_is_answered(
    rig, log, box_frame, part, changes, cause
):
    bad = messages(box_frame)
    for name, value in changes.items():
        setattr(bad[part], name, value)
    assert rig.until(lambda: rig.status(cause), lambda: rig.send(bad)).level == b"\x02"
    assert rig.ask(messages(box_frame)).poses
    assert log().count(cause) == 1


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"weights": "absent"}, "no such weights file"),
        ({"gripper": "'~robot/hand.yaml'"}, "~robot"),
        ({"min_score": 3}, "min_score"),
        ({"camera": "kinect"}, "kinect_v1, kinect_v2"),
    ],
)
def test_a_bad_parameter_ends_the_node_with_one_message(parameters, cause):
    command = node_command("detector_node", "refused", **parameters)
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert cause in line


def test_the_parameter_file_holds_every_default(root):
    written = yaml.safe_load((root / "config/detector.yaml").read_text())["/**"]["ros__parameters"]
    defaults = NodeSettings().model_dump(mode="json") | StartupSettings().model_dump()
    assert written == {name: "" if value is None else value for name, value in defaults.items()}


def test_a_gripper_and_a_workspace_are_parameters(make_rig, start):
    raycaster, boxes = Raycaster(), (Box(xy=(-0.15, 0)), Box((0.16, 0.1, 0.06), (0.15, 0)))
    settings = {"gripper": "robotiq_2f140", "workspace": [0.0, -1.0, 0.0, 1.0, 1.0, 2.0]}
    rig = make_rig("boxed")
    start("boxed", **settings)
    rig.connect_camera()
    poses = rig.ask(messages(raycaster.frame(*boxes))).poses
    assert_grasps_box(raycaster, boxes[1], poses[0])
    assert all(pose.position.x > 0 for pose in poses)


STALLED = """
import os, signal, rclpy
from ros_harness import OUTPUTS, HarnessNode
rclpy.init()
rig = HarnessNode("cell")
rig.listen(*OUTPUTS)
rig.until(lambda: all(rig.received[name] for name in OUTPUTS))
print(flush=True)
os.kill(os.getpid(), signal.SIGSTOP)
"""


def test_a_frozen_subscriber_to_every_output_costs_no_frame(rig, root, box_frame):
    command = [sys.executable, "-c", STALLED]
    with subprocess.Popen(command, cwd=root / "test", stdout=subprocess.PIPE) as stalled:
        try:
            frozen = partial(select.select, [stalled.stdout], [], [], 0)
            rig.until(lambda: frozen()[0], lambda: rig.send(messages(box_frame)))
            for parts in (messages(box_frame) for _ in range(15)):
                rig.send(parts)
                assert rig.until(partial(rig.answer, "grasps", parts)).poses
            assert stalled.poll() is None
        finally:
            stalled.kill()
