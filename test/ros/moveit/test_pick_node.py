"""The pick node as a process, against fake servers with the real types."""

import json
import re
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("moveit_msgs")
pytest.importorskip("control_msgs")

from moveit_msgs.msg import CollisionObject, MoveItErrorCodes
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from ros.moveit.fake_servers import (
    AXES,
    FINGER,
    KNUCKLE,
    FakeDetector,
    FakeGripper,
    FakeMoveGroup,
    answer,
    ask,
    grasp_at,
    spinning,
    until,
)
from ros_harness import node_command, running
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger

from grasp_perception.gripper import ROBOTIQ_2F85
from grasp_perception.picking.arm import PickError
from grasp_perception.ros.moveit.arm import _check_end
from grasp_perception.ros.moveit.conversions import LATCHED_QOS, decode_boxes

ROBOTS = {  # the base, the gripper, and the fake for its driver
    "panda_demo": ("panda_link0", "panda", ("panda_hand_controller/gripper_cmd", FINGER)),
    "panda": ("panda_link0", "panda", ("panda_gripper/gripper_action", FINGER, 0.0, "franka")),
    "ur5e_robotiq_2f85": (
        "base_link",
        "robotiq_2f85",
        ("robotiq_gripper_controller/gripper_cmd", KNUCKLE, 0.7929, "parallel"),
    ),
}
DROP = "0 0.5 0.4 1 0 0 0"


@pytest.fixture
def cell(make_rig, root, request):
    """A context manager that starts the pick node and its fake servers, and ends with Ctrl-C."""
    space = f"cell{abs(hash(request.node.name))}"

    @contextmanager
    def start(robot="panda_demo", silent=False, **parameters):
        base, gripper, driver = ROBOTS[robot]
        made = SimpleNamespace(
            moveit=FakeMoveGroup(space),
            hand=FakeGripper(space, *driver),
            detector=FakeDetector(space, base, gripper),
        )
        nodes, names = list(vars(made).values()), ("pick", "clear", "stop")
        clients = {name: made.detector.create_client(Trigger, f"pick/{name}") for name in names}
        made.call_async = lambda name="pick": ask(clients[name], Trigger.Request())
        made.call = lambda name="pick": answer(made.call_async(name))
        made.hand.contact_position = 0.015 if gripper == "panda" else 0.5
        made.hand.silent = silent
        command = node_command("pick_node", space, **parameters)
        first = command.index("--ros-args") + 1
        command[first:first] = "--params-file", str(root / f"config/robots/{robot}.yaml")
        with spinning(*nodes), ExitStack() as made.process:
            made.process.enter_context(running(command))
            try:
                yield made
            finally:
                made.moveit.hung.clear()

    return start


def test_a_grasp_server_that_publishes_only_its_support_is_enough(cell):
    with cell() as robot:
        (world,) = (each for each in robot.detector.publishers if "world" in each.topic_name)
        robot.detector.destroy_publisher(world)
        world.publish = lambda message: None
        response = robot.call()
    assert response.message.startswith("planned")
    (table,) = decode_boxes(robot.moveit.objects["pick_support"])
    assert table.pose[2, 2] == pytest.approx(1, abs=0.001)


def test_a_joint_that_reads_just_past_its_limit_can_leave_it(cell):
    with cell(view_joints="0.3 0 0.5", arm_joints=" ".join(AXES)) as robot:
        robot.moveit.place = [0.3, 0.0, 1.00001]
        assert robot.call().message.startswith("planned")


def test_a_cycle_waits_until_moveit_knows_where_the_arm_is(cell):
    with cell() as robot:
        truth = JointState(name=AXES, position=list(robot.moveit.place))
        states = robot.detector.create_publisher(JointState, "joint_states", 10)
        robot.detector.create_timer(0.02, lambda: states.publish(truth))
        assert robot.call().success
        robot.moveit.place = [0.0, 0.0, 0.0]
        call = robot.call_async()
        time.sleep(1)
        assert not call.done()
        robot.moveit.place = list(truth.position)
        assert answer(call).success


