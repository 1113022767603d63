"""The sparse-dictionary detector, with its fast and exhaustive searches over the window grid.

Windows are arrays (N, 5), as described in `windows.py`.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from ...grasp import Rectangle
from ...scene.views import View
from ...utils.arrays import Array
from ..contract import MAX_CANDIDATES, MIN_CANDIDATE_SCORE, ScoredRectangle
from ..weights import Weights
from .coarse_features import CoarseFeatures, compute_coarse_features
from .features import ViewPyramid
from .model import SparseModel
from .prefilter import Prefilter
from .windows import WINDOW_SHAPES, neighboring_windows, window_centers, windows_at

SCORE_GAIN = 2.0  # of the score's sigmoid, which is 0.02 and 0.98 at the SVM's two margins

Margins = Callable[[Array], Array]  # from windows (N, 5) to their SVM margins (N,)
MAX_PREFILTERED_WINDOWS = 64
NUM_REFINED_WINDOWS = 3  # how many of the best windows also have their grid neighbors scored


class SparseDetector:
    """Scores windows of a view with a linear SVM on their sparse codes. It needs depth."""

    needs_depth, accepts_roi = True, False

    def __init__(self, weights: Weights, device: torch.device, exhaustive: bool) -> None:
        self._model = SparseModel.from_weights(weights, device)
        self._prefilter = None if exhaustive else Prefilter(self._model.prefilter, device)
        self.pixel_size = self._model.encoder.preprocessing.pixel_size
        self.device = str(device)

    def detect(self, view: View) -> list[ScoredRectangle]:
        """Return scored rectangles in the view's pixels, best first, or none without geometry."""
        if view.geometry is None:
            return []
        coarse = compute_coarse_features(view, view.geometry)
        margins = partial(self._model.margins, ViewPyramid(view.color, view.geometry), coarse)
        if self._prefilter is None:  # slow, and the reference for the fast search
            centers = window_centers(coarse.region)
            found = np.ravel([margins(windows_at(center[None])) for center in centers])
            windows, found = _ranked(windows_at(centers), found)
        else:  # only the prefilter's best windows get an exact margin
            windows = prefilter_windows(coarse, self._prefilter, MAX_PREFILTERED_WINDOWS)
            windows, found = refine_windows(windows, coarse, margins)
        windows, found = windows[:MAX_CANDIDATES], found[:MAX_CANDIDATES].astype(float)
        scores = (1 + np.tanh(SCORE_GAIN * found)) / 2
        return [
            ScoredRectangle(score, Rectangle(*window))
            for score, window in zip(scores.tolist(), windows.tolist(), strict=True)
            if score > MIN_CANDIDATE_SCORE
        ]


def refine_windows(windows: Array, coarse: CoarseFeatures, margins: Margins) -> tuple[Array, Array]:
    """Return the windows and the grid neighbors of the best, with their margins, best first."""
    windows, scores = _ranked(windows, margins(windows))
    nearby = neighboring_windows(windows[:NUM_REFINED_WINDOWS])
    allowed = (nearby[:, None, :2] == coarse.centers).all(axis=2).any(axis=1)
    nearby = nearby[allowed & ~(nearby[:, None] == windows).all(axis=2).any(axis=1)]
    return _ranked(np.vstack([windows, nearby]), np.concatenate([scores, margins(nearby)]))


def prefilter_windows(coarse: CoarseFeatures, prefilter: Prefilter, count: int) -> Array:
    """Return up to `count` windows (N, 5) with high prefilter scores.

    They are spread over the centers and the objects. An object whose best window scores higher gets
    more of them.
    """
    if not len(coarse.centers):
        return np.empty((0, 5))
    scores = prefilter.scores(coarse)
    per_center = min(max(3, 2 * count // len(scores)), len(WINDOW_SHAPES))
    shapes = np.argpartition(-scores, per_center - 1, axis=1)[:, :per_center].ravel()
    center_ids = np.arange(len(scores)).repeat(per_center)
    order = np.argsort(-scores[center_ids, shapes], kind="stable")
    center_ids, shapes = center_ids[order], shapes[order]
    components, priorities = coarse.components[center_ids], np.empty(len(center_ids))
    for component in np.unique(components):
        (members,) = np.nonzero(components == component)
        best = scores[center_ids[members[0]], shapes[members[0]]]
        priorities[members] = np.log1p(np.arange(len(members))) - best
    chosen = np.argsort(priorities, kind="stable")[:count]
    return np.hstack([coarse.centers[center_ids[chosen]], WINDOW_SHAPES[shapes[chosen]]])


def _ranked(windows: Array, scores: Array) -> tuple[Array, Array]:
    order = np.argsort(-scores, kind="stable")
    return windows[order], scores[order]
