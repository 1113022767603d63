"""The last few views of a moving camera, which show what its newest frame cannot see."""

from typing import NamedTuple

import numpy as np

from ..frame import Frame
from ..utils.arrays import Array

# Both are meters, or radians.
MIN_NEW_VIEW_SHIFT = 0.1  # a camera that has moved less sees nothing new
MAX_SAME_VIEW_SHIFT = 0.01  # a camera that has moved less stands still


class _View(NamedTuple):
    place: Array  # (4, 4): the first pose there, so that a slow camera cannot drag the view along
    frame: Frame
    time: float


class RecentViews:
    """Keeps the newest frame from each of the last places where a camera was.

    Every frame needs a `pose` in the same world. Times are in seconds.
    """

    def __init__(self) -> None:
        self._views: list[_View] = []  # the newest first

    def add(self, frame: Frame, time: float, count: int) -> None:
        """Keep a frame if it is from a new place or renews an old one, with `count` others."""
        assert frame.pose is not None
        near = [view for view in self._views if _shift(view, frame) < MIN_NEW_VIEW_SHIFT]
        same = [view for view in near if _shift(view, frame) < MAX_SAME_VIEW_SHIFT]
        if same or not near:
            place = same[0].place if same else frame.pose
            others = [view for view in self._views if view.place is not place]
            self._views = [_View(place, frame, time), *others[:count]]

    def others(self, frame: Frame, oldest: float, count: int) -> list[Frame]:
        """Return up to `count` frames from other places. Those before `oldest` are forgotten."""
        self._views = [view for view in self._views if view.time >= oldest]
        apart = [view for view in self._views if _shift(view, frame) >= MIN_NEW_VIEW_SHIFT]
        return [view.frame for view in apart[:count]]


def _shift(view: _View, frame: Frame) -> float:
    assert frame.pose is not None
    return float(np.abs(view.place - frame.pose).max())
