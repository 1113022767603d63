"""The kinematics of grippers: the link and the finger joint, as each maker's URDF defines them."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, TypeVar

import numpy as np
from pydantic import Field

from ..errors import GraspError, error_context
from ..geometry.transforms import make_pose, pose_from_xyz_rpy, yaw_rotation
from ..gripper import GRIPPER_PRESETS, Angle, GripperFile, HandKeys, Offset, read_gripper_file
from ..settings import BaseSettings
from ..toolset import hands_of, load_tools, split_tools
from ..utils.arrays import Array
from .settings import AS_LIST

REQUIRED_KEYS = "hand_link", "hand_joint", "tcp_offset", "joint_open", "joint_closed"


@dataclass(frozen=True, eq=False)
class HandKinematics:
    """How a gripper's link relates to its tool center point (TCP), and its joint to its opening."""

    link: str
    joint: str
    tcp_offset: float  # meters along +z of `tcp_origin`, to the middle of the closed pads
    joint_open: float
    joint_closed: float
    stroke: Array  # (2, N): joint positions, and the openings that they give, in rising order
    tcp_yaw: float = 0.0  # radians about that axis, from +y to the closing axis
    tcp_origin: tuple[float, ...] = (0, 0, 0)  # in the link: x, y, z, and roll, pitch and yaw

    @property
    def min_opening(self) -> float:
        """The gap in meters at which the pads stop when nothing is between them."""
        return max(self.opening(self.joint_closed), 0.0)

    def link_pose(self, tcp: Array) -> Array:
        """Return the link's (4, 4) pose for a (4, 4) TCP pose, in the same frame."""
        return tcp @ np.linalg.inv(self.tcp_pose(np.eye(4)))

    def tcp_pose(self, link: Array) -> Array:
        """Return the TCP's (4, 4) pose for a (4, 4) link pose, in the same frame."""
        origin = link @ pose_from_xyz_rpy(self.tcp_origin)
        return origin @ yaw_rotation(self.tcp_yaw) @ make_pose((0, 0, self.tcp_offset))

    def joint_position(self, opening: float) -> float:
        """Return the joint position for an opening in meters, clamped to the joint's range."""
        low, high = sorted((self.joint_open, self.joint_closed))
        return float(np.clip(np.interp(opening, self.stroke[1], self.stroke[0]), low, high))

    def opening(self, position: float) -> float:
        """Return the gap between the pads in meters, for a joint position."""
        return float(np.interp(position, *self.stroke[:, self.stroke[0].argsort()]))


def _crank_stroke(max_opening: float, closed: float, crank: tuple[float, float]) -> Array:
    """Return the (2, 33) joint angles and openings of a gripper whose pads ride on cranks.

    `closed` is the joint's angle when closed, in radians. `crank` is the crank's sideways and
    forward extent when the hand is open, in meters.
    """
    angles = np.linspace(closed, 0, 33)
    sideways = crank[0] * np.cos(angles) - crank[1] * np.sin(angles)
    return np.array([angles, max_opening - 2 * (crank[0] - sideways)])


HAND_PRESETS = {
    "panda": HandKinematics(
        "panda_link8",
        "panda_finger_joint1",
        tcp_offset=0.1034,
        tcp_yaw=-math.pi / 4,
        joint_open=0.04,
        joint_closed=0.0,
        stroke=np.array([[0, 0.04], [0, 0.08]]),
    ),
    # Robotiq pads advance as they close. A TCP at the closed pads keeps the tips off the table.
    "robotiq_2f85": HandKinematics(
        "robotiq_85_base_link",
        "robotiq_85_left_knuckle_joint",
        tcp_offset=0.1445,
        tcp_yaw=-math.pi / 2,
        joint_open=0.0,
        joint_closed=0.7929,
        stroke=_crank_stroke(0.085, 0.7929, (0.03716, 0.04342)),
    ),
    "robotiq_2f140": HandKinematics(
        "robotiq_140_base_link",
        "finger_joint",
        tcp_offset=0.2007,
        joint_open=0.0,
        joint_closed=0.695,
        stroke=_crank_stroke(0.1285, 0.695, (0.06464, 0.0763)),
    ),
}


