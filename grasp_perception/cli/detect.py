"""The `detect` command, which prints the grasps of frames."""

import sys
from pathlib import Path

import tyro

from ..data.images import write_png
from ..display.explanation import draw_explanation
from ..display.overlay import draw_frame, draw_objects, draw_overlay
from ..display.text import format_json, format_table
from ..errors import GraspError
from ..settings import Settings
from ..toolset import cups_of
from .sources import NO_BAG_FLAGS, NO_SOURCE_FLAGS, BagFlags, GraspFinder, SourceFlags, open_source


def detect(
    folder: tyro.conf.Positional[Path | None] = None,
    json: bool = False,
    overlay: Path | None = None,
    at: tuple[float, float] | None = None,
    text: str | None = None,
    explain: bool = False,
    source: SourceFlags = NO_SOURCE_FLAGS,
    settings: Settings = Settings(),
    bag: BagFlags = NO_BAG_FLAGS,
) -> int:
    """Find grasps in a frame folder, a rosbag2 recording, a point cloud, one frame or a RealSense.

    Args:
        folder: A frame folder, a .pcd or .ply file, or a bag: its folder, or an .mcap or .db3 file.
            Or realsense, realsense:SERIAL, or realsense:FILE for a recording.
        json: Print one line of JSON for each frame, in place of tables.
        overlay: A folder for pictures of the grasps.
        at: A pixel's column and row. Only the object there gets grasps.
        text: Words that name an object. Only that object gets grasps.
        explain: Draw the support, the objects, unseen space and the rejected candidates, as
            <name>explanation.png in the --overlay folder, or else in the working directory.
        bag: How to read a bag's topics, where that differs from its camera's parameters.
            --depth-unit is also for folders and single files.
    """
    readers, answer = open_source(folder, source, bag, settings), GraspFinder(source, settings)
    if text is not None:
        answer.pipeline(settings).make_matcher().check(text)
    status = 0
    for read in readers:
        try:
            frame = (inputs := read()).frame
            grasps, pipeline = answer(inputs, at, text)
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
