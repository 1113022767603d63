"""The simulated cell as a ROS node, which stands in for the drivers of a robot and a camera."""
