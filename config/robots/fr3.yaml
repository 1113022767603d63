# A Franka FR3 with the Franka Hand, under franka_ros2's franka_fr3_moveit_config.
/**:
  ros__parameters:
    group: fr3_arm
    base_frame: fr3_link0
    # The hand and its mounting are the Panda's, under other names.
    gripper: panda
    hand_link: fr3_link8
    hand_joint: fr3_finger_joint1
    touch_links: [fr3_hand, fr3_leftfinger, fr3_rightfinger]
    # The driver's node is franka_gripper, although MoveIt's own files call it fr3_gripper.
    gripper_action: franka_gripper/gripper_action
    gripper_action_type: GripperCommand
    arm_joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
    ik_seed: [0.0, -0.3, 0.0, -2.2, 0.0, 1.9, 0.785]
    base_links: [fr3_link0, fr3_link1]

    # The driver is the Panda's, and panda.yaml gives the reasons for these three.
    regrip: true
    joint_open: 0.0395
    grip_effort: 30.0
