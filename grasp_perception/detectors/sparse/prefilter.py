"""The prefilter: a cheap linear score that selects the windows which get an exact score.

A window is divided into zones, and its features are the means of the coarse features over them. All
windows with the same center read the same cells, so one matrix product scores them all.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding, pad

from ...utils.arrays import Array
from .coarse_features import COARSE_CELL_PX, EDGE_CHANNELS, OBJECTNESS_CHANNELS, CoarseFeatures
from .windows import WINDOW_ORIGIN_PX, WINDOW_SHAPES, WINDOW_SIDES_PX, nearest_shapes

RADIUS_CELLS = 14  # how far from its center a window reads cells
# The zones' borders along and across the closing line, as fractions of half the window's side.
BORDERS_ALONG, BORDERS_ACROSS = (0, 0.25, 0.5, 0.75, 1), (0, 0.5, 1)
SURROUND_PX = 10  # the width of one more zone, outside each side of the window
ZONES = len(BORDERS_ALONG) * len(BORDERS_ACROSS)
# The channels that do not depend on the window's angle.
INVARIANT_CHANNELS = 2 * OBJECTNESS_CHANNELS + 1 + EDGE_CHANNELS
MEAN_FEATURES = ZONES * (INVARIANT_CHANNELS + EDGE_CHANNELS)
PREFILTER_FEATURES = MEAN_FEATURES + 2 * len(WINDOW_SIDES_PX)
# The one-hot features of the jaw's width.
JAW_FEATURES = slice(PREFILTER_FEATURES - len(WINDOW_SIDES_PX), PREFILTER_FEATURES)

# A window is unchanged by a rotation of 180°, so cells are read in opposite pairs. These offsets
# cover half a disc.
_ROWS, _COLUMNS = np.array(
    [
        (row, column)
        for row in range(RADIUS_CELLS + 1)
        for column in range(-RADIUS_CELLS, RADIUS_CELLS + 1)
        if (row, column) >= (0, 0) and row**2 + column**2 <= (RADIUS_CELLS + 0.5) ** 2
    ]
).T


class Prefilter:
    """Scores every window shape at every likely center of a view, with one matrix product."""

    def __init__(self, weights: Array, device: torch.device) -> None:
        """`weights` has one weight for each of the `prefilter_features`, and then a bias."""
        means = weights[:MEAN_FEATURES].reshape(ZONES, -1).astype(np.float32)
        filters = _zone_weights().transpose(0, 2, 1) @ (means @ _steering().transpose(0, 2, 1))
        # Half precision is safe here: these scores only choose the windows to score exactly.
        precision = torch.float32 if device.type == "cpu" else torch.float16
        self._filters = torch.tensor(filters.reshape(len(WINDOW_SHAPES), -1)).to(device, precision)
        self._size_scores = _size_features() @ weights[MEAN_FEATURES:-1] + weights[-1]

    def scores(self, coarse: CoarseFeatures) -> Array:
        """Return scores (centers, shapes) for `coarse.centers` and WINDOW_SHAPES."""
        around = _surroundings(torch.from_numpy(coarse.cells).to(self._filters), coarse.centers)
        return (around.flatten(1) @ self._filters.T).float().cpu().numpy() + self._size_scores


def prefilter_features(coarse: CoarseFeatures, windows: Array) -> Array:
    """Return features (N, PREFILTER_FEATURES) for windows (N, 5) that have the grid's shapes."""
    shapes = nearest_shapes(windows)
    around = _surroundings(torch.from_numpy(coarse.cells), windows[:, :2]).numpy()
    means = _zone_weights()[shapes] @ around @ _steering()[shapes]
    return np.hstack([means.reshape(len(windows), MEAN_FEATURES), _size_features()[shapes]])


def _surroundings(cells: Tensor, centers: Array) -> Tensor:
    """Return features (N, pairs, channels) of the opposite cells around centers (N, 2).

    The channels are each pair's absolute difference in objectness, then its sum in every channel.
    """
    rows, columns, _ = cells.shape
    padded = pad(cells, (0, 0, *[RADIUS_CELLS] * 4)).flatten(0, 1)
    nearest = np.rint((centers - WINDOW_ORIGIN_PX) / COARSE_CELL_PX).astype(int)
    x, y = nearest.clip(0, (columns - 1, rows - 1)).T + RADIUS_CELLS
    pitch = columns + 2 * RADIUS_CELLS
    middles = torch.tensor(y * pitch + x, device=cells.device)[:, None]
    offsets = torch.tensor(_ROWS * pitch + _COLUMNS, device=cells.device)
    one, other = (embedding(middles + way, padded) for way in (offsets, -offsets))
    difference = one[..., :OBJECTNESS_CHANNELS] - other[..., :OBJECTNESS_CHANNELS]
    return torch.cat([difference.abs(), one + other], dim=2)


@cache
def _zone_weights() -> Array:
    """Return each cell's weight in each zone's mean, as (shapes, ZONES, cells)."""
    angle, opening, jaw = WINDOW_SHAPES.T[..., None].astype(np.float32)
    x, y = COARSE_CELL_PX * _COLUMNS.astype(np.float32), COARSE_CELL_PX * _ROWS.astype(np.float32)
    along = _overlaps(x * np.cos(angle) + y * np.sin(angle), BORDERS_ALONG, opening / 2)
    across = _overlaps(y * np.cos(angle) - x * np.sin(angle), BORDERS_ACROSS, jaw / 2)
    fractions = (along[:, :, None] * across[:, None]).reshape(len(WINDOW_SHAPES), ZONES, -1)
    return fractions / fractions.sum(axis=2, keepdims=True).clip(1e-6)


def _overlaps(offsets: Array, borders: tuple[float, ...], half: Array) -> Array:
    """Return the fraction of each cell that lies in each band, as (shapes, bands, cells)."""
    edges = np.hstack([half * np.array(borders, np.float32), half + SURROUND_PX])[..., None]
    return np.diff(((edges - np.abs(offsets)[:, None]) / COARSE_CELL_PX + 0.5).clip(0, 1), axis=1)


@cache
def _steering() -> Array:
    """Return matrices (shapes, inputs, outputs) that rotate the edges into each window's axes."""
    kept, turned = INVARIANT_CHANNELS, EDGE_CHANNELS
    steering = np.zeros((len(WINDOW_SHAPES), kept + 2 * turned, kept + turned), np.float32)
    doubled = 2 * WINDOW_SHAPES[:, 0, None, None]
    steering[:, :kept, :kept] = np.eye(kept)
    steering[:, kept:-turned, kept:] = np.cos(doubled) * np.eye(turned)
    steering[:, -turned:, kept:] = np.sin(doubled) * np.eye(turned)
    return steering


@cache
def _size_features() -> Array:
    """Return the one-hot opening and jaw of each window shape, as (shapes, 2 * sides)."""
    one_hot = WINDOW_SHAPES[:, 1:, None] == WINDOW_SIDES_PX
    return one_hot.reshape(len(WINDOW_SHAPES), -1).astype(np.float32)
