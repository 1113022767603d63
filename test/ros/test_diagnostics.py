"""Each cause of missing output is named on /diagnostics, until it is corrected."""

import json

import numpy as np
import pytest
import rclpy
from driver_messages import color_message, header
from geometry_msgs.msg import Point, PointStamped, PoseArray
from raycast import Raycaster
from rcl_interfaces.msg import Log
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from ros_harness import INPUTS, messages
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2

from grasp_perception import Frame

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def wait_for_problem(rig, text, parts=None):
    """Send `parts` until a warning or an error contains `text`, and return its message."""
    status = rig.until(lambda: rig.status(text), lambda: rig.send(parts or {}), period=0.05)
    assert status.level != b"\x00"
    return status.message


def test_each_state_of_a_camera_from_absent_to_stopped_is_named(
    make_rig, start, small_frame, capfd
):
    rig, parts = make_rig("quiet"), messages(small_frame)
    start("quiet", silence_timeout=0.3)
    assert "no publisher" in wait_for_problem(rig, "no images on /quiet/camera/rgb/image_raw")
    rig.connect_camera(LATCHED)
    wait_for_problem(rig, "it has a publisher, but nothing arrives")
    info = {"info": parts.pop("info")}
    wait_for_problem(rig, "no calibration on /quiet/camera/rgb/camera_info", parts)
    rig.send(info)
    assert rig.ask(parts).poses
    parts["color"].header = header(parts["depth"].header.stamp.sec - 2)
    wait_for_problem(rig, "the gap is 2.000 s", parts)
    wait_for_problem(rig, "the camera stopped")
    rig.disconnect_camera()
    wait_for_problem(rig, "its publisher is gone")
    assert "the gap is 2.000 s" in capfd.readouterr().err


def test_similar_topics_and_their_camera_are_named(make_rig, start):
    rig = make_rig("other")
    start("other", silence_timeout=0.1)
    rig.create_publisher(CameraInfo, "kinect/camera_info", 1)
    for topic in ("kinect/image_raw", "kinect/depth/image_raw"):
        rig.create_publisher(Image, topic, 1)
    assert "/other/kinect/depth/image_raw" in wait_for_problem(rig, "camera:=kinect_v1")


def test_a_topic_of_another_type_is_named_or_followed(start, make_rig, small_frame):
    rig, parts, context = make_rig("cloudy"), messages(small_frame), rclpy.Context()
    rclpy.init(context=context, signal_handler_options=SignalHandlerOptions.NO)
    driver = rclpy.create_node("driver", namespace="cloudy", context=context)
    cloud = driver.create_publisher(PointCloud2, "odd", 1)
    start("cloudy", silence_timeout=0.1, color_topic="odd")
    wait_for_problem(rig, "it carries sensor_msgs/msg/PointCloud2")

    driver.destroy_publisher(cloud)
    jpegs, jpeg = (
        driver.create_publisher(CompressedImage, "odd", 1),
        color_message(small_frame.color, "jpeg"),
    )
    jpeg.header = parts.pop("color").header
    rig.connect_camera()
    rig.until(lambda: rig.received["grasps"], lambda: (jpegs.publish(jpeg), rig.send(parts)))
    driver.destroy_node()
    rclpy.shutdown(context=context)


@pytest.mark.parametrize(
    ("depth_topic", "remedy"),
    [("points", "set depth_topic to"), ("depth", "publish color and depth images")],
)
def test_a_camera_with_only_a_cloud_is_not_said_to_be_absent(start, make_rig, depth_topic, remedy):
    rig, context = make_rig("cloud"), rclpy.Context()
    rclpy.init(context=context, signal_handler_options=SignalHandlerOptions.NO)
    driver = rclpy.create_node("driver", namespace="cloud", context=context)
    driver.create_publisher(PointCloud2, "points", 1)
    start("cloud", silence_timeout=0.1, depth_topic=depth_topic)
    message = wait_for_problem(rig, "carries sensor_msgs/msg/PointCloud2")
    assert "/cloud/points" in message
    assert remedy in message
    assert "no publisher" not in message
    driver.destroy_node()
    rclpy.shutdown(context=context)


