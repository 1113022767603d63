"""The detector for the thesis's grid networks, and the decoding of their output.

A network predicts a rectangle and a confidence for each cell of a 7x7 grid. Its output maps have
the shape (GRID_FIELDS, GRID_CELLS, GRID_CELLS). The fields are the confidence's logit; the center's
offset from the cell's center in x and y, in cells; opening and jaw, in cells; and the sine and
cosine of twice the angle.
"""

from itertools import starmap

import numpy as np

from ...grasp import Rectangle, wrap_angle
from ...scene.views import View, compose_affine
from ...utils.arrays import Array, sigmoid
from ..contract import MAX_CANDIDATES, MIN_CANDIDATE_SCORE, NetworkRunner, ScoredRectangle
from ..weights import Weights
from .inputs import GridPreprocessing, standardized_input
from .saliency import crop_view, salient_points

GRID_FIELDS, GRID_CELLS = 7, 7
GRID_CROP_PX = 224  # the side of a crop, in view pixels
GRID_CELL_PX = GRID_CROP_PX / GRID_CELLS
GRID_CENTERS_PX = (np.arange(GRID_CELLS) + 0.5) * GRID_CELL_PX - 0.5


class GridDetector:
    """Runs a grid network on crops around the salient points of a view. Depth is optional."""

    needs_depth = accepts_roi = False

    def __init__(self, weights: Weights, runner: NetworkRunner) -> None:
        self._preprocessing = GridPreprocessing.model_validate(weights.preprocessing)
        self._run = runner
        self.pixel_size, self.device = self._preprocessing.pixel_size, runner.device

    def detect(self, view: View) -> list[ScoredRectangle]:
        """Return scored rectangles in the view's pixels, best first."""
        crops = [crop_view(view, center, GRID_CROP_PX) for center in salient_points(view)]
        images = np.stack([standardized_input(crop, self._preprocessing) for crop in crops])
        found = []
        for crop, maps in zip(crops, self._run(images), strict=True):
            to_view = compose_affine(view.from_frame, crop.to_frame)
            found += [ScoredRectangle(s, r.transformed(to_view)) for s, r in decode_grid(maps)]
        return sorted(found, key=lambda candidate: -candidate.score)[:MAX_CANDIDATES]


def decode_grid(maps: Array) -> list[ScoredRectangle]:
    """Return the rectangles of one crop's maps (7, 7, 7) in the crop's pixels, best first."""
    logits, dx, dy, opening, jaw, sin, cos = maps
    dx, dy = np.clip([dx, dy], -GRID_CELLS, GRID_CELLS)
    centers = GRID_CENTERS_PX + dx * GRID_CELL_PX, GRID_CENTERS_PX[:, None] + dy * GRID_CELL_PX
    sides = (np.array([opening, jaw]) * GRID_CELL_PX).clip(1, GRID_CROP_PX)
    table = np.stack([*centers, wrap_angle(np.arctan2(sin, cos).astype(float) / 2), *sides], axis=2)
    rectangles = starmap(Rectangle, table.reshape(-1, 5).tolist())
    found = map(ScoredRectangle, sigmoid(logits).ravel().tolist(), rectangles)
    return sorted((c for c in found if c.score > MIN_CANDIDATE_SCORE), key=lambda c: -c.score)
