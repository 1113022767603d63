"""The detector on a running camera, with RViz."""

import os
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

CONFIG = Path(get_package_share_directory("grasp_perception")) / "config"
PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"

# Left empty, these keep the value in the parameter file.
SETTINGS = {
    "detector": "Whose shipped weights to run: resnet or sparse.",
    "weights": "A weights file, in place of the shipped one.",
    "device": "auto, cpu, cuda or cuda:N.",
    "gripper": "panda, robotiq_2f85, robotiq_2f140, or a YAML file of dimensions.",
}
TOPICS = {
    "color_topic": ("camera/rgb/image_raw", "Color images."),
    "depth_topic": ("camera/depth_registered/image_raw", "Depth registered to color."),
    "camera_info_topic": ("camera/rgb/camera_info", "The color camera's calibration."),
}
OTHERS = {
    "params_file": (str(CONFIG / "detector.yaml"), "The detector's parameters."),
    "rviz": ("true", "Whether to open RViz."),
    "fixed_frame": ("camera_rgb_optical_frame", "RViz's fixed frame: the color images' frame id."),
}


def nodes(context):
    given = context.launch_configurations
    params_file = Path(given["params_file"]).expanduser()
    if not params_file.is_file():  # launch would only warn, and run on the defaults
        raise FileNotFoundError(f"params_file: there is no {params_file}. Check the path.")
    remappings = [(default, given[name]) for name, (default, _) in TOPICS.items()]
    depth_info = ("camera/depth_registered/camera_info", given["camera_info_topic"])
    return [
        Node(
            package="grasp_perception",
            executable="detector",
            parameters=[params_file, {name: given[name] for name in SETTINGS if given[name]}],
            remappings=remappings,
            output="screen",
            on_exit=Shutdown(),
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", str(CONFIG / "grasps.rviz"), "-f", given["fixed_frame"]],
            remappings=[*remappings, depth_info],
            condition=IfCondition(LaunchConfiguration("rviz")),
        ),
    ]


def generate_launch_description():
    arguments = {name: ("", text) for name, text in SETTINGS.items()} | TOPICS | OTHERS
    profile = os.environ.get(PROFILE, str(CONFIG / "fastdds_large_images.xml"))
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=text)
                for name, (default, text) in arguments.items()
            ),
            SetEnvironmentVariable(PROFILE, profile),
            OpaqueFunction(function=nodes),
        ]
    )
