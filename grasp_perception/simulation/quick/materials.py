"""Random materials: printed packaging for objects, and plain patterns for what surrounds them."""

import colorsys
import string

import cv2
import numpy as np
from numpy.random import Generator

from ...utils.arrays import Array
from ..shapes import log_uniform
from ..textures import random_pattern, smooth_noise
from .mesh import FRONT, PALE, PLAIN, SIDE, SLOTS, TRIM

SIZE = 128  # pixels along a texture's side
_LETTERS = np.array(list(string.ascii_letters + string.digits + " " * 8))


class Materials:
    """A stock of textures, from which each body draws its `Body.materials`."""

    def __init__(self, random: Generator, count: int) -> None:
        """Make `count` brands, each with two prints, and half as many patterns."""
        self._random, self._patterns = random, range(1 + 2 * count, 1 + 2 * count + count // 2)
        self._palettes = [[random_color(random) for _ in range(4)] for _ in range(count)]
        prints = [_print(random, palette) for palette in self._palettes for _ in range(2)]
        patterns = [_pattern(random) for _ in self._patterns]
        self.textures = np.array([np.full((SIZE, SIZE, 3), 255), *prints, *patterns], np.uint8)

    def packaging(self, printed: float) -> Array:
        """Return the materials of an object, which has prints with this chance."""
        random, materials = self._random, np.ones((len(SLOTS), 5))
        brand = random.integers(len(self._palettes))
        materials[:, 0], materials[:, 4] = 0, random.random() ** 2
        materials[:, 1:4] = self._palettes[brand][0]
        if random.random() < printed:
            materials[FRONT, :4], materials[SIDE, :4] = ((2 * brand + n, 1, 1, 1) for n in (1, 2))
        else:
            materials[[FRONT, SIDE, PLAIN], 1:4] = random_color(random)
            materials[[FRONT, SIDE], 0] = random.choice([0, 0, random.choice(self._patterns)])
        materials[TRIM, 1:4] = random_color(random)
        materials[PALE, 1:4] = random.uniform(0.5, 0.95)
        return materials

    def furnishing(self) -> Array:
        """Return the materials of a table, a tote, a wall or a robot."""
        random, materials = self._random, self.packaging(0.06)
        if not 0 < materials[FRONT, 0] < self._patterns[0]:
            materials[FRONT, 0] = random.choice(self._patterns) * (random.random() < 0.75)
            if random.random() < 0.45:  # wood, cardboard or white
                wood = np.power((1, 0.75, 0.5), random.uniform(0, 1.2))
                materials[[FRONT, PLAIN], 1:4] = wood * random.uniform(0.35, 1.1)
        return materials


def random_color(random: Generator) -> Array:
    """Return RGB (3,) from 0 to 1: white, black, or a hue that is more often warm."""
    kind = random.random()
    if kind < 0.36:
        gray = random.uniform(0.75, 1) if kind < 0.22 else random.uniform(0.04, 0.5)
        return np.asarray((gray + random.normal(0, 0.02, 3)).clip(0, 1))
    hue = random.uniform(0, 1 if kind < 0.75 else 0.18)
    return np.array(colorsys.hsv_to_rgb(hue, random.uniform(0.15, 1), random.uniform(0.3, 1)))


def _print(random: Generator, palette: list[Array]) -> Array:
    """Return a package's face (SIZE, SIZE, 3): panels, pictures and words on `palette[0]`."""
    image, inks = np.empty((SIZE, SIZE, 3), np.uint8), [(255 * each).tolist() for each in palette]
    image[:] = inks[0]
    inks += [[250] * 3, [20] * 3]

    def ink() -> list[float]:
        return list(inks[random.integers(1, len(inks))])

    def blend(color: list[float], share: Array) -> None:
        image[:] = image + (np.array(color, "f4") - image) * share.clip(0, 1)[..., None]

    if random.random() < 0.25:
        blend(ink(), np.linspace(-random.random(), 1, SIZE)[:, None])
    if random.random() < 0.2:  # blotches
        cells = random.integers(2, 14, 2).tolist()
        blend(
            ink(), 8 * (smooth_noise(random, (cells[0], cells[1]), (SIZE, SIZE)) - random.random())
        )
    for _ in range(random.integers(random.choice([5, 12]))):
        mask, cells = _print_shape(random), int(random.integers(4, 30))
        photograph = 0.5 + smooth_noise(random, (cells, cells), (SIZE, SIZE))
        blend(ink(), mask * (photograph if random.random() < 0.35 else 1))
        if random.random() < 0.3:  # an outline looks like the gap between two things
            side = int(random.integers(2, 5))
            blend(ink(), cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((side, side))))
    for _ in range(random.integers(1, 5)):
        scale, (x, y), color = log_uniform(random, 0.2, 1.4), random.integers(60, size=2), ink()
        for line in range(random.integers(1, 7) if scale < 0.4 else 1):
            words = "".join(random.choice(_LETTERS, random.integers(3, 16)))
            at = int(x), int(2 * y + 10 + 30 * scale * line)
            cv2.putText(image, words, at, 0, scale, color, 1 + int(2 * scale), cv2.LINE_AA)
    if random.random() < 0.25:  # worn or folded edges
        edge = np.clip(np.multiply(inks[0], random.uniform(0.5, 1.4)) + 20, 0, 255).tolist()
        cv2.rectangle(image, (0, 0), (SIZE - 1, SIZE - 1), edge, int(random.integers(1, 5)))
    if random.random() < 0.25:  # pale inks
        blend(inks[0], np.full((1, 1), random.uniform(0.3, 0.7)))
    return cv2.GaussianBlur(np.rot90(image, int(random.integers(4))).copy(), (0, 0), 0.7)


def _print_shape(random: Generator) -> Array:
    """Return the mask (SIZE, SIZE) of a band, some stripes, a wave, a panel, an oval or a sash."""
    y, x = np.indices((SIZE, SIZE), np.float32) / SIZE - random.random((2, 1, 1), np.float32)
    width, height = log_uniform(random, 0.05, 0.7), log_uniform(random, 0.03, 0.4)
    bend, slope = random.normal(0, (1, 0.7))
    masks = (
        np.abs(y) < height / 2,
        (np.abs(y) < 0.1 + height) & (y / (0.03 + width / 3) % 1 < random.uniform(0.1, 0.6)),
        y > bend * x * x + 0.3 * slope * x,
        (np.abs(x) < width / 2) & (np.abs(y) < height),
        np.hypot(x / width, y / height) < 1,
        np.abs(y - slope * x) < height / 2,
    )
    return np.asarray(masks[random.choice(6, p=[0.22, 0.08, 0.13, 0.22, 0.27, 0.08])], np.float32)


def _pattern(random: Generator) -> Array:
    """Return a pale texture (SIZE, SIZE, 3) of wood, stone or cloth, perhaps tiled or stained."""
    pattern = cv2.resize(random_pattern(random), (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    shade = 1 + (pattern / pattern.mean() - 1) * log_uniform(random, 0.2, 1.6)
    image, kind = np.dstack([(215 * shade).clip(0, 255).astype(np.uint8)] * 3), random.random()
    if kind < 0.1:
        squares = np.indices((SIZE, SIZE)) // random.choice([16, 32, 64])
        image[squares.sum(axis=0) % 2 > 0] = 255 * random_color(random)
    for _ in range(random.integers(1, 7) * (kind > 0.8)):
        patch = random.uniform(0, SIZE, 2).tolist(), random.uniform(1, 16, 2).tolist()
        cv2.ellipse(image, (*patch, random.uniform(0, 180)), [*255 * random_color(random)], -1)
    return image
