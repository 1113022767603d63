"""Launch the detector on a replayed frame folder or bag.

It takes detector.launch.py's arguments too.
"""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    SetLaunchConfiguration,
    Shutdown,
)
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

TOPICS = {
    "color_topic": "camera/rgb/image_raw",
    "depth_topic": "camera/depth_registered/image_raw",
    "camera_info_topic": "camera/rgb/camera_info",
}
ARGUMENTS = {
    "frames": ("", "A frame folder or a bag; if empty, a rendered scene."),
    "camera": ("", "The camera that recorded the bag, if its topics do not tell."),
    "rate": ("2.0", "Frames per second."),
    "fixed_frame": ("camera_rgb_optical_frame", "The frame id of the replayed images."),
    **{name: (topic, "A topic that the frames are played on.") for name, topic in TOPICS.items()},
}


def generate_launch_description():
    """Return the replay node and the detector, with their launch arguments."""
    replay = Node(
        package="grasp_perception",
        executable="replay",
        parameters=[
            {
                "frames": ParameterValue(LaunchConfiguration("frames"), value_type=str),
                "camera": ParameterValue(LaunchConfiguration("bag_camera"), value_type=str),
                "rate": LaunchConfiguration("rate"),
                "frame_id": LaunchConfiguration("image_frame"),
            }
        ],
        remappings=[(topic, LaunchConfiguration(name)) for name, topic in TOPICS.items()],
        output="screen",
        on_exit=Shutdown(),
    )
    detector = IncludeLaunchDescription(
        str(Path(__file__).with_name("detector.launch.py")),
        launch_arguments=[
            ("camera", ""),  # the replay has registered the depth already
            ("image_frame", LaunchConfiguration("fixed_frame")),
            ("fixed_frame", ""),  # so that RViz follows target_frame
        ],
    )
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=text)
                for name, (default, text) in ARGUMENTS.items()
            ),
            SetLaunchConfiguration("bag_camera", LaunchConfiguration("camera")),
            detector,
            replay,  # last, so that it gets the DDS profile that the detector's launch file sets
        ]
    )
