"""Each preset, on a fake camera with its driver's topics, encodings, sizes, frames and stamps."""

from dataclasses import dataclass, field, replace
from functools import cache

import cv2
import numpy as np
import pytest
from driver_messages import (
    BOX,
    color_message,
    depth_message,
    header,
    info_message,
    pinhole,
    render_box,
    zstd,
)
from raycast import Raycaster
from rclpy.qos import QoSProfile, qos_profile_sensor_data, qos_profile_system_default
from ros_harness import INPUTS, assert_grasps_box, messages, pose_values
from rosgraph_msgs.msg import Clock

from grasp_perception import Camera
from grasp_perception.data.messages.presets import preset_names, read_preset
from grasp_perception.ros.common.rviz import choose_setup

render_box = cache(render_box)


@dataclass(frozen=True)
class Driver:
    topics: str  # color, depth, and their calibrations
    camera: Camera
    frames: tuple  # of color, its calibration, and depth
    encodings: tuple = ("rgb8", "16UC1")
    lag: float | None = 0.0  # of color's stamp behind depth's; None where it is zero
    qos: QoSProfile | int = 1
    info: dict = field(default_factory=dict)
    lens: Camera | None = None  # the depth camera's, where depth is not registered

    def parts(self, stamp):
        color, depth = self.pictures()
        parts = {
            "color": color_message(color, self.encodings[0]),
            "depth": depth_message(depth, self.encodings[1]),
            "info": info_message(self.camera, **self.info),
            "depth_info": info_message(self.lens or self.camera, **self.info),
        }
        color_stamp = 0 if self.lag is None else stamp - self.lag
        parts["color"].header = header(color_stamp, self.frames[0])
        parts["info"].header = header(color_stamp, self.frames[1])
        parts["depth"].header = parts["depth_info"].header = header(stamp, self.frames[2])
        return parts

    def pictures(self):
        """Traced small and enlarged, which is much quicker."""

        def enlarged(camera, which, aside=0.0):
            small = camera.scaled(*[320 / camera.width] * 2)
            size = camera.width, camera.height
            image = render_box(small, aside=aside)[which]
            return cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)

        depth = enlarged(self.lens, 1, -0.025) if self.lens else enlarged(self.camera, 1)
        return enlarged(self.camera, 0), depth


