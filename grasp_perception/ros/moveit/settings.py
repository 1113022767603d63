"""The names and limits of a robot under MoveIt. The defaults are those of its demo Panda."""

from typing import Literal

from pydantic import Field

from ...picking.contacts import ContactRules
from ...picking.hands import HandSettings
from ...picking.settings import NameList


class RobotSettings(HandSettings):
    """The pick node's parameters that describe the robot, its speed and its time limits."""

    group: str = Field(default="panda_arm", description="The arm's planning group.")
    base_frame: str = Field(default="panda_link0", description="The frame of every pose.")
    gripper: str = Field(default="panda", description="The gripper, as named to the detector.")
    touch_links: NameList = Field(
        default=("panda_hand", "panda_leftfinger", "panda_rightfinger"),
        description="The links that may touch the target.",
    )
    base_links: NameList | None = Field(
        default=None, description="Links at the robot's base that may touch every obstacle."
    )
    oversized_links: NameList | None = Field(
        default=None,
        description="Links whose collision shapes pass the fingertips. On straight paths they may "
        "touch the surfaces below the grasp.",
    )
    gripper_action: str = Field(
        default="panda_hand_controller/gripper_cmd", description="The gripper's action."
    )
    gripper_action_type: Literal["GripperCommand", "ParallelGripperCommand"] = Field(
        default="GripperCommand", description="That action's type in control_msgs."
    )
    regrip: bool = Field(
        default=False,
        description="Close again at the width that was found, for a driver that must be told it.",
    )
    speed: float = Field(
        default=0.1, gt=0, le=1, description="The fraction of the top speed and acceleration."
    )
    planning_time: float = Field(
        default=2.0, gt=0, description="The time limit of each plan, in seconds."
    )
    timeout: float = Field(
        default=10.0,
        gt=0,
        description="Seconds allowed for each call, beyond planning_time, and for a motion that "
        "is overdue and makes no progress.",
    )

    @property
    def contact_rules(self) -> ContactRules:
        """The links that may touch obstacles."""
        return ContactRules(self.base_links or (), self.oversized_links or (), self.touch_links)
