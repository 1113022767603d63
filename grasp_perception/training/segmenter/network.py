"""The segmenter's U-Net in torch, its loss, and its export."""

from itertools import pairwise

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate, pixel_shuffle, relu

from ...detectors.segmenter import ACROSS, CHANNELS, DOWN, HEIGHT, MIN_RAISED_INPUT
from ...utils.arrays import Array
from ..optimization import optimize
from .samples import INPUT_SCALE

WIDTHS = 16, 32, 48, 64, 96  # at strides 2 to 32
BATCH_SIZE = 12


class UNet(nn.ModuleDict):
    """From inputs (N, CHANNELS, h, w) to the logits (N, 2, h, w) of `loose` and of a border."""

    def __init__(self) -> None:
        layers = {"first": nn.Conv2d(CHANNELS, WIDTHS[0], 2, 2)}
        for level, (fine, coarse) in enumerate(pairwise(WIDTHS)):
            layers[f"down{level}"] = nn.Conv2d(fine, coarse, 3, 2, 1)
            if level:  # the finer levels are the costly ones
                layers[f"mix{level}"] = nn.Conv2d(coarse, coarse, 3, 1, 1)
            layers[f"reduce{level}"] = nn.Conv2d(coarse, fine, 1)
            layers[f"up{level}"] = nn.Conv2d(fine, fine, 3, 1, 1)
        layers["context"] = nn.Conv2d(WIDTHS[-1], WIDTHS[-1], 3, 1, 1)
        for layer in layers.values():
            nn.init.kaiming_normal_(layer.weight, a=0.5)
        super().__init__(layers | {"last": nn.Conv2d(WIDTHS[0], 8, 1)})

    def forward(self, images: Tensor) -> Tensor:
        """Return the logits, for images whose sides are multiples of the largest stride."""
        hidden, skips = relu(self["first"](images)), []
        for level in range(len(WIDTHS) - 1):
            skips.append(hidden)
            hidden = relu(self[f"down{level}"](hidden))
            if level:
                hidden = relu(hidden + self[f"mix{level}"](hidden))
        hidden = relu(hidden + self["context"](hidden))
        for level, skip in reversed(list(enumerate(skips))):
            coarse = interpolate(self[f"reduce{level}"](hidden), scale_factor=2)
            hidden = relu(self[f"up{level}"](relu(skip + coarse)))
        return pixel_shuffle(self["last"](hidden), 2)


def pixel_targets(bodies: Array, heights: Array) -> Array:
    """Return the labels and weights (2, 2, h, w) of both outputs.

    `bodies` (h, w) are the true objects as uint8, and `heights` is the stored input of that name.
    A border lies between two objects, or between an object and a fixture that is not the support.
    """
    square, loose = np.ones((3, 3), np.uint8), bodies > 0
    raised = (~loose & (heights > MIN_RAISED_INPUT * INPUT_SCALE)).view(np.uint8)
    # The opening removes the rim by which a sensor fattens an object.
    things = np.where(cv2.morphologyEx(raised, cv2.MORPH_OPEN, square, iterations=2), 200, bodies)
    highest = cv2.dilate(things, square)
    border = highest > cv2.erode(np.where(things > 0, things, 255), square)
    # A pixel of a small object counts for more, or it would be cheapest to miss it.
    sizes = np.bincount(bodies.ravel(), minlength=256).clip(1)
    weights = cv2.LUT(bodies, np.sqrt(1500 / sizes).clip(1, 5).astype("f4"))
    weights += raised > cv2.dilate(loose.view(np.uint8), square, iterations=3)  # arms and rails
    near = 2 * (highest > 0).view(np.uint8) + 4 * border.view(np.uint8)  # a gap merges two objects
    return np.array([[loose, border], [weights, near]], np.float32)


def fit_unet(network: UNet, crops: Array, epochs: float, learning_rate: float) -> None:
    """Train the network on crops from `sense_crops`, mirrored at random."""
    network.to(memory_format=torch.channels_last)
    latest = torch.full((len(crops),), 0.4)  # each crop's last loss

    def loss(batch_size: int) -> Tensor:
        indices = torch.multinomial(latest + 0.3 * latest.mean(), batch_size)  # most crops are easy
        batch = torch.from_numpy(crops[indices.numpy()])
        for axis, slopes in ((3, ACROSS), (2, DOWN)):
            if torch.rand(()) < 0.5:
                batch = batch.flip(axis)
                batch[:, slopes] *= -1
        targets = np.array([pixel_targets(it[-1].view("u1"), it[HEIGHT]) for it in batch.numpy()])
        inputs = batch[:, :-1].contiguous(memory_format=torch.channels_last) * (1 / INPUT_SCALE)
        labels, weights = torch.from_numpy(targets).unbind(1)
        logits = network(inputs)
        errors = binary_cross_entropy_with_logits(logits, labels, weights, reduction="none")
        losses = 2 * errors.mean(dim=(1, 2, 3))
        latest[indices] = losses.detach().clamp(max=0.4)
        return losses.mean()

    optimize(network, lambda batch: loss(len(batch)), len(crops), BATCH_SIZE, epochs, learning_rate)
