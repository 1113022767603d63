"""The labelled frames of several folders, for training and evaluation."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import GraspError
from ..rectangle import Rectangle
from .folder import FrameFiles, list_frames
from .labelme import BAD, check_upright, read_boxes
from .labels import Labels, as_labels, is_drawn, read_labels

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


def read_good_labels(files: FrameFiles) -> Labels:
    if files.labels is None:
        return Labels([], 0)
    if is_drawn(files.labels):
        check_upright(files.color)
    elif (drawn := files.color.with_suffix(".json")).exists():
        log.warning("%s is not read, since %s is there. Keep one.", drawn, files.labels.name)
    return read_labels(files.labels)


def read_bad_labels(files: FrameFiles) -> Labels:
    """Those of <name>cneg.txt, or else the boxes labelled bad in labelme."""
    if files.bad_labels:
        return read_labels(files.bad_labels)
    if files.labels and is_drawn(files.labels):
        return as_labels(read_boxes(files.labels, BAD))
    return Labels([], 0)


def _read_folder(folder: Path) -> list[LabelledFrame]:
    listed = list_frames(folder)
    labelled = [(files, read_good_labels(files)) for files in listed if files.labels]
    if not labelled:
        raise GraspError(
            f"{folder}: no labels. Put each frame's good grasps in <name>cpos.txt, "
            "or draw them in labelme."
        )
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
