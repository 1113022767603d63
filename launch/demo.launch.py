"""The detector on a replayed frame folder. It takes detector.launch.py's arguments too."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue


def generate_launch_description():
    replay = Node(
        package="grasp_perception",
        executable="replay",
        parameters=[
            {
                "frames": ParameterValue(LaunchConfiguration("frames"), value_type=str),
                "rate": LaunchConfiguration("rate"),
                "frame_id": LaunchConfiguration("fixed_frame"),
            }
        ],
        remappings=[
            ("camera/rgb/image_raw", LaunchConfiguration("color_topic")),
            ("camera/depth_registered/image_raw", LaunchConfiguration("depth_topic")),
            ("camera/rgb/camera_info", LaunchConfiguration("camera_info_topic")),
        ],
        output="screen",
        on_exit=Shutdown(),
    )
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "frames",
                default_value="",
                description="A frame folder; if empty, a rendered scene.",
            ),
            DeclareLaunchArgument("rate", default_value="2.0", description="Frames a second."),
            IncludeLaunchDescription(str(Path(__file__).with_name("detector.launch.py"))),
            replay,
        ]
    )
