"""Runs the dense network on views."""

from ...geometry.view import View
from ..contract import Candidate
from ..weights import Weights
from .inputs import Preprocessing, network_input
from .maps import decode
from .runner import Runner


class NetworkDetector:
    needs_depth, reads_windows = False, True

    def __init__(self, weights: Weights, runner: Runner) -> None:
        self._preprocessing = Preprocessing.model_validate(weights.preprocessing)
        self._run = runner
        self.pixel_size, self.device = self._preprocessing.pixel_size, runner.device

    def detect(self, view: View) -> list[Candidate]:
        return decode(self._run(network_input(view, self._preprocessing)[None])[0])
