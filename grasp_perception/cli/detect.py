"""The `detect` command, which prints the grasps of recorded frames."""

import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import tyro
from pydantic import BaseModel, Field, create_model
from pydantic.fields import FieldInfo

from ..data.bags import BagFrame, BagFrames, is_bag
from ..data.cloud_files import CloudFile, is_cloud_file, viewpoint_pose
from ..data.folder import FrameFiles, check_depth_unit, list_frames
from ..data.images import read_mask, write_png
from ..data.messages.presets import CameraSettings
from ..data.saved_frames import DetectionInputs, read_inputs
from ..display.explanation import draw_explanation
from ..display.overlay import draw_frame, draw_objects, draw_overlay
from ..display.text import format_json, format_table
from ..errors import GraspError, error_context
from ..frame import validate_up
from ..pipeline import GraspPipeline
from ..settings import Settings
from ..toolset import cups_of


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
_NO_FLAGS = BagFlags()


def detect(
    folder: tyro.conf.Positional[Path | None] = None,
    color: Path | None = None,
    depth: Path | None = None,
    camera: Path | None = None,
    json: bool = False,
    mask: Path | None = None,
    overlay: Path | None = None,
    up: tuple[float, float, float] | None = None,
    viewpoint: tuple[float, float, float, float, float, float, float] | None = None,
    at: tuple[float, float] | None = None,
    explain: bool = False,
    ignore_saved: bool = False,
    settings: Settings = Settings(),
    bag: BagFlags = _NO_FLAGS,
) -> int:
    """Find grasps in a frame folder, a rosbag2 recording, a point cloud or one frame.

    Args:
        folder: A frame folder, a .pcd or .ply file, or a bag: its folder, or an .mcap or .db3 file.
        color: One color, gray or infrared image, in place of a folder.
        depth: Depth, registered or alone: a 16-bit PNG in millimeters, or an NPY file of float
            meters or integer millimeters. For another unit, give --depth-unit.
        camera: Its calibration, as ROS's camera_calibration writes it. For a bag, a camera's
            name, such as kinect_v1.
        json: Print one line of JSON for each frame, in place of tables.
        mask: An image that is nonzero where grasps are wanted.
        overlay: A folder for pictures of the grasps.
        up: The direction against gravity in the optical frame. If unset, it is estimated.
        viewpoint: The optical frame's pose in a .pcd or .ply file: x y z in meters, qx qy qz qw.
        at: A pixel's column and row. Only the object there gets grasps.
        explain: Draw the support, the objects, unseen space and the rejected candidates, as
            <name>explanation.png in the --overlay folder, or else in the working directory.
        ignore_saved: Leave out the choice, the settings and the pose that the node saved with a
            frame.
        bag: How to read a bag's topics, where that differs from its camera's parameters.
            --depth-unit is also for folders and single files.
    """
    overrides = bag.model_dump(exclude_none=True)
    frames: Iterable[FrameFiles | BagFrame | CloudFile]
    if viewpoint and not (folder and is_cloud_file(folder)):
        raise GraspError("--viewpoint is only for a .pcd or .ply file. Leave it out.")
    if folder and not (color or depth) and is_bag(folder):
        frames = BagFrames(folder, str(camera) if camera else None, overrides)
    elif flag := next((name for name in overrides if name != "depth_unit"), None):
        raise GraspError(f"--{flag.replace('_', '-')} is only for a bag. Leave it out.")
    elif folder and is_cloud_file(folder):
        if color or depth or camera:
            raise GraspError(f"{folder}: a cloud needs no --color, --depth or --camera.")
        check_depth_unit(unit := overrides.get("depth_unit"))
        frames = [CloudFile(folder, unit, viewpoint_pose(viewpoint) if viewpoint else None)]
    else:
        frames = _frame_files(folder, color, depth, camera, overrides.get("depth_unit"))
    mask_image = read_mask(mask) if mask else None
    unit_up = validate_up(up) if up else None
    pipeline_for = lru_cache(maxsize=2)(lambda chosen: GraspPipeline(**chosen.model_dump()))
    pipeline_for(settings)  # a bad flag is reported once, and not for each frame
    status = 0
    for files in frames:
        try:
            if isinstance(files, FrameFiles) and files.record and not ignore_saved:
                inputs = read_inputs(files, settings.model_dump(exclude_unset=True))
                with error_context(files.record):
                    inputs = inputs.with_mask(mask_image) if mask or at else inputs
                    pipeline = pipeline_for(inputs.settings)
            else:
                inputs = DetectionInputs(files.read(), settings)
                with error_context(inputs.frame.name):
                    inputs = inputs.with_mask(mask_image) if mask else inputs
                pipeline = pipeline_for(settings)
            frame, others = inputs.frame, inputs.others
            if up:  # a pose would overrule it, and other views need a pose
                frame, others = replace(frame, up=unit_up, pose=None), ()
            if inputs.to_workspace is not None and (
                scene := pipeline.perceive(frame, others, inputs.to_workspace)
            ):
                grasps = pipeline.plan(pipeline.choose(scene, at))
            else:
                grasps = pipeline.detect(frame, at=at, others=others)
            if inputs.refusal:
                grasps = replace(grasps, _grasps=(), reason=f"When it was saved: {inputs.refusal}")
            table = (
                format_table(grasps, len(pipeline.tools) > 1)
                if grasps
                else f"no grasp: {grasps.reason}"
            )
            print(
                format_json(frame.name, grasps) if json else f"{frame.name}\n{table}\n", flush=True
            )
            if json and not grasps:
                print(f"{frame.name}: {table}", file=sys.stderr)
            if overlay:
                picture = draw_frame(frame).copy()
                draw_objects(picture, grasps.objects)
                picture = draw_overlay(picture, grasps, cups_of(pipeline.tools))
                write_png(overlay / f"{frame.name}overlay.png", picture)
            if explain:
                path = (overlay or Path()) / f"{frame.name}explanation.png"
                write_png(path, draw_explanation(frame, grasps))
                print(f"wrote {path}", file=sys.stderr)
        except GraspError as error:
            print(f"error: {error}", file=sys.stderr)
            status = 2
    return status


def _frame_files(
    folder: Path | None,
    color: Path | None,
    depth: Path | None,
    camera: Path | None,
    depth_unit: float | None,
) -> list[FrameFiles]:
    """Return the files of each frame in a folder, or of the one frame that the flags name."""
    if folder and not (color or depth or camera):
        return list_frames(folder, depth_unit)
    if (image := color or depth) and not folder:
        # <name>r.png is the frame <name>, as in a folder, but color.png is not "colo".
        name = re.sub(r"(?<=\d)r$" if color else r"(?<=\d)d$", "", image.stem)
        return [FrameFiles(name, color, depth, camera, depth_unit=depth_unit)]
    raise GraspError(
        "give either a frame folder, or --color FILE, or --depth FILE --camera FILE, or all three."
    )
