"""The pipeline's settings, declared once. Flags and ROS parameters derive from them."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)
from typing_extensions import Self

from .errors import error_context
from .utils.files import expand_home
from .utils.text import split_obstacles

DetectorName = Literal["resnet", "sparse"]
CheckName = Literal[
    "image_size", "depth_unit", "world_cloud", "ray_depth", "registration", "gravity", "depth_scale"
]
UserPath = Annotated[Path, AfterValidator(expand_home)]
_PATH_AS_TEXT = BeforeValidator(lambda value: str(value) if isinstance(value, Path) else value)
MAX_OBSTACLE_SIZE_M = 10.0  # a larger one is probably in millimeters
MAX_DISTANCE_M = 20.0  # so is anything that lies farther from its frame's origin
_TOO_FAR = (
    f"lies over {MAX_DISTANCE_M:g} m from its frame's origin, as if in millimeters. "
    "Give it in meters, in a frame near the robot"
)


class Obstacle(NamedTuple):
    """An upright box, or a tote with an open top, in meters in the workspace's frame."""

    kind: Literal["box", "tote"]
    position: tuple[float, float, float]  # a box's center, or the middle of a tote's floor
    size: tuple[float, float, float]  # length, width and height; a tote's inside
    yaw: float = 0.0  # radians about the vertical, from the frame's x axis to the length

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `box|tote x y z length width height [yaw]`. Raise `ValueError` for other text."""
        match re.findall(r"[^\s,]+", text):
            case ["box" | "tote" as kind, *words] if len(words) in (6, 7):
                x, y, z, length, width, height, *yaw = numbers = [float(word) for word in words]
            case _:
                raise ValueError(f"{text!r} is not 'box|tote x y z length width height [yaw]'")
        if not all(map(math.isfinite, numbers)):
            raise ValueError(f"{text!r} holds a number that is not finite")
        if not all(0 < side <= MAX_OBSTACLE_SIZE_M for side in (length, width, height)):
            raise ValueError(
                f"give the size of {text!r} above zero, and in meters, not millimeters"
            )
        if max(map(abs, (x, y, z))) > MAX_DISTANCE_M:
            raise ValueError(f"{text!r} {_TOO_FAR}")
        if yaw and abs(yaw[0]) > 6.3:
            raise ValueError(f"give the yaw of {text!r} in radians")
        return cls(kind, (x, y, z), (length, width, height), *yaw)


class BaseSettings(BaseModel):
    """The base of all settings: immutable, validated, and raising `GraspError` for a bad value."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        with error_context("bad setting"):
            super().__init__(**values)


class SessionSettings(BaseSettings):
    """How a session uses earlier frames, and what its jobs may do."""

    warm_start: bool = Field(
        default=True, description="Go on from the last frame's result, which is much faster."
    )
    hold_grasps: bool = Field(
        default=True, description="Keep a grasp's pose while the scene around it is unchanged."
    )
    recent_views: int = Field(
        default=2, ge=0, le=8, description="How many earlier views of a moving camera to use."
    )
    max_view_age: float = Field(
        default=10.0, gt=0, description="Seconds for which an earlier or other view is used."
    )
    pushes: bool = Field(
        default=True, description="Let a job push an object that has no grasp, to make room."
    )
    set_aside: bool = Field(
        default=True, description="Let a job pick what is in the way of a chosen object."
    )
    doubtful_grips: bool = Field(
        default=True,
        description="Let a job end with grips below min_score, if they are unlikely to touch.",
    )
    tool_change_cost: float = Field(
        default=0.0, ge=0, le=1, description="The score that a job gives up to keep its tool."
    )


