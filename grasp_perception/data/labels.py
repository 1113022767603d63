"""Rectangles in Cornell's format."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..atomic import write_atomically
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


def write_labels(path: Path, rectangles: Iterable[Rectangle]) -> None:
    lines = (f"{x:.2f} {y:.2f}\n" for rectangle in rectangles for x, y in rectangle.corners())
    write_atomically(path, "".join(lines).encode())


def _corner(number: int, line: str) -> tuple[float, float]:
    try:
        x, y = map(float, line.split())
    except ValueError:
        raise GraspError(f"line {number} is {line.strip()!r}. Write two numbers, `x y`.") from None
    return (x, y) if math.isfinite(x + y) else (math.nan, math.nan)
