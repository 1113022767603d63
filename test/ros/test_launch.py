"""The installed launch files, under `ros2 launch`."""

import os
import runpy
import shutil
import subprocess

import pytest
from ros_harness import INPUTS, TIMEOUT_S, messages, running


@pytest.fixture(scope="module")
def launch():
    asked = ["ros2", "pkg", "prefix", "grasp_perception"]
    if not shutil.which("ros2") or subprocess.run(asked, capture_output=True).returncode:
        pytest.skip("needs `ros2 launch` and this package built with colcon and sourced")
    return lambda *arguments: running(["ros2", "launch", asked[-1], *arguments, "rviz:=false"])


def test_the_demo_publishes_grasps(launch, make_rig):
    rig = make_rig("")
    with launch("demo.launch.py"):
        assert rig.until(lambda: rig.received["grasps"])[0].poses


def test_the_detector_takes_its_arguments(launch, make_rig, box_frame, tmp_path):
    (tmp_path / "one.yaml").write_text("/**:\n  ros__parameters:\n    max_grasps: 1\n")
    camera, listener = make_rig("mine"), make_rig("")
    camera.connect_camera()
    with launch(
        "detector.launch.py",
        "device:=cpu",
        "on_demand:=false",
        f"params_file:={tmp_path / 'one.yaml'}",
        "color_topic:=/mine/camera/rgb/image_raw",
        "depth_topic:=/mine/camera/depth_registered/image_raw",
        "camera_info_topic:=/mine/camera/rgb/camera_info",
    ) as log:
        received = listener.until(
            lambda: listener.received["grasps"], lambda: camera.send(messages(box_frame))
        )
        assert len(received[0].poses) == 1
        assert "on device cpu" in log()


@pytest.mark.parametrize("file", ["detector.launch.py", "demo.launch.py"])
def test_a_parameter_file_for_another_node_gets_a_warning(launch, make_rig, tmp_path, file):
    path = tmp_path / "wrong.yaml"
    path.write_text("detector:\n  ros__parameters:\n    max_grasps: 1\n")
    with launch(file, f"params_file:={path}") as log:
        make_rig("").until(lambda: "ready: running" in log())
        assert f"ignored the parameters under /detector in {path}" in log()
        assert log().count("ignored") == 1


def test_a_camera_is_chosen_by_name(launch, make_rig, box_frame):
    rig, names = make_rig(""), ("image", "depth_image", "camera_info")
    parts = zip(INPUTS.items(), names, strict=True)
    rig.connect_camera(
        topics={part: (kind, f"rgbd_camera/{name}") for (part, (kind, _)), name in parts}
    )
    with launch("detector.launch.py", "camera:=gazebo"):
        assert rig.ask(messages(box_frame)).poses


@pytest.mark.parametrize(
    ("arguments", "view", "anchored"),
    [
        ("demo.launch.py", "grasps.rviz -f camera_rgb_optical_frame", True),
        ("demo.launch.py fixed_frame:=eye", "grasps.rviz -f eye", True),
        ("demo.launch.py target_frame:=table", "upright.rviz -f table", False),
        ("detector.launch.py camera:=kinect_v1", "grasps.rviz -f kinect_rgb", True),
    ],
)
def test_rviz_opens_in_the_frame_of_the_poses(launch, arguments, view, anchored):
    """The prefix prints each command, with its DDS profile, in place of running it."""
    if subprocess.run(["ros2", "pkg", "prefix", "rviz2"], capture_output=True).returncode:
        pytest.skip("needs rviz2")
    prefix = "sh -c 'echo $FASTRTPS_DEFAULT_PROFILES_FILE $FASTDDS_DEFAULT_PROFILES_FILE $@"
    prefix += "; sleep 1' -"
    command = ["ros2", "launch", "--launch-prefix", prefix, "-a", "grasp_perception"]
    lines = subprocess.check_output(command + arguments.split(), text=True, timeout=TIMEOUT_S)
    commands = [
        line for line in lines.splitlines() if "--ros-args" in line and "[ERROR]" not in line
    ]
    assert any(view in line for line in commands)
    assert any("static_transform_publisher" in line for line in commands) == anchored
    assert all("fastdds_large_images.xml" in line for line in commands)


@pytest.mark.parametrize(("distro", "name"), [("jazzy", "FASTRTPS"), ("kilted", "FASTDDS")])
@pytest.mark.parametrize("users", [None, "FASTRTPS", "FASTDDS"])
def test_the_dds_profile_has_the_distributions_name(launch, root, monkeypatch, distro, name, users):
    from launch import LaunchContext
    from launch.actions import SetEnvironmentVariable

    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if "FAST" not in k})
    os.environ["ROS_DISTRO"] = distro
    if users:
        os.environ[f"{users}_DEFAULT_PROFILES_FILE"] = "mine.xml"
    file = runpy.run_path(root / "launch/detector.launch.py")
    actions, context = file["generate_launch_description"]().entities, LaunchContext()
    next(each for each in actions if isinstance(each, SetEnvironmentVariable)).execute(context)
    profile = context.environment[f"{name}_DEFAULT_PROFILES_FILE"]
    assert profile.endswith("mine.xml" if users else "fastdds_large_images.xml")


FAKE_OAK_DRIVER = """
from launch import LaunchDescription
from launch.actions import OpaqueFunction
from launch_ros.actions import Node
from launch_ros.actions.load_composable_nodes import get_composable_node_load_request
from launch_ros.descriptions import ComposableNode

def load(context):
    node = ComposableNode(package="robot_state_publisher", plugin="RobotStatePublisher")
    print("component", *get_composable_node_load_request(node, context).remap_rules)

def generate_launch_description():
    process = Node(executable="echo", output="screen")
    return LaunchDescription([OpaqueFunction(function=load), process])
"""


def test_the_oak_driver_leaves_the_robots_description_alone(launch, root, tmp_path, monkeypatch):
    index, share = "ament_index/resource_index/packages", tmp_path / "share"
    files = {f"{index}/depthai_ros_driver": ""}
    files["depthai_ros_driver/launch/camera.launch.py"] = FAKE_OAK_DRIVER
    for name, text in files.items():
        (share / name).parent.mkdir(parents=True)
        (share / name).write_text(text)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path), prepend=os.pathsep)
    command = ["ros2", "launch", root / "launch/oak.launch.py"]
    printed = subprocess.check_output(command, text=True, timeout=TIMEOUT_S)
    assert "component robot_description:=oak_description" in printed
    assert "-r robot_description:=oak_description" in printed
