# The ros2_control controllers of a Robotiq 2F-85 under robotiq_driver. Give this file to your
# controller manager in place of robotiq_description's, whose gripper controller cannot start.
controller_manager:
  ros__parameters:
    robotiq_gripper_controller:
      type: parallel_gripper_action_controller/GripperActionController
    robotiq_activation_controller:
      type: robotiq_controllers/RobotiqActivationController

robotiq_gripper_controller:
  ros__parameters:
    joint: robotiq_85_left_knuckle_joint
    allow_stalling: true
    stall_timeout: 0.05
    goal_tolerance: 0.02
    # The driver's own names. Without the first, the controller ignores a goal's effort.
    max_effort_interface: robotiq_85_left_knuckle_joint/set_gripper_max_effort
    max_velocity_interface: robotiq_85_left_knuckle_joint/set_gripper_max_velocity
    max_effort: 40.0  # newtons, for a goal that gives none and after a cancel request
    max_velocity: 0.15  # meters a second, which is the driver's most
