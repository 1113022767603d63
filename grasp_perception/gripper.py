"""The shape of a two-finger gripper, its presets, and gripper files."""

import os
from itertools import product
from typing import Annotated, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from .errors import GraspError, error_context
from .utils.arrays import Array
from .utils.files import expand_home
from .utils.text import read_yaml

Length = Annotated[float, Field(ge=0.001, le=0.4)]
Offset = Annotated[float, Field(ge=-0.5, le=0.5)]
Angle = Annotated[float, Field(ge=-6.3, le=6.3)]
Widths = TypeVar("Widths", float, Array)

WRIST_RADIUS_M = 0.045  # of the arm's last link
WRIST_SETBACK_M = 0.065  # from the palm back to that link
MAX_CLOSED_GAP_M = 0.001  # pads that come this near count as touching
DIMENSIONS = (
    "max_opening",
    "finger_width",
    "finger_thickness",
    "knuckle_thickness",
    "tip_reach",
    "palm_distance",
    "palm_length",
    "palm_width",
)


class FileKeys(BaseModel):
    """The base of what a tool's file holds: immutable, and with no unknown key."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Box(FileKeys):
    """A part that is fixed to the palm, such as a camera, in meters in the axes of a grasp."""

    center: tuple[Offset, Offset, Offset]
    size: tuple[Length, Length, Length]

    @property
    def bounds(self) -> Array:
        """The least and the greatest corner (2, 3)."""
        return np.asarray(self.center + np.outer((-0.5, 0.5), self.size))


class Gripper(FileKeys):
    """A two-finger gripper's shape in meters.

    It is measured from the tool center point (TCP), which is midway between the centers of the
    open finger pads. +Z approaches and +Y closes.
    """

    max_opening: float = Field(ge=0.02, le=0.2)
    finger_width: Length  # across the closing axis
    finger_thickness: Length  # along the closing axis, behind the pad
    knuckle_thickness: Length  # the same, where the finger meets the palm
    tip_reach: Length  # from the TCP forward to the fingertips
    palm_distance: Length  # from the TCP back to the palm
    palm_length: Length  # along the closing axis
    palm_width: Length  # across the closing axis
    min_opening: float = Field(default=0.0, ge=0)  # where the fingers stop: nothing thinner is held
    # A finger's steps: a distance behind its tip, and its width and thickness from there.
    taper: tuple[tuple[Annotated[float, Field(ge=0, le=0.4)], Length, Length], ...] = ()
    pad_advance: float = Field(default=0.0, ge=0, le=0.1)  # forward, from fully open to closed
    wrist_radius: Length = WRIST_RADIUS_M
    wrist_setback: Length = WRIST_SETBACK_M
    boxes: tuple[Box, ...] = ()

    @model_validator(mode="after")
    def _check_stroke(self) -> "Gripper":
        if self.min_opening >= self.max_opening:
            raise ValueError("min_opening must be less than max_opening")
        return self

    @property
    def dimensions(self) -> dict[str, float]:
        """The eight dimensions that every gripper has, in the order that a quality model reads."""
        return {name: getattr(self, name) for name in DIMENSIONS}

    @property
    def finger_length(self) -> float:
        """The distance from the palm to the fingertips, in meters."""
        return self.tip_reach + self.palm_distance

    @property
    def finger_steps(self) -> tuple[tuple[float, float, float], ...]:
        """The `taper`, or without one the pad and a step halfway to the knuckle's thickness."""
        middle = (self.finger_thickness + self.knuckle_thickness) / 2
        pad = 0.0, self.finger_width, self.finger_thickness
        if not self.taper:
            return pad, (self.tip_reach + self.finger_length / 2, self.finger_width, middle)
        return self.taper if min(self.taper)[0] == 0 else (pad, *self.taper)

    @property
    def box_bounds(self) -> Array:
        """The least and greatest corners (N, 2, 3) of the boxes, and of each after half a turn.

        A grasp stands for both turns of the wrist, so a box must be free on both sides.
        """
        own = np.reshape([box.bounds for box in self.boxes], (-1, 2, 3))
        return np.concatenate([own, np.sort(own * (-1, -1, 1), axis=1)])

    def advance(self, widths: Widths) -> Widths:
        """Return how far the pads move forward as they close from these openings, in meters.

        Pads on cranks follow a circle, for which a parabola stands.
        """
        closed = (self.min_opening / self.max_opening) ** 2
        share = ((widths / self.max_opening) ** 2 - closed) / (1 - closed)
        return self.pad_advance * share * (share > 0)

    @property
    def body_corners(self) -> Array:
        """The corners (M, 3) of the palm's front, of the wrist's and of the boxes."""
        x, y, z = self.palm_width / 2, self.palm_length / 2, -self.palm_distance
        rim = self.wrist_radius * np.exp(1j * np.radians(np.arange(0, 360, 15)))
        wrist = ((each.real, each.imag, z - self.wrist_setback) for each in rim)
        boxes = (corner for bounds in self.box_bounds for corner in product(*bounds.T))
        return np.array([*product((-x, x), (-y, y), [z]), *wrist, *boxes])


