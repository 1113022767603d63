# MoveIt's demo Panda: ros2 launch moveit_resources_panda_moveit_config demo.launch.py
# Copy a file of this folder, and give its path as robot:=. docs/settings.md lists every parameter.
/**:
  ros__parameters:
    group: panda_arm
    base_frame: panda_link0
    gripper: panda
    hand_link: panda_link8
    hand_joint: panda_finger_joint1
    touch_links: [panda_hand, panda_leftfinger, panda_rightfinger]
    gripper_action: panda_hand_controller/gripper_cmd
    gripper_action_type: GripperCommand
    arm_joints: [panda_joint1, panda_joint2, panda_joint3, panda_joint4, panda_joint5,
                 panda_joint6, panda_joint7]
    # A posture with the elbow up and the hand pointing down, from which IK starts.
    ik_seed: [0.0, -0.3, 0.0, -2.2, 0.0, 1.9, 0.785]
    base_links: [panda_link0, panda_link1]
