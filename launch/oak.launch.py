"""Launch Luxonis's driver, and keep its model of the camera off the robot's /robot_description.

It takes the arguments of the driver's launch file too.
"""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch_ros.actions import SetRemap


def include_driver(context):
    """Return the launch file that the argument `driver` names."""
    package, _, file = context.launch_configurations["driver"].partition("/")
    path = Path(get_package_share_directory(package)) / "launch" / file
    return [IncludeLaunchDescription(str(path))]


def generate_launch_description():
    """Return the driver, whose robot_state_publisher is remapped to oak_description."""
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "driver",
                default_value="depthai_ros_driver/camera.launch.py",
                description="The driver's package, a slash, and its launch file.",
            ),
            SetRemap("robot_description", "oak_description"),
            OpaqueFunction(function=include_driver),
        ]
    )
