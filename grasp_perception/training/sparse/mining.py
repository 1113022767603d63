"""Windows to learn from: near-copies of the labels, and windows that are safe to call bad."""

import math
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...detectors.sparse.sketch import CELL, Sketch
from ...detectors.sparse.windows import ORIGIN, SHAPES, nearest_shapes, places_in
from ...rectangle import Rectangle, wrap_angle
from .lessons import Lesson

SLIDE = 30.0  # pixels that a label may slide along its object and still be taken for good
FAR = 100.0  # pixels from every label
LIKE_ANGLE, LIKE_AREA = math.radians(25), 0.3


def near_copies(labels: Array, count: int, random: np.random.Generator) -> Array:
    """Random labels, jittered and put into the grid's shapes, as the search will meet them."""
    if not len(labels):
        return labels
    windows = labels[np.resize(random.permutation(len(labels)), count)]
    windows[:, :3] += random.normal(0, (1.5, 1.5, 0.05), (count, 3))
    windows[:, 3:] *= np.exp(random.normal(0, 0.08, (count, 2)))
    centres = np.rint((windows[:, :2] - ORIGIN) / CELL) * CELL + ORIGIN
    return np.hstack([centres, SHAPES[nearest_shapes(windows)]])


def random_windows(lesson: Lesson, count: int, random: np.random.Generator) -> Array:
    """Most are at likely places, and the rest anywhere on the table."""
    sketch = lesson.sketch
    pools = (sketch.places, count - count // 5), (places_in(sketch.region), count // 5)
    drawn = [random.choice(places, size) for places, size in pools if len(places)]
    centres = np.vstack([np.empty((0, 2)), *drawn])
    return np.hstack([centres, random.choice(SHAPES, len(centres))])


def background(lesson: Lesson) -> Sketch:
    """The sketch without the places near labels, whose windows would crowd out all others."""
    sketch = lesson.sketch
    distances = np.linalg.norm(sketch.places[:, None] - lesson.good[:, :2], axis=2)
    far = (distances > FAR).all(axis=1)
    return replace(sketch, places=sketch.places[far], blobs=sketch.blobs[far])


def surely_bad(windows: Array, good: Array) -> Array:
    """Which windows resemble no label, even one that is slid along its object.

    Most good grasps carry no label, and they mostly lie beside those that do.
    """
    bad = np.ones(len(windows), bool)
    for x, y, angle, opening, jaw in good.tolist():
        cos, sin = math.cos(angle), math.sin(angle)
        dx, dy = windows[:, 0] - x, windows[:, 1] - y
        slides = (dy * cos - dx * sin).clip(-SLIDE, SLIDE)
        near = np.hypot(dx + slides * sin, dy - slides * cos) < max(opening, jaw)
        aligned = np.abs(wrap_angle(windows[:, 2] - angle)) < LIKE_ANGLE
        for index in np.flatnonzero(bad & near & aligned):
            slid = Rectangle(x - slides[index] * sin, y + slides[index] * cos, angle, opening, jaw)
            bad[index] = slid.jaccard(Rectangle(*windows[index])) < LIKE_AREA
    return bad
