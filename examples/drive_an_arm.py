"""Clear a table with an arm's own SDK, and no ROS. As it stands, it needs the simulator.

Only the calls on `arm` depend on the robot. For a pose `T` (4x4, meters), the makers' SDKs take:

    from scipy.spatial.transform import Rotation
    R = Rotation.from_matrix(T[:3, :3])

    # UR, with ur_rtde's RTDEControlInterface. Set its TCP to zero, since T is the flange's.
    pose = [*T[:3, 3], *R.as_rotvec()]
    rtde.moveJ_IK(pose, 0.5, 0.5)  # arm.move
    rtde.moveL(pose, 0.1, 0.5)  # arm.move_straight

    # xArm, with XArmAPI and no TCP offset. It counts in millimeters.
    pose = [*(1000 * T[:3, 3]), *R.as_euler("xyz")]
    xarm.set_position(*pose, is_radian=True, wait=True, motion_type=1)  # arm.move
    xarm.set_position(*pose, is_radian=True, wait=True, speed=100)  # arm.move_straight

Nothing here checks the arm's own path. Start slowly, and keep the emergency stop within reach.
"""

import numpy as np
from simulated_robot import SimulatedArm

from grasp_perception import GraspPipeline, GraspSession, robot_pose

GRIPPER = "panda"  # or a file. For an adapter plate, give `tool` a 4x4 pose in its place.
DROP = np.array([(1, 0, 0, 0), (0, -1, 0, -1.4), (0, 0, -1, 0.7), (0, 0, 0, 1)])
LIFT = np.array([(1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0.15), (0, 0, 0, 1)])

session = GraspSession(GraspPipeline(gripper=GRIPPER, approach_from="above"), pushes=False)
with SimulatedArm(objects=3, seed=1) as arm:
    while True:
        frame = arm.read_camera()  # on a robot: dataclasses.replace(next(frames), pose=camera_pose)
        action = session.next_action(frame)
        print(f"{action.kind}: {action.reason}")
        if action.kind in ("done", "stuck"):
            break
        if (grasp := action.grasp) and grasp.width and frame.pose is not None:
            at_grasp = robot_pose(grasp, frame.pose, tool=GRIPPER)
            arm.move(robot_pose(grasp, frame.pose, tool=GRIPPER, back_off=0.1))
            arm.open_gripper(grasp.width)
            arm.move_straight(at_grasp)
            arm.close_gripper()
            arm.move_straight(LIFT @ at_grasp)
            session.report(arm.is_holding())
            arm.move(DROP)
            arm.open_gripper(0.08)
    print(f"{arm.objects_left} objects are left.")
