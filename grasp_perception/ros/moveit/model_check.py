"""The check that move_group's robot is the one that the settings describe."""

from moveit_msgs.msg import MoveItErrorCodes, RobotState
from moveit_msgs.srv import GetCartesianPath, GetPositionFK

from ...picking.arm import Joints, PickError
from ...picking.hands import HandKinematics
from .requests import CARTESIAN_STEP_M
from .settings import RobotSettings
from .timeouts import TimedServiceClient


class RobotModelCheck:
    """A check that the robot has the group, the links and the joint that the settings name.

    It is needed because MoveIt answers a wrong name as it does a pose that is out of reach.
    """

    def __init__(
        self,
        lines: TimedServiceClient,
        forward_kinematics: TimedServiceClient,
        hand: HandKinematics,
        settings: RobotSettings,
    ) -> None:
        self._lines, self._forward_kinematics = lines, forward_kinematics
        self._hand, self._settings = hand, settings

    def check(self, joints: Joints) -> list[str]:
        """Return the names of the group's joints, or raise a `PickError` that names the fault.

        `joints` are all the robot's. Only a path tells the group's, so it asks for an empty one.
        """
        hand, group = self._hand, self._settings.group
        state = RobotState(is_diff=True)
        links = list(dict.fromkeys((hand.link, *self._settings.touch_links)))
        found = self._forward_kinematics.call(
            GetPositionFK.Request(fk_link_names=links, robot_state=state)
        )
        here = dict(zip(found.fk_link_names, found.pose_stamped, strict=True)).get(hand.link)
        line = self._lines.call(
            GetCartesianPath.Request(
                start_state=state,
                group_name=group,
                link_name=hand.link,
                waypoints=[here.pose] if here else [],
                max_step=CARTESIAN_STEP_M,
                max_velocity_scaling_factor=1.0,  # move_group warns of 0
                max_acceleration_scaling_factor=1.0,
            )
        )
        unknown = []
        if line.error_code.val == MoveItErrorCodes.INVALID_GROUP_NAME:
            unknown.append(f"group {group}")
        if missing := [link for link in links if link not in found.fk_link_names]:
            unknown.append(f"link {', '.join(missing)}")
        if hand.joint not in joints:
            unknown.append(f"joint {hand.joint}")
        if unknown:
            raise PickError(
                f"MoveIt's robot has no {' and no '.join(unknown)}. Check robot:=, and that the "
                "gripper is in its URDF."
            )
        return list(line.solution.joint_trajectory.joint_names)
