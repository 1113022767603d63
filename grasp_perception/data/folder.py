"""Frame folders: which files make a frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import GraspError, blaming
from ..frame import Frame
from .calibration import read_camera, write_camera
from .images import read_color, read_depth, write_png

COLOR_ENDINGS = ("r.png", "r.jpg", "r.jpeg")


@dataclass(frozen=True)
class FrameFiles:
    """Where a frame is stored. Nothing is read until `read`."""

    name: str
    color: Path
    depth: Path | None = None
    camera: Path | None = None
    labels: Path | None = None
    bad_labels: Path | None = None
    objects: Path | None = None  # a label that marks the objects, never an input to detection

    def read(self, mask: Array | None = None) -> Frame:
        color = read_color(self.color)
        depth = camera = None
        if self.depth:
            if not self.camera:
                raise GraspError(
                    f"{self.depth}: depth has no calibration. Put camera_info.yaml in the "
                    "frame folder, or give --camera with --depth."
                )
            depth, camera = read_depth(self.depth), read_camera(self.camera)
        with blaming(self.depth or self.color):
            return Frame(color, depth, camera, mask, name=self.name)


def folder_files(folder: Path) -> dict[str, Path]:
    """The visible files by name, with the extension in lower case."""
    with blaming(folder):
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    return {path.stem + path.suffix.lower(): path for path in paths if not path.is_dir()}


def list_frames(folder: Path) -> list[FrameFiles]:
    """The frames of a folder, sorted by name."""
    files = folder_files(folder)
    colors = {
        file.removesuffix(ending): path
        for ending in reversed(COLOR_ENDINGS)  # of two spellings, the lossless one wins
        for file, path in files.items()
        if file.endswith(ending)
    }
    if not colors:
        raise GraspError(f"{folder}: no frames. Name color images <name>r.png or <name>r.jpg.")
    return [
        FrameFiles(
            name,
            color,
            depth=files.get(f"{name}d.png"),
            camera=files.get(f"{name}camera.yaml") or files.get("camera_info.yaml"),
            labels=files.get(f"{name}cpos.txt"),
            bad_labels=files.get(f"{name}cneg.txt"),
            objects=files.get(f"{name}objects.png"),
        )
        for name, color in sorted(colors.items())
    ]


def read_frames(folder: str | PathLike[str]) -> Iterator[Frame]:
    """The frames of a frame folder in name order, read one at a time.

    A bad frame raises `GraspError`, and the same iterator then goes on with the next.
    """
    return map(FrameFiles.read, list_frames(Path(folder)))


def depth_millimetres(depth: Array) -> Array:
    """Metres as files and drivers hold them: uint16 millimetres, with 0 for a hole."""
    return np.where(depth < 65.535, np.rint(depth * 1000), 0).astype(np.uint16)


def write_frame(folder: Path, frame: Frame) -> None:
    write_png(folder / f"{frame.name}r.png", frame.color)
    if frame.depth is not None and frame.camera is not None:
        write_png(folder / f"{frame.name}d.png", depth_millimetres(frame.depth))
        write_camera(folder / f"{frame.name}camera.yaml", frame.camera)
