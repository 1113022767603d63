"""The last few views of a moving camera, which show what its newest frame cannot see."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..scene.other_views import without_changes
from ..scene.visibility import Visibility
from ..utils.arrays import Array

# Both are meters, or radians.
MIN_NEW_VIEW_SHIFT = 0.1  # a camera that has moved less sees nothing new
MAX_SAME_VIEW_SHIFT = 0.01  # a camera that has moved less stands still


class _View(NamedTuple):
    place: Array  # (4, 4): the first pose there, so that a slow camera cannot drag the view along
    pose: Array  # (4, 4): its own, in the world
    view: Visibility
    time: float


class RecentViews:
    """Keeps the newest view from each of the last places where a camera was.

    A part of a view that any later frame has contradicted stays void. Times are in seconds.
    """

    def __init__(self) -> None:
        self._views: list[_View] = []  # the newest first

    def update(
        self, newest: Visibility, pose: Array, time: float, count: int, max_age: float
    ) -> list[Visibility]:
        """Keep a frame's view with its 4x4 pose, and return up to `count` from other places."""
        kept, renewed = [], []
        for each in self._views:
            if _shift(each, pose) < MAX_SAME_VIEW_SHIFT:
                renewed = [_View(each.place, pose, newest, time)]
            elif time - each.time <= max_age:
                placed = replace(each.view, pose=np.linalg.inv(each.pose) @ pose)
                if view := without_changes(placed, newest):
                    kept.append(each._replace(view=view))
        apart = [each.view for each in kept if _shift(each, pose) >= MIN_NEW_VIEW_SHIFT]
        if not renewed and len(apart) == len(kept):
            renewed = [_View(pose, pose, newest, time)]
        self._views = [*renewed, *kept][: count + 1]
        return apart[:count]


def _shift(view: _View, pose: Array) -> float:
    return float(np.abs(view.place - pose).max())
