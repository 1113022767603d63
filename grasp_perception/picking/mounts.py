"""The tools on an arm: a hand, a cup or both, each placed from the link that is planned for."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import GraspError
from ..geometry.transforms import make_pose, pose_from_xyz_rpy
from ..toolset import cups_of, hands_of, load_tools, split_tools
from ..utils.arrays import Array
from .hands import HandKinematics, HandSettings, load_hand_kinematics


@dataclass(frozen=True, eq=False)
class CupMount:
    """Where a cup's lip is. Its methods are those of `HandKinematics`."""

    link: str
    lip: Array  # (4, 4) in the link

    def link_pose(self, tcp: Array) -> Array:
        """Return the link's (4, 4) pose for a (4, 4) pose of the lip, in the same frame."""
        return np.asarray(tcp @ np.linalg.inv(self.lip))

    def tcp_pose(self, link: Array) -> Array:
        """Return the lip's (4, 4) pose for a (4, 4) link pose, in the same frame."""
        return np.asarray(link @ self.lip)


class Mounts(NamedTuple):
    """An arm's tools, of which there is at least one."""

    hand: HandKinematics | None
    cup: CupMount | None = None

    @property
    def first(self) -> HandKinematics | CupMount:
        """The hand if there is one, and else the cup. The user's poses are for this tool."""
        return self.of(suction=self.hand is None)

    def of(self, suction: bool) -> HandKinematics | CupMount:
        """Return the cup or the hand, or raise `GraspError` if the arm lacks it."""
        if tool := self.cup if suction else self.hand:
            return tool
        raise GraspError(
            f"there is a grasp for a {'cup' if suction else 'hand'}, and the arm has none. "
            "Give the detector the same gripper."
        )


def load_mounts(gripper: str, settings: HandSettings) -> Mounts:
    """Return the mounts of the tools that a `gripper` setting names."""
    tools = load_tools(gripper)
    hands, cups = list(hands_of(tools)), list(cups_of(tools).values())
    if not tools or len(hands) > 1 or len(cups) > 1:
        raise GraspError(
            f"an arm takes a hand, a cup or one of each, not {gripper}. Name a gripper."
        )
    hand = load_hand_kinematics(split_tools(gripper)[hands[0]], settings) if hands else None
    if not cups:
        return Mounts(hand)
    if not (link := hand.link if hand else settings.hand_link):
        raise GraspError("a cup has no known link. Set hand_link to the flange that it is on.")
    if settings.cup_origin:
        return Mounts(hand, CupMount(link, pose_from_xyz_rpy(settings.cup_origin)))
    if hand:
        raise GraspError(
            f"the cup's place is not known. Set cup_origin to its lip's pose in {link}."
        )
    return Mounts(None, CupMount(link, make_pose((0, 0, cups[0].length))))
