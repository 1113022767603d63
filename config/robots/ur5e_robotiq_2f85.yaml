# A UR5e under ur_moveit_config, with a 2F-85 from ros2_robotiq_gripper in its URDF.
/**:
  ros__parameters:
    group: ur_manipulator
    base_frame: base_link
    gripper: robotiq_2f85
    # Poses are for the gripper's base, so the URDF's coupling is taken into account.
    hand_link: robotiq_85_base_link
    hand_joint: robotiq_85_left_knuckle_joint
    touch_links:
      - robotiq_85_base_link
      - robotiq_85_left_knuckle_link
      - robotiq_85_right_knuckle_link
      - robotiq_85_left_inner_knuckle_link
      - robotiq_85_right_inner_knuckle_link
      - robotiq_85_left_finger_link
      - robotiq_85_right_finger_link
      - robotiq_85_left_finger_tip_link
      - robotiq_85_right_finger_tip_link
    gripper_action: robotiq_gripper_controller/gripper_cmd
    # The controller must have the settings of config/robotiq_controllers.yaml.
    gripper_action_type: ParallelGripperCommand
    arm_joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint,
                 wrist_2_joint, wrist_3_joint]
    ik_seed: [0.0, -1.57, 1.57, -1.57, -1.57, 0.0]
    base_links: [base_link_inertia, shoulder_link]

    # The gripping force, in newtons.
    grip_effort: 40.0
    # Its URDF leaves 1 mm between closed pads, and the driver reads the gap in steps of 0.4 mm.
    min_hold: 0.005