class HandSettings(BaseSettings, HandKeys):
    """Overrides of the link and the joint that a gripper's preset or file gives."""

    cup_origin: Annotated[tuple[Offset, Offset, Offset, Angle, Angle, Angle], AS_LIST] | None = (
        Field(
            default=None,
            description="The pose of a cup's lip in hand_link: x y z roll pitch yaw. If unset, a "
            "cup with no hand points along that link's +z.",
        )
    )


Settings = TypeVar("Settings", bound=HandSettings)


def with_gripper_file(gripper: str, settings: Settings) -> Settings:
    """Return the settings, with the values of the hand's file in place of their defaults."""
    hands = [split_tools(gripper)[name] for name in hands_of(load_tools(gripper))]
    if not hands or (gripper := hands[0]) in GRIPPER_PRESETS:
        return settings
    file, changed = read_gripper_file(gripper), settings.model_dump(exclude_defaults=True)
    # A robot's file may name another link, and the hand would then miss every grasp.
    links = {settings.hand_link, file.hand_link} - {None}
    if len(links) > 1 and file.tcp_offset is not None and settings.tcp_offset is None:
        raise GraspError(
            f"hand_link is {settings.hand_link}, but {gripper} is measured from {file.hand_link}. "
            f"Leave hand_link out, or measure the hand with --link {settings.hand_link}."
        )
    wanted = type(settings).model_fields.keys() - changed.keys()
    return settings.model_copy(update=file.model_dump(include=wanted, exclude_defaults=True))


def load_hand_kinematics(gripper: str, settings: HandSettings) -> HandKinematics:
    """Return the kinematics of a named gripper or a gripper file, with the settings' overrides."""
    fields = HandSettings.model_fields.keys() - {"grip_effort", "cup_origin"}
    given = with_gripper_file(gripper, settings).model_dump(include=fields, exclude_none=True)
    changes = {name.removeprefix("hand_"): value for name, value in given.items()}
    if gripper in HAND_PRESETS:
        hand = replace(HAND_PRESETS[gripper], **changes)
    elif gripper in GRIPPER_PRESETS:
        raise GraspError("gripper none has no link or joint to move. Name a gripper.")
    elif missing := [name for name in REQUIRED_KEYS if name not in given]:
        raise GraspError(
            f"gripper {gripper} has no known link. Set {', '.join(missing)}, "
            "in that file or as parameters."
        )
    else:
        file = read_gripper_file(gripper)
        with error_context(f"gripper {gripper}"):
            stroke = _file_stroke(file, given["joint_closed"], given["joint_open"])
        hand = HandKinematics(stroke=stroke, **changes)
    if hand.opening(hand.joint_open) <= hand.opening(hand.joint_closed):
        raise GraspError(
            f"joint_open {hand.joint_open} is no wider than joint_closed {hand.joint_closed}. "
            "Give both in the joint's own units."
        )
    return hand


def _file_stroke(file: GripperFile, closed: float, opened: float) -> Array:
    """Return the (2, N) stroke of a file. Without one, it is a line between the joint's ends.

    The file's own ends come first, so that a parameter narrows the range and keeps the scale.
    """
    closed = closed if file.joint_closed is None else file.joint_closed
    opened = opened if file.joint_open is None else file.joint_open
    pairs = np.array(
        sorted(file.stroke or [(closed, file.min_opening), (opened, file.max_opening)])
    )
    # From the wider end, and no farther than the contact: beyond it, fingers pass and part again.
    pairs = pairs[::-1] if pairs[-1, 1] > pairs[0, 1] else pairs
    pairs = pairs[: np.append(pairs[:, 1] <= 0, True).argmax() + 1][::-1]
    if (np.diff(pairs[:, 1]) < 0).any():
        raise GraspError(
            "its stroke both widens and narrows as the joint moves one way. Keep only the pairs "
            "from open to closed, or measure the hand again."
        )
    return pairs.T
