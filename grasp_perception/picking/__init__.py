"""From grasps to the motions of an arm, with no ROS."""
