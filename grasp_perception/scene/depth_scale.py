"""The error in depth's scale, from a level surface whose true place the user has given.

Real cameras are off by a percent or two, which at arm's length is more than a finger's clearance.
"""

from typing import NamedTuple

import numpy as np

from ..geometry.boxes import contains
from ..geometry.clouds import surface_normals
from ..geometry.transforms import OrientedBox
from ..utils.arrays import Array
from .visibility import Visibility

MAX_SCALE_ERROR = 0.12
TOLERANCE = 0.008  # between the ratios of one surface, which noise spreads
STRIDE = 4  # between the pixels that are compared
MIN_LEVEL_COSINE = 0.9  # of one pixel's normal, which is noisy
MIN_SIGHT_SINE = 0.3  # a flatter line of sight would turn a small error of pose into a large one
MIN_SHARE, MIN_TELLING_SHARE = 0.015, 0.1  # of the view: to measure by, and to refuse by


class DepthScale(NamedTuple):
    """How a frame's depth compares with a surface that is known."""

    ratio: float  # measured over true

    @property
    def is_plausible(self) -> bool:
        """Whether a camera may be off by so much, so that depth is corrected."""
        return abs(self.ratio - 1) <= MAX_SCALE_ERROR + TOLERANCE


def measure_scale(view: Visibility, objects: Array, floors: list[OrientedBox]) -> DepthScale | None:
    """Return the commonest ratio of measured to true depth on known floors, if enough is seen.

    Args:
        view: the frame, as it was measured.
        objects: (h, w) the pixels to leave out, since the tops of objects are level too.
        floors: level boxes in the optical frame, whose centers lie on the true surfaces.
    """
    points = view.points[:, ::STRIDE, ::STRIDE]
    normals = surface_normals(points, STRIDE / view.camera.fx).reshape(3, -1)
    points, bare, ratios = points.reshape(3, -1), ~objects[::STRIDE, ::STRIDE].ravel(), []
    for floor in floors:
        up = floor.pose[:3, 2]
        drops, true_drop = -up @ points, -up @ floor.pose[:3, 3]
        steep = drops > MIN_SIGHT_SINE * np.linalg.norm(points, axis=0)
        level = bare & steep & (up @ normals > MIN_LEVEL_COSINE)
        own = drops[level] / (true_drop or 1e-6)
        ratios.append(own[contains(floor, (points[:, level] / own).T)])
    found = np.sort(np.concatenate(ratios))
    spread = TOLERANCE * np.abs(found)
    peers = found.searchsorted(found + spread) - found.searchsorted(found - spread)
    plausible = np.abs(found - 1) <= MAX_SCALE_ERROR
    for votes, share in ((peers * plausible, MIN_SHARE), (peers, MIN_TELLING_SHARE)):
        if votes.max(initial=0) > share * len(bare):
            near = np.abs(found / found[votes.argmax()] - 1) < 2 * TOLERANCE
            return DepthScale(float(np.median(found[near])))
    return None
