"""`~/next_action` and cups in the real detector node, over DDS."""

import json

import numpy as np
import pytest

pytest.importorskip("moveit_msgs")

from moveit_msgs.msg import MoveItErrorCodes
from moveit_msgs.srv import GraspPlanning
from raycast import QVGA, Box, Raycaster
from ros_harness import messages
from std_msgs.msg import String

from grasp_perception.picking.hands import HandSettings
from grasp_perception.picking.mounts import load_mounts
from grasp_perception.ros.moveit.conversions import decode_grasp

CAMERA, WIDE = Raycaster(0.7, 10, QVGA), Box((0.14, 0.12, 0.05))
TOOLS = {"gripper": "panda+cup_20", "cup_origin": [0.2, 0.0, 0.0, 0.0, 1.57, 0.0]}
MOUNTS = load_mounts(TOOLS["gripper"], HandSettings(cup_origin=TOOLS["cup_origin"]))


@pytest.fixture
def rig(make_rig, start):
    rig = make_rig("jobs")
    rig.connect_camera()
    start("jobs", **TOOLS)
    return rig


def call(rig, service, *boxes):
    parts = messages(CAMERA.frame(*boxes))
    future = rig.call_async(GraspPlanning, service, GraspPlanning.Request())
    rig.until(future.done, lambda: rig.send(parts), 0.1)
    return future.result()


def lip_of(message):
    target = decode_grasp(message, MOUNTS, message.grasp_pose.header.frame_id)
    assert target.suction
    return target.tcp


def test_a_cups_grasp_is_served_for_the_link_and_named_on_the_topic(rig):
    grasps = call(rig, "plan_grasps", WIDE).grasps
    assert [each.id for each in grasps[:4]] == ["0", "0_turned", "0_left", "0_right"]
    for each in grasps[:4]:  # pressed on a little
        assert CAMERA.to_world(lip_of(each)[:3, 3]) == pytest.approx((0, 0, 0.047), abs=0.02)
    rig.listen("grasp_details")
    details = rig.ask(messages(CAMERA.frame(WIDE)), "grasp_details")
    assert details.fields[-1].name == "tool"
    assert set(np.frombuffer(details.data, "<u4").reshape(details.width, -1)[:, -1]) == {1}


def test_a_job_changes_the_place_after_a_miss_until_it_is_told_to_forget(rig):
    outcomes = rig.create_publisher(String, "grasp_detector/outcome", 10)
    rig.until(outcomes.get_subscription_count)

    def best():
        return lip_of(call(rig, "next_action", WIDE).grasps[0])[:3, 3]

    first = best()
    missed = {"stamp": 1, "position": first.tolist(), "orientation": [0, 0, 0, 1], "width": 0.02}
    missed |= {"success": False, "avoid_for": 60, "tool": "cup_20"}
    outcomes.publish(String(data=json.dumps(missed)))
    rig.until(lambda: np.linalg.norm(best() - first) > 0.015)
    assert rig.trigger("forget_failures").success
    assert np.linalg.norm(best() - first) < 0.015


def test_a_job_ends_with_empty_or_stuck(rig):
    code = call(rig, "next_action").error_code
    assert (code.val, code.message) == (MoveItErrorCodes.PLANNING_FAILED, "empty: Nothing is left.")
    assert rig.set(gripper="panda").successful
    words = [call(rig, "next_action", Box((0.3, 0.25, 0.05))).error_code.message for _ in range(6)]
    assert [each.partition(": ")[0] for each in words] == ["look"] * 5 + ["stuck"]