class HandKeys(FileKeys):
    """The link and the joint by which a robot moves a gripper, in a file or as parameters."""

    hand_link: str | None = Field(default=None, description="The link that poses are for.")
    hand_joint: str | None = Field(default=None, description="The joint that moves the fingers.")
    tcp_origin: tuple[Offset, Offset, Offset, Angle, Angle, Angle] | None = Field(
        default=None,
        description="For a link that does not approach along its +z: x y z roll pitch yaw of a "
        "frame that does. tcp_offset and tcp_yaw then start from that frame.",
    )
    tcp_offset: float | None = Field(
        default=None, ge=0, le=0.5, description="Meters along +z to the closed pads' center."
    )
    joint_open: float | None = Field(default=None, description="The joint's position when open.")
    joint_closed: float | None = Field(default=None, description="Its position when closed.")
    tcp_yaw: float | None = Field(
        default=None,
        ge=-3.15,
        le=3.15,
        description="Radians about +z, from +y to the closing axis.",
    )
    grip_effort: float = Field(
        default=20.0, gt=0, description="The effort to close with, in the gripper driver's units."
    )


class GripperFile(HandKeys, Gripper):
    """All that a gripper file may hold: a shape, and what a robot needs to move it."""

    touch_links: tuple[str, ...] | None = None
    # Pairs of a joint position and the opening in meters, where that is not a straight line.
    stroke: tuple[tuple[float, Offset], ...] | None = Field(default=None, min_length=2)

    @property
    def shape(self) -> Gripper:
        """The gripper without its links and joint."""
        keys = {name: getattr(self, name) for name in Gripper.model_fields}
        least = min(opening for _, opening in self.stroke or [(0, 0.0)])
        if MAX_CLOSED_GAP_M < least < self.max_opening:  # a stroke that stops short says so too
            keys["min_opening"] = max(self.min_opening, least)
        return Gripper(**keys)


# These follow the collision geometry in franka_description and robotiq_description.
PANDA = Gripper(
    max_opening=0.08,
    finger_width=0.02,
    finger_thickness=0.015,
    knuckle_thickness=0.026,
    tip_reach=0.009,
    palm_distance=0.038,
    palm_length=0.208,
    palm_width=0.064,
    taper=((0.018, 0.02, 0.021), (0.027, 0.022, 0.026)),
)
ROBOTIQ_2F85 = Gripper(
    max_opening=0.085,
    finger_width=0.027,
    finger_thickness=0.016,
    knuckle_thickness=0.04,
    tip_reach=0.019,
    palm_distance=0.04,
    palm_length=0.153,
    palm_width=0.075,
    taper=(
        (0, 0.025, 0.014),
        (0.016, 0.027, 0.022),
        (0.032, 0.029, 0.028),
        (0.043, 0.031, 0.035),
        (0.05, 0.035, 0.043),
    ),
    pad_advance=0.0137,
    boxes=(Box(center=(0, 0.036, -0.033), size=(0.035, 0.013, 0.014)),),  # an inner knuckle
)
ROBOTIQ_2F140 = Gripper(
    max_opening=0.14,
    finger_width=0.027,
    finger_thickness=0.018,
    knuckle_thickness=0.038,
    tip_reach=0.033,
    palm_distance=0.087,
    palm_length=0.21,
    palm_width=0.075,
    taper=(
        (0, 0.03, 0.008),
        (0.034, 0.03, 0.027),
        (0.056, 0.03, 0.032),
        (0.066, 0.039, 0.042),
        (0.092, 0.039, 0.05),
    ),
    pad_advance=0.028,  # 23.7 mm from the 128.5 mm to which its URDF opens
    boxes=(Box(center=(0, 0.049, -0.067), size=(0.039, 0.04, 0.04)),),  # an inner knuckle
)

GRIPPER_PRESETS: dict[str, Gripper | None] = {
    "panda": PANDA,
    "robotiq_2f85": ROBOTIQ_2F85,
    "robotiq_2f140": ROBOTIQ_2F140,
    "none": None,
}


def load_gripper(name: str, max_width: float | None = None) -> Gripper | None:
    """Return the preset called `name`, or the gripper in that YAML file. `none` gives None.

    `max_width`, in meters, replaces the gripper's widest opening.
    """
    gripper = GRIPPER_PRESETS[name] if name in GRIPPER_PRESETS else read_gripper_file(name).shape
    if gripper and max_width:
        if max_width <= gripper.min_opening:
            raise GraspError(
                f"max_width is {max_width:g} m, but the fingers of {name} stop "
                f"{gripper.min_opening:g} m apart. Give a greater max_width."
            )
        changes = {"max_opening": max_width, "pad_advance": gripper.advance(max_width)}
        return gripper.model_copy(update=changes)
    return gripper


def read_gripper_file(name: str) -> GripperFile:
    """Return the keys of the YAML file at this path."""
    path, keys = expand_home(name), ", ".join(DIMENSIONS)
    if not os.path.isfile(path):
        names = " or ".join(map(repr, ("robotiq_2f85", "robotiq_2f140", "panda", "none")))
        raise GraspError(f"no gripper {str(path)!r}. Give {names}, or a YAML file with {keys}.")
    try:
        with error_context(f"gripper {path}"):
            return GripperFile.model_validate(read_yaml(path))
    except GraspError as error:
        optional = ", ".join(key for key in GripperFile.model_fields if key not in DIMENSIONS)
        remedy = f"Give {keys}, in meters. The optional keys are {optional}."
        raise GraspError(f"{str(error).rstrip('.')}. {remedy}") from error