def test_by_default_it_fills_the_scene_and_plans_slowly_and_nothing_moves(cell):
    with cell(tote="0 0 0 0.4 0.3 0.1 0") as robot:
        response, moveit = robot.call(), robot.moveit
    assert response.success
    assert response.message.startswith("planned")
    assert not moveit.received["execute"]
    assert not robot.hand.goals

    (goal,), lines = moveit.received["plan"], moveit.received["line"]
    assert goal.planning_options.plan_only
    assert goal.planning_options.planning_scene_diff.world.collision_objects
    for request in (goal.request, *lines):
        assert request.group_name == "panda_arm"
        assert request.max_velocity_scaling_factor == request.max_acceleration_scaling_factor == 0.1
    assert [(line.avoid_collisions, line.link_name) for line in lines] == [
        (True, "panda_link8")
    ] * 2

    assert set(moveit.objects) == {"pick_floor", "pick_support", "pick_tote", "pick_tote_floor"}
    assert len(moveit.objects["pick_tote"].primitives) == 4
    (table,) = decode_boxes(moveit.objects["pick_support"])
    assert table.pose[2, 2:] == pytest.approx((1, -0.005 - table.size[2] / 2), abs=0.001)
    names, rows = moveit.allowed.entry_names, [row.enabled for row in moveit.allowed.entry_values]
    assert np.array_equal(rows, np.transpose(rows))
    assert {frozenset((names[a], names[b])) for a, b in np.argwhere(rows)} == {
        frozenset(("link7", "panda_hand")),
        *(
            frozenset((link, body))
            for link in ("panda_link0", "panda_link1")
            for body in (*moveit.objects, "pick_keep_out")
        ),
    }


def test_each_attempt_is_reported_with_the_pose_that_the_detector_gave(cell):
    with cell("ur5e_robotiq_2f85", execute=True, drop_pose=DROP) as robot:
        robot.detector._result = replace(robot.detector._result, tools={"panda": ROBOTIQ_2F85})
        received = []
        robot.detector.create_subscription(String, "grasp_detector/outcome", received.append, 10)
        until(lambda: robot.detector.count_publishers("grasp_detector/outcome"))
        assert robot.call().success
        robot.hand.contact_position = None
        assert not robot.call().success
        until(lambda: len(received) == 2)
    picked, missed = (json.loads(message.data) for message in received)
    assert (picked["success"], missed["success"]) == (True, False)
    assert picked["stamp"] < missed["stamp"]
    assert [*picked["position"], picked["width"]] == pytest.approx([0, 0, 0.02, 0.06], abs=5e-4)


@pytest.mark.parametrize(
    ("name", "reach", "opened"),
    [("panda_demo", 0.1034, 0.03), ("panda", 0.1034, 0.03), ("ur5e_robotiq_2f85", 0.1445, 0.262)],
)
def test_each_robot_picks_and_detects_a_miss(cell, name, reach, opened):
    with cell(name, execute=True, drop_pose=DROP) as robot:
        in_transit = []
        robot.moveit.on_motion = lambda: in_transit.append(len(robot.hand.positions_in_transit))
        response = robot.call()
        assert not in_transit[2], "the lift began before the fingers had closed"
        assert (response.success, response.message[:7]) == (True, "picked:")
        way = [(0, 0, z + reach) for z in (0.12, 0.02, 0.17)] + [(0, 0.5, 0.4)]
        assert robot.moveit.visited == pytest.approx(np.array(way), abs=0.001)
        assert robot.hand.goals[0] == pytest.approx(opened, abs=0.002)
        assert robot.hand.gripping

        robot.hand.contact_position = None
        response = robot.call()
        assert (response.success, response.message[:7]) == (False, "missed:")


@pytest.mark.parametrize("name", ROBOTS)
def test_an_object_from_before_a_relaunch_is_carried_to_the_drop_pose(cell, name):
    with cell(name, execute=True, drop_pose=DROP) as robot:
        robot.hand.position = robot.hand.contact_position
        assert robot.call().message == "picked: it was let go at the drop pose"
        assert robot.moveit.visited == [[0, 0.5, 0.4]]


def test_the_target_parameter_chooses_what_to_pick_within_the_tote(cell):
    with cell(execute=True, drop_pose=DROP, target=7, tote="0 0 0 0.4 0.3 0.1 0") as robot:
        assert robot.call("clear").message.startswith("absent: after 0 picks, in the box")
        robot.detector.objects = {7: [grasp_at(0.5)], 8: [grasp_at(0.1)]}
        assert robot.call().message.startswith("absent: in the box that was searched, no object")
        assert not robot.moveit.visited

        client = robot.detector.create_client(SetParameters, "pick/set_parameters")
        change = [Parameter("target", value="8").to_parameter_msg()]
        assert answer(ask(client, SetParameters.Request(parameters=change))).results[0].successful
        robot.moveit.on_motion = robot.detector.objects.clear
        assert robot.call("clear").message.startswith("empty: after 1 picks")
        assert robot.moveit.visited[1][0] == pytest.approx(0.1)


def test_what_remains_or_was_not_seen_is_stuck_and_no_success(cell):
    with cell(execute=True, drop_pose=DROP, tote="0 0 0 0.4 0.3 0.1 0") as robot:
        robot.detector.grasps, robot.detector.objects = [], {3: []}
        full = robot.call("clear")
        robot.detector.objects, robot.detector.refusal = {}, "the matrix is for another size"
        refused = robot.call("clear")
        robot.detector.refusal = None
        assert robot.call("clear").success
    assert not (full.success or refused.success)
    assert full.message.startswith("stuck: after 0 picks, objects remain (ids 3)")
    assert refused.message == "stuck: after 0 picks, the matrix is for another size"


