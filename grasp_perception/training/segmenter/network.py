"""The segmenter's U-Net in torch, and its training."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from ...detectors.segmenter import CELL, CHANNELS
from ...scene.embedding import EMBEDDING_SIZE, EMBEDDING_STRIDE
from ..optimization import optimize
from ..replay import Replay
from .augment import augmented
from .objective import embedding_loss, pixel_loss

WIDTHS = 32, 64, 96, 128, 160  # at strides 2 to 32
BLOCKS = 1, 2, 2, 2  # residual layers after each step down; the finer levels are the costly ones
FINEST_WIDTH = 16  # on the way up
LOGITS, EMBEDDING_SIDE = 3 * CELL**2, CELL // EMBEDDING_STRIDE  # in one cell
MAX_OUTPUT = 12  # so that 8 bits resolve the outputs that matter
LEARNING_RATE, WEIGHT_DECAY = 0.006, 0.03


class UNet(nn.ModuleDict):
    """From inputs (N, h, w, CHANNELS) to cells (N, h / CELL, w / CELL, outputs).

    A cell holds the logits of loose, border and clear for each of its pixels, and then its part of
    the embedding. That form, and upsampling by convolution, are the fast ones in ONNX Runtime.
    """

    def __init__(self) -> None:
        layers = {"first": nn.Conv2d(CHANNELS, WIDTHS[0], 4, 2, 1)}
        layers["skip"] = nn.Conv2d(WIDTHS[0], FINEST_WIDTH, 1)
        for level, (fine, coarse) in enumerate(pairwise(WIDTHS)):
            layers[f"down{level}"] = nn.Conv2d(fine, coarse, 3, 2, 1)
            for block in range(BLOCKS[level]):
                layers[f"mix{level}{block}"] = nn.Conv2d(coarse, coarse, 3, 1, 1)
            width = fine if level else FINEST_WIDTH
            layers[f"spread{level}"] = nn.Conv2d(coarse, 4 * width, 1)
            layers[f"up{level}"] = nn.Conv2d(width, width, 3, 1, 1)
        for name, layer in layers.items():
            nn.init.kaiming_normal_(layer.weight, a=2 if name.startswith("mix") else 0.5)
        layers["last"] = nn.Conv2d(FINEST_WIDTH, LOGITS, 2, 2)
        layers["last_embedding"] = nn.Conv2d(WIDTHS[1], EMBEDDING_SIZE * EMBEDDING_SIDE**2, 1)
        super().__init__(layers)

    def forward(self, images: Tensor) -> Tensor:
        """Return the outputs, for images whose sides are multiples of the largest stride."""
        hidden, skips = relu(self["first"](images.permute(0, 3, 1, 2))), []
        for level, blocks in enumerate(BLOCKS):
            skips.append(hidden if level else self["skip"](hidden))
            hidden = relu(self[f"down{level}"](hidden))
            for block in range(blocks):
                hidden = relu(hidden + self[f"mix{level}{block}"](hidden))
        for level, skip in reversed(list(enumerate(skips))):
            coarse = hidden
            spread = _depth_to_space(self[f"spread{level}"](coarse).permute(0, 2, 3, 1), 2)
            hidden = relu(self[f"up{level}"](relu(skip + spread.permute(0, 3, 1, 2))))
        outputs = self["last"](hidden), self["last_embedding"](coarse)
        if not self.training:
            outputs = (
                outputs[0].clip(-MAX_OUTPUT, MAX_OUTPUT),
                outputs[1].clip(-MAX_OUTPUT, MAX_OUTPUT),
            )
        return torch.cat([each.permute(0, 2, 3, 1) for each in outputs], 3)


def _depth_to_space(cells: Tensor, side: int) -> Tensor:
    """Return images (N, side * h, side * w, C) for cells (N, h, w, side * side * C)."""
    count, rows, columns, width = cells.shape
    lines = cells.reshape(count * rows, columns, side, width // side).transpose(1, 2)
    return lines.reshape(count, side * rows, side * columns, width // side**2)


def fit_unet(replay: Replay, checkpoint: Path) -> UNet:
    """Return a network that is trained on `endless_samples`. It is left on the CPU."""
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    network = UNet().to(replay.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def losses(first: int) -> Iterator[Tensor]:
        random = np.random.default_rng(first)
        for batch in replay.batches(first):
            inputs, labels = augmented(batch[0], batch[1], random)
            outputs = network(inputs)
            logits = _depth_to_space(outputs[..., :LOGITS], CELL).permute(0, 3, 1, 2)
            embedding = _depth_to_space(outputs[..., LOGITS:], EMBEDDING_SIDE)
            yield pixel_loss(logits, labels) + embedding_loss(embedding, labels)

    optimize(network, losses, replay.steps, LEARNING_RATE, WEIGHT_DECAY, checkpoint)
    return network.cpu().eval()
