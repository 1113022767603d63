"""Segmentation of video: the network runs on keyframes, and optical flow carries its output on.

That is deep feature flow (Zhu and others, 2017). Depth, and so every collision check, is always the
new frame's own.
"""

import cv2
import numpy as np

from ..utils.arrays import Array
from ..utils.kernels import kernel
from .embedding import EMBEDDING_STRIDE
from .grouping import Logits
from .scene import Segment
from .visibility import Visibility, depth_noise

KEYFRAME_PERIOD = 5  # frames, at most. A change that is too small to notice stays unseen so long.
MIN_FLOW_SIDE = 64  # pixels; OpenCV's pyramid needs some
MAX_GRAY_ERROR = 16  # of 255
STEP, MAX_MISFITS = 2, 30  # between the pixels that are compared, and how many of them may differ


class KeyframeSegmenter:
    """A `Segment` that moves the last keyframe's logits, while that explains the new frame."""

    def __init__(self, segment: Segment) -> None:
        self._segment, self.grouping = segment, segment.grouping
        self._key: tuple[Visibility, Logits] | None = None
        self._age = 0

    def __call__(self, view: Visibility) -> Logits:
        """Return the logits of a stream's next frame."""
        self._age += 1
        if self._key and self._age < KEYFRAME_PERIOD and (moved := moved_logits(*self._key, view)):
            return moved
        self._key, self._age = (view, self._segment(view)), 0
        return self._key[1]


def moved_logits(key: Visibility, logits: Logits, view: Visibility) -> Logits | None:
    """Return a keyframe's logits in a later view, or None if motion does not explain that view."""
    if key.camera != view.camera or min(view.filled.shape) < MIN_FLOW_SIDE:
        return None
    now, before = (cv2.cvtColor(each.color, cv2.COLOR_RGB2GRAY) for each in (view, key))
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    sources = _sources(flow.calc(now, before, None))  # type: ignore[call-overload]
    if _misfits(view.measured, now, key.filled, before, sources) > MAX_MISFITS:
        return None
    coarse = sources[::EMBEDDING_STRIDE, ::EMBEDDING_STRIDE] // EMBEDDING_STRIDE
    return Logits._make(
        cv2.remap(image, pixels, None, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
        for image, pixels in zip(logits, (sources, sources, sources, coarse), strict=True)
    )


@kernel
def _sources(flow: Array) -> Array:
    """Return the nearest column and row (h, w, 2) to where a flow (h, w, 2) leads each pixel."""
    sources = np.empty(flow.shape, np.int16)
    for i in range(flow.shape[0]):
        for j in range(flow.shape[1]):
            sources[i, j, 0] = j + np.int32(np.rint(flow[i, j, 0]))
            sources[i, j, 1] = i + np.int32(np.rint(flow[i, j, 1]))
    return sources


@kernel
def _misfits(depth: Array, gray: Array, key_depth: Array, key_gray: Array, sources: Array) -> int:
    """Return how many pixels have a depth or a brightness that none around their source has."""
    (rows, columns), count = depth.shape, 0
    for i in range(0, rows, STEP):
        for j in range(0, columns, STEP):
            u, v, z, value = sources[i, j, 0], sources[i, j, 1], depth[i, j], np.int32(gray[i, j])
            if not (0 < u < columns - 1 and 0 < v < rows - 1):
                continue
            noise = depth_noise(z)  # a hole in the new frame fits anything
            if abs(key_gray[v, u] - value) > MAX_GRAY_ERROR or abs(key_depth[v, u] - z) > noise:
                depths = key_depth[v - 1 : v + 2, u - 1 : u + 2]
                values = key_gray[v - 1 : v + 2, u - 1 : u + 2]
                alike = values.min() - MAX_GRAY_ERROR <= value <= values.max() + MAX_GRAY_ERROR
                count += not alike or z < depths.min() - noise or z > depths.max() + noise
    return count