def test_an_unforeseen_error_fails_one_call_and_not_the_node(cell):
    with cell() as robot:
        rows, robot.moveit.matrix.entry_values = robot.moveit.matrix.entry_values, []
        assert robot.call().message.startswith("failed: ValueError")
        robot.moveit.matrix.entry_values = rows
        assert robot.call().message.startswith("planned")


def test_an_impossible_pick_moves_nothing(cell):
    with cell(execute=True, drop_pose=DROP) as robot:
        for name in ("panda_arm", "panda_link8", "panda_leftfinger", FINGER):
            robot.moveit.unknown = {name}
            assert re.match(rf"failed: MoveIt's robot has no \w+ {name}\.", robot.call().message)
        robot.moveit.unknown = set()

        robot.moveit.reaches = lambda goal: False
        assert robot.call().message.startswith("unreachable")
        assert len(robot.moveit.received["plan"]) == 2  # both wrist orientations

        robot.moveit.reaches, robot.moveit.fraction = lambda goal: True, 0.99
        assert "only 99% of the approach" in robot.call().message

        robot.moveit.line_code = MoveItErrorCodes.INVALID_GROUP_NAME
        assert robot.call().message.startswith("failed: MoveIt says INVALID_GROUP_NAME")
        robot.moveit.line_code = MoveItErrorCodes.SUCCESS

        robot.detector.frame = "camera"
        assert "Set the detector's target_frame to panda_link0" in robot.call().message
        robot.detector.grasps = None
        assert "TIMED_OUT: no answer in 5 s: the camera is off" in robot.call().message
        robot.detector.grasps = []
        assert robot.call().message.startswith("empty")
        assert robot.call("clear").success
        assert not robot.moveit.received["execute"]
        assert not robot.hand.goals

        robot.detector.reset()
        robot.detector.grasps.append(grasp_at(0.1))
        robot.moveit.reaches, robot.moveit.fraction = (
            lambda goal: goal.x > 0.05 or goal.y > 0.4,
            1.0,
        )
        assert robot.call().success
        assert robot.moveit.visited[1][0] == pytest.approx(0.1)


def test_an_aborted_motion_fails_and_a_gripper_needs_no_joint_states(cell):
    with cell(execute=True, silent=True) as robot:
        robot.hand.contact_position = None  # the hand starts empty
        robot.moveit.on_motion = lambda: setattr(robot.moveit, "place", [0.9, 0.9, 0.9])
        assert robot.call().message.startswith("failed: the motion ended with CONTROL_FAILED")
        assert len(robot.moveit.received["execute"]) == 1

        robot.moveit.on_motion, robot.hand.contact_position = lambda: None, 0.015
        assert robot.call().message.startswith("picked")


def test_joint_goals_are_met_exactly_or_refused_and_old_surfaces_are_removed(cell):
    joints = {"arm_joints": "x y z", "view_joints": "0 0.1 0.7", "drop_joints": "0 1.5 0.4"}
    with cell(execute=True, add_support=False, **joints) as robot:
        robot.moveit.objects["pick_floor"] = CollisionObject()
        assert "would take y to 1.000 and not 1.500" in robot.call().message
        assert robot.moveit.visited == [[0, 0.1, 0.7]]
        assert "pick_floor" not in robot.moveit.objects

    with pytest.raises(PickError, match="arm_joints must name the group's joints: x, y"):
        _check_end({"x": 0.0, "y": 0.9}, {"x": 0.0, "why": 0.5})


def call_until(robot, words):
    """Call `~/pick` until its message contains `words`, and return that message.

    With a short time limit on a busy machine, an earlier step may be the one to time out.
    """
    return until(lambda: words in (message := robot.call().message) and message)


def test_a_server_that_hangs_fails_in_time_and_the_arm_is_stopped(cell):
    with cell(execute=True, timeout=1, planning_time=0.1) as robot:
        for name, server in (
            ("plan", "move_action"),
            ("line", "compute_cartesian_path"),
            ("execute", "execute_trajectory"),
        ):
            robot.moveit.hung = {name}
            assert call_until(robot, f"{server} has not answered").startswith("failed")
        assert robot.moveit.stopped
        assert not robot.moveit.moving
        assert not robot.moveit.visited

        robot.moveit.obeys_stop = False
        assert call_until(robot, "use the emergency stop").startswith("failed")


