"""Computes the feature vectors that the SVM reads. Training and detection share this code.

The image under a window is rotated upright and scaled to a square crop. The crop's patches are
standardized, whitened and coded, and the codes are pooled over the crop's quadrants.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import cv2
import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ...scene.views import CORNELL_PIXEL_SIZE_M
from ...utils.arrays import Array
from ..contract import PixelSize
from ..networks.inputs import Section
from .coders import Coder

CROP_SIZE_PX = 24
CROP_CHANNELS = 8  # gray, RGB, height above the support, and the normal
LUMA = np.array([0.299, 0.587, 0.114], np.float32)

PATCH_SIZE_PX = 6
PATCH_LENGTH = CROP_CHANNELS * PATCH_SIZE_PX * PATCH_SIZE_PX
QUADRANTS = 4

CPU_BATCH, GPU_BATCH = 3_000, 100_000  # in patches; a CPU is fastest if they fit its cache


class Crops(NamedTuple):
    """Upright crops of windows. Both arrays are (N, CROP_CHANNELS, CROP_SIZE_PX, CROP_SIZE_PX).

    The gripper closes along the rows, that is, horizontally.
    """

    values: Array
    mask: Array  # 1 where measured; 0, with a value of 0, at padding and holes


class ViewPyramid:
    """A view's color and geometry as image pyramids, so large windows shrink without aliasing."""

    def __init__(self, color: Array, geometry: Array) -> None:
        self._color = _pyramid(cv2.cvtColor(color, cv2.COLOR_RGB2RGBA))
        # Holes become zeros with no weight, so that they do not bleed into their neighbors.
        known = ~np.isnan(geometry[..., 0] + geometry[..., 1])
        self._geometry = _pyramid(cv2.copyTo(geometry, known.view(np.uint8)))
        self._known = _pyramid(known.astype(np.float32))
        del self._geometry[0], self._known[0]  # the scene keeps depth at half this scale anyway

    def crop(self, windows: Array) -> Crops:
        """Return the crops of windows (N, 5), each padded to a square to keep its aspect ratio.

        Colors are from 0 to 1, heights are in meters, and normals are in the window's axes.
        """
        x, y, angle, opening, jaw = windows.astype(np.float32).T[..., None, None]
        step, cos, sin = np.maximum(opening, jaw) / CROP_SIZE_PX, np.cos(angle), np.sin(angle)
        cells = np.arange(CROP_SIZE_PX, dtype=np.float32) - (CROP_SIZE_PX - 1) / 2
        along, across = cells * step, cells[:, None] * step
        inside = np.abs(along) < np.maximum(opening / 2, step)
        inside = inside & (np.abs(across) < np.maximum(jaw / 2, step))
        pixels = np.stack([x + along * cos - across * sin, y + along * sin + across * cos], axis=-1)
        levels = np.digitize(step.ravel(), (1.5, 3))

        *color, seen = _sample(self._color, pixels, levels, 4) / 255
        height, nx, ny, nz = _sample(self._geometry, pixels, levels.clip(1), 4)
        (known,) = _sample(self._known, pixels, levels.clip(1), 1)
        gray = np.einsum("c,c...", LUMA, color)
        values = np.stack([gray, *color, height, nx * cos + ny * sin, ny * cos - nx * sin, nz], 1)
        weights = np.stack([seen] * 4 + [known] * 4, 1)
        mask = ((weights > 0.5) & inside[:, None]).astype(np.float32)
        return Crops(values * mask / weights.clip(0.5), mask)


def _pyramid(image: Array) -> dict[int, Array]:
    half = cv2.pyrDown(image)
    return {0: image, 1: half, 2: cv2.pyrDown(half)}


def _sample(pyramid: dict[int, Array], pixels: Array, levels: Array, channels: int) -> Array:
    """Return samples (channels, N, 24, 24) at `pixels` (N, 24, 24, 2), from `levels` (N,).

    The pixels are those of the full-size image. Samples outside the image are zero.
    """
    samples = np.empty((len(pixels), CROP_SIZE_PX, CROP_SIZE_PX, channels), np.float32)
    for level in np.unique(levels).tolist():
        where = (pixels[levels == level] / 2**level).reshape(-1, CROP_SIZE_PX * CROP_SIZE_PX, 2)
        found = cv2.remap(pyramid[level], where[..., 0], where[..., 1], cv2.INTER_LINEAR)
        samples[levels == level] = found.reshape(-1, CROP_SIZE_PX, CROP_SIZE_PX, channels)
    return np.moveaxis(samples, -1, 0)


