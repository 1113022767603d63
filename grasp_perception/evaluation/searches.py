"""The fast search against the exhaustive one, on a region small enough for both."""

from pathlib import Path

import cv2
import numpy as np

from ..arrays import Array
from ..data.dataset import LabelledFrame
from ..detectors.sparse.features import Preprocessing
from ..detectors.sparse.sketch import CELL, CUES, make_sketch
from ..detectors.sparse.windows import STRIDE
from ..frame import Frame
from ..geometry.scene import build_scene
from ..geometry.view import make_view
from ..pipeline import GraspPipeline
from .metric import STANDARD

MARGIN = 15  # cells inside the support's edge, whose own contrast must not draw the region


def compare_searches(labelled: LabelledFrame, weights: Path, side: int, device: str) -> list[bool]:
    """Whether the exhaustive search is right, the fast one is, and they give the same window."""
    frame = labelled.files.read(_region(labelled.files.read(), side))
    found = []
    for search in ("exhaustive", "fast"):
        pipeline = GraspPipeline(weights=weights, device=device, gripper="none", search=search)
        found.append(next((grasp.rectangle for grasp in pipeline.detect(frame)), None))
    return [*(STANDARD.accepts(best, labelled.rectangles) for best in found), found[0] == found[1]]


def _region(frame: Frame, side: int) -> Array:
    """A mask over `side` by `side` places, where the table looks most like an object.

    The labels play no part.
    """
    view = make_view(build_scene(frame), Preprocessing().pixel_size)
    region = np.zeros(view.color.shape[:2], np.uint8)
    if view.shape is not None:
        sketch = make_sketch(view, view.shape)
        table = sketch.region[::CELL, ::CELL].astype(np.uint8)
        inner = cv2.erode(table, np.ones((3, 3), np.uint8), iterations=MARGIN, borderValue=0)
        cues = sketch.cells[: len(inner), : inner.shape[1], :CUES].sum(axis=2) * inner
        *_, (x, y) = cv2.minMaxLoc(cv2.GaussianBlur(cues, (0, 0), 3))
        left, top = (max(0, CELL * at + (CELL - side * STRIDE) // 2) for at in (x, y))
        region[top : top + side * STRIDE, left : left + side * STRIDE] = 1
    return cv2.resize(region, frame.color.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
