"""A dictionary as a picture."""

import math

import numpy as np

from ...arrays import Array
from .crops import CHANNELS
from .patches import PATCH

PANELS = [0, 0, 0], [1, 2, 3], [4, 4, 4], [5, 6, 7]  # the channels shown as red, green and blue
ZOOM = 4


def draw_atoms(atoms: Array) -> Array:
    """RGB, in four panels: gray and color above, height and normals below. Zero is mid-gray."""
    count = len(atoms)
    columns = math.ceil(math.sqrt(count * 4 / 3))
    rows = math.ceil(count / columns)
    scaled = atoms / np.abs(atoms).max(axis=1, keepdims=True).clip(1e-9)
    tiles = np.rint(127.5 + 127.5 * scaled).astype(np.uint8).reshape(count, CHANNELS, PATCH, PATCH)
    tiles = tiles.repeat(ZOOM, axis=2).repeat(ZOOM, axis=3)
    tiles = np.pad(tiles, ((0, rows * columns - count), (0, 0), (1, 1), (1, 1)))
    side = tiles.shape[-1]
    sheet = tiles.reshape(rows, columns, CHANNELS, side, side).transpose(0, 3, 1, 4, 2)
    sheet = sheet.reshape(rows * side, columns * side, CHANNELS)
    sheet = np.pad(sheet, ((6, 6), (6, 6), (0, 0)), constant_values=255)
    gray, color, height, normals = (sheet[..., channels] for channels in PANELS)
    return np.vstack([np.hstack([gray, color]), np.hstack([height, normals])])
