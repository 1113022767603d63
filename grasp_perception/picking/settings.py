"""The settings of a pick. Poses are in the robot's base frame, in meters and radians."""

import math
import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from typing_extensions import Self

from ..errors import GraspError
from ..geometry.transforms import make_pose
from ..settings import BaseSettings, Obstacle, Settings
from ..utils.text import split_obstacles
from .arm import DEFAULT_APPROACH_M, DEFAULT_LIFT_M, DEFAULT_SIDE_LIFT_M, MotionGoal

MAX_DISTANCE_M = 10.0  # from the robot's base

# If one of these were misspelled and ignored, the arm would move, but not as the user meant.
SAFETY_PARAMETERS = (
    *("hover_only", "speed", "tote", "fixtures"),
    *("approach", "lift", "side_lift", "load_radius"),
)


def _split_list(value: Any) -> Any:
    """Split text into a list's items, because a launch argument gives a list as text."""
    return re.findall(r"[^\s,\[\]]+", value) if isinstance(value, str) else value


def checked_position(numbers: tuple[float, ...]) -> tuple[float, ...]:
    """Return numbers that start with x y z. Raise `ValueError` if those are not in meters."""
    if math.hypot(*numbers[:3]) > MAX_DISTANCE_M:
        x, y, z = numbers[:3]
        raise ValueError(
            f"{x:g} {y:g} {z:g} is over {MAX_DISTANCE_M:g} m from the robot, as if in millimeters. "
            "Give the position in meters"
        )
    return numbers


def _checked_pose(pose: tuple[float, ...]) -> tuple[float, ...]:
    if len(pose) != 7 or abs(math.hypot(*pose[3:]) - 1) > 0.01:
        raise ValueError("give x y z qx qy qz qw, with a quaternion of length 1")
    return checked_position(pose)


def _checked_tote(tote: tuple[float, ...]) -> tuple[float, ...]:
    if len(tote) != 7 or not all(0 < size <= 2 for size in tote[3:6]) or abs(tote[6]) > 6.3:
        raise ValueError("give x y z length width height yaw, in meters and radians")
    return checked_position(tote)


def _checked_place(place: tuple[float, ...]) -> tuple[float, ...]:
    if (
        len(place) not in (3, 4)
        or math.hypot(*place[:3]) > MAX_DISTANCE_M
        or max(map(abs, place)) > 6.3
    ):
        raise ValueError("give x y z, and optionally a yaw, in meters (up to 6) and radians")
    return place


def _checked_fixtures(fixtures: tuple[str, ...]) -> tuple[str, ...]:
    for text in fixtures:
        checked_position(Obstacle.parse(text).position)
    return fixtures


def _checked_joints(joints: tuple[float, ...]) -> tuple[float, ...]:
    """Reject positions too large to be radians. MoveIt would drive such a joint to its limit."""
    if any(abs(position) > 6.3 for position in joints):
        raise ValueError("give joint positions in radians")
    return joints


def reject_misspelled_parameters(unknown: Iterable[str]) -> None:
    """Raise `GraspError` if an unknown parameter's name resembles a safety parameter's.

    ROS ignores unknown parameters. Other unknown names pass, because a robot's file also holds the
    parameters of other nodes.
    """
    for name in sorted(set(unknown) - Settings.model_fields.keys()):
        if suggestions := get_close_matches(name, SAFETY_PARAMETERS, 1, 0.65):
            raise GraspError(f"there is no parameter {name}. Write {suggestions[0]}, or remove it.")


AS_LIST = BeforeValidator(_split_list)
NameList = Annotated[tuple[str, ...], AS_LIST]
NumberList = Annotated[tuple[float, ...], AS_LIST]
PoseList = Annotated[NumberList, AfterValidator(_checked_pose)]
JointList = Annotated[NumberList, AfterValidator(_checked_joints)]
FixtureList = Annotated[
    tuple[str, ...], BeforeValidator(split_obstacles), AfterValidator(_checked_fixtures)
]


class TargetSettings(BaseSettings):
    """The pick node's choice of an object and of a place for it, which may change at any time."""

    target: str | None = Field(
        default=None,
        coerce_numbers_to_str=True,
        description="The object to pick: its id, its class, or text: and words. If unset, the "
        "detector chooses.",
    )
    place_at: Annotated[NumberList, AfterValidator(_checked_place)] | None = Field(
        default=None,
        description="Where to set down the middle of the object's foot, and optionally the "
        "direction of its long side: x y z [yaw].",
    )


