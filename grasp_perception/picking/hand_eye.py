"""A hand-eye calibration, from numbers or from the file that easy_handeye2 saves."""

from pathlib import Path

from pydantic import Field, TypeAdapter

from ..errors import GraspError, error_context
from ..geometry.transforms import make_pose
from ..settings import BaseSettings
from ..utils.arrays import Array
from ..utils.files import expand_home
from ..utils.text import read_yaml
from .settings import NumberList, PoseList

PARENT_FRAME_KEYS = {"eye_on_base": "robot_base_frame", "eye_in_hand": "robot_effector_frame"}


class HandEyeSettings(BaseSettings):
    """The parameters that give the camera's pose on the robot."""

    camera_pose: NumberList | Path | None = Field(
        default=None,
        union_mode="left_to_right",
        description="A calibration to publish: x y z qx qy qz qw, or easy_handeye2's .calib file.",
    )
    camera_parent: str | None = Field(
        default=None,
        description="The frame that camera_pose is given in: a wrist link, or else base_frame.",
    )
    camera_frame: str = Field(
        default="camera_link",
        description="The frame that camera_pose places: the root of the camera driver's frames.",
    )


def load_hand_eye(settings: HandEyeSettings, base_frame: str) -> tuple[str, str, Array] | None:
    """Return the robot's frame, the camera's, and its (4, 4) pose in the first. None if unset."""
    if (given := settings.camera_pose) is None:
        return None
    with error_context(f"camera_pose {given}"):
        parent, child = settings.camera_parent or base_frame, settings.camera_frame
        if isinstance(given, Path):
            parent, child, given = _read_easy_handeye(expand_home(given))
        pose = TypeAdapter(PoseList).validate_python(given)
    return parent, child, make_pose(pose[:3], pose[3:])


def _read_easy_handeye(path: Path) -> tuple[str, str, tuple[float, ...]]:
    """Return the frames and the pose in an easy_handeye2 .calib file."""
    content = read_yaml(path)
    try:
        frames, transform = content["parameters"], content["transform"]
        if (kind := frames["calibration_type"]) not in PARENT_FRAME_KEYS:
            raise GraspError(
                f"its calibration_type is {kind}. Give {' or '.join(PARENT_FRAME_KEYS)}."
            )
        names = frames[PARENT_FRAME_KEYS[kind]], frames["tracking_base_frame"]
        if not all(name and isinstance(name, str) for name in names):
            raise GraspError(f"it names the frames {names}. Fill in both.")
        position = [transform["translation"][axis] for axis in "xyz"]
        rotation = [transform["rotation"][axis] for axis in "xyzw"]
        return *names, (*position, *rotation)
    except (KeyError, TypeError) as error:
        raise GraspError(
            f"it lacks part of a calibration ({error}). Give a file that easy_handeye2 saved, "
            "or x y z qx qy qz qw."
        ) from error
