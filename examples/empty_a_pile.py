"""Empty a simulated pile under a moving camera, with no ROS. It needs the simulator."""

from simulated_robot import SimulatedRobot

from grasp_perception import GraspPipeline, GraspSession

session = GraspSession(GraspPipeline())
with SimulatedRobot(objects=5, seed=0) as robot:
    while (action := session.next_action(robot.read_camera())).kind not in ("done", "stuck"):
        print(f"{action.kind}: {action.reason}")
        session.report(robot.perform(action))
    print(f"{action.kind}: {action.reason} The pile has {robot.objects_left} objects.")
