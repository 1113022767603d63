"""The labelled frames of several folders, for training and evaluation."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import GraspError
from ..rectangle import Rectangle
from .folder import FrameFiles, list_frames
from .labels import read_labels

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledFrame:
    folder: Path
    files: FrameFiles
    rectangles: tuple[Rectangle, ...]  # the good grasps; none for a scene with nothing to grasp


def read_dataset(folders: Sequence[Path]) -> list[LabelledFrame]:
    if not folders:
        raise GraspError("no data. Name a labelled frame folder with --data DIR.")
    distinct = {folder.resolve(): folder for folder in folders}
    return [frame for folder in distinct.values() for frame in _read_folder(folder)]


def _read_folder(folder: Path) -> list[LabelledFrame]:
    listed = list_frames(folder)
    labelled = [(files, read_labels(files.labels)) for files in listed if files.labels]
    if not labelled:
        raise GraspError(f"{folder}: no labels. Put each frame's good grasps in <name>cpos.txt.")
    log.info(
        "%s: %d frames, %d rectangles; dropped %d rectangles with NaN corners or no area "
        "and %d frames with no labels",
        folder,
        len(labelled),
        sum(len(labels.rectangles) for _, labels in labelled),
        sum(labels.dropped for _, labels in labelled),
        len(listed) - len(labelled),
    )
    return [LabelledFrame(folder, files, tuple(labels.rectangles)) for files, labels in labelled]