def test_a_gripper_that_is_not_there_is_named_before_anything_moves(cell):
    with cell(execute=True, timeout=1, gripper_action="elsewhere") as robot:
        assert "/elsewhere" in call_until(robot, "there is no GripperCommand action")
        assert not robot.moveit.received


def test_stop_and_ctrl_c_each_end_the_motion(cell):
    with cell(execute=True) as robot:
        robot.moveit.hung = {"execute"}
        for end in (lambda: robot.call("stop"), robot.process.close):
            pick = robot.call_async()
            until(lambda: robot.moveit.moving)
            assert robot.call().message.startswith("busy")
            end()
            assert answer(pick).message == "cancelled: it was told to stop."
            assert not robot.moveit.moving
        assert len(robot.moveit.received["execute"]) == 2
        assert not robot.moveit.visited


def test_a_stop_while_planning_does_not_crash_move_group(cell):
    with cell(planning_time=8) as robot:
        robot.moveit.hung = {"plan"}
        first = robot.call_async()
        until(lambda: robot.moveit.planning)
        robot.call("stop")
        assert answer(first).message == "cancelled: it was told to stop."
        second = robot.call_async()
        time.sleep(1)
        robot.moveit.hung = set()
        assert answer(second).message.startswith("planned")
        assert not robot.moveit.crashed


def test_what_blocks_every_plan_is_named_and_leftovers_are_removed(cell):
    with cell("panda") as robot:
        moveit = robot.moveit
        moveit.objects = {name: CollisionObject() for name in ("pick_tote", "pick_me", "wall")}
        moveit.touching = {("panda_link1", "pick_floor"), ("panda_link4", "pick_tote")}
        assert robot.call().message.startswith("planned")
        assert set(moveit.objects) == {"pick_floor", "pick_support", "pick_me", "wall"}

        moveit.touching = {("panda_link4", "wall")}
        assert (
            "failed: the arm starts in collision: panda_link4 touches wall" in robot.call().message
        )
        moveit.touching, moveit.has_solver = set(), False
        assert "failed: the arm has no inverse kinematics" in robot.call().message
        assert len(moveit.received["plan"]) == 1


def test_objects_are_obstacles_and_one_is_attached_and_then_set_down(cell):
    with cell(execute=True) as robot:
        moveit, detector, results = robot.moveit, robot.detector, []
        detector.create_subscription(String, "pick/result", results.append, 10)
        detector.objects = {3: [grasp_at(0.1, object_id=3)], 4: [grasp_at(0.3, object_id=4)]}
        detector.grasps = detector.objects[3]
        assert robot.call().message == "picked: the hand keeps hold of it"
        assert set(moveit.objects) == {"pick_floor", "pick_support", "pick_object_4"}
        assert not moveit.allows("panda_hand", "pick_object_4")
        (load,) = decode_boxes(moveit.attached["pick_load"].object)
        assert load.size == pytest.approx((0.04,) * 3, abs=0.002)
        assert load.pose[:3, 3] == pytest.approx((0, 0, 0.1034), abs=0.002)

        client = detector.create_client(SetParameters, "pick/set_parameters")
        change = [Parameter("place_at", value="0.2 0.4 0.1").to_parameter_msg()]
        assert answer(ask(client, SetParameters.Request(parameters=change))).results[0].successful
        assert robot.call().message.startswith("failed: no surface is known at place_at")
        moveit.has_stand = True
        response = robot.call()
        assert (response.success, response.message[:7]) == (True, "placed:")
        assert moveit.visited[-2] == pytest.approx((0.2, 0.4, 0.122 + 0.1034), abs=0.002)
        assert not moveit.attached
        assert "pick_load" not in moveit.objects
        result = json.loads(
            until(lambda: results and "placed" in results[-1].data and results[-1].data)
        )
    assert set(result["seconds"]) == {"detect", "plan", "move", "grip"}


def test_camera_pose_is_published_and_hovering_ends_above_the_grasp(cell):
    message, received = pytest.importorskip("tf2_msgs.msg").TFMessage, []
    calibration = {"camera_pose": "0.1 0.2 0.3 0 0 0.6 0.8", "camera_parent": "panda_hand"}
    with cell(execute=True, hover_only=True, **calibration) as robot:
        robot.detector.create_subscription(message, "/tf_static", received.append, LATCHED_QOS)
        assert robot.call().message.startswith("hovering")
        assert robot.moveit.visited == pytest.approx(np.array([(0, 0, 0.2234)]))
        # Another test's node may have latched a transform too.
        (placed,) = until(
            lambda: [t for m in received for t in m.transforms if t.child_frame_id == "camera_link"]
        )
    assert placed.header.frame_id == "panda_hand"
    assert (placed.transform.translation.z, placed.transform.rotation.z) == pytest.approx(
        (0.3, 0.6)
    )
