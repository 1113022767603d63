"""Fakes of move_group, a gripper and the detector, with the real types and Jazzy's behavior."""

import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from builtin_interfaces.msg import Duration
from control_msgs.action import GripperCommand, ParallelGripperCommand
from geometry_msgs.msg import Point, Pose, PoseStamped
from moveit_msgs.action import ExecuteTrajectory, MoveGroup
from moveit_msgs.msg import (
    AllowedCollisionEntry,
    AllowedCollisionMatrix,
    CollisionObject,
    ContactInformation,
    MoveItErrorCodes,
    RobotTrajectory,
)
from moveit_msgs.srv import (
    ApplyPlanningScene,
    GetCartesianPath,
    GetPlanningScene,
    GetPositionFK,
    GetPositionIK,
    GetStateValidity,
)
from raycast import Raycaster
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import MultiThreadedExecutor
from rclpy.node import Node
from ros_harness import TIMEOUT_S
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from grasp_perception import Camera, Grasp, GraspPipeline, Grasps, Rectangle
from grasp_perception.geometry.transforms import (
    OrientedBox,
    make_pose,
    pose_quaternion,
    transform_grasp,
)
from grasp_perception.gripper import PANDA
from grasp_perception.ros.common.tf import TfClient
from grasp_perception.ros.detector.detection import FrameResult, NoFrameError
from grasp_perception.ros.detector.grasp_service import PlanGraspsService, SceneTopics
from grasp_perception.scene.choice import Choice

RAYCASTER = Raycaster(0.7, 20, Camera(160, 120, 130.0, 130.0, 79.5, 59.5))
AXES = ["x", "y", "z"]  # the arm is a gantry, and these are its joints
FINGER, KNUCKLE = "panda_finger_joint1", "robotiq_85_left_knuckle_joint"


def until(condition):
    """Wait until `condition` is truthy, and return its value."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return result


def ask(client, request):
    """Call a service, and return the future. The client's node must be spinning."""
    assert client.wait_for_service(TIMEOUT_S)
    return client.call_async(request)


def answer(future):
    """Wait for a future, and return its result."""
    until(future.done)
    return future.result()


@contextmanager
def spinning(*nodes):
    """Spin the nodes on other threads during the block, and then destroy them."""
    executor, ending = MultiThreadedExecutor(6), threading.Event()
    for node in nodes:
        executor.add_node(node)

    def spin():
        while not ending.is_set():
            executor.spin_once(timeout_sec=0.05)

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        yield
    finally:
        ending.set()
        thread.join()
        executor.shutdown()
        executor._executor.shutdown()  # Jazzy leaves its pool running
        for node in nodes:
            node.destroy_node()


def grasp_at(x, y=0.0, score=0.9, object_id=None):
    """Return a grasp that points straight down and closes along y."""
    pose = (x, y, 0.02), (1.0, 0.0, 0.0, 0.0)
    return Grasp(score, Rectangle(0, 0, 0, 1, 1), *pose, 0.06, object_id, "panda")


class FakeResult(FrameResult):
    """A result whose objects have no pixels, so that a choice is just their ids."""

    def search(self, select):
        choice = SimpleNamespace(among=lambda ids: SimpleNamespace(ids=ids))
        return replace(self, found=self.plan(select(choice)))


