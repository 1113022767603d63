"""The ROS 2 nodes. No other part of the package imports ROS."""

from importlib.util import find_spec

if find_spec("rclpy") is None:
    raise ModuleNotFoundError(
        "the nodes need ROS 2, and rclpy is missing. Source /opt/ros/jazzy/setup.bash, "
        "or use `grasp_perception detect`, which needs no ROS.",
        name="rclpy",
    )
