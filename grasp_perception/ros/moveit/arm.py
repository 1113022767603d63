"""The `Arm` protocol, implemented with move_group's standard actions and services."""

import math

import numpy as np
from geometry_msgs.msg import PoseStamped
from moveit_msgs.action import ExecuteTrajectory, MoveGroup
from moveit_msgs.msg import (
    Constraints,
    JointConstraint,
    MoveItErrorCodes,
    RobotState,
    RobotTrajectory,
)
from moveit_msgs.srv import GetCartesianPath, GetPositionFK, GetPositionIK
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String

from ...geometry.boxes import moved
from ...geometry.transforms import OrientedBox
from ...picking.arm import Joints, PickError, PlanningError, Situation, Trajectory
from ...picking.execution import MotionProgress
from ...picking.mounts import Mounts
from ...utils.arrays import Array
from ..common.conversions import encode_pose
from .conversions import decode_pose, encode_boxes
from .gripper_client import GripperClient
from .planning_scene import PlanningSceneClient, scene_diff
from .settings import KEEP_OUT_ID, RobotSettings
from .timeouts import QueuingActionClient, TimedActionClient, TimedServiceClient, TimeoutSpinner
from .vacuum_client import VacuumClient

GOAL_TOLERANCE_RAD = 0.0005  # small, because the next line is planned from the goal itself
CARTESIAN_STEP_M = 0.005  # between the collision checks along a line
EXECUTION_TIMEOUT_FACTOR = 2  # a motion is overdue after this many times its planned duration
MAX_GOAL_ERROR_RAD = 0.01
MAX_LAG_RAD = 0.05  # of MoveIt's joint positions, behind those on joint_states
WRONG_NAME_CODES = (
    MoveItErrorCodes.INVALID_GROUP_NAME,
    MoveItErrorCodes.INVALID_LINK_NAME,
    MoveItErrorCodes.FRAME_TRANSFORM_FAILURE,
)


