"""The targets and loss of the grid networks (Trottier's thesis, section 5.3.3).

These networks are thesis_resnet, pelu and alexnet.
"""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional

from ...detectors.networks.grid import (
    GRID_CELL_PX,
    GRID_CELLS,
    GRID_CENTERS_PX,
    GRID_CROP_PX,
    GRID_FIELDS,
    decode_grid,
)
from ...detectors.networks.grid_models import GridArchitecture
from ...detectors.networks.inputs import GridPreprocessing, network_input, standardized_input
from ...detectors.networks.layers import Network
from ...detectors.networks.saliency import crop_view
from ...detectors.weights import Weights
from ...grasp import Rectangle
from ...utils.arrays import Array
from ..recipe import GridRecipe
from .augment import augment_grid_crop
from .examples import Example
from .task import TrainingCrop

MAX_TARGETS = 5
MIN_DEVIATION = 0.1  # so that a channel that was constant in training is not amplified later
GEOMETRY_WEIGHT = 3.0


class GridTask:
    """The `TrainingTask` of the grid networks."""

    with_objects, decode = False, staticmethod(decode_grid)

    def __init__(self, recipe: GridRecipe) -> None:
        self._recipe = recipe
        self.architecture = GridArchitecture(name=recipe.model, stem_stride=recipe.stem_stride)
        self._preprocessing, self._components = GridPreprocessing(), np.zeros((7, 7))
        self.pixel_size = self._preprocessing.pixel_size

    def prepare(self, sample: Sequence[Example], start: Weights | None) -> Weights:
        """Measure the channels' statistics on `sample`, and return the model's metadata.

        Weights that are fine-tuned from `start` keep the standardization that they were trained
        with.
        """
        random = np.random.default_rng(0)
        views = [crop_view(it.view, self._crop_center(it, random), GRID_CROP_PX) for it in sample]
        if start and start.detector == "grid":
            self._preprocessing = GridPreprocessing.model_validate(start.preprocessing)
        else:
            raw = np.array([network_input(view, self._preprocessing)[::4, ::4] for view in views])
            channels = np.ma.array(raw[..., :7].reshape(-1, 7))
            channels[raw[..., 7].ravel() == 0, 3:] = np.ma.masked
            self._preprocessing = GridPreprocessing(
                mean=channels.mean(axis=0).filled(0).tolist(),
                deviation=channels.std(axis=0).filled(1).clip(MIN_DEVIATION).tolist(),
            )
        pixels = np.array([standardized_input(v, self._preprocessing)[::4, ::4] for v in views])
        values, vectors = np.linalg.eigh(np.cov(pixels.reshape(-1, 7).T))
        self._components = (vectors * values).T
        sections = self.architecture.model_dump(), self._preprocessing.model_dump()
        return Weights("grid", *sections, {}, {})

    def crop(self, example: Example, step: int, random: np.random.Generator) -> TrainingCrop:
        """Return an augmented crop of the example with its target grid."""
        center = self._crop_center(example, random)
        max_rotation = math.radians(self._recipe.max_rotation_degrees)
        inputs, color, labels = augment_grid_crop(
            example, center, self._preprocessing, self._components, max_rotation, random
        )
        return TrainingCrop((inputs, encode_grid(labels, random)), color, labels)

    def loss(
        self, network: Network, images: Tensor, targets: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return the loss of images (N, 7, 224, 224), and the network's maps."""
        maps = network(images)
        return grid_loss(maps.float(), targets[0]), maps

    def _crop_center(self, example: Example, random: np.random.Generator) -> Array:
        if self._recipe.crop_centre == "image":
            return np.array(example.view.color.shape[1::-1]) / 2
        return example.sample_center(random)


def encode_grid(labels: Sequence[Rectangle], random: np.random.Generator) -> Array:
    """Return target maps (7, 7, 7) for up to five random labels that lie in different cells.

    The labels are in the crop's pixels. The first field is 1 in their cells and 0 elsewhere.
    """
    maps = np.zeros((GRID_FIELDS, GRID_CELLS, GRID_CELLS), np.float32)
    for label in (labels[index] for index in random.permutation(len(labels))):
        column, row = (math.floor((at + 0.5) / GRID_CELL_PX) for at in (label.x, label.y))
        if 0 <= row < GRID_CELLS and 0 <= column < GRID_CELLS and not maps[0, row, column]:
            dx, dy = label.x - GRID_CENTERS_PX[column], label.y - GRID_CENTERS_PX[row]
            box = np.divide((dx, dy, label.opening, label.jaw), GRID_CELL_PX)
            maps[:, row, column] = 1, *box, math.sin(2 * label.angle), math.cos(2 * label.angle)
            if maps[0].sum() == MAX_TARGETS:
                break
    return maps


def grid_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """Return the confidence loss of all cells plus the rectangle loss of the labeled cells.

    Both arguments are (N, GRID_FIELDS, GRID_CELLS, GRID_CELLS). The loss is the mean over N.
    """
    chosen = targets[:, 0]
    confidence = functional.binary_cross_entropy_with_logits(maps[:, 0], chosen, reduction="sum")
    errors = functional.smooth_l1_loss(maps[:, 1:], targets[:, 1:], reduction="none", beta=0.3)
    return (confidence + GEOMETRY_WEIGHT * (errors.sum(1) * chosen).sum()) / len(maps)
