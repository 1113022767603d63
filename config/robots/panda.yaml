# A real Panda with its own hand, under franka_ros2's franka_moveit_config.
/**:
  ros__parameters:
    group: panda_arm
    base_frame: panda_link0
    gripper: panda
    hand_link: panda_link8
    hand_joint: panda_finger_joint1
    touch_links: [panda_hand, panda_leftfinger, panda_rightfinger]
    gripper_action: panda_gripper/gripper_action
    gripper_action_type: GripperCommand
    arm_joints: [panda_joint1, panda_joint2, panda_joint3, panda_joint4, panda_joint5,
                 panda_joint6, panda_joint7]
    ik_seed: [0.0, -0.3, 0.0, -2.2, 0.0, 1.9, 0.785]

    # This URDF's links are capsules. The first reaches 9 cm below the base, and the hand's
    # passes the fingertips by 38 mm.
    base_links: [panda_link0, panda_link1]
    oversized_links: [panda_hand]

    # franka_gripper aborts a grip that ends more than 5 mm from the width that it was told,
    # and shuts the hand when told any width that is narrower than the present one.
    regrip: true
    # It also refuses to open past the width that homing measured, which may be under 80 mm.
    joint_open: 0.0395
    # The gripping force, in newtons.
    grip_effort: 30.0
