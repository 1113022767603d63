"""Generated textures for table tops. Each is a square, `TEXTURE_SIZE_PX` wide."""

import cv2
import numpy as np

from ..utils.arrays import Array

TEXTURE_SIZE_PX = 512
_SHAPE = TEXTURE_SIZE_PX, TEXTURE_SIZE_PX


def smooth_noise(
    random: np.random.Generator, cells: tuple[int, int], size: tuple[int, int]
) -> Array:
    """Return smooth noise (H, W) with a standard deviation of about 1.

    `size` is the image's (width, height), and `cells` the number of bumps along each of those.
    """
    coarse = random.standard_normal(cells[::-1], np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def wood_pattern(random: np.random.Generator) -> Array:
    """Return brightness around 1, with growth rings, fibers, knots and seams between planks."""
    y, x = np.indices(_SHAPE, np.float32)
    rings = y / random.uniform(1, 7) + random.uniform(0.5, 5) * smooth_noise(
        random, (5, 12), _SHAPE
    )
    knots = np.zeros(_SHAPE, np.float32)
    for u, v in random.uniform(0, TEXTURE_SIZE_PX, (random.integers(0, 7), 2)):
        radius = random.uniform(2, 7)
        knots += np.exp(-(((x - u) / 1.8) ** 2 + (y - v) ** 2) / radius**2 / 2)
    shade = 1 + random.uniform(0.03, 0.25) * np.sin(rings + 6 * knots)
    shade += random.uniform(0.02, 0.12) * smooth_noise(random, (14, 220), _SHAPE)
    shade *= 1 - 0.5 * knots.clip(0, 1)
    if random.random() < 0.4:
        shade[:: random.integers(40, 140)] *= random.uniform(0.3, 0.8)
    return np.asarray(shade, np.float32)


def mottle(random: np.random.Generator) -> Array:
    """Return brightness around 1 that looks like stone, cork or a worn mat."""
    cells = int(random.integers(20, 300))
    return 1 + random.uniform(0, 0.2) * smooth_noise(random, (cells, cells), _SHAPE)


def checks(random: np.random.Generator) -> Array:
    """Return brightness up to 1 that looks like tiles, a grid or a striped cloth."""
    phases = np.arange(TEXTURE_SIZE_PX) / random.uniform(8, 60) % 1
    stripes = (phases < random.uniform(0.05, 0.5)) * 1.0
    pattern = np.abs(stripes[:, None] - stripes * random.integers(2))
    return np.asarray(1 - random.uniform(0.1, 0.6) * pattern, np.float32)


def random_pattern(random: np.random.Generator) -> Array:
    """Return one of the brightness patterns above, chosen at random."""
    return (wood_pattern, wood_pattern, mottle, checks)[random.integers(4)](random)


def random_table_texture(random: np.random.Generator) -> Array:
    """Return a plain or patterned RGB texture, with values from 0 to 1."""
    tints = ((1.0, 0.72, 0.45), (1.0, 1.0, 1.0), random.uniform(0.1, 1, 3))
    color = np.array(tints[random.integers(3)]) * random.uniform(0.15, 0.95)
    pattern = random_pattern(random) if random.random() < 0.75 else np.ones(_SHAPE)
    return np.asarray(pattern[..., None] * color, np.float32)
