"""Whether move_group's robot is the one in the settings.

`move_action` answers a wrong name with the same FAILURE as a pose that is out of reach.
"""

from moveit_msgs.msg import MoveItErrorCodes, PlanningSceneComponents, RobotState
from moveit_msgs.srv import GetCartesianPath, GetPositionFK

from ...picking.arm import Fault
from ...picking.hands import Hand
from .calls import Service, Waiter
from .requests import STEP
from .scene import Scene
from .settings import RobotSettings


class Names:
    def __init__(
        self, waiter: Waiter, liner: Service, scene: Scene, hand: Hand, settings: RobotSettings
    ) -> None:
        self._liner, self._scene, self._hand, self._settings = liner, scene, hand, settings
        self._locator = Service(waiter, GetPositionFK, "compute_fk")

    def check(self) -> None:
        hand, group, now = self._hand, self._settings.group, RobotState(is_diff=True)
        unknown = []
        nowhere = GetCartesianPath.Request(start_state=now, group_name=group, max_step=STEP)
        if self._liner.call(nowhere).error_code.val == MoveItErrorCodes.INVALID_GROUP_NAME:
            unknown.append(f"group {group}")
        links = list(dict.fromkeys((hand.link, *self._settings.touch_links)))
        found = self._locator.call(GetPositionFK.Request(fk_link_names=links, robot_state=now))
        if missing := [link for link in links if link not in found.fk_link_names]:
            unknown.append(f"link {', '.join(missing)}")
        state = self._scene.part(PlanningSceneComponents.ROBOT_STATE).robot_state
        if hand.joint not in state.joint_state.name:
            unknown.append(f"joint {hand.joint}")
        if unknown:
            raise Fault(
                f"MoveIt's robot has no {' and no '.join(unknown)}. Check robot:=, and that the "
                "gripper is in its URDF."
            )
