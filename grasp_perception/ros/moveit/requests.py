"""The messages that ask MoveIt's planners for a posture, a free path or a straight line."""

from dataclasses import dataclass

from geometry_msgs.msg import PoseStamped
from moveit_msgs.action import MoveGroup
from moveit_msgs.msg import (
    Constraints,
    JointConstraint,
    MotionPlanRequest,
    PositionIKRequest,
    RobotState,
)
from moveit_msgs.srv import GetCartesianPath, GetPositionFK, GetPositionIK
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from ...picking.arm import Joints, Situation
from ...picking.contacts import KEEP_OUT_ID
from ...picking.hands import HandKinematics
from ...utils.arrays import Array
from ..common.conversions import encode_pose
from .conversions import encode_boxes
from .planning_scene import encode_load, scene_diff
from .settings import RobotSettings

GOAL_TOLERANCE_RAD = 0.0005  # small, because the next line is planned from the goal itself
CARTESIAN_STEP_M = 0.005  # between the collision checks along a line
GENTLE_SPEED = 0.1  # the most `speed` at which an object is set down


@dataclass(frozen=True, eq=False)
class RequestBuilder:
    """A builder of planning requests for one robot. Goals are poses of the hand's link."""

    hand: HandKinematics
    settings: RobotSettings

    @property
    def _header(self) -> Header:
        return Header(frame_id=self.settings.base_frame)

    def pose(self, joints: Joints) -> GetPositionFK.Request:
        """Return a request for the pose of the hand's link at these joint positions."""
        state, links = self._state(joints, Situation()), [self.hand.link]
        return GetPositionFK.Request(header=self._header, fk_link_names=links, robot_state=state)

    def posture(self, pose: Array, seed: Joints, situation: Situation) -> GetPositionIK.Request:
        """Return a request for collision-free joint positions, in the solver's own time."""
        request = PositionIKRequest(
            group_name=self.settings.group,
            robot_state=self._state(seed, situation),
            avoid_collisions=True,
            ik_link_name=self.hand.link,
            pose_stamped=PoseStamped(header=self._header, pose=encode_pose(pose)),
        )
        return GetPositionIK.Request(ik_request=request)

    def motion_plan(self, start: Joints, goal: Joints, situation: Situation) -> MoveGroup.Goal:
        """Return a MoveGroup goal that plans a collision-free path, and does not execute it."""
        settings = self.settings
        tolerances = {"tolerance_above": GOAL_TOLERANCE_RAD, "tolerance_below": GOAL_TOLERANCE_RAD}
        joints = [
            JointConstraint(joint_name=name, position=position, weight=1.0, **tolerances)
            for name, position in goal.items()
        ]
        message = MoveGroup.Goal(
            request=MotionPlanRequest(
                group_name=settings.group,
                start_state=self._state(start, situation),
                goal_constraints=[Constraints(joint_constraints=joints)],
                num_planning_attempts=1,
                allowed_planning_time=settings.planning_time,
                max_velocity_scaling_factor=settings.speed,
                max_acceleration_scaling_factor=settings.speed,
            )
        )
        options = message.planning_options
        options.plan_only, options.planning_scene_diff = True, scene_diff()
        if situation.keep_out:
            box = encode_boxes(KEEP_OUT_ID, [situation.keep_out], self._header)
            options.planning_scene_diff.world.collision_objects = [box]
        return message

    def cartesian_path(
        self, start: Joints, goal: Array, situation: Situation
    ) -> GetCartesianPath.Request:
        """Return a request for a straight, collision-checked path to a pose."""
        speed = min(self.settings.speed, GENTLE_SPEED if situation.gentle else 1.0)
        return GetCartesianPath.Request(
            header=self._header,
            start_state=self._state(start, situation),
            group_name=self.settings.group,
            link_name=self.hand.link,
            waypoints=[encode_pose(goal)],
            max_step=CARTESIAN_STEP_M,
            avoid_collisions=True,
            max_velocity_scaling_factor=speed,
            max_acceleration_scaling_factor=speed,
        )

    def _state(self, arm: Joints, situation: Situation) -> RobotState:
        """Return a state of the arm, the fingers and the load, as a diff from the current one."""
        joints, load = dict(arm), situation.load
        if situation.opening is not None:
            joints[self.hand.joint] = self.hand.joint_position(situation.opening)
        state = JointState(name=list(joints), position=list(joints.values()))
        loads = [encode_load(load, self.hand.link, self.settings)] if load else []
        return RobotState(is_diff=True, joint_state=state, attached_collision_objects=loads)
