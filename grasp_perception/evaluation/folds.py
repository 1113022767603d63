"""Five-fold splits of a dataset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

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
    lists = {folder: _object_list(folder) for folder in {frame.folder for frame in frames}}
    for frame in frames:
        if frame.files.name not in lists[frame.folder]:
            raise GraspError(
                f"{frame.folder / 'objects.csv'}: no line for the scene {frame.files.name}. "
                "Add one, or use --split image."
            )
    return [lists[frame.folder][frame.files.name] for frame in frames]


def _object_list(folder: Path) -> dict[str, str]:
    path = folder_files(folder).get("objects.csv")
    if path is None:
        raise GraspError(
            f"{folder}: an object-wise split needs objects.csv. "
            "Write one `scene,object` line a frame, or use --split image."
        )
    return read_objects(path)
