"""The `detect` command."""

import sys
from pathlib import Path

import tyro

from ..data.folder import FrameFiles, list_frames
from ..data.images import read_mask, write_png
from ..drawing import draw_overlay
from ..errors import GraspError
from ..grasp import Grasps, why_none
from ..pipeline import GraspPipeline
from ..report import as_json, as_table
from ..settings import Settings


def detect(
    folder: tyro.conf.Positional[Path | None] = None,
    color: Path | None = None,
    depth: Path | None = None,
    camera: Path | None = None,
    json: bool = False,
    mask: Path | None = None,
    overlay: Path | None = None,
    settings: Settings = Settings(),
) -> int:
    """Find grasps in a frame folder, or in one frame.

    Args:
        folder: A frame folder.
        color: One color image, in place of a folder.
        depth: Its registered depth: a 16-bit PNG in millimetres.
        camera: Its calibration, as ROS's camera_calibration writes it.
        json: Print one line of JSON a frame, in place of tables.
        mask: An image that is nonzero where grasps are wanted.
        overlay: A folder for pictures of the grasps.
    """
    frames = _frame_files(folder, color, depth, camera)
    wanted = read_mask(mask) if mask else None
    pipeline = GraspPipeline(**settings.model_dump())
    status = 0
    for files in frames:
        try:
            frame = files.read(wanted)
            grasps = pipeline.detect(frame)
            print(as_json(frame.name, grasps) if json else _table(frame.name, grasps), flush=True)
            if overlay:
                write_png(overlay / f"{frame.name}overlay.png", draw_overlay(frame.color, grasps))
        except GraspError as error:
            print(f"error: {error}", file=sys.stderr)
            status = 2
    return status


def _frame_files(
    folder: Path | None, color: Path | None, depth: Path | None, camera: Path | None
) -> list[FrameFiles]:
    if folder and not (color or depth or camera):
        return list_frames(folder)
    if color and not folder:
        # <name>r.png is the frame <name>, as in a folder, but color.png is not "colo".
        name = (
            color.stem[:-1] if color.stem[-2:-1].isdigit() and color.stem[-1] == "r" else color.stem
        )
        return [FrameFiles(name, color, depth, camera)]
    raise GraspError("give either a frame folder, or --color FILE [--depth FILE --camera FILE].")


def _table(name: str, grasps: Grasps) -> str:
    return f"{name}\n{as_table(grasps)}\n" if grasps else f"{name}\nno grasp: {why_none(grasps)}\n"