VGA, OPTICAL = pinhole(640, 480), ("camera_color_optical_frame",) * 3
DRIVERS = {
    "kinect_v1": Driver(
        "kinect/image_raw kinect/depth/image_raw kinect/camera_info kinect/depth/camera_info",
        Camera(640, 480, 526.6, 526.6, 318.5, 241.2, (0.103, -0.186, 0, 0, 0)),
        ("", "kinect_rgb", "kinect_depth"),
        lag=None,
        qos=10,
        info={"distortion_model": ""},
        lens=Camera(640, 480, 587.0, 587.0, 317.4, 234.3),
    ),
    "kinect_v2": Driver(
        "kinect2/qhd/image_color_rect kinect2/qhd/image_depth_rect kinect2/qhd/camera_info",
        pinhole(960, 540, 540),
        ("kinect2_rgb_optical_frame",) * 3,
        ("bgr8", "16UC1"),
        qos=2,
        info={"d": [0.05, -0.06, 0.0, 0.0, 0.01]},
    ),
    "azure_kinect": Driver(
        "rgb/image_raw depth_to_rgb/image_raw rgb/camera_info depth_to_rgb/camera_info",
        replace(pinhole(2048, 1536, 975), distortion=(0.5, -2.6, 0, 0, 1.5, 0.38, -2.4, 1.4)),
        ("rgb_camera_link",) * 3,
        ("bgra8", "16UC1"),
        lag=0.0002,
        info={"distortion_model": "rational_polynomial"},
    ),
    "xtion": Driver(
        "camera/rgb/image_raw camera/depth/image camera/rgb/camera_info camera/depth/camera_info",
        VGA,
        ("camera_rgb_optical_frame",) * 3,
        ("rgb8", "32FC1"),
        lag=0.014,
    ),
    "realsense": Driver(
        "camera/camera/color/image_raw camera/camera/aligned_depth_to_color/image_raw "
        "camera/camera/color/camera_info camera/camera/aligned_depth_to_color/camera_info",
        pinhole(1280, 720, 910),
        OPTICAL,
        qos=qos_profile_system_default,
    ),
    "orbbec": Driver(
        "camera/color/image_raw camera/depth/image_raw camera/color/camera_info "
        "camera/depth/camera_info",
        replace(pinhole(1280, 720, 690), distortion=(0.07, -0.1, 0, 0, 0.04, 0, 0, 0)),
        OPTICAL,
        lag=-0.006,
        qos=10,
    ),
    "zed": Driver(
        "zed/zed_node/rgb/color/rect/image zed/zed_node/depth/depth_registered "
        "zed/zed_node/rgb/color/rect/camera_info zed/zed_node/depth/camera_info",
        pinhole(1280, 720, 530),
        ("zed_left_camera_frame_optical",) * 3,
        ("bgra8", "32FC1"),
        qos=10,
        info={"distortion_model": "rational_polynomial", "d": [0.0] * 8},
    ),
    "oak": Driver(
        "oak/rgb/image_rect oak/stereo/image_raw oak/rgb/camera_info oak/stereo/camera_info",
        pinhole(1280, 720, 1030),
        ("oak_rgb_camera_optical_frame",) * 3,
        ("bgr8", "16UC1"),
        lag=0.012,
        qos=10,
        info={
            "distortion_model": "rational_polynomial",
            "d": [0.5, -2.6, 0.0, 0.0, 1.5, 0.38, -2.4, 1.4],
        },
    ),
    "zivid": Driver(
        "color/image_color depth/image color/camera_info depth/camera_info",
        replace(pinhole(1224, 1024, 1240), distortion=(-0.08, 0.12, 0, 0, -0.05)),
        ("zivid_optical_frame",) * 3,
        ("rgba8", "32FC1"),
        qos=10,
    ),
    "isaac_sim": Driver(
        "rgb depth camera_info",
        pinhole(1280, 720, 1100),
        ("sim_camera",) * 3,
        ("rgb8", "32FC1"),
        qos=10,
    ),
    "gazebo": Driver(
        "rgbd_camera/image rgbd_camera/depth_image rgbd_camera/camera_info",
        pinhole(320, 240, 277),
        ("rgbd_camera/link/rgbd_camera",) * 3,
        ("rgb8", "32FC1"),
        qos=10,
    ),
}
DRIVERS["oak_v3"] = replace(
    DRIVERS["oak"],
    topics=DRIVERS["oak"].topics.replace("image_rect", "image_raw"),
    camera=pinhole(640, 400, 515),
)


def connect(rig, parts, topics, qos=10):
    """Create publishers and return the messages that have one. Some drivers lack depth's info."""
    named = dict(zip(parts, topics, strict=False))
    rig.connect_camera(qos, {name: (type(parts[name]), topic) for name, topic in named.items()})
    return {name: parts[name] for name in named}


def assert_cloud_shows_grasp(cloud, grasps):
    """Assert that the cloud is in the grasps' frame, and has points at the best grasp."""
    assert cloud.header == grasps.header
    points = np.frombuffer(cloud.data, "<f4").reshape(-1, 4)[:, :3]
    assert np.nanmin(np.linalg.norm(points - pose_values(grasps.poses[0])[0], axis=1)) < 0.03


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_gives_the_grasp_from_its_driver(make_rig, start, name):
    rig, driver = make_rig(name), DRIVERS[name]
    node = start(name, camera=name)
    rig.listen("cloud")
    parts = connect(rig, driver.parts(50.5), driver.topics.split(), driver.qos)
    answer, cloud = rig.ask(parts), rig.ask(parts, "cloud")
    assert answer.header.frame_id == driver.frames[1]
    assert_cloud_shows_grasp(cloud, answer)
    assert choose_setup(read_preset(name)) == (answer.header.frame_id, True)  # RViz needs no TF
    assert_grasps_box(Raycaster(), BOX, answer.poses[0])
    assert rig.until(lambda: rig.status("grasps: ")).level == b"\x00"
    assert node.get_parameter("use_sim_time").value == (name in ("gazebo", "isaac_sim"))


