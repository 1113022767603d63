"""The cell node over DDS, with the gantry as its robot."""

import json

import numpy as np
import pytest
import yaml

pytest.importorskip("control_msgs")
pytest.importorskip("moveit_msgs")
pytest.importorskip("tf2_msgs")
pytest.importorskip("vision_msgs")

from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from control_msgs.action import FollowJointTrajectory, GripperCommand
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.action import ActionClient
from rclpy.parameter import Parameter
from ros_harness import node_command, running
from sensor_msgs.msg import Image, JointState
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from vision_msgs.msg import Detection2DArray
from visualization_msgs.msg import MarkerArray

TOPICS = {
    "joint_states": JointState,
    "camera/depth_registered/image_raw": Image,
    "grasp_detector/detections": Detection2DArray,
    "cell/markers": MarkerArray,
}


def path_to(x, seconds, names=("x", "y", "z", "yaw")):
    point = JointTrajectoryPoint(
        positions=[x, 0.0, 0.4, 0.0], time_from_start=Duration(sec=seconds)
    )
    trajectory = JointTrajectory(joint_names=names, points=[point])
    return FollowJointTrajectory.Goal(trajectory=trajectory)


def test_the_cell_answers_as_the_drivers_would(make_rig, root, tmp_path):
    rig = make_rig("cell_test")
    parameters = {
        "robot_description": (root / "test/fixtures/gantry.urdf").read_text(),
        "base_frame": "base",
        "hand_joint": "finger",
        "arm_action": "arm",
        "gripper_action": "hand",
        "row": "0.7 0 0 0",
        "objects": 2,
        "start_joints": "0.1 0 0.4 0",
    }
    (file := tmp_path / "cell.yaml").write_text(
        yaml.safe_dump({"/**": {"ros__parameters": parameters}})
    )
    for topic, kind in TOPICS.items():
        rig.create_subscription(kind, topic, rig.received[topic].append, 10)
    arm = ActionClient(rig, FollowJointTrajectory, "arm")
    hand = ActionClient(rig, GripperCommand, "hand")

    def send(client, goal):
        rig.until(client.server_is_ready)
        return rig.until(client.send_goal_async(goal).result)

    def status(handle):
        return rig.until(handle.get_result_async().result).status

    def call(kind, name, request):
        client = rig.create_client(kind, name)
        rig.until(client.service_is_ready)
        return rig.until(client.call_async(request).result)

    def joints():
        rig.received["joint_states"].clear()
        return rig.until(lambda: rig.received["joint_states"][10:])[0].position

    with running([*node_command("cell_node", "cell_test"), "--params-file", str(file)]):
        assert status(send(arm, path_to(0.2, 1))) == GoalStatus.STATUS_SUCCEEDED
        assert status(send(arm, path_to(0.2, 1, ["x"]))) == GoalStatus.STATUS_ABORTED
        close = GripperCommand.Goal()
        close.command.position = 0.03
        assert status(send(hand, close)) == GoalStatus.STATUS_SUCCEEDED
        assert joints() == pytest.approx([0.2, 0, 0.4, 0, 0.03, -0.03], abs=0.001)

        first, second = send(arm, path_to(0.9, 100)), send(arm, path_to(0.9, 100))
        assert status(first) == GoalStatus.STATUS_ABORTED
        second.cancel_goal_async()
        assert status(second) == GoalStatus.STATUS_CANCELED

        rig.until(lambda: all(rig.received[topic] for topic in TOPICS))
        report = json.loads(call(Trigger, "cell/report", Trigger.Request()).message)
        boxes = rig.received["grasp_detector/detections"][-1].detections
        names = [box.results[0].hypothesis.class_id for box in boxes]
        assert names == [each["name"] for each in report["objects"]]
        depth = np.frombuffer(rig.received["camera/depth_registered/image_raw"][-1].data, np.uint16)
        assert 500 < np.median(depth[depth > 0]) < 1200

        # A new seed ends the running goal, and starts the scene again.
        running_goal = send(arm, path_to(0.9, 100))
        joints()
        seed = SetParametersAtomically.Request(
            parameters=[Parameter("seed", value=1).to_parameter_msg()]
        )
        assert call(
            SetParametersAtomically, "cell/set_parameters_atomically", seed
        ).result.successful
        assert status(running_goal) == GoalStatus.STATUS_ABORTED
        assert joints() == pytest.approx([0.1, 0, 0.4, 0, 0.04, -0.04], abs=0.001)
