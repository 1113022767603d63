"""The output of the thesis's networks: a rectangle and a confidence for each cell of a 7x7 grid.

The maps are (FIELDS, CELLS, CELLS). The fields are the confidence's logit; the centre's offset
from the cell's in x and y, in cells; opening and jaw, in cells; and sin and cos of twice the angle.
"""

from itertools import starmap

import numpy as np

from ...arrays import Array, sigmoid
from ...rectangle import Rectangle, wrap_angle
from ..contract import LOWEST_SCORE, Candidate

FIELDS, CELLS = 7, 7
SIDE = 224  # of a crop, in view pixels
CELL = SIDE / CELLS
CENTRES = (np.arange(CELLS) + 0.5) * CELL - 0.5


def decode_grid(maps: Array) -> list[Candidate]:
    """Best first, in the crop's pixels."""
    logits, dx, dy, opening, jaw, sin, cos = maps
    dx, dy = np.clip([dx, dy], -CELLS, CELLS)
    places = CENTRES + dx * CELL, CENTRES[:, None] + dy * CELL
    sides = (np.array([opening, jaw]) * CELL).clip(1, SIDE)
    table = np.stack([*places, wrap_angle(np.arctan2(sin, cos).astype(float) / 2), *sides], axis=2)
    rectangles = starmap(Rectangle, table.reshape(-1, 5).tolist())
    found = map(Candidate, sigmoid(logits).ravel().tolist(), rectangles)
    return sorted((c for c in found if c.score > LOWEST_SCORE), key=lambda c: -c.score)
