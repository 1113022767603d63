"""Rectangles in Cornell's format, and the list of objects."""

import csv
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import GraspError, blaming
from ..rectangle import Rectangle
from .text import read_text


class Labels(NamedTuple):
    rectangles: list[Rectangle]
    dropped: int  # those with a NaN corner or no area


def read_labels(path: Path) -> Labels:
    """One corner a line, four lines a rectangle."""
    with blaming(path):
        lines = enumerate(read_text(path).splitlines(), start=1)
        corners = [_corner(number, line) for number, line in lines if line.strip()]
        if len(corners) % 4:
            raise GraspError(f"it has {len(corners)} corners. Give four for each rectangle.")
    finite = [four for four in np.reshape(corners, (-1, 4, 2)) if np.isfinite(four).all()]
    usable = [r for r in map(Rectangle.from_corners, finite) if r.opening * r.jaw > 0]
    return Labels(usable, len(corners) // 4 - len(usable))


def _corner(number: int, line: str) -> tuple[float, float]:
    try:
        x, y = map(float, line.split())
    except ValueError:
        raise GraspError(f"line {number} is {line.strip()!r}. Write two numbers, `x y`.") from None
    return (x, y) if math.isfinite(x + y) else (math.nan, math.nan)


def read_objects(path: Path) -> dict[str, str]:
    """The object that each scene shows."""
    objects: dict[str, str] = {}
    with blaming(path):
        for number, row in enumerate(csv.reader(read_text(path).splitlines()), start=1):
            cells = [cell.strip() for cell in row]
            if not any(cells):
                continue
            if len(cells) < 2 or not all(cells[:2]):
                raise GraspError(f"line {number} is {','.join(row)!r}. Write `scene,object`.")
            if objects.setdefault(cells[0], cells[1]) != cells[1]:
                raise GraspError(f"line {number} gives {cells[0]} a second object. Keep one.")
    return objects