def _unfold_patches(images: Tensor, stride: int) -> Tensor:
    """Return the patches (N, rows, columns, channels, 36) of crops."""
    windows = images.unfold(2, PATCH_SIZE_PX, stride).unfold(3, PATCH_SIZE_PX, stride)
    return windows.permute(0, 2, 3, 1, 4, 5).contiguous().flatten(-2)


def standardized_patches(
    values: Tensor, mask: Tensor, stride: int, noise: Sequence[float]
) -> Tensor:
    """Return patches (N * patches, PATCH_LENGTH) with zero mean and about unit variance.

    Each channel of each patch is standardized separately. Only measured entries count, and the
    others stay zero. The square of `noise` is added to each channel's variance, so that a flat
    patch stays flat.
    """
    offsets = torch.arange(CROP_SIZE_PX, device=values.device)
    offsets = offsets - offsets[: CROP_SIZE_PX - PATCH_SIZE_PX + 1 : stride, None]
    band = ((offsets >= 0) & (offsets < PATCH_SIZE_PX)).to(values.dtype)
    sums = band @ torch.stack([mask, values, values.square()]) @ band.T
    count, total, squares = sums.permute(0, 1, 3, 4, 2).contiguous()
    mean = total / count.clamp(min=1)
    variance = (squares / count.clamp(min=1) - mean.square()).clamp(min=0)
    gain = (variance + values.new_tensor(noise).square()).rsqrt()
    patches, measured = (_unfold_patches(images, stride) for images in (values, mask))
    patches = patches.addcmul_(measured, mean[..., None], value=-1).mul_(gain[..., None])
    return patches.view(-1, PATCH_LENGTH)


def pool_quadrants(codes: Tensor) -> Tensor:
    """Return features (N, QUADRANTS * 2 * atoms) for codes (N, patches, atoms).

    The codes are split into positive and negative parts, and each is summed over each quadrant.
    """
    side = round(codes.shape[1] ** 0.5)
    # With an odd number of rows, the middle one counts half to each side.
    first = (side / 2 - torch.arange(side, device=codes.device)).clamp(0, 1)
    halves = torch.stack([first, 1 - first])
    quadrants = torch.kron(halves, halves)
    positive = quadrants @ codes.clamp(min=0)
    return torch.cat([positive, positive - quadrants @ codes], dim=2).flatten(1)


class SparsePreprocessing(Section):
    """The `preprocessing` section of a sparse model's weights file.

    It is stored so that the weights always get the input that they were trained on.
    """

    channels: Literal["gray, rgb, height, normals"] = "gray, rgb, height, normals"
    pixel_size: PixelSize = CORNELL_PIXEL_SIZE_M
    noise: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        default=(0.04, 0.04, 0.04, 0.04, 0.003, 0.3, 0.3, 0.3),
        min_length=CROP_CHANNELS,
        max_length=CROP_CHANNELS,
    )
    patch_stride: Literal[1, 2, 3, 6] = 1


@dataclass(frozen=True, eq=False)
class SparseEncoder:
    """Turns windows into feature vectors, with a learned whitening and dictionary."""

    preprocessing: SparsePreprocessing
    mean: Tensor  # (PATCH_LENGTH,) of the standardized patches
    whitening: Tensor  # (PATCH_LENGTH, PATCH_LENGTH)
    atoms: Tensor  # (atoms, PATCH_LENGTH)
    coder: Coder

    def encode_windows(self, view_pyramid: ViewPyramid, windows: Array) -> Array:
        """Return features (N, QUADRANTS * 2 * atoms) for windows (N, 5) in the view's pixels."""
        parts = np.array_split(windows, 1 + len(windows) // 256)
        return np.concatenate([self.encode_crops(view_pyramid.crop(part)) for part in parts])

    @torch.inference_mode()
    def encode_crops(self, crops: Crops) -> Array:
        """Return features (N, QUADRANTS * 2 * atoms) for N crops."""
        stride, device = self.preprocessing.patch_stride, self.atoms.device
        per_crop = ((CROP_SIZE_PX - PATCH_SIZE_PX) // stride + 1) ** 2
        batch = (CPU_BATCH if device.type == "cpu" else GPU_BATCH) // per_crop
        offset = -self.mean @ self.whitening
        features = self.atoms.new_empty(len(crops.values), QUADRANTS * 2 * len(self.atoms))
        for start in range(0, len(features), batch):
            values, mask = (torch.tensor(a[start : start + batch], device=device) for a in crops)
            patches = standardized_patches(values, mask, stride, self.preprocessing.noise)
            masked = self.coder.masked
            measured = _unfold_patches(mask, stride).view(-1, PATCH_LENGTH) if masked else None
            codes = self.coder(offset.addmm(patches, self.whitening), self.atoms, measured)
            features[start : start + batch] = pool_quadrants(codes.view(len(values), per_crop, -1))
        return features.cpu().numpy()
