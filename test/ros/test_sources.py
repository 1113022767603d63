"""Point clouds, depth alone, infrared images and triggered cameras, over DDS."""

import json

import numpy as np
import pytest
from cloud_samples import cloud_of
from driver_messages import apart, cloud_message, color_message, header, raw
from raycast import Box
from ros_harness import INPUTS, assert_grasps_box, messages, pose_values
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from grasp_perception import Frame
from grasp_perception.data.folder import depth_to_millimeters


def as_cloud(frame, second):
    """Return the cloud of the depth that `messages` sends, as the stream that has the stamp."""
    rounded = Frame(frame.color, depth_to_millimeters(frame.depth), frame.camera)
    cloud = cloud_message(cloud_of(rounded), frame.color)
    cloud.header = header(second)
    return {"depth": cloud}


@pytest.fixture
def cloud_rig(make_rig, start):
    rig = make_rig("points")
    start("points", cloud_topic="cloud", silence_timeout=0.3)
    rig.connect_camera(topics={"depth": (PointCloud2, "cloud")})
    return rig


def test_a_cloud_gives_the_top_grasp_of_its_images(cloud_rig, make_rig, start, box_frame):
    images = make_rig("images")
    start("images")
    images.connect_camera()
    answers = cloud_rig.ask(as_cloud(box_frame, 7)), images.ask(messages(box_frame))
    millimeters, degrees = apart(*(pose_values(answer.poses[0]) for answer in answers))
    print(f"the cloud's top grasp is {millimeters:.2f} mm and {degrees:.2f}° from the images'")
    assert millimeters < 2
    assert degrees < 2
    assert answers[0].header.frame_id == "eye"


def test_bad_clouds_are_refused_and_the_next_is_answered(cloud_rig, small_frame):
    rig = cloud_rig
    rig.until(lambda: rig.status("no clouds on /points/cloud: it has a publisher"))
    for second, (field, value, cause) in enumerate(
        [
            ("width", 161, "the cloud is broken"),
            ("width", 0, "the cloud is empty"),
            ("width", 2**20, "the cloud is too large"),
            ("data", b"\xff" * 32 * 160 * 120, "are NaN"),
        ],
        start=10,
    ):
        bad = as_cloud(small_frame, 1)
        setattr(bad["depth"], field, value)
        status = rig.until(lambda c=cause: rig.status(c), lambda b=bad: rig.send(b), 0.05)
        assert status.level == b"\x02"
        assert rig.ask(as_cloud(small_frame, second)).poses
    assert not rig.answer("grasps", bad)


@pytest.mark.parametrize("info", ["camera/rgb/camera_info", "camera/depth/camera_info"])
def test_depth_alone_takes_either_calibration(make_rig, start, small_raycaster, small_frame, info):
    rig, parts = make_rig("blind"), messages(small_frame)
    start("blind", color_topic="none")
    rig.connect_camera(topics={"depth": INPUTS["depth"], "info": (CameraInfo, info)})
    del parts["color"]
    assert_grasps_box(small_raycaster, Box(), rig.ask(parts).poses[0])
    assert rig.until(lambda: rig.status("grasps: ")).level == b"\x00"
    parts["depth"].header.frame_id = "infrared"
    rig.until(lambda: rig.status("no calibration is for the depth's"), lambda: rig.send(parts))


def test_depth_is_used_alone_with_a_warning_until_color_comes(make_rig, start, small_frame):
    rig, parts = make_rig("late"), messages(small_frame)
    node = start("late", silence_timeout=0.3)
    rig.connect_camera(topics={name: INPUTS[name] for name in ("depth", "info")})
    del parts["color"]
    assert rig.ask(parts).poses
    status = rig.until(lambda: rig.status("uses depth alone"), lambda: rig.send(parts), 0.05)
    assert status.level == b"\x01"
    assert "no images on /late/camera/rgb/image_raw" in status.message
    rig.connect_camera(topics={"color": INPUTS["color"]})
    rig.until(
        lambda: hasattr(node._inputs.newest().capture, "color"),
        lambda: rig.send(messages(small_frame)),
    )


@pytest.mark.parametrize("encoding", ["mono8", "16UC1"])
def test_gray_or_infrared_takes_the_place_of_color(
    make_rig, start, small_raycaster, small_frame, encoding
):
    rig, parts = make_rig("gray"), messages(small_frame)
    start("gray", color_topic="image_ir")
    rig.connect_camera(topics=INPUTS | {"color": (Image, "image_ir")})
    ten_bits = raw(small_frame.color[..., 1] * np.uint16(4), encoding)
    image = color_message(small_frame.color, encoding) if encoding == "mono8" else ten_bits
    image.header = parts["color"].header
    assert_grasps_box(small_raycaster, Box(), rig.ask(parts | {"color": image}).poses[0])


def test_a_triggered_camera_may_capture_before_the_call(make_rig, start, small_frame):
    rig, parts = make_rig("trigger"), messages(small_frame)
    node = start("trigger", on_demand=True, max_frame_age=60, frame_timeout=2)
    rig.connect_camera()
    for message in parts.values():
        message.header.stamp = rig.get_clock().now().to_msg()
    rig.until(node._inputs.newest, lambda: rig.send(parts))

    assert len(json.loads(rig.trigger("detect").message)["grasps"]) > 1
    assert rig.set(max_grasps=1).successful
    assert len(json.loads(rig.trigger("detect").message)["grasps"]) == 1
    assert rig.set(max_frame_age=0.01).successful
    assert rig.trigger("detect").message.startswith("no answer in 2 s")
