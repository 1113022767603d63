"""Which frames show the same object, and so must not be parted by a split."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ..errors import GraspError
from .cornell import PART, read_z
from .dataset import LabelledFrame
from .folder import folder_files
from .objects import read_objects

Split = Literal["object", "image"]


def groups_of(frames: Sequence[LabelledFrame], split: Split) -> list[str]:
    """A name for each frame. Frames that share one must not be parted."""
    if split == "image":
        return [str(frame.files.color) for frame in frames]
    try:
        return objects_of(frames)
    except GraspError as error:
        raise GraspError(f"{error} Or evaluate with --split image.") from error


def objects_of(frames: Sequence[LabelledFrame]) -> list[str]:
    places = {frame.files.color.parent: frame.folder for frame in frames}
    lists = {place: _object_list(folder, place) for place, folder in places.items()}
    objects = []
    for files in (frame.files for frame in frames):
        path, listed = lists[files.color.parent]
        if files.name not in listed:
            raise GraspError(f"{path}: no line for the scene {files.name}. Give every frame one.")
        objects.append(listed[files.name])
    return objects


def _object_list(folder: Path, place: Path) -> tuple[Path, dict[str, str]]:
    """The list for the frames in `place`, which is the folder or a part of the download in it."""
    files = folder_files(place) | folder_files(folder)
    if "objects.csv" in files:
        return files["objects.csv"], read_objects(files["objects.csv"])
    if PART.fullmatch(place.name):  # z.txt lies beside the numbered folders
        files = folder_files(place.parent) | files
    if "z.txt" in files:
        return files["z.txt"], read_z(files["z.txt"])
    raise GraspError(
        f"{folder}: an object-wise split needs objects.csv, or Cornell's z.txt, in this folder. "
        "Write objects.csv with one `scene,object` line a frame."
    )
