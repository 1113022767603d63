"""Each cause of silence is named on /diagnostics, and its cure ends it."""

import pytest
import rclpy
from geometry_msgs.msg import PoseArray
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from rig import INPUTS, messages
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from spellings import color_message, header

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def told(rig, text, parts=None):
    status = rig.until(lambda: rig.status(text), lambda: rig.send(parts or {}), period=0.05)
    assert status.level != b"\x00"
    return status.message


def test_a_camera_from_absent_to_stopped(make_rig, start, small_frame, capfd):
    rig, parts = make_rig("quiet"), messages(small_frame)
    start("quiet", silence_timeout=0.3)
    assert "no publisher" in told(rig, "no images on /quiet/camera/rgb/image_raw")
    rig.plug_in(LATCHED)
    told(rig, "it has a publisher, but nothing arrives")
    info = {"info": parts.pop("info")}
    told(rig, "no calibration on /quiet/camera/rgb/camera_info", parts)
    rig.send(info)
    assert rig.ask(parts).poses
    parts["color"].header = header(parts["depth"].header.stamp.sec - 2)
    told(rig, "the gap is 2.000 s", parts)
    told(rig, "the camera stopped")
    rig.unplug()
    told(rig, "its publisher is gone")
    assert "the gap is 2.000 s" in capfd.readouterr().err


def test_similar_topics_and_their_camera_are_named(make_rig, start):
    rig = make_rig("other")
    start("other", silence_timeout=0.1)
    rig.create_publisher(CameraInfo, "kinect/camera_info", 1)
    for topic in ("kinect/image_raw", "kinect/depth/image_raw"):
        rig.create_publisher(Image, topic, 1)
    assert "/other/kinect/depth/image_raw" in told(rig, "camera:=kinect_v1")


def test_a_topic_of_another_type_is_named_or_followed(start, make_rig, small_frame):
    rig, parts, context = make_rig("cloudy"), messages(small_frame), rclpy.Context()
    rclpy.init(context=context, signal_handler_options=SignalHandlerOptions.NO)
    driver = rclpy.create_node("driver", namespace="cloudy", context=context)
    cloud = driver.create_publisher(PointCloud2, "odd", 1)
    start("cloudy", silence_timeout=0.1, color_topic="odd")
    told(rig, "it carries sensor_msgs/msg/PointCloud2")

    driver.destroy_publisher(cloud)
    jpegs, jpeg = (
        driver.create_publisher(CompressedImage, "odd", 1),
        color_message(small_frame.color, "jpeg"),
    )
    jpeg.header = parts.pop("color").header
    rig.plug_in()
    rig.until(lambda: rig.heard["grasps"], lambda: (jpegs.publish(jpeg), rig.send(parts)))
    driver.destroy_node()
    rclpy.shutdown(context=context)


def test_incompatible_qos_is_named_in_both_directions(make_rig, start, small_frame):
    rig, parts = make_rig("strict"), messages(small_frame)
    start("strict", silence_timeout=0.3, reliability="reliable")
    rig.plug_in(qos_profile_sensor_data)
    told(rig, "incompatible QoS: its publisher is best-effort")
    rig.unplug()
    rig.plug_in()
    rig.create_subscription(PoseArray, "grasp_detector/grasps", print, LATCHED)
    told(
        rig, "incompatible QoS: the node rig hears nothing on /strict/grasp_detector/grasps", parts
    )


@pytest.mark.parametrize("registered", ["", True])
def test_unregistered_depth_is_refused_unless_vouched_for(make_rig, start, small_frame, registered):
    rig, parts = make_rig("apart"), messages(small_frame)
    start("apart", depth_topic="depth", registered=registered)
    rig.plug_in(topics=INPUTS | {"depth": (Image, "depth")})
    parts["depth"].header.frame_id = "infrared"
    if registered:
        assert rig.ask(parts).poses
    else:
        assert "'infrared'" in told(rig, "unregistered depth", parts)
        assert not rig.heard["grasps"]


def test_on_demand_a_mended_parameter_ends_the_complaint(make_rig, start, small_frame):
    rig, parts = make_rig("mended"), messages(small_frame)
    start("mended", target_frame="nowhere", tf_timeout=0)
    rig.plug_in()
    told(rig, "no transform", parts)
    assert rig.set(on_demand=True, target_frame="").successful
    rig.until(lambda: rig.status("idle"), lambda: rig.send(parts))


def test_a_misspelled_parameter_is_named(start, capfd):
    start("typo", minscore=0.5, robot_description="another node's")
    log = capfd.readouterr().err
    assert "ignored the parameter minscore. Did you mean min_score?" in log
    assert log.count("ignored") == 1
