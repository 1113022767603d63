"""The error in depth's scale, from a level surface whose true place the user has given.

Real cameras are off by a percent or two, which at arm's length is more than a finger's clearance.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.boxes import contains
from ..geometry.clouds import surface_normals
from ..geometry.transforms import OrientedBox, transform_points
from ..utils.arrays import Array
from .visibility import Visibility, look_up

MAX_USUAL_SCALE_ERROR, MAX_SCALE_ERROR = 0.02, 0.12  # beyond which to warn, and to refuse
TOLERANCE = 0.008  # between the ratios of one surface, which noise spreads
STRIDE = 4  # between the pixels that are compared
MIN_LEVEL_COSINE = 0.9  # of one pixel's normal, which is noisy
MIN_SIGHT_SINE = 0.3  # a flatter line of sight would turn a small error of pose into a large one
MIN_SHARE, MIN_TELLING_SHARE = 0.015, 0.1  # of the view: to measure by, and to refuse by
MIN_BOARD_SHARE, MIN_LOAD_CELLS = 0.04, 4  # of a loose thing that serves as the support
RIM_SLACK_M, MAX_FREE_RIM = 0.03, 0.7  # a tote's place is rough, and a thin rim may not show

_SIDE = [(x, y, 1) for x in np.linspace(-0.4, 0.4, 5) for y in (-0.5, 0.5)]
_RIM = np.array([*_SIDE, *((y, x, z) for x, y, z in _SIDE)])  # of a unit cube that stands on 0


class DepthScale(NamedTuple):
    """How a frame's depth compares with a surface that is known."""

    ratio: float  # measured over true

    @property
    def is_plausible(self) -> bool:
        """Whether a camera may be off by so much, so that depth is corrected."""
        return abs(self.ratio - 1) <= MAX_SCALE_ERROR + TOLERANCE


def measure_scale(view: Visibility, objects: Array, floors: list[OrientedBox]) -> DepthScale | None:
    """Return the ratio of measured to true depth on known floors, if enough is seen.

    Where several level surfaces could be the floor, the one that needs the least correction is.

    Args:
        view: the frame, as it was measured.
        objects: (h, w) the pixels of loose things. Their tops count only if they carry something.
        floors: level boxes in the optical frame, whose centers lie on the true surfaces. One of a
            finite size is a tote, and is as high as its walls.
    """
    points = view.points[:, ::STRIDE, ::STRIDE]
    normals = surface_normals(points, STRIDE / view.camera.fx).reshape(3, -1)
    bare, points = ~objects[::STRIDE, ::STRIDE], points.reshape(3, -1)
    plausible, telling = [], []
    for floor in floors:
        up = floor.pose[:3, 2]
        drops, true_drop = -up @ points, -up @ floor.pose[:3, 3]
        ratios = drops / (true_drop or 1e-6)
        level = drops > MIN_SIGHT_SINE * np.linalg.norm(points, axis=0)
        level &= up @ normals > MIN_LEVEL_COSINE
        level[level] = contains(floor, (points[:, level] / ratios[level]).T)
        ratios, level = ratios.reshape(bare.shape), level.reshape(bare.shape)
        for scale, cells in _surfaces(ratios, level):
            seen = np.mean(cells & bare)
            if not scale.is_plausible:
                telling += [scale] * bool(seen > MIN_TELLING_SHARE)
            elif seen > MIN_SHARE or _carries(cells, ratios < scale.ratio - 2 * TOLERANCE):
                plausible += [scale] * (not _lacks_walls(view, floor, scale))
    return min(plausible or telling, key=lambda each: abs(each.ratio - 1), default=None)


def _surfaces(ratios: Array, level: Array) -> Iterator[tuple[DepthScale, Array]]:
    """Yield each ratio that many `level` cells (h, w) share, with those cells."""
    while True:
        found = np.sort(ratios[level])
        spread = TOLERANCE * np.abs(found)
        peers = found.searchsorted(found + spread) - found.searchsorted(found - spread)
        if peers.max(initial=0) <= MIN_SHARE * level.size:
            return
        apart = np.abs(ratios / found[peers.argmax()] - 1)
        cells = level & (apart < 2 * TOLERANCE)
        yield DepthScale(float(np.median(ratios[cells]))), cells
        level = level & ~(apart < 3 * TOLERANCE)  # or a slight slope would be two surfaces


def _carries(cells: Array, higher: Array) -> bool:
    """Return whether the cells (h, w) are one wide top, with something `higher` (h, w) on it."""
    _, parts = cv2.connectedComponents(cells.view(np.uint8))
    top = parts == np.bincount(parts[cells]).argmax()
    outline, around = cv2.convexHull(cv2.findNonZero(top.view(np.uint8))), np.zeros(top.shape, "u1")
    inside = cv2.fillConvexPoly(around, outline, (1,)) > 0
    return bool(top.mean() > MIN_BOARD_SHARE and np.sum(inside & higher) >= MIN_LOAD_CELLS)


def _lacks_walls(view: Visibility, floor: OrientedBox, scale: DepthScale) -> bool:
    """Return whether the camera sees through most of a tote's rim, so that it is not there."""
    if not np.isfinite(floor.size).all():
        return False
    rim = transform_points(floor.pose, _RIM * floor.size)
    seen, side = view.project_points(rim), 2 * round(RIM_SLACK_M / view.pixel_size) + 1
    nearest = look_up(cv2.erode(view.filled, np.ones((side, side), np.uint8)), seen, np.nan)
    free, in_view = nearest / scale.ratio > seen[2] + RIM_SLACK_M, ~np.isnan(nearest)
    return bool(free.sum() > MAX_FREE_RIM * in_view.sum())
