"""Runs the sparse-dictionary model on views."""

from functools import partial

import numpy as np
import torch

from ...geometry.view import View
from ...rectangle import Rectangle
from ..contract import LOWEST_SCORE, MOST_CANDIDATES, Candidate
from ..weights import Weights
from .crops import Canvas
from .model import SparseModel
from .screen import Screen
from .search import exhaustive_search, fast_search
from .sketch import make_sketch

STEEPNESS = 2.0  # of the score's sigmoid, which is 0.02 and 0.98 at the SVM's two margins


class SparseDetector:
    needs_depth, reads_windows = True, False

    def __init__(self, weights: Weights, device: torch.device, exhaustive: bool) -> None:
        self._model = SparseModel.from_weights(weights, device)
        self._screen = None if exhaustive else Screen(self._model.screen, device)
        self.pixel_size = self._model.encoder.preprocessing.pixel_size
        self.device = str(device)

    def detect(self, view: View) -> list[Candidate]:
        if view.shape is None:
            return []
        sketch = make_sketch(view, view.shape)
        margins = partial(self._model.margins, Canvas(view.color, view.shape), sketch)
        if self._screen is None:
            windows, found = exhaustive_search(sketch.region, margins)
        else:
            windows, found = fast_search(sketch, self._screen, margins)
        windows, found = windows[:MOST_CANDIDATES], found[:MOST_CANDIDATES].astype(float)
        scores = (1 + np.tanh(STEEPNESS * found)) / 2
        return [
            Candidate(score, Rectangle(*window))
            for score, window in zip(scores.tolist(), windows.tolist(), strict=True)
            if score > LOWEST_SCORE
        ]
