"""The names and limits of a robot under MoveIt, and the names of our bodies in its scene."""

import re
from collections.abc import Iterable
from itertools import product
from typing import Literal

from pydantic import Field

from ...picking.arm import Situation
from ...picking.hands import HandSettings
from ...picking.settings import NameList

PREFIX = "pick_"  # turns the name of an obstacle into its id in the scene
LOAD_ID, KEEP_OUT_ID = f"{PREFIX}load", f"{PREFIX}keep_out"
_OWN_ID = re.compile(rf"{PREFIX}(floor|support|target|load|keep_out|(tote|object|fixture)(_\w+)?)")


def is_own(body: str) -> bool:
    """Return whether this node, in this run or an earlier one, put a body into the scene."""
    return bool(_OWN_ID.fullmatch(body))


class RobotSettings(HandSettings):
    """The robot, its speed and its time limits. The defaults are those of MoveIt's demo Panda."""

    group: str = Field(default="panda_arm", description="The arm's planning group.")
    base_frame: str = Field(default="panda_link0", description="The frame of every pose.")
    gripper: str = Field(default="panda", description="The gripper, as named to the detector.")
    touch_links: NameList = Field(
        default=("panda_hand", "panda_leftfinger", "panda_rightfinger"),
        description="The links that may touch the target.",
    )
    cup_links: NameList | None = Field(
        default=None, description="The same for a cup's grasp, if the arm has a hand too."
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
    vacuum_service: str = Field(
        default="vacuum/switch", description="The std_srvs/SetBool that switches a cup's vacuum."
    )
    vacuum_topic: str = Field(
        default="vacuum/sealed", description="The std_msgs/Bool that is true while the cup holds."
    )
    vacuum_time: float = Field(
        default=1.0, gt=0, le=30, description="The most seconds for a cup to seal or to let go."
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

    def allowed_contacts(self, names: Iterable[str], situation: Situation) -> set[tuple[str, str]]:
        """Return the pairs of a link or the load, and the id of an obstacle that it may touch."""
        touching = situation.suction and self.cup_links or self.touch_links
        rules = (
            (self.base_links or (), [*names, "keep_out"]),
            (self.oversized_links or (), situation.surfaces),
            ([*touching, LOAD_ID], situation.touchable),
        )
        return {(link, PREFIX + name) for rule in rules for link, name in product(*rule)}