def test_a_renamed_zed_keeps_its_own_frame(make_rig, start):
    rig = make_rig("renamed")
    driver = replace(DRIVERS["zed"], frames=("top_left_camera_optical_frame",) * 3)
    start("renamed", camera="zed")
    answer = rig.ask(connect(rig, driver.parts(50.5), driver.topics.split()))
    assert answer.header.frame_id == driver.frames[0]


def test_a_wrong_matrix_is_refused_on_diagnostics_until_it_is_skipped(make_rig, start, small_frame):
    rig, lens = make_rig("refused"), replace(small_frame.camera, cx=159.5, cy=119.5)
    start("refused")
    rig.connect_camera()
    assert rig.ask(messages(small_frame)).poses
    wrong = replace(small_frame, camera=lens)
    assert not rig.ask(messages(wrong)).poses
    status = rig.until(lambda: rig.status("another image size"))
    assert "image_size" in {each.key: each.value for each in status.values}["reason"]
    assert rig.set(skip_checks=["image_size"]).successful
    assert rig.ask(messages(wrong)).poses


def test_a_parameter_overrides_the_preset(start):
    node = start("own", camera="gazebo", color_topic="mine", use_sim_time=False)
    names = "color_topic", "depth_topic", "use_sim_time"
    assert [node.get_parameter(n).value for n in names] == [
        "mine",
        "rgbd_camera/depth_image",
        False,
    ]


def test_compressed_topics_are_found_and_matched(make_rig, start, small_raycaster, small_frame):
    rig = make_rig("packed")
    start("packed")
    parts = {
        "color": color_message(small_frame.color, "jpeg"),
        "depth": depth_message(small_frame.depth, "16UC1; compressedDepth png"),
        "info": info_message(small_frame.camera),
    }
    endings = "/compressed", "/compressedDepth", ""
    topics = [topic + end for (_, topic), end in zip(INPUTS.values(), endings, strict=True)]
    rig.listen("cloud")
    answer = rig.ask(connect(rig, parts, topics, qos_profile_sensor_data))
    assert np.hypot(*pose_values(answer.poses[0])[0][:2]) < 0.04
    assert_cloud_shows_grasp(rig.ask(parts, "cloud"), answer)


@pytest.mark.parametrize("named", ["", "/zstd"], ids=["found", "named"])
def test_the_zstd_transport_gives_the_same_grasps(make_rig, start, small_frame, named):
    rig, plain = make_rig("zstd"), messages(small_frame)
    color, depth, info = (topic for _, topic in INPUTS.values())
    start("zstd", color_topic=color + named, depth_topic=depth + named)
    parts = {"color": zstd(plain["color"]), "depth": zstd(plain["depth"]), "info": plain["info"]}
    poses = rig.ask(connect(rig, parts, [f"{color}/zstd", f"{depth}/zstd", info])).poses
    other = make_rig("plain")
    start("plain")
    other.connect_camera()
    assert poses
    assert poses == other.ask(plain).poses


def test_simulated_time_may_jump_back(make_rig, start, small_frame):
    rig = make_rig("looped")
    node = start("looped", use_sim_time=True, on_demand=True)
    rig.connect_camera(topics=INPUTS | {"clock": (Clock, "/clock")})
    for second in (900, 901, 3, 4):
        parts = messages(small_frame)
        for message in parts.values():
            message.header.stamp.sec = second
        parts["clock"] = Clock(clock=header(second).stamp)
        rig.until(
            lambda second=second: node.get_clock().now().nanoseconds == second * 10**9,
            lambda parts=parts: rig.send({"clock": parts["clock"]}),
            period=0.05,
        )
        reply = rig.trigger("detect", lambda parts=parts: rig.send(parts))
        assert f'"stamp": {second}.0' in reply.message
