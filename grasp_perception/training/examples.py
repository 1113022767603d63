"""Labelled frames as the detector will see them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..arrays import Array
from ..frame import Frame
from ..geometry.scene import build_scene
from ..geometry.view import View, make_view
from ..rectangle import Rectangle

COARSE = 4  # view pixels to each cell of the interest map
PATTERN_WORTH = 25  # cells


@dataclass(frozen=True, eq=False)
class Example:
    view: View
    rectangles: list[Rectangle]  # in the view's pixels
    interest: Array  # a coarse map of where crops are best spent; it sums to 1

    def draw_centre(self, random: np.random.Generator) -> Array:
        cell = random.choice(self.interest.size, p=self.interest.ravel())
        row, column = divmod(cell, self.interest.shape[1])
        return (np.array([column, row]) + 0.5) * COARSE


def make_example(frame: Frame, rectangles: Sequence[Rectangle], pixel_size: float) -> Example:
    view = make_view(build_scene(frame), pixel_size)
    in_view = [rectangle.transformed(view.from_frame) for rectangle in rectangles]
    return Example(view, in_view, _interest(view))


def _interest(view: View) -> Array:
    """Favour blobs that differ from their surroundings. The labels play no part.

    A median keeps long edges, such as the table's, so subtracting it leaves mostly objects.
    """
    size = view.color.shape[1] // COARSE, view.color.shape[0] // COARSE
    small = cv2.resize(view.color, size, interpolation=cv2.INTER_AREA)
    contrast = cv2.absdiff(small, cv2.medianBlur(small, 19)).max(axis=2).astype(np.float32)
    interest = np.square((contrast - 5).clip(0, 25) / 25)
    interest[[0, 1, -2, -1], :] = interest[:, [0, 1, -2, -1]] = 0
    if view.outline is not None and view.shape is not None:
        height = cv2.resize(view.shape[..., 0], size, interpolation=cv2.INTER_NEAREST)
        over_table = np.full(height.shape, 0.02, np.float32)
        cv2.fillConvexPoly(over_table, (view.outline / COARSE).astype(np.int32), 1.0)
        height = np.nan_to_num(height).clip(0)
        bumps = cv2.morphologyEx(height, cv2.MORPH_TOPHAT, np.ones((11, 11))) > 0.01
        # However busy the table's pattern, it draws no more crops than a small object does.
        interest *= min(1, PATTERN_WORTH / max(interest.sum(), 1e-6))
        interest = (interest + bumps) * cv2.erode(over_table, np.ones((7, 7)))
    # Scaled so that even a faint object draws most of the crops, and bare table still gets some.
    weights = interest / max(interest.sum(), 1e-6) + 0.08 / interest.size
    return np.asarray(weights.astype(float) / weights.sum(dtype=float))
