"""The image under a window, turned upright and scaled to a square."""

from typing import NamedTuple

import cv2
import numpy as np

from ...arrays import Array

SIDE = 24
CHANNELS = 8  # gray, RGB, height above the support, and the normal
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Crops(NamedTuple):
    """Both are (N, CHANNELS, SIDE, SIDE). The hand closes along the rows."""

    values: Array
    mask: Array  # 1 where measured; 0, with a value of 0, at padding and holes


class Canvas:
    """A view's color and shape as pyramids, so that large windows shrink without aliasing."""

    def __init__(self, color: Array, shape: Array) -> None:
        self._color = _pyramid(cv2.cvtColor(color, cv2.COLOR_RGB2RGBA))
        # Holes become zeros with no weight, so that they do not bleed into their neighbours.
        known = ~np.isnan(shape[..., 0] + shape[..., 1])
        self._shape = _pyramid(cv2.copyTo(shape, known.view(np.uint8)))
        self._known = _pyramid(known.astype(np.float32))
        del self._shape[0], self._known[0]  # the scene keeps depth at half this scale anyway

    def crop(self, windows: Array) -> Crops:
        x, y, angle, opening, jaw = windows.astype(np.float32).T[..., None, None]
        step, cos, sin = np.maximum(opening, jaw) / SIDE, np.cos(angle), np.sin(angle)
        cells = np.arange(SIDE, dtype=np.float32) - (SIDE - 1) / 2
        along, across = cells * step, cells[:, None] * step
        inside = (np.abs(along) < np.maximum(opening / 2, step)) & (
            np.abs(across) < np.maximum(jaw / 2, step)
        )
        pixels = np.stack([x + along * cos - across * sin, y + along * sin + across * cos], axis=-1)
        levels = np.digitize(step.ravel(), (1.5, 3))

        *color, seen = _sample(self._color, pixels, levels, 4) / 255
        height, nx, ny, nz = _sample(self._shape, pixels, levels.clip(1), 4)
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
    """(channels, N, SIDE, SIDE), with zeros outside the image."""
    samples = np.empty((len(pixels), SIDE, SIDE, channels), np.float32)
    for level in np.unique(levels).tolist():
        where = (pixels[levels == level] / 2**level).reshape(-1, SIDE * SIDE, 2)
        found = cv2.remap(pyramid[level], where[..., 0], where[..., 1], cv2.INTER_LINEAR)
        samples[levels == level] = found.reshape(-1, SIDE, SIDE, channels)
    return np.moveaxis(samples, -1, 0)
