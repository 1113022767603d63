"""The network's output: one rectangle for each angle bin at each cell.

The maps are (FIELDS, bins, rows, columns). The fields are the score's logit; the centre's offset
in x and y, in cells; the angle's offset, in bins; and the logarithms of opening and jaw.
"""

import math

import cv2
import numpy as np

from ...arrays import Array
from ...rectangle import Rectangle, wrap_angle
from ..contract import Candidate

FIELDS = 6
STRIDE = 4  # view pixels a cell
TYPICAL_SIDE = 16.0  # view pixels; sizes are relative to this
LOWEST_SCORE = 0.02
MOST_CANDIDATES = 200


def decode(maps: Array) -> list[Candidate]:
    """The rectangles at the score's local maxima, best first."""
    logits = maps[0]
    rivals = np.maximum(logits, np.maximum(np.roll(logits, 1, 0), np.roll(logits, -1, 0)))
    rivals = np.stack([cv2.dilate(plane, np.ones((3, 3), np.uint8)) for plane in rivals])
    peaks = np.argwhere((logits >= rivals) & (logits > math.log(LOWEST_SCORE / (1 - LOWEST_SCORE))))
    ranked = peaks[np.argsort(-logits[tuple(peaks.T)], kind="stable")[:MOST_CANDIDATES]]
    return [_candidate(maps, *peak) for peak in ranked.tolist()]


def _candidate(maps: Array, angle_bin: int, row: int, column: int) -> Candidate:
    logit, *fields = maps[:, angle_bin, row, column].tolist()
    dx, dy, turn, opening, jaw = (min(max(field, -4.0), 4.0) for field in fields)
    rectangle = Rectangle(
        x=(column + dx) * STRIDE,
        y=(row + dy) * STRIDE,
        angle=wrap_angle((angle_bin + turn) * math.pi / maps.shape[1]),
        opening=TYPICAL_SIDE * math.exp(opening),
        jaw=TYPICAL_SIDE * math.exp(jaw),
    )
    return Candidate(1 / (1 + math.exp(-logit)), rectangle)
