"""Changes to a batch of the segmenter's samples, so that no sample is seen twice alike."""

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import pad

from ...detectors.segmenter import CHANNELS, ODD_CHANNELS, STRIDE
from ...utils.kernels import BYTE_SCALE, BYTE_ZERO
from .samples import IGNORED

FLIP_CHANCES = 0.2, 0.5  # of the rows and of the columns; most cameras are upright
COLOR_CHANNELS, COLOR_GAIN, DEPTH_GAIN = 4, 0.25, 0.06  # deviations of the gains' logarithms


def as_floats(inputs: Tensor) -> Tensor:
    """Return inputs that are bytes as the network takes them, from -1 to 1."""
    return (inputs.float() - BYTE_ZERO) / BYTE_SCALE


def augmented(inputs: Tensor, labels: Tensor, random: Generator) -> tuple[Tensor, Tensor]:
    """Return inputs (N, h, w, CHANNELS) as floats, and labels (N, h, w), both changed at random.

    They are mirrored and cropped, and padded as a frame would be. Each channel gets its own gain.
    """
    gains = torch.randn(len(inputs), 1, 1, CHANNELS, device=inputs.device) * DEPTH_GAIN
    gains[..., :COLOR_CHANNELS] *= COLOR_GAIN / DEPTH_GAIN
    gains, padding = gains.exp() / BYTE_SCALE, list[int]()
    for axis, chance, odd in zip((1, 2), FLIP_CHANCES, ODD_CHANNELS, strict=True):
        whole = labels.shape[axis]
        size = whole - (STRIDE if random.random() < 0.55 else int(random.integers(STRIDE)))
        start, padding = int(random.integers(whole - size + 1)), [0, -size % STRIDE, *padding]
        inputs, labels = inputs.narrow(axis, start, size), labels.narrow(axis, start, size)
        if random.random() < chance:
            inputs, labels = inputs.flip(axis), labels.flip(axis)
            gains[..., odd] *= -1
    inputs = pad(inputs, [0, 0, *padding], value=BYTE_ZERO)
    return torch.addcmul(-BYTE_ZERO * gains, inputs, gains), pad(labels, padding, value=IGNORED)
