"""Frame folders: listing, reading and writing the files that make up each frame."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count, pairwise
from os import PathLike
from pathlib import Path

import numpy as np

from ..errors import GraspError, error_context
from ..frame import Frame
from ..utils.arrays import Array
from ..utils.files import write_to_disk
from . import cornell
from .cloud_files import CloudFile, is_cloud_file
from .images import encode_png, is_16_bit_gray, read_color, read_depth
from .intrinsics import encode_camera, read_camera
from .realsense import is_realsense, read_realsense

COLOR_ENDINGS = ("r.png", "r.jpg", "r.jpeg")
RECORD_ENDING = "detection.json"
MIN_DEPTH_UNIT_M, MAX_DEPTH_UNIT_M = 1e-6, 1.0


def check_depth_unit(unit: float | None) -> None:
    """Raise `GraspError` if no camera's unit of depth is this many meters."""
    if unit is not None and not MIN_DEPTH_UNIT_M <= unit <= MAX_DEPTH_UNIT_M:
        raise GraspError(
            f"depth_unit is {unit:g}. Give it in meters, from {MIN_DEPTH_UNIT_M:g} "
            f"to {MAX_DEPTH_UNIT_M:g}, such as 0.0001 for tenths of a millimeter."
        )


@dataclass(frozen=True)
class FrameFiles:
    """The paths of one frame's files. It has color, depth or both. Nothing is read until `read`."""

    name: str
    color: Path | None
    depth: Path | None = None
    camera: Path | None = None
    labels: Path | None = None
    bad_labels: Path | None = None
    objects: Path | None = None  # a label that marks the objects, never an input to detection
    depth_unit: float | None = None  # meters per unit of a 16-bit depth image, if not 0.001
    record: Path | None = None  # what else the node used to detect on it

    def __post_init__(self) -> None:
        check_depth_unit(self.depth_unit)

    @property
    def image(self) -> Path:
        """The image that sets the frame's size: its color, or else its depth."""
        image = self.color or self.depth
        assert image
        return image

    def read(self) -> Frame:
        """Read the frame."""
        color = read_color(self.color) if self.color else None
        depth = camera = None
        if self.depth and cornell.is_cornell_depth(self.depth):
            depth = cornell.read_cornell_depth(self.depth)
            camera = read_camera(self.camera) if self.camera else cornell.CORNELL_CAMERA
        elif self.depth:
            if not self.camera:
                raise GraspError(
                    f"{self.depth}: depth has no calibration. Put camera_info.yaml in the "
                    "frame folder, or give --camera with --depth."
                )
            depth, camera = read_depth(self.depth), read_camera(self.camera)
            if self.depth_unit:
                depth = depth / np.float32(1 / self.depth_unit)
        with error_context(self.depth or self.color):
            return Frame(color, depth, camera, name=self.name)


def folder_files(folder: Path) -> dict[str, Path]:
    """Return the folder's files that are not hidden, by name with the extension in lower case."""
    with error_context(folder):
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    return {path.stem + path.suffix.lower(): path for path in paths if not path.is_dir()}


def list_frames(folder: Path, depth_unit: float | None = None) -> list[FrameFiles]:
    """Return the frames of a folder, or of the Cornell download in it, sorted by name."""
    files = folder_files(folder)
    frames = _group_into_frames(files)
    if all(cornell.BACKGROUND_PATTERN.fullmatch(frame.name) for frame in frames):
        frames = _cornell_frames(folder, files.get("camera_info.yaml")) or frames
    if not frames:
        raise GraspError(
            f"{folder}: no frames. Name color images <name>r.png or <name>r.jpg, "
            "and 16-bit depth images <name>d.png. Give a PCD or PLY file by its own path."
        )
    return [replace(frame, depth_unit=depth_unit) for frame in frames]


def _group_into_frames(files: dict[str, Path], camera: Path | None = None) -> list[FrameFiles]:
    """Return the frames that `files` make. `camera` is the fallback calibration."""
    colors = {
        file.removesuffix(ending): path
        for ending in reversed(COLOR_ENDINGS)  # of two formats, the lossless one wins
        for file, path in files.items()
        if file.endswith(ending)
    }
    depths = {file.removesuffix("d.png"): files[file] for file in files if file.endswith("d.png")}
    # A picture such as background.png is no frame, but a broken depth image must be reported.
    alone = [name for name in depths.keys() - colors if is_16_bit_gray(depths[name]) is not False]
    alone = [name for name in alone if not _awaits_color(depths[name].parent, name)]
    camera = files.get("camera_info.yaml") or camera
    calibrations = {name: files.get(f"{name}camera.yaml", camera) for name in [*colors, *alone]}
    return [
        FrameFiles(
            name,
            colors.get(name),
            depth=depths.get(name)
            or cornell.find_depth(name, files)
            or (files.get(f"{name}d.npy") if calibrations[name] else None),
            camera=calibrations[name],
            labels=files.get(f"{name}cpos.txt")
            or files.get(f"{name}r.json" if name in colors else f"{name}d.json"),
            bad_labels=files.get(f"{name}cneg.txt"),
            objects=files.get(f"{name}objects.png"),
            record=files.get(f"{name}{RECORD_ENDING}"),
        )
        for name in sorted([*colors, *alone])
    ]


