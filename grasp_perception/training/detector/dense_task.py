"""The targets and losses of the dense networks: resnet, collaborative and clustered."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from torch import Tensor
from torch.nn import functional

from ...detectors.networks.dense import ANCHOR_SIZE_PX, DENSE_FIELDS, DENSE_STRIDE_PX, decode_dense
from ...detectors.networks.dense_models import DenseArchitecture, DenseResNet
from ...detectors.networks.inputs import DensePreprocessing, network_input
from ...detectors.weights import Weights
from ...grasp import Rectangle, wrap_angle
from ...scene.views import View, compose_affine
from ...utils.arrays import Array
from ..recipe import DenseRecipe
from .augment import random_crop
from .examples import Example
from .task import TrainingCrop

ANGLE_SPREAD_RAD = math.radians(12)
MIN_SPREAD_PX = 2.5  # so that a small label still reaches a cell

# In the order of the maps' fields. The offset in x and y is the least certain in the labels.
GEOMETRY_WEIGHTS = (0.5, 0.5, 0.7, 3.0, 2.0)
RANKING_WEIGHT = 0.5
MASK_WEIGHT = 2.0
UNKNOWN = 255  # in an object mask


class DenseTask:
    """The `TrainingTask` of the dense networks."""

    decode = staticmethod(decode_dense)

    def __init__(self, recipe: DenseRecipe) -> None:
        self._sizes, self._preprocessing = recipe.crop_sizes, DensePreprocessing()
        self.pixel_size = self._preprocessing.pixel_size
        self.with_objects = recipe.model == "collaborative"
        self.architecture = DenseArchitecture(
            name="collaborative_resnet18" if self.with_objects else "dense_resnet18"
        )

    def prepare(self, sample: Sequence[Example], start: Weights | None) -> Weights:
        """Return the model's metadata. The preprocessing is fixed, so the arguments are unused."""
        architecture, preprocessing = self.architecture, self._preprocessing
        return Weights("resnet", architecture.model_dump(), preprocessing.model_dump(), {}, {})

    def crop(self, example: Example, step: int, random: np.random.Generator) -> TrainingCrop:
        """Return an augmented crop with its target maps and object mask. `step` picks its size."""
        size = self._sizes[step % len(self._sizes)]
        view, labels = random_crop(example, size, random)
        targets = encode_dense(labels, size // DENSE_STRIDE_PX, self.architecture.angle_bins)
        inputs = network_input(view, self._preprocessing)
        return TrainingCrop((inputs, targets, _mask_target(example, view)), view.color, labels)

    def loss(
        self, network: DenseResNet, images: Tensor, targets: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return the loss of images (N, 8, h, w), and the network's maps."""
        maps, mask = network.tasks(images)
        loss = dense_loss(maps.float(), targets[0])
        return loss if mask is None else loss + mask_loss(mask.float(), targets[1]), maps


def _mask_target(example: Example, crop: View) -> Array:
    """Return the crop's object mask (cells, cells): 1 on an object, 0 elsewhere, or UNKNOWN."""
    size = (len(crop.color) // DENSE_STRIDE_PX,) * 2
    if example.objects is None:
        return np.full(size, UNKNOWN, np.uint8)
    to_view = compose_affine(example.view.from_frame, crop.to_frame)
    to_view = to_view * (DENSE_STRIDE_PX, DENSE_STRIDE_PX, 1)
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(example.objects, to_view, size, flags=flags, borderValue=(UNKNOWN,))


def encode_dense(rectangles: Sequence[Rectangle], cells: int, bins: int) -> Array:
    """Return target maps (DENSE_FIELDS, bins, cells, cells) for labels in the crop's pixels.

    This is the inverse of `decode_dense`, with a quality from 0 to 1 in place of the logit. The
    quality falls off around each label: slowly across the closing line, where a shifted grasp still
    holds, and quickly along it. Each cell and bin is assigned its nearest label.
    """
    if not rectangles:
        return np.zeros((DENSE_FIELDS, bins, cells, cells), np.float32)
    table = np.array([(r.x, r.y, r.angle, r.opening, r.jaw) for r in rectangles], np.float32)
    x, y, angle, opening, jaw = table.T[..., None, None, None]
    centers = np.arange(cells, dtype=np.float32) * DENSE_STRIDE_PX
    bin_angles = np.arange(bins, dtype=np.float32)[:, None, None] * math.pi / bins
    dx, dy, d_angle = x - centers, y - centers[:, None], wrap_angle(angle - bin_angles)
    along = (dx * np.cos(angle) + dy * np.sin(angle)) / np.maximum(opening / 6, MIN_SPREAD_PX)
    across = (dy * np.cos(angle) - dx * np.sin(angle)) / np.maximum(jaw / 2.5, MIN_SPREAD_PX)
    distance = along**2 + across**2 + (d_angle / ANGLE_SPREAD_RAD) ** 2
    best = distance.argmin(axis=0)[None]
    sizes = np.log(opening / ANCHOR_SIZE_PX), np.log(jaw / ANCHOR_SIZE_PX)
    offsets = dx / DENSE_STRIDE_PX, dy / DENSE_STRIDE_PX, d_angle * bins / math.pi
    fields = distance, *offsets, *sizes
    maps = np.concatenate(
        [np.take_along_axis(np.broadcast_to(field, distance.shape), best, 0) for field in fields]
    )
    maps[0] = np.exp(-maps[0].clip(max=40) / 2) * (maps[0] < 16)
    return maps


def dense_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """Return the sum of the score, ranking and geometry losses.

    Both arguments are (N, DENSE_FIELDS, bins, rows, columns). `targets` come from `encode_dense`.
    """
    logits, quality = maps[:, 0].flatten(1), targets[:, 0].flatten(1)
    score = functional.binary_cross_entropy_with_logits(logits, quality, reduction="sum")
    score = score / quality.sum().clamp(min=10.0 * len(maps))

    labeled = quality.amax(dim=1) > 0.5
    if not labeled.any():
        return score
    logits, quality = logits[labeled], quality[labeled]
    # Most good grasps have no label, so this term asks only that the top cell is a labeled one.
    ranking = logits.logsumexp(1) - (logits + quality.clamp(min=1e-6).log()).logsumexp(1)

    errors = functional.smooth_l1_loss(
        maps[labeled, 1:], targets[labeled, 1:], reduction="none", beta=0.2
    )
    errors = (errors.flatten(2) * maps.new_tensor(GEOMETRY_WEIGHTS)[:, None]).sum(1)
    geometry = (errors * quality).sum(1) / quality.sum(1)
    return score + RANKING_WEIGHT * ranking.mean() + geometry.mean()


def mask_loss(logits: Tensor, objects: Tensor) -> Tensor:
    """Return the weighted cross-entropy of mask logits (N, rows, columns) over the known cells.

    It is zero if no frame of the batch has an object mask.
    """
    known = objects != UNKNOWN
    errors = functional.binary_cross_entropy_with_logits(
        logits, (objects == 1).float(), known.float(), reduction="sum"
    )
    return MASK_WEIGHT * errors / known.sum().clamp(min=1)