class MoveItArm:
    """An arm and a gripper under MoveIt. `picking.arm.Arm` states the full contract.

    Poses are in the robot's base frame. Every call has a time limit; see `timeouts`.
    """

    def __init__(self, spinner: TimeoutSpinner, mounts: Mounts, settings: RobotSettings) -> None:
        self._hand, self._link, self._settings = mounts.hand, mounts.first.link, settings
        self._header = Header(frame_id=settings.base_frame)
        self._scene = scene = PlanningSceneClient(spinner, mounts, settings)
        # These parts of the contract are wholly the scene's, the gripper's or the vacuum's.
        self.set_scene, self.contacts = scene.replace, scene.contacts
        self._gripper = gripper = mounts.hand and GripperClient(spinner, mounts.hand, settings)
        if gripper:
            self.open, self.close, self.opening = gripper.open, gripper.close, gripper.opening
        if mounts.cup:
            vacuum = VacuumClient(spinner, settings)
            self.switch_vacuum, self.is_sealed = vacuum.switch, vacuum.is_sealed
        self._planner = QueuingActionClient(spinner, MoveGroup, "move_action")
        self._lines = TimedServiceClient(spinner, GetCartesianPath, "compute_cartesian_path")
        self._solver = TimedServiceClient(spinner, GetPositionIK, "compute_ik")
        self._poses = TimedServiceClient(spinner, GetPositionFK, "compute_fk")
        self._joint_names: list[str] = []
        # Jazzy's execute_trajectory accepts a cancel request but keeps moving. This event stops it.
        events = spinner.node.create_publisher(String, "trajectory_execution_event", 10)
        self._execution = TimedActionClient(
            spinner,
            ExecuteTrajectory,
            "execute_trajectory",
            on_cancel=lambda: events.publish(String(data="stop")),
        )
        self._spinner = spinner
        self._measured: dict[str, float] = {}
        spinner.node.create_subscription(
            JointState, "joint_states", self._on_joint_states, qos_profile_sensor_data
        )

    def prepare(self, moving: bool) -> None:
        """Wait for the servers that a cycle needs, and check the robot's model."""
        self._planner.wait_until_idle(self._settings.planning_time)  # or the grasps would age
        self._joint_names = self._check_model()
        # A move_group that has only just started takes all joints to be at zero.
        problem = "MoveIt's joint positions are not those on joint_states. Read move_group's log."
        self._spinner.wait_or_raise(self._is_up_to_date, problem)
        if moving:
            self._execution.wait_for_server()
        if moving and self._gripper:
            self._gripper.action.wait_for_server()

    def is_occupied(self, box: OrientedBox, situation: Situation) -> bool:
        """Return whether a box in the base frame overlaps anything in the planning scene."""
        on_link = moved(np.linalg.inv(self.pose(self.joints())), box)
        return self._scene.load_collides(situation._replace(load=on_link))

    def joints(self) -> Joints:
        """Return the positions of the group's joints, as MoveIt has them."""
        current = self._scene.joints()
        return {name: current[name] for name in self._joint_names}

    def pose(self, joints: Joints) -> Array:
        """Return the pose of the hand's link at these joint positions."""
        request = GetPositionFK.Request(header=self._header, fk_link_names=[self._link])
        request.robot_state = self._scene.state(joints, Situation())
        response = self._poses.call(request)
        _check_names(response.error_code)
        return decode_pose(response.pose_stamped[0].pose)

    def solve(self, pose: Array, seed: Joints, situation: Situation) -> Joints | None:
        """Return collision-free joint positions for a pose of the hand's link, or None."""
        self._scene.assume(situation)
        request = GetPositionIK.Request()  # with no timeout, the solver takes its own
        ik = request.ik_request
        ik.group_name, ik.ik_link_name = self._settings.group, self._link
        ik.robot_state, ik.avoid_collisions = self._scene.state(seed, situation), True
        ik.pose_stamped = PoseStamped(header=self._header, pose=encode_pose(pose))
        response = self._solver.call(request)
        _check_names(response.error_code)
        if response.error_code.val != MoveItErrorCodes.SUCCESS:
            return None
        state = response.solution.joint_state
        return {name: state.position[state.name.index(name)] for name in seed}

    def plan(self, start: Joints, goal: Joints, situation: Situation) -> Trajectory:
        """Return a collision-free trajectory to the goal, or raise `PlanningError`."""
        self._scene.assume(situation)
        settings, message = self._settings, MoveGroup.Goal()
        tolerances = {"tolerance_above": GOAL_TOLERANCE_RAD, "tolerance_below": GOAL_TOLERANCE_RAD}
        joints = [
            JointConstraint(joint_name=name, position=position, weight=1.0, **tolerances)
            for name, position in goal.items()
        ]
        request, options = message.request, message.planning_options
        request.group_name = settings.group
        request.start_state = self._scene.state(_nudged(start, goal), situation)
        request.goal_constraints = [Constraints(joint_constraints=joints)]
        request.num_planning_attempts, request.allowed_planning_time = 1, settings.planning_time
        speed = min(settings.speed, situation.pace)
        request.max_velocity_scaling_factor = request.max_acceleration_scaling_factor = speed
        options.plan_only, options.planning_scene_diff = True, scene_diff()
        if situation.keep_out:
            box = encode_boxes(KEEP_OUT_ID, [situation.keep_out], self._header)
            options.planning_scene_diff.world.collision_objects = [box]
        result = self._planner.call(message, settings.planning_time).result
        path = _decode_trajectory(result.error_code, result.planned_trajectory)
        _check_end(path.end, goal)
        return path

    def plan_cartesian(self, start: Joints, goal: Array, situation: Situation) -> Trajectory:
        """Return a straight trajectory toward the goal, as far as it is collision-free."""
        self._scene.assume(situation)
        speed = min(self._settings.speed, situation.pace)
        request = self._line_request(self._scene.state(start, situation), speed)
        request.header, request.waypoints = self._header, [encode_pose(goal)]
        request.avoid_collisions = True
        response = self._lines.call(request)
        path = _decode_trajectory(response.error_code, response.solution)
        return path._replace(fraction=response.fraction)

    def execute(self, path: Trajectory) -> None:
        """Follow a trajectory, for as long as the arm makes progress.

        A speed slider or a slow simulator can stretch a motion by any factor.
        """
        goal, progress = ExecuteTrajectory.Goal(trajectory=path.motion), MotionProgress(path)
        code = self._execution.call(
            goal, EXECUTION_TIMEOUT_FACTOR * path.duration, lambda: progress.update(self._measured)
        ).result.error_code
        if code.val != MoveItErrorCodes.SUCCESS:
            raise PickError(
                f"the motion ended with {describe_error_code(code)}. Read move_group's log."
            )

    def stop(self) -> bool:
        """Cancel every motion, and return whether the arm and the gripper confirmed the stop."""
        stopped = self._execution.stop(), not self._gripper or self._gripper.action.stop()
        return all(stopped)

    def _line_request(self, start: RobotState, speed: float) -> GetCartesianPath.Request:
        """Return a request for a straight path of the hand's link, as yet with no waypoint."""
        return GetCartesianPath.Request(
            start_state=start,
            group_name=self._settings.group,
            link_name=self._link,
            max_step=CARTESIAN_STEP_M,
            max_velocity_scaling_factor=speed,
            max_acceleration_scaling_factor=speed,
        )

    def _check_model(self) -> list[str]:
        """Return the group's joints, or raise `PickError` if the robot lacks a named part.

        MoveIt answers a wrong name as it does a pose that is out of reach. Only a path tells the
        group's joints, so this asks for an empty one.
        """
        hand, group, state = self._hand, self._settings.group, RobotState(is_diff=True)
        joints = self._scene.joints()
        links = list(
            dict.fromkeys(
                (self._link, *self._settings.touch_links, *(self._settings.cup_links or ()))
            )
        )
        found = self._poses.call(GetPositionFK.Request(fk_link_names=links, robot_state=state))
        here = dict(zip(found.fk_link_names, found.pose_stamped, strict=True)).get(self._link)
        request = self._line_request(state, speed=1.0)  # move_group warns of 0
        request.waypoints = [here.pose] if here else []
        line, unknown = self._lines.call(request), []
        if line.error_code.val == MoveItErrorCodes.INVALID_GROUP_NAME:
            unknown.append(f"group {group}")
        if missing := [link for link in links if link not in found.fk_link_names]:
            unknown.append(f"link {', '.join(missing)}")
        if hand and hand.joint not in joints:
            unknown.append(f"joint {hand.joint}")
        if unknown:
            raise PickError(
                f"MoveIt's robot has no {' and no '.join(unknown)}. Check robot:=, and that the "
                "gripper is in its URDF."
            )
        return list(line.solution.joint_trajectory.joint_names)

    def _is_up_to_date(self) -> bool:
        lags = (at - self._measured.get(name, at) for name, at in self.joints().items())
        return all(abs(math.remainder(lag, math.tau)) < MAX_LAG_RAD for lag in lags)

    def _on_joint_states(self, joints: JointState) -> None:
        positions = dict(zip(joints.name, joints.position, strict=False))
        self._measured.update(positions)
        if self._gripper:
            self._gripper.on_joint_states(positions)


