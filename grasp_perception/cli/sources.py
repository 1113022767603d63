"""The sources of frames that `detect` and `view` read, and their flags."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field, create_model
from pydantic.fields import FieldInfo

from ..data.bags import BagFrame, BagFrames, is_bag
from ..data.cloud_files import CloudFile, is_cloud_file, viewpoint_pose
from ..data.folder import FrameFiles, check_depth_unit, list_frames
from ..data.images import read_instances, read_mask
from ..data.messages.presets import CameraSettings
from ..data.realsense import is_realsense, read_realsense
from ..data.saved_frames import DetectionInputs, read_inputs
from ..errors import GraspError, error_context
from ..frame import Frame, validate_up
from ..pipeline import GraspPipeline
from ..planning.results import Grasps
from ..settings import Settings

Unread = FrameFiles | BagFrame | CloudFile | Frame


class SourceFlags(BaseModel):
    """What to read, and what to add to each frame."""

    color: Path | None = Field(
        default=None, description="One color, gray or infrared image, in place of a folder."
    )
    depth: Path | None = Field(
        default=None,
        description="Depth, registered or alone: a 16-bit PNG in millimeters, or an NPY file of "
        "float meters or integer millimeters. For another unit, give --depth-unit.",
    )
    camera: Path | None = Field(
        default=None,
        description="Its calibration, as ROS's camera_calibration writes it. For a bag, a camera's "
        "name, such as kinect_v1.",
    )
    mask: Path | None = Field(
        default=None, description="An image that is nonzero where grasps are wanted."
    )
    instances: Path | None = Field(
        default=None,
        description="Your segmenter's objects: an image with a value or a color for each, an NPY "
        "file of that or of masks (N, H, W), or a folder of PNG masks.",
    )
    up: tuple[float, float, float] | None = Field(
        default=None,
        description="The direction against gravity in the optical frame. If unset, it is "
        "estimated.",
    )
    viewpoint: tuple[float, float, float, float, float, float, float] | None = Field(
        default=None,
        description="The optical frame's pose in a .pcd or .ply file: x y z in meters, "
        "qx qy qz qw.",
    )
    ignore_saved: bool = Field(
        default=False,
        description="Leave out the choice, the settings and the pose that the node saved with a "
        "frame.",
    )


def _optional_flag(field: FieldInfo) -> Any:
    """Return the type and the field of the flag for one camera setting.

    The flag is unset by default, so that any value overrides the camera's preset. A boolean is
    written `true` or `false`, as in ROS.
    """
    kind: Any = Literal["true", "false"] if field.annotation == bool | None else field.annotation
    return kind | None, Field(default=None, description=field.description)


if TYPE_CHECKING:
    BagFlags = BaseModel
else:
    BagFlags = create_model(
        "BagFlags",
        **{name: _optional_flag(field) for name, field in CameraSettings.model_fields.items()},
    )
NO_SOURCE_FLAGS, NO_BAG_FLAGS = SourceFlags(), BagFlags()


def open_source(
    path: Path | None, flags: SourceFlags, bag: BagFlags, settings: Settings
) -> Iterable[Callable[[], DetectionInputs]]:
    """Return a function for each frame, which reads it. Unless it is a stream, this is a list."""
    frames = _unread_frames(path, flags, bag.model_dump(exclude_none=True))
    mask = read_mask(flags.mask) if flags.mask else None
    added: dict[str, Any] = {}
    if flags.instances:
        if not isinstance(frames, list) or len(frames) > 1:
            raise GraspError("--instances is for one frame. Give --color, --depth and --camera.")
        added["instances"] = read_instances(flags.instances)
    if flags.up:  # a pose would overrule it
        added |= {"up": validate_up(flags.up), "pose": None}

    def read(files: Unread) -> DetectionInputs:
        if isinstance(files, FrameFiles) and files.record and not flags.ignore_saved:
            inputs = read_inputs(files, settings.model_dump(exclude_unset=True))
        else:
            inputs = DetectionInputs(files if isinstance(files, Frame) else files.read(), settings)
        with error_context(inputs.frame.name):
            inputs = inputs if mask is None else inputs.with_mask(mask)
            frame = replace(inputs.frame, **added) if added else inputs.frame
        return replace(inputs, frame=frame, others=() if flags.up else inputs.others)

    readers = (partial(read, files) for files in frames)
    return list(readers) if isinstance(frames, list) else readers


class GraspFinder:
    """Finds the grasps of a source's frames, each with its own settings."""

    def __init__(self, flags: SourceFlags, settings: Settings) -> None:
        self._has_mask = flags.mask is not None
        self.pipeline = lru_cache(maxsize=2)(lambda chosen: GraspPipeline(**chosen.model_dump()))
        self.pipeline(settings)  # a bad flag is reported once, and not for each frame

    def __call__(
        self, inputs: DetectionInputs, at: tuple[float, float] | None, text: str | None
    ) -> tuple[Grasps, GraspPipeline]:
        """Return the grasps and their pipeline. A pixel or words replace a saved choice."""
        if (at or text is not None) and not self._has_mask:
            inputs = inputs.with_mask(None)
        with error_context(inputs.frame.name):
            pipeline = self.pipeline(inputs.settings)
        grasps = pipeline.answer(inputs.frame, at, text, inputs.others, inputs.to_workspace)
        if inputs.refusal:
            grasps = grasps.refused(f"When it was saved: {inputs.refusal}")
        return grasps, pipeline


def _unread_frames(
    path: Path | None, flags: SourceFlags, overrides: dict[str, Any]
) -> Iterable[Unread]:
    """Return the frames of a folder, a bag, a cloud or a camera, or the one that the flags name."""
    color, depth, camera, viewpoint = flags.color, flags.depth, flags.camera, flags.viewpoint
    if viewpoint and not (path and is_cloud_file(path)):
        raise GraspError("--viewpoint is only for a .pcd or .ply file. Leave it out.")
    if path and is_realsense(path):
        if color or depth or camera or overrides:
            raise GraspError(f"{path}: a RealSense gives its own images, calibration and unit.")
        return read_realsense(path)
    if path and not (color or depth) and is_bag(path):
        return BagFrames(path, str(camera) if camera else None, overrides)
    if flag := next((name for name in overrides if name != "depth_unit"), None):
        raise GraspError(f"--{flag.replace('_', '-')} is only for a bag. Leave it out.")
    check_depth_unit(unit := overrides.get("depth_unit"))
    if path and is_cloud_file(path):
        if color or depth or camera:
            raise GraspError(f"{path}: a cloud needs no --color, --depth or --camera.")
        return [CloudFile(path, unit, viewpoint_pose(viewpoint) if viewpoint else None)]
    if path and not (color or depth or camera):
        return list_frames(path, unit)
    if (image := color or depth) and not path:
        # <name>r.png is the frame <name>, as in a folder, but color.png is not "colo".
        name = re.sub(r"(?<=\d)r$" if color else r"(?<=\d)d$", "", image.stem)
        return [FrameFiles(name, color, depth, camera, depth_unit=unit)]
    raise GraspError(
        "give either a frame folder, or --color FILE, or --depth FILE --camera FILE, or all three."
    )
