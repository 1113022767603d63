"""A sheet of the frames that a detector got most wrong."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..arrays import Array
from ..data.images import read_color, write_png
from ..drawing import FOUND, GOOD, draw_rectangles
from ..errors import GraspError
from ..rectangle import Rectangle
from .metric import STANDARD, Outcome

MOST, COLUMNS = 12, 4
TILE, LINE = 320, 20  # pixels: a picture's side, and a line of text
DARK = 30
LEGEND = "Green: labels. Magenta: found. Thick: jaws."


def check_sheet_name(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise GraspError(f"{path}: the sheet is a PNG. Give a name that ends in .png.")


def worst_failures(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The misses by the standard criterion: no answer first, then the farthest from a label."""
    return sorted((it for it in outcomes if not it.standard), key=_distance, reverse=True)[:MOST]


def write_failure_sheet(outcomes: Sequence[Outcome], path: Path) -> None:
    """One PNG of the worst failures, each with its labels and the rectangle that was found."""
    check_sheet_name(path)
    tiles = [_tile(outcome) for outcome in worst_failures(outcomes)]
    missed = sum(not outcome.standard for outcome in outcomes)
    title = f"Missed {missed} of {len(outcomes)} frames."
    lines = [f"{title} The worst {len(tiles)}:", LEGEND] if tiles else [title]
    columns = min(max(len(tiles), 1), COLUMNS)
    tiles += [np.full_like(tiles[0], DARK) for _ in range(-len(tiles) % columns)]
    rows = [np.hstack(tiles[first : first + columns]) for first in range(0, len(tiles), columns)]
    write_png(path, np.vstack([_text(lines, columns * TILE), *rows]))


def _offset(found: Rectangle, label: Rectangle) -> float:
    """From 0 for the label itself: the gap in openings, plus the turn in right angles."""
    gap = math.hypot(found.x - label.x, found.y - label.y)
    return gap / label.opening + found.angle_to(label) / (math.pi / 2)


def _distance(outcome: Outcome) -> float:
    found = outcome.found
    return min(_offset(found, it) for it in outcome.frame.rectangles) if found else math.inf


def _reason(outcome: Outcome) -> str:
    found = outcome.found
    if found is None:
        return "no grasp found"
    label = max(outcome.frame.rectangles, key=lambda it: (found.jaccard(it), -_offset(found, it)))
    jaccard, degrees = found.jaccard(label), math.degrees(found.angle_to(label))
    fault = "wrong angle" if jaccard > STANDARD.jaccard else "little overlap"
    return f"{fault}: Jaccard {jaccard:.2f}, {degrees:.0f} degrees off"


def _tile(outcome: Outcome) -> Array:
    """The part of the frame that holds all its rectangles, above a caption."""
    labels, found = outcome.frame.rectangles, [outcome.found] if outcome.found else []
    corners = np.vstack([rectangle.corners() for rectangle in (*labels, *found)])
    low, high = corners.min(axis=0), corners.max(axis=0)
    zoom = min(TILE / (1.3 * (high - low).max()), 3)
    affine = np.column_stack([zoom * np.eye(2), TILE / 2 - zoom * (low + high) / 2])
    color = read_color(outcome.frame.files.color)
    picture = cv2.warpAffine(color, affine, (TILE, TILE), borderValue=(DARK,) * 3)
    for rectangles, tint in ((labels, GOOD), (found, FOUND)):
        draw_rectangles(picture, [it.transformed(affine) for it in rectangles], tint)
    picture[:, [0, -1]] = DARK
    name = f"{outcome.frame.folder.resolve().name}/{outcome.frame.files.name}"
    return np.vstack([picture, _text([name[-38:], _reason(outcome)], TILE)])


def _text(lines: Sequence[str], width: int) -> Array:
    strip = np.full((LINE * len(lines) + LINE // 2, width, 3), DARK, np.uint8)
    for number, line in enumerate(lines, start=1):
        place, font = (6, number * LINE - 3), cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(strip, line, place, font, 0.42, (255, 255, 255), 1, cv2.LINE_AA)
    return strip