class Settings(BaseSettings):
    """The pipeline's settings."""

    detector: Literal[DetectorName, "none"] | None = Field(
        default=None,
        description="The detector to run; resnet if unset. A weights file names its own detector. "
        "none finds grasps from depth alone.",
    )
    weights: UserPath | None = Field(
        default=None, description="A file from `train` or `export`, in place of the shipped one."
    )
    quality: UserPath | None = Field(
        default=None, description="A model from `train quality`, in place of the shipped one."
    )
    suction: UserPath | None = Field(
        default=None, description="A model from `train suction`, in place of the shipped one."
    )
    text_model: Annotated[str | None, _PATH_AS_TEXT] = Field(
        default=None,
        description="A SigLIP model for choosing by words: a folder, or a name on the Hugging Face "
        "hub. It loads at the start. If unset, google/siglip-base-patch16-224 loads at first use.",
    )
    device: str = Field(
        default="auto", description="auto, cpu, cuda or cuda:N. auto takes CUDA if it works."
    )
    threads: int | None = Field(
        default=None,
        ge=1,
        le=256,
        description="The maximum size of each library's thread pool, for the whole process.",
    )
    search: Literal["fast", "exhaustive"] = Field(
        default="fast",
        description="The sparse detector's search. exhaustive takes minutes without a small mask.",
    )
    gripper: Annotated[str, _PATH_AS_TEXT] = Field(
        default="panda",
        description="The tool that grasps are for: panda, robotiq_2f85, robotiq_2f140, cup_20, "
        "cup_40, robotiq_epick or a YAML file. Join several by +. "
        "none gives the detector's own rectangles.",
    )
    max_width: float | None = Field(
        default=None,
        ge=0.02,
        le=0.2,
        description="The hand's widest opening in meters, if it differs from the gripper's.",
    )
    min_score: float = Field(
        default=0.5, ge=0, le=1, description="The lowest score to keep. Unused with gripper none."
    )
    max_grasps: int = Field(
        default=20,
        ge=1,
        le=200,
        description="The maximum number of grasps for a frame, and for one object.",
    )
    effort: float = Field(
        default=1.0,
        ge=0.25,
        le=8,
        description="Scales the number of poses that are tried, and their time.",
    )
    workspace: tuple[float, float, float, float, float, float] | None = Field(
        default=None,
        description="A box that grasps must lie in: the least x, y and z, then the greatest, in "
        "meters in the camera's optical frame, or the node's workspace_frame.",
    )
    obstacles: Annotated[tuple[str, ...] | None, BeforeValidator(split_obstacles)] = Field(
        default=None,
        description="Upright things that the hand must miss, seen or not, in the workspace's "
        "frame. Each is 'box x y z length width height [yaw]', from its center, or "
        "'tote x y z length width height [yaw]', from the middle of its floor and its inner size.",
    )
    support_height: float | None = Field(
        default=None,
        ge=-MAX_DISTANCE_M,
        le=MAX_DISTANCE_M,
        description="The true z of the table or the tote's floor, in meters in the frame of the "
        "pose, or the node's workspace_frame. Depth whose scale is off by up to 12% is corrected "
        "to it.",
    )
    approach_from: Literal["auto", "above", "side", "any"] = Field(
        default="auto",
        description="above is within 30 degrees of straight down, and side within 30 degrees of "
        "level. auto gives grasps from the side only when there is no good one from above.",
    )
    approach_direction: tuple[float, float, float] | None = Field(
        default=None,
        description="The direction in which the hand moves toward the object, in the workspace's "
        "frame. It takes the place of approach_from.",
    )
    approach_cone: float = Field(
        default=0.52,
        ge=0.01,
        le=3.15,
        description="The largest angle between an approach and approach_direction, in radians.",
    )
    self_mask: UserPath | None = Field(
        default=None,
        description="An image that is nonzero where a wrist camera sees its own fingers.",
    )
    skip_checks: tuple[CheckName, ...] | None = Field(
        default=None,
        description="The checks of the input to overrule. A refusal names the check that made it.",
    )

    @field_validator("workspace", "approach_direction", mode="before")
    @classmethod
    def _check_count(cls, numbers: Any, info: ValidationInfo) -> Any:
        count, wanted = 3, "three numbers: x, y and z"
        if info.field_name == "workspace":
            count, wanted = 6, "six numbers: the least x, y and z, then the greatest"
        if isinstance(numbers, list | tuple) and len(numbers) != count:
            raise ValueError(f"give {wanted}")
        return numbers

    @field_validator("workspace")
    @classmethod
    def _check_box(cls, box: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if not box:
            return box
        sides = list(zip(box[:3], box[3:], strict=True))
        if any(low >= high for low, high in sides):
            raise ValueError(f"{box} is empty. Give the least x, y and z, then the greatest")
        if any(max(low, -high) > MAX_DISTANCE_M for low, high in sides):
            raise ValueError(f"{box} {_TOO_FAR}")
        # A box in meters may be huge too, to limit only one side. That bound is then small.
        huge = all(high - low > MAX_OBSTACLE_SIZE_M for low, high in sides)
        if huge and not any(0 < abs(bound) < 3 for bound in box):
            raise ValueError(
                f"{box} is over {MAX_OBSTACLE_SIZE_M:g} m on every side, as if in millimeters. "
                "Give it in meters"
            )
        return box

    @field_validator("skip_checks", mode="before")
    @classmethod
    def _split_names(cls, names: Any) -> Any:
        """Accept several names in one text, because a launch argument is text."""
        if isinstance(names, list | tuple):
            names = " ".join(map(str, names))
        return re.findall(r"[^\s,;]+", names) if isinstance(names, str) else names

    @field_validator("obstacles")
    @classmethod
    def _check_obstacles(cls, obstacles: tuple[str, ...] | None) -> tuple[str, ...] | None:
        for text in obstacles or ():
            Obstacle.parse(text)
        return obstacles

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.approach_direction and not any(self.approach_direction):
            raise ValueError("approach_direction is zero. Give the direction that the hand moves")
        if self.approach_direction and self.approach_from in ("above", "side"):
            raise ValueError("give approach_direction or approach_from, not both")
        if self.detector == "none" and self.weights:
            raise ValueError("detector none runs no weights. Leave out one of the two")
        if self.detector == "none" and self.gripper == "none":
            raise ValueError("gripper none gives a detector's rectangles, so it needs a detector")
        return self
