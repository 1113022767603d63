"""Five-fold splits of a dataset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from ..data.cornell import PART, read_z
from ..data.dataset import LabelledFrame
from ..data.folder import folder_files
from ..data.objects import read_objects
from ..errors import GraspError

FOLDS = 5
Split = Literal["object", "image"]


class Fold(NamedTuple):
    train: list[LabelledFrame]
    test: list[LabelledFrame]


def make_folds(frames: Sequence[LabelledFrame], split: Split) -> list[Fold]:
    """Every frame is tested once, and each folder is spread evenly over the folds.

    Object-wise, all the frames of an object fall in one fold, whichever folders hold them.
    """
    groups = groups_of(frames, split)
    folders = [str(frame.folder) for frame in frames]
    if len(set(groups)) < FOLDS or max(map(folders.count, set(folders))) < FOLDS:
        raise GraspError(
            f"{FOLDS} folds need a folder of at least {FOLDS} frames and {FOLDS} {split}s in all, "
            f"and there are {len(set(groups))} {split}s. Add labelled frames."
        )
    splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0)
    return [
        Fold([frames[index] for index in train], [frames[index] for index in test])
        for train, test in splitter.split(np.zeros(len(frames)), folders, groups)
    ]


def groups_of(frames: Sequence[LabelledFrame], split: Split) -> list[str]:
    """A name for each frame. Frames that share one must not be parted."""
    return _objects(frames) if split == "object" else [str(f.files.color) for f in frames]


def _objects(frames: Sequence[LabelledFrame]) -> list[str]:
    places = {frame.files.color.parent: frame.folder for frame in frames}
    lists = {place: _object_list(folder, place) for place, folder in places.items()}
    objects = []
    for files in (frame.files for frame in frames):
        path, listed = lists[files.color.parent]
        if files.name not in listed:
            raise GraspError(
                f"{path}: no line for the scene {files.name}. Add one, or use --split image."
            )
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
        "Write objects.csv with one `scene,object` line a frame, or use --split image."
    )
