"""Draws one picture of the frames on which a detector failed worst."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..data.folder import FrameFiles
from ..data.images import read_color, write_png
from ..display.overlay import GOOD_LABEL_COLOR, PREDICTION_COLOR, draw_frame, draw_rectangles
from ..grasp import Rectangle
from ..utils.arrays import Array
from ..utils.files import check_writable
from .metrics import STANDARD_CRITERION, FrameEvaluation

MAX_FAILURES_SHOWN, COLUMNS = 12, 4
TILE_SIZE_PX, LINE_HEIGHT_PX = 320, 20  # the side of a tile, and the height of a line of text
BACKGROUND_GRAY = 30
LEGEND = "Green: labels. Magenta: found. Thick: jaws."


def read_picture(files: FrameFiles) -> Array:
    """Return an (H, W, 3) RGB picture of a frame to draw labels on. Color needs no calibration."""
    return read_color(files.color) if files.color else draw_frame(files.read())


def worst_failures(outcomes: Sequence[FrameEvaluation]) -> list[FrameEvaluation]:
    """Return the worst misses by the standard criterion, at most MAX_FAILURES_SHOWN.

    Frames with no grasp come first, then those whose grasp is farthest from any label.
    """
    misses = [outcome for outcome in outcomes if not outcome.standard]
    return sorted(misses, key=_distance_to_labels, reverse=True)[:MAX_FAILURES_SHOWN]


def write_failure_sheet(outcomes: Sequence[FrameEvaluation], path: Path) -> None:
    """Write a PNG of the worst failures, each with its labels and the predicted rectangle."""
    check_writable(path, ".png")
    tiles = [_tile(outcome) for outcome in worst_failures(outcomes)]
    missed = sum(not outcome.standard for outcome in outcomes)
    title = f"Missed {missed} of {len(outcomes)} frames."
    lines = [f"{title} The worst {len(tiles)}:", LEGEND] if tiles else [title]
    columns = min(max(len(tiles), 1), COLUMNS)
    tiles += [np.full_like(tiles[0], BACKGROUND_GRAY) for _ in range(-len(tiles) % columns)]
    rows = [np.hstack(tiles[first : first + columns]) for first in range(0, len(tiles), columns)]
    write_png(path, np.vstack([_text(lines, columns * TILE_SIZE_PX), *rows]))


def _rectangle_distance(found: Rectangle, label: Rectangle) -> float:
    """Return the centers' distance in label openings, plus the angle between in right angles."""
    gap = math.hypot(found.x - label.x, found.y - label.y)
    return gap / label.opening + found.angle_to(label) / (math.pi / 2)


def _distance_to_labels(outcome: FrameEvaluation) -> float:
    found, labels = outcome.prediction, outcome.frame.rectangles
    return min(_rectangle_distance(found, it) for it in labels) if found else math.inf


def _reason(outcome: FrameEvaluation) -> str:
    """Return a caption that says how the prediction differs from the best matching label."""
    found = outcome.prediction
    if found is None:
        return "no grasp found"
    labels = outcome.frame.rectangles
    label = max(labels, key=lambda it: (found.jaccard(it), -_rectangle_distance(found, it)))
    jaccard, degrees = found.jaccard(label), math.degrees(found.angle_to(label))
    fault = "wrong angle" if jaccard > STANDARD_CRITERION.jaccard else "little overlap"
    return f"{fault}: Jaccard {jaccard:.2f}, {degrees:.0f} degrees off"


def _tile(outcome: FrameEvaluation) -> Array:
    """Return an RGB picture of the part of the frame that holds its rectangles, with a caption."""
    labels, found = outcome.frame.rectangles, [outcome.prediction] if outcome.prediction else []
    corners = np.vstack([rectangle.corners() for rectangle in (*labels, *found)])
    low, high = corners.min(axis=0), corners.max(axis=0)
    zoom = min(TILE_SIZE_PX / (1.3 * (high - low).max()), 3)
    affine = np.column_stack([zoom * np.eye(2), TILE_SIZE_PX / 2 - zoom * (low + high) / 2])
    color, size = read_picture(outcome.frame.files), (TILE_SIZE_PX, TILE_SIZE_PX)
    picture = cv2.warpAffine(color, affine, size, borderValue=(BACKGROUND_GRAY,) * 3)
    for rectangles, tint in ((labels, GOOD_LABEL_COLOR), (found, PREDICTION_COLOR)):
        draw_rectangles(picture, [it.transformed(affine) for it in rectangles], tint)
    picture[:, [0, -1]] = BACKGROUND_GRAY
    name = f"{outcome.frame.folder.resolve().name}/{outcome.frame.files.name}"
    return np.vstack([picture, _text([name[-38:], _reason(outcome)], TILE_SIZE_PX)])


def _text(lines: Sequence[str], width: int) -> Array:
    height = LINE_HEIGHT_PX * len(lines) + LINE_HEIGHT_PX // 2
    strip = np.full((height, width, 3), BACKGROUND_GRAY, np.uint8)
    for number, line in enumerate(lines, start=1):
        origin, font = (6, number * LINE_HEIGHT_PX - 3), cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(strip, line, origin, font, 0.42, (255, 255, 255), 1, cv2.LINE_AA)
    return strip