def _cornell_frames(folder: Path, camera: Path | None) -> list[FrameFiles]:
    """Return the scenes in the numbered folders of a Cornell download, sorted by name."""
    frames = [
        frame
        for part in cornell.find_parts(folder)
        for frame in _group_into_frames(folder_files(part), camera)
        if cornell.SCENE_PATTERN.fullmatch(frame.name)
    ]
    frames.sort(key=lambda frame: frame.name)
    for one, other in pairwise(frames):
        if one.name == other.name:
            raise GraspError(f"{one.image} and {other.image} are the same scene. Keep one.")
    return frames


def read_frames(folder: str | PathLike[str], *, depth_unit: float | None = None) -> Iterator[Frame]:
    """Return an iterator that reads the frames of a frame folder one at a time, in name order.

    A PCD or PLY file in place of the folder gives one frame. `depth_unit` is the size in meters of
    one unit, if that is not a millimeter for depth images or a meter for a cloud.
    A bad frame raises `GraspError`, and the same iterator then goes on with the next.

    `realsense`, `realsense:SERIAL` and `realsense:FILE` read a RealSense or its recording.
    """
    if is_realsense(Path(folder)):
        if depth_unit:
            raise GraspError(f"{folder}: a RealSense gives its own unit. Leave depth_unit out.")
        return read_realsense(Path(folder))
    if is_cloud_file(Path(folder)):
        check_depth_unit(depth_unit)
        return map(CloudFile.read, [CloudFile(Path(folder), depth_unit)])
    return map(FrameFiles.read, list_frames(Path(folder), depth_unit))


def depth_to_millimeters(depth: Array) -> Array:
    """Convert depth in meters to uint16 millimeters with 0 at holes, as files hold it."""
    return np.where(depth < 65.535, np.rint(depth * 1000), 0).astype(np.uint16)


def write_frame(
    folder: Path, frame: Frame, extras: Mapping[str, bytes] | None = None, last: str = "r.png"
) -> None:
    """Write a frame under its name, so that readers find it whole or not at all.

    That is its color, its depth and calibration if it has depth, and the `extras`, which are the
    contents of more files by their endings. All get hidden names first, and the ending `last` is
    renamed last. While the color image is hidden, readers pass over the frame.
    """
    contents = dict(extras or {})
    if frame.depth is not None and frame.camera:
        contents["camera.yaml"] = encode_camera(frame.camera)
        contents["d.png"] = encode_png(depth_to_millimeters(frame.depth))
    contents["r.png"] = encode_png(frame.color)
    contents[last] = contents.pop(last)
    paths = {_hidden(folder, frame.name, each): folder / f"{frame.name}{each}" for each in contents}
    with error_context(folder):
        folder.mkdir(parents=True, exist_ok=True)
        new = [path for path in paths.values() if not path.exists()]
        try:
            for path, content in zip(paths, contents.values(), strict=True):
                write_to_disk(path, content)
            for path, final in paths.items():
                path.replace(final)
        except BaseException:
            for path in (*reversed(new), *paths):
                path.unlink(missing_ok=True)
            raise


def add_frame(folder: Path, frame: Frame, extras: Mapping[str, bytes] | None = None) -> Path:
    """Write a frame as `write_frame` does, but over no other. Return its color image's path.

    Its name is frame0000, or has the number after the highest one there.
    """
    with error_context(folder):
        folder.mkdir(parents=True, exist_ok=True)
        name = _claim_name(folder)
    write_frame(folder, replace(frame, name=name), extras)
    return folder / f"{name}r.png"


def _hidden(folder: Path, name: str, ending: str) -> Path:
    """Return the path of a frame's file while it is being written."""
    return folder / f".{name}{ending}"


def _awaits_color(folder: Path, name: str) -> bool:
    """Return whether a frame that was listed without color is, or just was, being written."""
    return _hidden(folder, name, "r.png").exists() or (folder / f"{name}r.png").exists()


def _claim_name(folder: Path) -> str:
    """Reserve the next free frame name and return it.

    Another node may save here too, so creating the hidden color image exclusively reserves it.
    """
    taken = (re.match(r"\.?frame(\d+)", path.name, re.IGNORECASE) for path in folder.iterdir())
    numbers = count(max((int(match[1]) for match in taken if match), default=-1) + 1)
    while True:
        name = f"frame{next(numbers):04}"
        claim = _hidden(folder, name, "r.png")
        try:
            claim.touch(exist_ok=False)
        except FileExistsError:
            continue
        if not (folder / f"{name}r.png").exists():
            return name
        claim.unlink()  # the other writer has finished since the folder was listed
