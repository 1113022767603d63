"""The interface between the training loop and each family of networks."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from torch import Tensor

from ...detectors.contract import ScoredRectangle
from ...detectors.weights import Weights
from ...grasp import Rectangle
from ...utils.arrays import Array
from .examples import Example


class TrainingCrop(NamedTuple):
    """One augmented crop. `color` and `labels`, in the crop's pixels, are only for pictures."""

    arrays: tuple[Array, ...]  # the network's input (h, w, channels), then the targets
    color: Array
    labels: list[Rectangle]


class TrainingTask(Protocol):
    """The parts of training that differ between families of networks."""

    architecture: Any  # whose `build()` returns the `Network` with random weights
    pixel_size: float  # of the views, in meters per pixel
    with_objects: bool  # whether it learns from object masks

    def prepare(self, sample: Sequence[Example], start: Weights | None) -> Weights:
        """Choose the preprocessing, and return the model's metadata as weights without tensors."""

    def crop(self, example: Example, step: int, random: np.random.Generator) -> TrainingCrop:
        """Return a randomly augmented crop of the example, with its targets."""

    def loss(
        self, network: Any, images: Tensor, targets: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return the loss of images (N, channels, h, w), and the network's maps."""

    def decode(self, maps: Array) -> list[ScoredRectangle]:
        """Return the rectangles of one crop's maps, in its pixels, best first."""
