"""Crops as standardised patches, and the pooling of their codes."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .crops import CHANNELS, SIDE

PATCH = 6
LENGTH = CHANNELS * PATCH * PATCH
QUADRANTS = 4


def unfold(images: Tensor, stride: int) -> Tensor:
    """A view (N, rows, columns, CHANNELS, PATCH, PATCH) of the patches of crops."""
    return images.unfold(2, PATCH, stride).unfold(3, PATCH, stride).permute(0, 2, 3, 1, 4, 5)


def standard_patches(values: Tensor, mask: Tensor, stride: int, noise: Sequence[float]) -> Tensor:
    """(N * patches, LENGTH). Each channel of each patch gets zero mean and about unit variance.

    Only measured entries count, and the others stay zero. `noise` is added to each channel's
    deviation, so that a flat patch stays flat.
    """
    offsets = torch.arange(SIDE, device=values.device)
    offsets = offsets - offsets[: SIDE - PATCH + 1 : stride, None]
    band = ((offsets >= 0) & (offsets < PATCH)).to(values.dtype)
    sums = band @ torch.stack([mask, values, values.square()]) @ band.T
    count, total, squares = sums.permute(0, 1, 3, 4, 2).contiguous()
    mean = total / count.clamp(min=1)
    variance = (squares / count.clamp(min=1) - mean.square()).clamp(min=0)
    gain = (variance + values.new_tensor(noise).square()).rsqrt()
    patches, measured = (_gathered(images, stride) for images in (values, mask))
    patches = patches.addcmul_(measured, mean[..., None], value=-1).mul_(gain[..., None])
    return patches.view(-1, LENGTH)


def _gathered(images: Tensor, stride: int) -> Tensor:
    return unfold(images, stride).contiguous().flatten(-2)


def pool(codes: Tensor) -> Tensor:
    """Codes (N, patches, atoms) to features: split by sign, then summed over each quadrant."""
    side = round(codes.shape[1] ** 0.5)
    # With an odd number of rows, the middle one counts half to each side.
    first = (side / 2 - torch.arange(side, device=codes.device)).clamp(0, 1)
    halves = torch.stack([first, 1 - first])
    quadrants = torch.kron(halves, halves)
    positive = quadrants @ codes.clamp(min=0)
    return torch.cat([positive, positive - quadrants @ codes], dim=2).flatten(1)