class FakeDetector(Node):
    """The real `plan_grasps` service, with grasps that the test sets over a table at z = 0."""

    def __init__(self, namespace, frame, gripper="panda"):
        super().__init__("grasp_detector", namespace=namespace)
        self.declare_parameter("gripper", gripper)
        self.transforms, camera_pose = TfClient(self), np.eye(4)
        camera_pose[:3, :3], camera_pose[:3, 3] = RAYCASTER.rotation.as_matrix(), RAYCASTER.position
        scene = GraspPipeline(detector="none").perceive(RAYCASTER.frame())
        self._found = Grasps((), {}, choice=Choice.of_mask(scene))
        self._result = FrameResult(None, scene.frame, self._found, camera_pose, {"panda": PANDA})
        self._frame = frame
        self.reset()
        PlanGraspsService(self, self.next_detection, self.transforms, SceneTopics(self))

    def reset(self):
        self.grasps, self.frame = [grasp_at(0.0)], self._frame
        self.objects = {}  # each one's grasps, by its id
        self.refusal = None  # the reason, if a check refuses the frame

    def next_detection(self, name=""):
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self.frame)
        if self.grasps is None:
            raise NoFrameError("no answer in 5 s: the camera is off")
        result = replace(self._result, header=header)
        if self.refusal:
            return replace(result, found=Grasps((), {}, self.refusal))
        objects = tuple(self._object(*each) for each in self.objects.items())

        def found(grasps, reason=None):
            seen = (transform_grasp(each, np.linalg.inv(result.from_camera)) for each in grasps)
            return replace(self._found, _grasps=tuple(seen), reason=reason, objects=objects)

        def plan(choice):
            grasps = self.objects[min(choice.ids)]
            return found(grasps, None if grasps else "it is too wide")

        return FakeResult(**vars(result) | {"found": found(self.grasps), "plan": plan})

    def _object(self, object_id, grasps):
        """Return a cube with 4 cm sides at the first of its grasps, in the optical frame."""
        position = grasps[0].position if grasps else (0, 0, 0)
        box = OrientedBox(
            np.linalg.inv(self._result.from_camera) @ make_pose(position), (0.04,) * 3
        )
        place = {"center": box.pose[:3, 3], "orientation": pose_quaternion(box.pose)}
        return SimpleNamespace(id=object_id, box=box, size=box.size, **place)


