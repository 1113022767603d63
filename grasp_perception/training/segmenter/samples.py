"""Training samples for the segmenter: its inputs, and the true label of each pixel."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import cv2
import numpy as np
from numpy.random import Generator

from ...camera import Camera
from ...detectors.segmenter import segmenter_inputs
from ...errors import GraspError
from ...frame import NO_COLOR_GRAY, Frame
from ...scene.visibility import build_visibility
from ...simulation.quick.cameras import capture
from ...simulation.quick.stage import endless_stages
from ...utils.arrays import Array
from ..scenes import random_frame, random_views

ROWS, COLUMNS = 192, 256
# The label of a decoy, the bit of a label that marks glass, and the label of what teaches nothing.
DECOY, CLEAR, IGNORED = 127, 128, 128
# A scene is always kept if objects cover this much of it. An empty one is kept by the other chance.
FULL_COVERAGE, EMPTY_CHANCE = 0.06, 0.45
MIN_SEEN_THROUGH_M = 0.012  # noise alone does not put a surface so much farther away
QUICK_PER_SETTLED = 9  # views for each scene of MuJoCo

_View = tuple[Array, Array, Array, Camera]  # color, depth and labels (ROWS, COLUMNS)


def endless_samples(random: Generator) -> Iterator[tuple[Array, Array]]:
    """Yield inputs (N, ROWS, COLUMNS, CHANNELS) and labels (N, ROWS, COLUMNS), as uint8."""
    quick = _quick_views(random)
    while True:
        samples = []
        for view in (*islice(quick, QUICK_PER_SETTLED), *_settled_views(random)):
            with suppress(GraspError):  # a camera may see little but the far floor, or its own hand
                samples.append(_sample(*view))
        inputs, labels = map(np.array, zip(*samples, strict=True))
        yield inputs, labels


def _quick_views(random: Generator) -> Iterator[_View]:
    for stage in endless_stages(random, COLUMNS, ROWS):
        color, depth, objects, clear, decoys = capture(stage, random)
        chance = EMPTY_CHANCE + np.mean((objects > 0) + 0.3 * decoys) / FULL_COVERAGE
        if np.mean(depth > 0) > 0.03 and random.random() < chance:
            own = objects % (DECOY - 1) + 1 + CLEAR * clear
            labels = np.where(objects > 0, own, DECOY * decoys)
            yield recolored(color, random), depth, labels, stage.camera


def _settled_views(random: Generator) -> Iterator[_View]:
    """Yield views of one scene of MuJoCo. Its heaps have settled, which quick ones only imitate."""
    for exact in random_views(random):
        with suppress(GraspError):
            if view := build_visibility(random_frame(exact, random)):
                slack = np.subtract(view.filled.shape, (ROWS, COLUMNS))
                top, left = (slack * random.beta(3, 3, 2)).astype(int)
                bodies, true = map(view.from_frame, (exact.image.bodies, exact.image.depth))
                beyond = (bodies > 0) & (view.measured > true + MIN_SEEN_THROUGH_M)
                clear = cv2.morphologyEx(beyond.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
                images = view.color, view.measured, bodies + CLEAR * clear
                color, depth, labels = (each[top:, left:][:ROWS, :COLUMNS] for each in images)
                yield color, depth, labels, view.camera


def _sample(color: Array, depth: Array, labels: Array, camera: Camera) -> tuple[Array, Array]:
    """Return the inputs and the labels of a view."""
    frame = Frame(color.copy(), depth.copy(), camera.matrix)
    if (view := build_visibility(frame)) is None:
        raise GraspError("the scene has no depth")
    # With no color nothing tells of glass, so it would only add noise.
    labels = np.where((labels < CLEAR) | view.has_color, labels, IGNORED)
    return segmenter_inputs(view), labels.astype(np.uint8)


def recolored(color: Array, random: Generator) -> Array:
    """Return a color image (h, w, 3) with other hues and contrast, or gray, or with no color."""
    kind = random.random()
    if kind < 0.11:
        return np.full_like(color, NO_COLOR_GRAY)
    saturation = 0 if kind < 0.15 else random.uniform(0.5, 1.3)
    hues = np.eye(3)[random.permutation(3)] if random.random() < 0.4 else np.eye(3)
    contrast = random.lognormal(0, 0.25)
    mix = contrast * (saturation * hues + (1 - saturation) / 3)
    return cv2.transform(color, np.c_[mix, np.full(3, 120 * (1 - contrast) + random.normal(0, 15))])
