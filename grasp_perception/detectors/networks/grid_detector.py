"""Runs the thesis's networks, on crops wherever there may be an object."""

import numpy as np

from ...geometry.view import View, compose
from ..contract import MOST_CANDIDATES, Candidate
from ..weights import Weights
from .grid import SIDE, decode_grid
from .inputs import GridPreprocessing, standardised_input
from .places import cut, likely_objects
from .runner import Runner


class GridDetector:
    needs_depth = reads_windows = False

    def __init__(self, weights: Weights, runner: Runner) -> None:
        self._preprocessing = GridPreprocessing.model_validate(weights.preprocessing)
        self._run = runner
        self.pixel_size, self.device = self._preprocessing.pixel_size, runner.device

    def detect(self, view: View) -> list[Candidate]:
        crops = [cut(view, centre, SIDE) for centre in likely_objects(view)]
        images = np.stack([standardised_input(crop, self._preprocessing) for crop in crops])
        found = [
            Candidate(score, rectangle.transformed(compose(view.from_frame, crop.to_frame)))
            for crop, maps in zip(crops, self._run(images), strict=True)
            for score, rectangle in decode_grid(maps)
        ]
        return sorted(found, key=lambda candidate: -candidate.score)[:MOST_CANDIDATES]