class FakeMoveGroup(Node):
    """A fake move_group. `received` keeps requests by name, and servers named in `hung` hang.

    `touching` holds pairs of a link and an object that collide while that object exists. As on
    Jazzy, a goal that comes while another is being planned has `crashed` it.
    """

    def __init__(self, namespace):
        super().__init__("move_group", namespace=namespace)
        free = {"callback_group": ReentrantCallbackGroup()}
        cancellable = {"cancel_callback": lambda _: CancelResponse.ACCEPT, **free}
        self.received, self.hung, self.visited, self.allowed = defaultdict(list), set(), [], []
        self.place, self.moving, self.stopped, self.obeys_stop = [0.0, 0.0, 0.6], False, False, True
        self.reaches, self.fraction = lambda goal: True, 1.0
        self.line_code, self.on_motion = MoveItErrorCodes.SUCCESS, lambda: None
        self.objects, self.attached, self.unknown, self.touching = {}, {}, set(), set()
        self.has_solver, self.has_stand, self.planning, self.crashed = True, False, False, False
        self.matrix = AllowedCollisionMatrix(
            entry_names=["link7", "panda_hand"],
            entry_values=[AllowedCollisionEntry(enabled=[bool(i), not i]) for i in range(2)],
        )
        ActionServer(self, MoveGroup, "move_action", self._plan, **cancellable)
        ActionServer(self, ExecuteTrajectory, "execute_trajectory", self._execute, **cancellable)
        self.create_service(
            GetCartesianPath, "compute_cartesian_path", self._cartesian_path, **free
        )
        self.create_service(ApplyPlanningScene, "apply_planning_scene", self._apply)
        self.create_service(GetPlanningScene, "get_planning_scene", self._get)
        self.create_service(GetPositionFK, "compute_fk", self._forward_kinematics)
        self.create_service(GetPositionIK, "compute_ik", self._inverse_kinematics)
        self.create_service(GetStateValidity, "check_state_validity", self._validity)
        self.create_subscription(String, "trajectory_execution_event", self._event, 10)

    def _record(self, name, request, released=lambda: False):
        self.received[name].append(request)
        until(lambda: name not in self.hung or released())

    def _trajectory(self, state, end):
        assert state.is_diff
        given = dict(zip(state.joint_state.name, state.joint_state.position, strict=True))
        start = [given.get(axis, now) for axis, now in zip(AXES, self.place, strict=True)]
        points = [
            JointTrajectoryPoint(positions=start),
            JointTrajectoryPoint(
                positions=[getattr(end, axis) for axis in AXES],
                time_from_start=Duration(nanosec=10**8),
            ),
        ]
        return RobotTrajectory(joint_trajectory=JointTrajectory(joint_names=AXES, points=points))

    def allows(self, one, other):
        """Return whether two bodies may touch."""
        names, rows = self.matrix.entry_names, self.matrix.entry_values
        if one in names and other in names:
            return rows[names.index(one)].enabled[names.index(other)]
        return bool({one, other} & set(self.matrix.default_entry_names))

    def _contacts(self):
        return [p for p in self.touching if p[1] in self.objects and not self.allows(*p)]

    def _plan(self, goal):
        self.crashed, self.planning = self.crashed or self.planning, True
        self._record("plan", goal.request)  # a cancel request does not end it
        self.planning, request = False, goal.request.request
        (wanted,) = request.goal_constraints
        # It clamps joint positions to their limits, and picks the missing ones itself.
        given = {each.joint_name: each.position for each in wanted.joint_constraints}
        end = Point(**{axis: float(np.clip(given.get(axis, 0.9), -1, 1)) for axis in AXES})
        past_a_limit = np.abs(request.start_state.joint_state.position).max(initial=0) > 1
        if past_a_limit or self._contacts() or not self.reaches(end):  # it never says why
            goal.abort()
            return MoveGroup.Result(error_code=MoveItErrorCodes(val=MoveItErrorCodes.FAILURE))
        goal.succeed()
        return MoveGroup.Result(
            error_code=MoveItErrorCodes(val=MoveItErrorCodes.SUCCESS),
            planned_trajectory=self._trajectory(request.start_state, end),
        )

    def _cartesian_path(self, request, response):
        """Answer with `fraction` of a line. As in MoveIt, a partial path is a SUCCESS too."""
        if request.group_name in self.unknown:
            response.error_code.val = MoveItErrorCodes.INVALID_GROUP_NAME
            return response
        if not request.waypoints:
            response.error_code.val = MoveItErrorCodes.SUCCESS
            return response
        if request.avoid_collisions:
            self._record("line", request)
            self.allowed = self.matrix
        response.solution = self._trajectory(request.start_state, request.waypoints[0].position)
        response.fraction = self.fraction
        response.error_code.val = (
            self.line_code if request.avoid_collisions else MoveItErrorCodes.SUCCESS
        )
        return response

    def _execute(self, goal):
        """Execute a trajectory. As on Jazzy, only the stop event ends it, not a cancel request."""
        start, end = (list(p.positions) for p in goal.request.trajectory.joint_trajectory.points)
        self.moving, self.stopped = True, False
        self.on_motion()
        self._record("execute", goal.request, lambda: self.stopped)
        self.moving = False
        if self.stopped or not np.allclose(start, self.place, atol=0.001):  # MoveIt allows 0.01
            goal.abort()
            code = MoveItErrorCodes.PREEMPTED if self.stopped else MoveItErrorCodes.CONTROL_FAILED
            return ExecuteTrajectory.Result(error_code=MoveItErrorCodes(val=code))
        self.place = end
        self.visited.append(end)
        goal.succeed()
        return ExecuteTrajectory.Result(error_code=MoveItErrorCodes(val=MoveItErrorCodes.SUCCESS))

    def _event(self, event):
        self.stopped |= self.obeys_stop and event.data == "stop"

    def _apply(self, request, response):
        diff, response.success = request.scene, True
        assert diff.is_diff and diff.robot_state.is_diff
        if diff.allowed_collision_matrix.entry_names:
            self.matrix = diff.allowed_collision_matrix
        for body in diff.robot_state.attached_collision_objects:
            if body.object.operation == CollisionObject.ADD:
                self.attached[body.object.id] = body
            elif body.object.id in self.attached:  # it stays where it was let go
                self.objects[body.object.id] = self.attached.pop(body.object.id).object
        for solid in diff.world.collision_objects:
            if solid.operation == CollisionObject.REMOVE:
                response.success &= self.objects.pop(solid.id, None) is not None
            else:
                self.objects[solid.id] = solid
        return response

    def _get(self, _, response):
        scene, joints = response.scene, dict(zip(AXES, self.place, strict=True))
        joints |= dict.fromkeys({FINGER, KNUCKLE} - self.unknown, 0.0)
        scene.allowed_collision_matrix = self.matrix
        scene.world.collision_objects = [CollisionObject(id=name) for name in self.objects]
        scene.robot_state.attached_collision_objects = list(self.attached.values())
        scene.robot_state.joint_state = JointState(
            name=list(joints), position=list(joints.values())
        )
        return response

    def _forward_kinematics(self, request, response):
        here = Pose(position=Point(**dict(zip(AXES, self.place, strict=True))))
        here.orientation.x, here.orientation.w = 1.0, 0.0  # the hand points down
        response.fk_link_names = [n for n in request.fk_link_names if n not in self.unknown]
        response.pose_stamped = [PoseStamped(pose=here) for _ in response.fk_link_names]
        return response

    def _inverse_kinematics(self, request, response):
        """Answer a missing solver, a collision and a pose out of reach alike, as MoveIt does."""
        goal = request.ik_request.pose_stamped.pose.position
        response.error_code.val = MoveItErrorCodes.NO_IK_SOLUTION
        if self.has_solver and not self._contacts():
            response.error_code.val = MoveItErrorCodes.SUCCESS
            response.solution.joint_state = JointState(name=AXES, position=[goal.x, goal.y, goal.z])
        return response

    def _validity(self, request, response):
        """Answer with the pairs in `touching`. A load in the request touches while `has_stand`."""
        response.contacts = [
            ContactInformation(contact_body_1=one, contact_body_2=other)
            for one, other in self._contacts()
        ]
        if request.robot_state.attached_collision_objects and self.has_stand:
            load = {"contact_body_1": "pick_load", "body_type_1": ContactInformation.ROBOT_ATTACHED}
            stand = {"contact_body_2": "stand", "body_type_2": ContactInformation.WORLD_OBJECT}
            response.contacts.append(ContactInformation(**load, **stand))
        response.valid = not response.contacts
        return response


