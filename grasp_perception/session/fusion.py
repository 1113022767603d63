"""Depth from several frames of a camera that stands still. It has less noise, and fewer holes."""

from dataclasses import replace

import cv2
import numpy as np

from ..frame import Frame
from ..scene.scene import Scene
from ..scene.visibility import depth_noise
from ..utils.arrays import Array
from .snapshot import is_same_pose

MAX_COLOR_CHANGE = 12  # of 255
MAX_WEIGHT = 3  # earlier frames that an average stands for
MAX_MOVED_SHARE = 0.2  # of the depth; with more, the camera has moved
_AROUND = np.ones((7, 7), np.uint8)


class FusedDepth:
    """The running mean of each pixel's depth, for as long as nothing changes around that pixel."""

    def __init__(self) -> None:
        self._last: Frame | None = None
        self._weights: Array = np.zeros(0, np.float32)  # (H, W); 0 where `_last` says nothing

    def update(self, frame: Frame) -> Frame:
        """Return the frame with what earlier frames add to its depth."""
        last, depth = self._last, frame.depth
        assert depth is not None
        weights = measured = np.isfinite(depth).astype("f4")
        if last and last.camera == frame.camera and is_same_pose(last.pose, frame.pose):
            before = np.asarray(last.depth)
            moved = np.abs(depth - before) > depth_noise(depth)
            if (moved & (self._weights > 0)).mean() < MAX_MOVED_SHARE:
                change = cv2.absdiff(*(cv2.blur(each.color, (3, 3)) for each in (frame, last)))
                changed = cv2.inRange(change, (0, 0, 0), (MAX_COLOR_CHANGE,) * 3) == 0
                # Outlines flicker in depth, so only a patch that has moved voids what is near it.
                changed |= cv2.erode(moved.view(np.uint8), _AROUND) > 0
                kept = self._weights * ~moved * (cv2.dilate(changed.view(np.uint8), _AROUND) == 0)
                weights = measured + kept
                with np.errstate(invalid="ignore"):
                    depth = (np.nan_to_num(depth) + kept * np.nan_to_num(before)) / weights
                frame = replace(frame, depth=depth)
        self._last = replace(frame, color=frame.color.copy(), depth=depth.copy())
        self._weights = weights.clip(max=MAX_WEIGHT)
        return frame

    def forget_objects(self, scene: Scene) -> None:
        """Drop the depth of the last scene's objects, which an action may have moved."""
        view = scene.visibility
        if self._last is None or not view.has_color or self._last.camera != view.source:
            self._last = None
            return
        objects = cv2.dilate((scene.instances.labels > 0).view(np.uint8), _AROUND)
        self._weights[view.to_frame(objects) > 0] = 0
