"""Cornell's pcdNNNN.txt: points in the robot's base frame, each with the pixel that saw it."""

from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import GraspError, blaming
from .cornell import KINECT
from .resection import resect
from .text import read_text

FIELDS = ["x", "y", "z", "rgb", "index"]
_REMEDY = "Copy the file from the download again."


def read_cloud(path: Path) -> Array:
    """Camera depth in uint16 millimetres, with 0 for a pixel that has no point."""
    with blaming(path):
        table = _table(read_text(path).splitlines())
        table = table[np.isfinite(table[:, :3]).all(axis=1)]
        points, index = table[:, :3], table[:, 4].astype(int)
        rows, columns = np.divmod(index, KINECT.width)
        pose = resect(points, np.column_stack([columns, rows]), KINECT)
    depth = np.rint(points @ pose[2, :3] + pose[2, 3])
    image = np.zeros((KINECT.height, KINECT.width), np.uint16)
    image[rows, columns] = np.where((depth > 0) & (depth < 2**16), depth, 0)
    return image


def _table(lines: list[str]) -> Array:
    """The rows of an ASCII PCD file."""
    header, start = _header(lines)
    if header.get("FIELDS") != FIELDS or header.get("DATA") != ["ascii"]:
        raise GraspError(f"this is not an ASCII PCD cloud of `{' '.join(FIELDS)}`. {_REMEDY}")
    if not any(map(str.strip, lines[start:])):
        raise GraspError(f"it has no points. {_REMEDY}")
    try:
        table = np.loadtxt(lines[start:], ndmin=2)
    except ValueError:
        table = None
    if table is None or table.shape[1] != len(FIELDS) or not _in_image(table[:, 4]).all():
        number, line = next(it for it in enumerate(lines[start:], start + 1) if _is_bad(it[1]))
        raise GraspError(
            f"line {number} is {line.strip()!r}, and not `{' '.join(FIELDS)}` with the index of "
            f"a pixel of 640x480. {_REMEDY}"
        )
    promised = "".join(header.get("POINTS", ()))
    if promised.isdecimal() and len(table) < int(promised):
        raise GraspError(f"it ends after {len(table)} of its {promised} points. {_REMEDY}")
    return table


def _header(lines: list[str]) -> tuple[dict[str, list[str]], int]:
    """The values by keyword, and how many lines they take."""
    header = {}
    for number, line in enumerate(lines, start=1):
        keyword, *values = line.split() or [""]
        header[keyword] = values
        if keyword == "DATA":
            return header, number
    return header, len(lines)


def _in_image(index: Array) -> Array:
    return (index >= 0) & (index < KINECT.width * KINECT.height)


def _is_bad(line: str) -> bool:
    if not line.partition("#")[0].strip():
        return False
    try:
        values = np.loadtxt([line], ndmin=1)
    except ValueError:
        return True
    return len(values) != len(FIELDS) or not _in_image(values[4:]).all()
