"""Launch the detector on a running camera, with RViz."""

import os
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable, Shutdown
from launch.conditions import IfCondition
from launch_ros.actions import Node

from grasp_perception.ros.common.rviz import choose_setup
from grasp_perception.utils.text import read_yaml

CONFIG = Path(get_package_share_directory("grasp_perception")) / "config"
CAMERAS = {path.stem: path for path in (CONFIG / "cameras").glob("*.yaml")}
# Kilted renamed this variable. The distribution's own name for it comes first.
DDS_PROFILE_VARIABLES = ["FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"]
if os.environ.get("ROS_DISTRO", "") >= "kilted":
    DDS_PROFILE_VARIABLES.reverse()

# Left empty, these keep the value in the parameter file, or else the camera's.
SETTINGS = {
    "camera": f"{', '.join(sorted(CAMERAS))}, or a parameter file like theirs.",
    "color_topic": "Color, gray or infrared images, or none for depth alone.",
    "depth_topic": "Depth images.",
    "camera_info_topic": "The color camera's calibration.",
    "depth_info_topic": "The depth camera's calibration, for depth that is not registered.",
    "cloud_topic": "Point clouds, in place of the images and their calibration.",
    "optical_frame": "The camera's optical frame, if its messages name another frame.",
    "skip_checks": "The checks of the input to overrule, as a refusal names them.",
    "other_cameras": "The namespace of a second camera, and optionally a space and its name.",
    "recent_views": "How many earlier views of a wrist camera to use.",
    "max_frame_age": "For a triggered camera: how many seconds before a call its frame may be.",
    "world_frame": "A fixed TF frame whose +z is up.",
    "approach_from": "auto, above, side or any.",
    "target_frame": "The TF frame of the poses, if not the camera's.",
    "detector": "The detector whose shipped weights to run: resnet or sparse, or none.",
    "weights": "A weights file, in place of the shipped one.",
    "quality": "A quality model, in place of the shipped one.",
    "text": "Words that name the one object to find grasps on.",
    "text_model": "A SigLIP model's folder or name, for choosing by words.",
    "pick_log": "A folder to log each pick in, for `train quality`.",
    "device": "auto, cpu, cuda or cuda:N.",
    "gripper": "panda, robotiq_2f85, robotiq_2f140, cup_20 or a YAML file. Join several by +.",
    "obstacles": "What the hand must miss: tote x y z length width height yaw; box ...",
    "workspace_frame": "The TF frame of workspace and obstacles, if not the camera's.",
}
OTHER_ARGUMENTS = {
    "params_file": (str(CONFIG / "detector.yaml"), "The detector's parameters."),
    "on_demand": ("", "true to detect only when a service asks."),
    "use_sim_time": ("", "true to follow /clock, as with a bag or a simulator."),
    "rviz": ("true", "Whether to open RViz."),
    "image_frame": ("", "For RViz: the color images' frame id, if not the camera's usual one."),
    "fixed_frame": ("", "RViz's fixed frame. If empty, target_frame or the camera's."),
}


def read_parameters(path):
    """Return the parameters set in a file's first section, or none if it cannot be read.

    They serve only to set up RViz. The node validates the file, which `ros2 launch` cannot do
    because it runs outside the node's virtual environment.
    """
    try:
        section = next(iter(read_yaml(Path(path).expanduser()).values()))
        return {name: value for name, value in section["ros__parameters"].items() if value != ""}
    except Exception:
        return {}


def make_nodes(context):
    """Return the detector node, and RViz if it is wanted."""
    given = context.launch_configurations
    params_file = Path(os.path.expanduser(given["params_file"]))
    if not params_file.is_file():  # launch would only warn, and run on the defaults
        raise FileNotFoundError(f"params_file: there is no {params_file}. Check the path.")
    overrides = {name: given[name] for name in SETTINGS if given[name]}
    for name in ("on_demand", "use_sim_time"):
        if given[name]:
            overrides[name] = IfCondition(given[name]).evaluate(context)

    detector = Node(
        package="grasp_perception",
        executable="detector",
        parameters=[params_file, overrides],
        output="screen",
        on_exit=Shutdown(),
    )
    if not IfCondition(given["rviz"]).evaluate(context):
        return [detector]
    values = read_parameters(params_file) | overrides
    camera = values.get("camera", "")
    preset = read_parameters(CAMERAS.get(camera, camera))
    if preset.get("optical_frame") == preset.get("frame_id"):  # so that image_frame replaces both
        preset.pop("optical_frame", None)
    return [detector, *make_rviz(given, preset | values)]


def make_rviz(given, parameters):
    """Yield RViz and what it needs, for these launch arguments and detector parameters."""
    setup = choose_setup(parameters, given["fixed_frame"], given["image_frame"])
    yield Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(CONFIG / setup.config), "-f", setup.fixed_frame],
        parameters=[{"use_sim_time": parameters.get("use_sim_time", False)}],
    )
    if setup.anchor:
        yield Node(
            package="tf2_ros",
            executable="static_transform_publisher",
            arguments=["--frame-id", setup.fixed_frame, "--child-frame-id", setup.anchor],
        )


def generate_launch_description():
    """Return the launch arguments, the Fast DDS profile for large images, and the nodes."""
    arguments = {name: ("", text) for name, text in SETTINGS.items()} | OTHER_ARGUMENTS
    users = filter(None, map(os.environ.get, DDS_PROFILE_VARIABLES))
    profile = next(users, str(CONFIG / "fastdds_large_images.xml"))
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=text)
                for name, (default, text) in arguments.items()
            ),
            SetEnvironmentVariable(DDS_PROFILE_VARIABLES[0], profile),
            OpaqueFunction(function=make_nodes),
        ]
    )
