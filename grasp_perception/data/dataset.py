"""Datasets for training and evaluation: the labeled frames of several frame folders."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from ..errors import GraspError
from ..grasp import Rectangle
from .folder import FrameFiles, list_frames
from .labels import BAD_LABEL_NAMES, Labels, check_labelme_image, is_labelme_file, read_labels

log = logging.getLogger(__name__)

MIN_OPENING_PX = 2


@dataclass(frozen=True)
class LabeledFrame:
    """A frame's files, the folder in which they were listed, and its good grasp rectangles."""

    folder: Path
    files: FrameFiles
    rectangles: tuple[Rectangle, ...]  # the good grasps; none for a scene with nothing to grasp


def read_dataset(folders: Sequence[Path]) -> list[LabeledFrame]:
    """Return the frames of these folders that have labels. Their images are not yet decoded."""
    if not folders:
        raise GraspError("no data. Name a labeled frame folder with --data DIR.")
    distinct = {folder.resolve(): folder for folder in folders}
    return [frame for folder in distinct.values() for frame in _read_folder(folder)]


def read_good_labels(files: FrameFiles) -> Labels:
    """Return the frame's good grasp rectangles, and warn about labels that look wrong."""
    if files.labels is None:
        return Labels([], 0)
    if is_labelme_file(files.labels):
        check_labelme_image(files.labels, files.image)
    elif (labelme_file := files.image.with_suffix(".json")).exists():
        log.warning("%s is not read, since %s is there. Keep one.", labelme_file, files.labels.name)
    labels = read_labels(files.labels)
    _warn_if_misplaced(files, labels.rectangles)
    return labels


def warn_if_drawn_on_depth(files: FrameFiles) -> None:
    """Warn if a labelme file belongs to the frame's depth image and not to its color image.

    That mistake is easy, because labelme lists each depth image just before its color image.
    """
    if files.color and files.depth and (labelme_file := files.depth.with_suffix(".json")).exists():
        name = files.color.name
        log.warning("%s is not read, since it is drawn on depth. Draw on %s.", labelme_file, name)


def read_bad_labels(files: FrameFiles) -> Labels:
    """Return the frame's bad rectangles: those of <name>cneg.txt, or else labelme's bad boxes."""
    if files.bad_labels:
        return read_labels(files.bad_labels)
    if files.labels and is_labelme_file(files.labels):
        return read_labels(files.labels, BAD_LABEL_NAMES)
    return Labels([], 0)


def _warn_if_misplaced(files: FrameFiles, rectangles: Sequence[Rectangle]) -> None:
    """Warn if every rectangle is outside the image or tiny.

    Coordinates given as fractions, or in another image's pixels, would teach that there is nothing
    to grasp.
    """
    # A broken image is reported when its frame is read.
    with suppress(OSError, Image.DecompressionBombError), Image.open(files.image) as image:
        width, height = image.size
        if rectangles and not any(
            0 <= it.x < width and 0 <= it.y < height and it.opening >= MIN_OPENING_PX
            for it in rectangles
        ):
            log.warning(
                f"{files.labels}: every rectangle is outside the image or under {MIN_OPENING_PX} "
                f"pixels long. Give the corners in turn, in pixels of this {width}x{height} image."
            )


def _read_folder(folder: Path) -> list[LabeledFrame]:
    """Return one folder's labeled frames, and log how many were kept and dropped."""
    listed = list_frames(folder)
    for files in listed:
        warn_if_drawn_on_depth(files)
    labeled = [(files, read_good_labels(files)) for files in listed if files.labels]
    if not labeled:
        raise GraspError(
            f"{folder}: no labels. Put each frame's good grasps in <name>cpos.txt, "
            "or draw them in labelme."
        )
    kept = sum(len(labels.rectangles) for _, labels in labeled)
    dropped = sum(labels.dropped for _, labels in labeled)
    log.info(
        f"{folder}: {len(labeled)} frames, {kept} rectangles; dropped {dropped} rectangles with "
        f"NaN corners or no area and {len(listed) - len(labeled)} frames with no labels"
    )
    return [LabeledFrame(folder, files, tuple(labels.rectangles)) for files, labels in labeled]
