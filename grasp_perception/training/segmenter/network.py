"""The segmenter's U-Net in torch, and its training."""

from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate, pixel_shuffle, relu

from ...detectors.segmenter import CHANNELS
from ...utils.arrays import Array
from ..optimization import optimize

WIDTHS = 32, 48, 64, 96, 128  # at strides 2 to 32
BLOCKS = 1, 2, 2, 2  # residual layers after each step down; the finer levels are the costly ones
FINEST_WIDTH = 16  # on the way up
BATCH_SIZE, LEARNING_RATE = 8, 0.008


class UNet(nn.ModuleDict):
    """From inputs (N, h, w, CHANNELS) to the logits (N, 3, h, w) of loose, border and clear."""

    def __init__(self) -> None:
        layers = {"first": nn.Conv2d(CHANNELS, WIDTHS[0], 4, 2, 1)}
        layers["skip"] = nn.Conv2d(WIDTHS[0], FINEST_WIDTH, 1)
        for level, (fine, coarse) in enumerate(pairwise(WIDTHS)):
            layers[f"down{level}"] = nn.Conv2d(fine, coarse, 3, 2, 1)
            for block in range(BLOCKS[level]):
                layers[f"mix{level}{block}"] = nn.Conv2d(coarse, coarse, 3, 1, 1)
            width = fine if level else FINEST_WIDTH
            layers[f"reduce{level}"] = nn.Conv2d(coarse, width, 1)
            layers[f"up{level}"] = nn.Conv2d(width, width, 3, 1, 1)
        for name, layer in layers.items():
            nn.init.kaiming_normal_(layer.weight, a=2 if name.startswith("mix") else 0.5)
        super().__init__(layers | {"last": nn.Conv2d(FINEST_WIDTH, 3 * 4, 1)})

    def forward(self, images: Tensor) -> Tensor:
        """Return the logits, for images whose sides are multiples of the largest stride."""
        hidden, skips = relu(self["first"](images.permute(0, 3, 1, 2))), []
        for level, blocks in enumerate(BLOCKS):
            skips.append(hidden if level else self["skip"](hidden))
            hidden = relu(self[f"down{level}"](hidden))
            for block in range(blocks):
                hidden = relu(hidden + self[f"mix{level}{block}"](hidden))
        for level, skip in reversed(list(enumerate(skips))):
            coarse = interpolate(self[f"reduce{level}"](hidden), scale_factor=2)
            hidden = relu(self[f"up{level}"](relu(skip + coarse)))
        return pixel_shuffle(self["last"](hidden), 2)


def fit_unet(samples: Iterator[tuple[Array, ...]], count: int, checkpoint: Path) -> UNet:
    """Return a network that is trained on `count` of `endless_samples`."""
    torch.manual_seed(0)
    network = UNet().to(memory_format=torch.channels_last)

    def loss(batch: Tensor) -> Tensor:
        fields = zip(*islice(samples, len(batch)), strict=True)
        inputs, targets, weights = (torch.from_numpy(np.array(each)) for each in fields)
        logits = network(inputs).contiguous()
        return 3 * binary_cross_entropy_with_logits(logits, targets, weights)

    optimize(network, loss, count, BATCH_SIZE, 1, LEARNING_RATE, checkpoint=checkpoint)
    return network.eval()
