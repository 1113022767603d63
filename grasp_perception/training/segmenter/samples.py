"""Training samples for the segmenter: scenes on disk, and inputs and targets from them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ...detectors.segmenter import STRIDE, segmenter_inputs
from ...errors import GraspError
from ...frame import NO_COLOR_GRAY, Frame
from ...scene.visibility import build_visibility
from ...simulation.quick.cameras import capture
from ...simulation.quick.stage import Stock
from ...utils.arrays import Array
from ..scenes import random_frame, read_scene

ROWS, COLUMNS = 192, 256
DEPTH_UNIT_M = 1e-4
DECOY, CLEAR = 127, 128  # the stored label of a decoy, and the bit of a label that marks glass
# A scene is always kept if objects cover this much of it. An empty one is kept by the other chance.
FULL_COVERAGE, EMPTY_CHANCE = 0.06, 0.45
USUAL_OBJECT_PIXELS = 1200

_SQUARE = np.ones((3, 3), np.uint8)


def render_scenes(count: int, seed: int) -> dict[str, Array]:
    """Return `count` quick scenes as they are stored: `color`, `depth`, `labels` and `matrix`."""
    random = np.random.default_rng([99, seed])
    stock, scenes = Stock(random), list[tuple[Array, ...]]()
    while len(scenes) < count:
        stage = stock.stage(COLUMNS, ROWS)
        color, depth, objects, clear, decoys = capture(stage, stock.materials.textures, random)
        chance = EMPTY_CHANCE + np.mean((objects > 0) + 0.3 * decoys) / FULL_COVERAGE
        if np.mean(depth > 0) > 0.03 and random.random() < chance:
            labels = np.where(
                objects > 0, objects % (DECOY - 1) + 1 + CLEAR * clear, DECOY * decoys
            )
            scenes.append((color, depth, labels, stage.camera.matrix))
    return _stored(scenes)


def sense_scenes(folder: Path, seeds: Sequence[int], files: int, index: int) -> dict[str, Array]:
    """Return the views of one of so many shares of MuJoCo's stored scenes, in the same form.

    Their heaps have settled, which those of quick scenes only imitate.
    """
    random, scenes = np.random.default_rng([98, index]), []
    for exact in (view for seed in seeds[index::files] for view in read_scene(folder, seed)[1]):
        with suppress(GraspError):  # a level camera may see little but the far floor
            if view := build_visibility(random_frame(exact, random)):
                slack = np.subtract(view.filled.shape, (ROWS, COLUMNS))
                top, left = (slack * random.beta(3, 3, 2)).astype(int)
                images = view.color, view.measured, view.from_frame(exact.image.bodies)
                crops = (each[top : top + ROWS, left : left + COLUMNS] for each in images)
                scenes.append((*crops, view.camera.matrix))
    return _stored(scenes)


def _stored(scenes: list[tuple[Array, ...]]) -> dict[str, Array]:
    color, depth, labels, matrix = map(np.array, zip(*scenes, strict=True))
    depth = np.where(depth < 6.5, np.rint(depth / DEPTH_UNIT_M), 0).astype(np.uint16)
    return {"color": color, "depth": depth, "labels": labels.astype(np.uint8), "matrix": matrix}


def endless_samples(files: Sequence[Path], random: Generator) -> Iterator[tuple[Array, ...]]:
    """Yield the inputs, the targets and the weights of stored scenes, each time varied anew."""
    while True:
        for index in random.permutation(len(files)):
            with np.load(files[index]) as arrays:
                scenes = list(zip(*arrays.values(), strict=True))
            for scene in random.permutation(len(scenes)):
                # A camera may see little but the far floor, or its own hand.
                with suppress(GraspError):
                    yield _sample(random, *scenes[scene])


def _sample(random: Generator, *scene: Array) -> tuple[Array, ...]:
    """Return one sample of a stored scene, which may be mirrored, and cut so that it is padded."""
    rows, columns = (ROWS, COLUMNS) - random.integers(STRIDE, size=2) * random.integers(2)
    step = random.choice([-1, 1])
    color, depth, labels = (each[:rows, ::step][:, :columns].copy() for each in scene[:3])
    frame = Frame(_recolored(color, random), depth * np.float32(DEPTH_UNIT_M), scene[3])
    if (view := build_visibility(frame)) is None:
        raise GraspError("the scene has no depth")
    maps = np.zeros((2, 3, ROWS, COLUMNS), np.float32)
    maps[..., :rows, :columns] = pixel_targets(labels)
    if not view.has_color:  # nothing then tells of glass, so it would only add noise
        maps[1, :, :rows, :columns] *= labels < CLEAR
    return segmenter_inputs(view), *maps


def pixel_targets(labels: Array) -> Array:
    """Return the targets and weights (2, 3, h, w) of loose, border and clear, for stored labels.

    A border lies between two objects, on both of them and on any narrow gap.
    """
    objects = labels % CLEAR * (labels != DECOY)
    loose, highest = objects > 0, cv2.dilate(objects, _SQUARE)
    border = highest > cv2.erode(np.where(loose, objects, 255), _SQUARE)
    # A pixel of a small object counts for more, or it would be cheapest to miss it.
    sizes = np.bincount(objects.ravel(), minlength=256).clip(1)
    weights = cv2.LUT(objects, np.sqrt(USUAL_OBJECT_PIXELS / sizes).clip(1, 4).astype("f4"))
    weights += np.float32(1.5) * (labels == DECOY) + np.float32(0.5) * (labels >= CLEAR)
    near = (highest > 0).astype("f4")
    targets = loose, border, labels >= CLEAR
    return np.array([targets, (weights, 3 * near + 3 * border, 0.1 + 0.6 * near)], np.float32)


def _recolored(color: Array, random: Generator) -> Array:
    """Return a color image (h, w, 3) with other hues and contrast, or gray, or with no color."""
    kind = random.random()
    if kind < 0.14:
        return np.full_like(color, NO_COLOR_GRAY)
    saturation = 0 if kind < 0.19 else random.uniform(0.5, 1.3)
    hues = np.eye(3)[random.permutation(3)] if random.random() < 0.4 else np.eye(3)
    contrast = random.lognormal(0, 0.25)
    mix = contrast * (saturation * hues + (1 - saturation) / 3)
    return cv2.transform(color, np.c_[mix, np.full(3, 120 * (1 - contrast) + random.normal(0, 15))])