class FakeGripper(Node):
    """A fake gripper that behaves as `driver` does: ros2_control, franka or parallel.

    `contact_position` is the joint's position on the object, or None if there is no object. `goals`
    lists the commanded positions.
    """

    def __init__(self, namespace, action, joint, closed=0.0, driver="ros2_control"):
        super().__init__("gripper", namespace=namespace)
        self._joint, self._closed, self._driver = joint, closed, driver
        self._type = ParallelGripperCommand if driver == "parallel" else GripperCommand
        self.position, self.contact_position, self.goals, self.gripping = (
            self._closed,
            None,
            [],
            False,
        )
        self.silent, self.positions_in_transit = (
            False,
            [],
        )  # the positions that it still has to pass
        ActionServer(self, self._type, action, self._move, callback_group=ReentrantCallbackGroup())
        self._states = self.create_publisher(JointState, "joint_states", 10)
        self.create_timer(0.03, self._publish)

    def _publish(self):
        self._states.publish(JointState(name=["elbow"], position=[1.0]))
        if not self.silent:
            position = (
                self.positions_in_transit.pop(0) if self.positions_in_transit else self.position
            )
            self._states.publish(JointState(name=[self._joint], position=[position]))

    def _move(self, goal):
        command = goal.request.command
        wanted = command.position[0] if self._driver == "parallel" else command.position
        self.goals.append(wanted)
        blocked = self.contact_position and abs(wanted - self._closed) < abs(
            self.contact_position - self._closed
        )
        start, self.position = self.position, self.contact_position if blocked else wanted
        if self._driver == "franka" and wanted < start and not blocked:
            self.position = self._closed  # a narrower goal is a grasp, which stops only on contact
        if self._driver == "parallel":  # it answers while the fingers are on their way
            self.positions_in_transit = np.linspace(start, self.position, 25).tolist()
        # franka_gripper fails a grip that ends over 5 mm from its goal. ros2_control fails a stall.
        failed = abs(wanted - self.position) > 0.0025 if self._driver == "franka" else blocked
        self.gripping |= bool(blocked and not (failed and self._driver == "franka"))
        goal.abort() if failed else goal.succeed()
        result = self._type.Result(reached_goal=not failed, stalled=bool(blocked))
        if self._driver == "ros2_control":
            result.position = self.position
        return result
