"""Labeled frames, converted to the views that a network is trained on."""

import os
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

import cv2
import numpy as np

from ...data.dataset import LabeledFrame
from ...data.images import read_mask
from ...detectors.networks.saliency import SALIENCY_STRIDE_PX, saliency_map
from ...errors import GraspError, error_context
from ...frame import Frame
from ...grasp import Rectangle
from ...scene.views import View, whole_view
from ...utils.arrays import Array


@dataclass(frozen=True, eq=False)
class Example:
    """One frame's view and labels, before augmentation."""

    view: View
    rectangles: list[Rectangle]  # in the view's pixels
    saliency: Array  # (h / 4, w / 4): the probability that a crop is taken at each cell
    objects: Array | None = None  # uint8 in the view's pixels: 1 on objects

    def sample_center(self, random: np.random.Generator) -> Array:
        """Return a point (x, y) in view pixels, drawn at random from the saliency map."""
        cell = random.choice(self.saliency.size, p=self.saliency.ravel())
        row, column = divmod(cell, self.saliency.shape[1])
        return (np.array([column, row]) + 0.5) * SALIENCY_STRIDE_PX


def make_example(
    frame: Frame, rectangles: Sequence[Rectangle], pixel_size: float, objects: Array | None = None
) -> Example:
    """Return the example of a frame, at `pixel_size` meters per pixel.

    The rectangles and the object mask `objects` are in the pixels of the frame's color image.
    """
    view = whole_view(frame, pixel_size)
    in_view = [rectangle.transformed(view.from_frame) for rectangle in rectangles]
    if objects is not None:
        size = view.color.shape[1::-1]
        objects = cv2.resize(objects.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    return Example(view, in_view, saliency_map(view), objects)


def read_example(labeled: LabeledFrame, pixel_size: float, with_objects: bool) -> Example:
    """Read a frame's files as an example. `with_objects` also reads its object mask, if any."""
    frame, path = labeled.files.read(), labeled.files.objects
    objects = read_mask(path) if path and with_objects else None
    if objects is not None and objects.shape != frame.color.shape[:2]:
        raise GraspError(f"{path}: its size differs from the color image's. Save it at that size.")
    return make_example(frame, labeled.rectangles, pixel_size, objects)


class ExampleCache:
    """Examples by number, kept in this process's temporary file so that memory does not grow."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets: dict[int, int] = {}

    def __contains__(self, key: int) -> bool:
        return key in self._offsets

    def __setitem__(self, key: int, example: Example) -> None:
        with error_context("the temporary file of prepared frames, beside the output"):
            self._offsets[key] = self._file.seek(0, os.SEEK_END)
            pickle.dump(example, self._file, protocol=5)
            self._file.flush()

    def __getitem__(self, key: int) -> Example:
        self._file.seek(self._offsets[key])
        example: Example = pickle.load(self._file)
        return example