@pytest.mark.parametrize("on_demand", [False, True])
def test_an_empty_answer_has_its_reason(
    make_rig, start, pipeline, small_raycaster, small_frame, on_demand
):
    rig, empty = make_rig("empty"), small_raycaster.frame()
    start("empty", on_demand=on_demand)
    rig.connect_camera()
    reply = rig.trigger("detect", lambda: rig.send(messages(empty)))
    answer = json.loads(reply.message)
    assert reply.success
    assert answer["grasps"] == []
    assert answer["reason"] == pipeline.detect(empty).reason
    status = rig.until(lambda: rig.status(answer["reason"]))
    assert {value.key: value.value for value in status.values}["reason"] == answer["reason"]

    def detect():
        return json.loads(rig.trigger("detect", lambda: rig.send(messages(small_frame))).message)

    assert rig.until(lambda: (answer := detect())["grasps"] and answer)["reason"] is None
    rig.until(lambda: "no grasp" not in rig.received["diagnostics"][-1].status[0].message)


def test_a_bad_frame_clears_the_values_of_the_frame_before(make_rig, start, small_raycaster):
    rig, parts = make_rig("stale"), messages(small_raycaster.frame())
    start("stale")
    rig.connect_camera()

    def values(text):
        status = rig.until(lambda: rig.status(text), lambda: rig.send(parts))
        return [each.value for each in status.values if each.key in ("reason", "gravity", "views")]

    assert all(values("no grasp"))
    parts = messages(small_raycaster.frame())
    parts["depth"].encoding = "unknown"
    assert values("skipped a frame") == ["", "", ""]


@pytest.mark.parametrize("clicked", [False, True])
def test_a_refusal_is_a_warning_on_diagnostics_and_rosout(make_rig, start, clicked):
    rig, frame = make_rig("rays"), Raycaster().frame()
    rig.create_subscription(Log, "/rosout", rig.received["log"].append, 50)
    start("rays", device="cpu")
    rig.connect_camera(topics=INPUTS | {"target": (PointStamped, "grasp_detector/target")})
    if clicked:
        rig.send({"target": PointStamped(point=Point(z=0.8))})
        rig.until(lambda: rig.status("target"), lambda: rig.send(messages(frame)))
    rows, columns = np.indices(frame.depth.shape)
    camera = frame.camera
    slant = np.hypot((columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy)
    parts = messages(Frame(frame.color, frame.depth * np.hypot(1, slant), camera))
    (warning,) = rig.until(
        lambda: [line for line in rig.received["log"] if "each pixel's ray" in line.msg],
        lambda: rig.send(parts),
    )
    assert (warning.name, warning.level) == ("rays.grasp_detector", 30)
    assert rig.until(lambda: rig.status("each pixel's ray")).level == b"\x01"


def test_incompatible_qos_is_named_in_both_directions(make_rig, start, small_frame):
    rig, parts = make_rig("strict"), messages(small_frame)
    start("strict", silence_timeout=0.3, reliability="reliable")
    rig.connect_camera(qos_profile_sensor_data)
    wait_for_problem(rig, "incompatible QoS: its publisher is best-effort")
    rig.disconnect_camera()
    rig.connect_camera()
    rig.create_subscription(PoseArray, "grasp_detector/grasps", print, LATCHED)
    wait_for_problem(
        rig, "incompatible QoS: the node rig hears nothing on /strict/grasp_detector/grasps", parts
    )


@pytest.mark.parametrize("registered", ["", True])
def test_unregistered_depth_is_refused_unless_declared_registered(
    make_rig, start, small_frame, registered
):
    rig, parts = make_rig("apart"), messages(small_frame)
    start("apart", depth_topic="depth", registered=registered)
    rig.connect_camera(topics=INPUTS | {"depth": (Image, "depth")})
    parts["depth"].header.frame_id = "infrared"
    if registered:
        assert rig.ask(parts).poses
    else:
        assert "'infrared'" in wait_for_problem(rig, "unregistered depth", parts)
        assert not rig.received["grasps"]


def test_on_demand_a_corrected_parameter_clears_the_error(make_rig, start, small_frame):
    rig, parts = make_rig("mended"), messages(small_frame)
    start("mended", target_frame="nowhere", tf_timeout=0)
    rig.connect_camera()
    wait_for_problem(rig, "no transform", parts)
    assert rig.set(on_demand=True, target_frame="").successful
    rig.until(lambda: rig.status("idle"), lambda: rig.send(parts))


def test_a_misspelled_parameter_is_named(start, capfd):
    start("typo", minscore=0.5, robot_description="another node's")
    log = capfd.readouterr().err
    assert "ignored the parameter minscore. Did you mean min_score?" in log
    assert log.count("ignored") == 1
