"""Rectangles in Cornell's format, or as labelme saves them."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..atomic import write_atomically
from ..errors import GraspError, blaming
from ..rectangle import Rectangle
from .labelme import GOOD, read_boxes
from .text import read_text


class Labels(NamedTuple):
    rectangles: list[Rectangle]
    dropped: int  # those with a NaN corner or no area


def read_labels(path: Path) -> Labels:
    """One corner a line and four lines a rectangle, or the good boxes of a labelme file."""
    if is_drawn(path):
        return as_labels(read_boxes(path, GOOD))
    with blaming(path):
        lines = [it for it in enumerate(read_text(path).splitlines(), start=1) if it[1].strip()]
        corners = [_corner(number, line) for number, line in lines]
        if len(corners) % 4:
            raise GraspError(
                f"it has {len(corners)} corners, which leaves a rectangle unfinished from line "
                f"{lines[-(len(corners) % 4)][0]}. Give four for each rectangle."
            )
    return as_labels(np.reshape(corners, (-1, 4, 2)))


def is_drawn(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def as_labels(boxes: Array) -> Labels:
    """From corners (N, 4, 2) in Cornell's order."""
    finite = [four for four in boxes if np.isfinite(four).all()]
    usable = [r for r in map(Rectangle.from_corners, finite) if r.opening * r.jaw > 0]
    return Labels(usable, len(boxes) - len(usable))


def write_labels(path: Path, rectangles: Iterable[Rectangle]) -> None:
    lines = (f"{x:.2f} {y:.2f}\n" for rectangle in rectangles for x, y in rectangle.corners())
    write_atomically(path, "".join(lines).encode())


def _corner(number: int, line: str) -> tuple[float, float]:
    try:
        x, y = map(float, line.split())
    except ValueError:
        raise GraspError(f"line {number} is {line.strip()!r}. Write two numbers, `x y`.") from None
    return (x, y) if math.isfinite(x + y) else (math.nan, math.nan)
