"""Frames from a RealSense camera or its recording, through pyrealsense2 and with no ROS."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..camera import Camera
from ..errors import GraspError, error_context
from ..frame import Frame
from ..utils.dependencies import explain_missing_packages
from ..utils.files import expand_home

PREFIX = "realsense"
WARM_UP_FRAMES = 15  # while the exposure settles
TIMEOUT_MS, END_TIMEOUT_MS = 5000, 1000  # only a silence tells that a recording has ended


def is_realsense(source: Path) -> bool:
    """Return whether a source is `realsense` or starts with `realsense:`, and is no file."""
    return str(source).partition(":")[0] == PREFIX and not source.exists()


def read_realsense(source: Path) -> Iterator[Frame]:
    """Yield each frame of a recording, or without end a camera's newest, with registered depth."""
    with explain_missing_packages("a RealSense"):
        import pyrealsense2 as rs

    name = str(source).partition(":")[2]
    live, config, pipeline = not Path(name).suffix, rs.config(), rs.pipeline()
    with _explained(source):
        if not live:
            expand_home(name).open("rb").close()
            config.enable_device_from_file(str(expand_home(name)), repeat_playback=False)
            device = config.resolve(rs.pipeline_wrapper(pipeline)).get_device()
            device.as_playback().set_real_time(False)  # before it starts, or frames get lost
        else:
            serials = [each.get_info(rs.camera_info.serial_number) for each in rs.context().devices]
            if name not in serials and (name or len(serials) != 1):
                raise GraspError(
                    f"the connected cameras are: {', '.join(serials) or 'none'}. "
                    "Check the USB cable, and among several give realsense:SERIAL."
                )
            config.enable_device(name or serials[0])
            config.enable_stream(rs.stream.depth)
            config.enable_stream(rs.stream.color, rs.format.rgb8)
        profile = pipeline.start(config)
    try:
        has_color = any(each.stream_type() == rs.stream.color for each in profile.get_streams())
        align, stem = rs.align(rs.stream.color), PREFIX if live else Path(name).stem
        with _explained(source):
            sets = islice(_new_frame_sets(pipeline, live), WARM_UP_FRAMES * live, None)
            for number, frames in enumerate(sets):
                aligned = align.process(frames) if has_color else frames
                yield _convert(aligned, f"{stem}_{number:06}")
    finally:
        pipeline.stop()


def _new_frame_sets(pipeline: Any, live: bool) -> Iterator[Any]:
    """Yield a running pipeline's frame sets, without those that it fills up with an old frame."""
    last: set[tuple[int, int]] = set()
    while True:
        came, frames = pipeline.try_wait_for_frames(
            END_TIMEOUT_MS if last and not live else TIMEOUT_MS
        )
        if not came and (live or not last):
            raise GraspError("no frame came. Check the camera's cable, or the recording.")
        if not came:
            return
        used = filter(None, (frames.get_color_frame(), frames.get_depth_frame()))
        if last.isdisjoint(new := {(each.profile.unique_id(), each.frame_number) for each in used}):
            last = new
            yield frames


def _convert(frames: Any, name: str) -> Frame:
    """Return a frame set, whose depth is aligned to any color, as a frame with its own memory."""
    color, depth = frames.get_color_frame(), frames.get_depth_frame()
    if not depth:
        raise GraspError("it has no depth. Record the depth stream too.")
    meters = np.asarray(depth.get_data()) * np.float32(depth.get_units())
    camera = _camera((color or depth).profile.as_video_stream_profile().get_intrinsics())
    if not color:
        return Frame(None, meters, camera, name=name)
    layout, pixels = color.profile.format().name, np.array(color.get_data())
    if layout not in ("rgb8", "rgba8", "bgr8", "bgra8"):
        raise GraspError(f"its color is {layout}. Record it as RGB8.")
    return Frame(
        pixels[..., 2::-1] if "bgr" in layout else pixels[..., :3], meters, camera, name=name
    )


def _camera(lens: Any) -> Camera:
    """Return the camera for RealSense intrinsics.

    The library projects with nearly OpenCV's formula for all three of its Brown-Conrady models.
    """
    if any(lens.coeffs) and "brown_conrady" not in lens.model.name:
        raise GraspError(f"its lens has the model {lens.model.name}. Use a D400 or an L500 camera.")
    distortion = tuple(lens.coeffs) if any(lens.coeffs) else ()
    return Camera(lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy, distortion)


@contextmanager
def _explained(source: Path) -> Iterator[None]:
    """Raise the block's errors as a `GraspError`. The library's own are all `RuntimeError`."""
    with error_context(source):
        try:
            yield
        except RuntimeError as error:
            raise GraspError(
                f"{str(error).strip()}. Check it in realsense-viewer, and close that again."
            ) from error
