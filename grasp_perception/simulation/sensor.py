"""The faults of a structured-light camera."""

import cv2
import numpy as np

from ..arrays import Array
from .textures import smooth_noise


def noisy_depth(depth: Array, random: np.random.Generator, strength: float) -> Array:
    """Ragged edges, waves, grain, steps and edge shadows. A strength of 1 is about a Kinect's."""
    size = depth.shape[1], depth.shape[0]
    v, u = np.indices(depth.shape, np.float32)
    du, dv = (0.5 * strength * smooth_noise(random, (100, 75), size) for _ in range(2))
    ragged = cv2.remap(
        depth.astype(np.float32), u + du, v + dv, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
    )
    error = 0.0012 * smooth_noise(random, (6, 5), size) + 0.0008 * smooth_noise(
        random, (90, 70), size
    )
    error += random.uniform(0, 0.001) * random.standard_normal(depth.shape, np.float32)
    step = 0.0028 * max(strength, 0.05)  # in disparity, so that depth errors grow as its square
    disparity = np.rint((1 / ragged + strength * error) / step) * step
    measured = 1 / disparity.clip(step)
    shadow = np.ones((1, 1 + round(random.uniform(0, 3) * strength)), np.uint8)
    measured[ragged - cv2.erode(ragged, shadow, anchor=(0, 0)) > 0.03] = np.nan
    return np.asarray(measured, np.float32)


def to_bytes(color: Array) -> Array:
    return np.asarray(np.rint(color.clip(0, 1) * 255), np.uint8)