def describe_error_code(code: MoveItErrorCodes) -> str:
    """Return the name of a MoveIt error code, followed by its message if it has one."""
    names = (name for name in dir(MoveItErrorCodes) if name.isupper())
    name = next((name for name in names if getattr(MoveItErrorCodes, name) == code.val), code.val)
    return f"{name}: {code.message.rstrip('.')}" if code.message else f"{name}"


def _nudged(start: Joints, goal: Joints) -> Joints:
    """Return `start`, moved toward `goal` by at most the tolerance of a goal.

    A joint that rests at its limit may read just past it, and MoveIt plans nothing from there.
    """
    most = GOAL_TOLERANCE_RAD
    return {n: min(max(goal.get(n, at), at - most), at + most) for n, at in start.items()}


def _check_names(code: MoveItErrorCodes) -> None:
    """Raise `PickError` if an error code means that the settings hold a wrong name."""
    if code.val in WRONG_NAME_CODES:
        raise PickError(
            f"MoveIt says {describe_error_code(code)}. Check group, base_frame and hand_link."
        )


def _decode_trajectory(code: MoveItErrorCodes, trajectory: RobotTrajectory) -> Trajectory:
    """Return a planner's result as a `Trajectory`, or raise `PlanningError` if it has no path."""
    _check_names(code)
    if code.val != MoveItErrorCodes.SUCCESS:
        raise PlanningError(
            f"MoveIt says {describe_error_code(code)}, and move_group's log says why"
        )
    if not (points := trajectory.joint_trajectory.points):
        raise PlanningError("MoveIt's path has no points")
    time, names = points[-1].time_from_start, trajectory.joint_trajectory.joint_names
    travel = np.abs(np.diff([point.positions for point in points], axis=0)).sum(axis=0)
    return Trajectory(
        trajectory,
        dict(zip(names, points[-1].positions, strict=True)),
        time.sec + time.nanosec / 1e9,
        max_joint_travel=float(travel.max(initial=0)),
    )


def _check_end(end: Joints, goal: Joints) -> None:
    """Raise `PickError` unless a path's `end` is at the joint positions in `goal`.

    MoveIt puts a joint that the goal omits anywhere, and clamps one that is past its limit.
    """
    if end.keys() != goal.keys():
        raise PickError(f"arm_joints must name the group's joints: {', '.join(end)}.")
    for name, position in goal.items():
        if abs(math.remainder(end[name] - position, math.tau)) > MAX_GOAL_ERROR_RAD:
            raise PickError(
                f"MoveIt would take {name} to {end[name]:.3f} and not {position:.3f}. "
                "Keep view_joints and drop_joints within the joints' limits."
            )
