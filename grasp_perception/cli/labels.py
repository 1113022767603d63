"""The `labels` command, which draws a folder's labeled rectangles."""

import sys
from pathlib import Path

import tyro

from ..data.dataset import read_bad_labels, read_good_labels, warn_if_drawn_on_depth
from ..data.folder import list_frames
from ..data.images import write_png
from ..display.overlay import draw_labels
from ..errors import GraspError
from ..evaluation.failures import read_picture


def labels(folder: tyro.conf.Positional[Path], output: Path) -> int:
    """Draw a folder's labels for checking: good ones green, bad ones red, and the jaws thick.

    Args:
        folder: A labeled frame folder.
        output: A folder for the pictures.
    """
    listed = list_frames(folder)
    for files in listed:
        warn_if_drawn_on_depth(files)
    frames = [files for files in listed if files.labels or files.bad_labels]
    if not frames:
        raise GraspError(f"{folder}: no labels. Draw them in labelme, or write <name>cpos.txt.")
    status = 0
    for files in frames:
        try:
            good, bad = read_good_labels(files), read_bad_labels(files)
            picture = draw_labels(read_picture(files), good.rectangles, bad.rectangles)
        except GraspError as error:
            print(f"error: {error}", file=sys.stderr)
            status = 2
            continue
        path = output / f"{files.name}labels.png"
        write_png(path, picture)
        counts = len(good.rectangles), len(bad.rectangles), good.dropped + bad.dropped
        print("{}: {} good, {} bad, {} dropped".format(path, *counts), flush=True)
    if unlabeled := [files.name for files in listed if not files.labels]:
        print(
            f"Training leaves out these frames, which have no labels: {', '.join(unlabeled)}. "
            "For a scene with nothing to grasp, make an empty <name>cpos.txt.",
            file=sys.stderr,
        )
    return status
