"""Adds a frame to a frame folder that may hold other people's work."""

import re
from itertools import count
from pathlib import Path

import numpy as np

from ..errors import GraspError, blaming
from ..frame import Frame
from .folder import write_frame
from .images import write_png


def add_frame(folder: Path, frame: Frame) -> Path:
    """Save it as frame0000, or under the number after the highest. Gives its color file."""
    with blaming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        name = _claim_name(folder)
    try:
        if frame.mask is not None:
            write_png(folder / f"{name}mask.png", frame.mask.astype(np.uint8) * 255)
        write_frame(folder, Frame(frame.color, frame.depth, frame.camera, name=name))
    except GraspError:  # half a frame would break every later reading of the folder
        for ending in ("r.png", "d.png", "mask.png", "camera.yaml"):
            (folder / f"{name}{ending}").unlink(missing_ok=True)
        raise
    return folder / f"{name}r.png"


def _claim_name(folder: Path) -> str:
    """Making the calibration's file is the claim, since another node may save here too."""
    taken = (re.match(r"frame(\d+)", path.name, re.IGNORECASE) for path in folder.iterdir())
    numbers = count(max((int(match[1]) for match in taken if match), default=-1) + 1)
    while True:
        name = f"frame{next(numbers):04}"
        try:
            (folder / f"{name}camera.yaml").touch(exist_ok=False)
        except FileExistsError:
            continue
        return name
