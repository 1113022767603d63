"""Runs the thesis's networks, on crops wherever there may be an object."""

import numpy as np
import torch

from ...geometry.view import View, compose
from ..contract import MOST_CANDIDATES, Candidate
from ..weights import Weights
from .grid import SIDE, decode_grid
from .grid_models import GridArchitecture
from .inputs import GridPreprocessing, standardised_input
from .places import cut, likely_objects


class GridDetector:
    needs_depth = False

    def __init__(self, weights: Weights, device: torch.device) -> None:
        self._preprocessing = GridPreprocessing.model_validate(weights.preprocessing)
        self._network = GridArchitecture.model_validate(weights.architecture).build()
        self._network.load_arrays(weights.tensors)
        self._network.eval().to(device)
        self.pixel_size = self._preprocessing.pixel_size
        self.device = str(device)

    @torch.inference_mode()
    def detect(self, view: View) -> list[Candidate]:
        crops = [cut(view, centre, SIDE) for centre in likely_objects(view)]
        images = np.stack([standardised_input(crop, self._preprocessing) for crop in crops])
        grids = self._network(torch.from_numpy(images).to(self.device).permute(0, 3, 1, 2))
        found = [
            Candidate(score, rectangle.transformed(compose(view.from_frame, crop.to_frame)))
            for crop, maps in zip(crops, grids.cpu().numpy(), strict=True)
            for score, rectangle in decode_grid(maps)
        ]
        return sorted(found, key=lambda candidate: -candidate.score)[:MOST_CANDIDATES]