class PickSettings(BaseSettings):
    """The pick node's parameters that describe the cycle."""

    execute: bool = Field(default=False, description="Whether to move. If false, it only plans.")
    hover_only: bool = Field(default=False, description="Stop above the grasp, with an open hand.")
    view_pose: PoseList | None = Field(
        default=None, description="The hand link's pose for each detection: x y z qx qy qz qw."
    )
    drop_pose: PoseList | None = Field(
        default=None, description="The hand link's pose for the release. If unset, it keeps hold."
    )
    view_joints: JointList | None = Field(
        default=None, description="Joint positions, in place of view_pose."
    )
    drop_joints: JointList | None = Field(
        default=None, description="Joint positions, in place of drop_pose."
    )
    aside_pose: PoseList | None = Field(
        default=None,
        description="The hand link's pose for releasing what is in the way of the target.",
    )
    arm_joints: NameList | None = Field(
        default=None, description="The joints' names, for view_joints and drop_joints."
    )
    tote: Annotated[NumberList, AfterValidator(_checked_tote)] | None = Field(
        default=None,
        description="The center of the tote's floor, its inner size and its yaw: "
        "x y z length width height yaw.",
    )
    tote_wall: float = Field(
        default=0.02, gt=0, le=0.2, description="The tote's wall thickness in meters."
    )
    fixtures: FixtureList | None = Field(
        default=None,
        description="Furniture that the arm must miss. Each is 'box x y z length width height "
        "[yaw]', from its center, or 'tote x y z length width height [yaw]', from its floor.",
    )
    add_objects: bool = Field(
        default=True, description="Whether to make the seen objects obstacles."
    )
    add_support: bool = Field(
        default=True, description="Whether to make the seen surface an obstacle."
    )
    support_margin: float = Field(
        default=0.005,
        ge=0,
        le=0.05,
        description="Meters by which to lower that obstacle and the tote's floor.",
    )
    approach: float = Field(
        default=DEFAULT_APPROACH_M,
        ge=0.02,
        le=0.5,
        description="The minimum length of the straight approach, in meters.",
    )
    lift: float = Field(
        default=DEFAULT_LIFT_M,
        ge=0.02,
        le=0.5,
        description="The minimum length of the straight lift, in meters.",
    )
    side_lift: float = Field(
        default=DEFAULT_SIDE_LIFT_M,
        ge=0.005,
        le=0.5,
        description="How far a grasp from the side rises before it backs out, in meters.",
    )
    load_radius: float = Field(
        default=0.05,
        ge=0,
        le=0.3,
        description="Half the side in meters of a cube that stands for a load of unknown size.",
    )
    min_hold: float = Field(
        default=0.003,
        ge=0,
        le=0.05,
        description="Fingers closer than this, in meters, hold nothing.",
    )
    max_age: float = Field(
        default=10.0,
        gt=0,
        description="The most seconds from a frame until the arm sets out for its grasp.",
    )
    max_swing: float = Field(
        default=math.radians(200),
        gt=0,
        le=20,
        description="The most radians that a joint may turn on one free path.",
    )
    ik_seed: JointList | None = Field(
        default=None,
        description="Joint positions of a good posture, in the group's order, as a hint for IK.",
    )
    max_attempts: int = Field(default=12, ge=1, description="The most grasps to plan in a cycle.")
    avoid_for: float = Field(default=120.0, ge=0, description="Seconds to avoid a failed grasp.")

    @model_validator(mode="after")
    def _check_goals(self) -> Self:
        for name in ("view", "drop"):
            joints = getattr(self, f"{name}_joints")
            if joints and getattr(self, f"{name}_pose"):
                raise ValueError(f"give {name}_pose or {name}_joints, not both")
            if joints and len(joints) != len(self.arm_joints or ()):
                raise ValueError(f"give {name}_joints one position for each of arm_joints")
        return self

    @property
    def view_goal(self) -> MotionGoal | None:
        """The pose or joint positions to detect from, or None."""
        return self._goal(self.view_pose, self.view_joints)

    @property
    def drop_goal(self) -> MotionGoal | None:
        """The pose or joint positions at which to release the object, or None."""
        return self._goal(self.drop_pose, self.drop_joints)

    @property
    def aside_goal(self) -> MotionGoal | None:
        """The pose at which to release an object that is set aside, or None."""
        return self._goal(self.aside_pose, None)

    def _goal(self, pose: NumberList | None, joints: NumberList | None) -> MotionGoal | None:
        if pose:
            return make_pose(pose[:3], pose[3:])
        return dict(zip(self.arm_joints or (), joints, strict=True)) if joints else None
