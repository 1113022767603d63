"""The last step of a frame: which grasps repeat a better one, and which are published."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..geometry.poses import Poses, unit
from ..grasp import MAX_DUPLICATE_ANGLE_RAD, Grasp, Rectangle, is_duplicate
from ..scene.scene import Scene, WorkspaceLimits
from ..utils.arrays import Array, group_ranks

MIN_SEPARATION_M = 0.018  # between two poses that close in the same direction, as the camera sees


def find_duplicates(poses: Poses, groups: Array) -> Array:
    """Return which poses, in the optical frame, repeat an earlier one of their group (N,)."""
    sight, closing = (
        unit(poses.positions).astype("f4"),
        unit(poses.closing * (1, 1, 0.3)).astype("f4"),
    )
    angles = MIN_SEPARATION_M / np.linalg.norm(poses.positions, axis=1)
    same = sight @ sight.T > np.cos(angles).astype("f4")[:, None]
    same &= np.abs(closing @ closing.T) > math.cos(MAX_DUPLICATE_ANGLE_RAD)
    same &= groups[:, None] == groups
    repeats = np.zeros(poses.size, bool)
    for index in range(poses.size):
        if not repeats[index]:
            repeats[index + 1 :] |= same[index, index + 1 :]
    return repeats


def share_out(groups: Array, count: int) -> Array:
    """Return which `count` of a ranked list's entries to keep, for each one's group (N,).

    Every group's first comes before any group's second, and so on.
    """
    kept = np.zeros(len(groups), bool)
    kept[np.argsort(group_ranks(groups), kind="stable")[:count]] = True
    return kept


def select_rectangles(
    grasps: Sequence[Grasp],
    scene: Scene,
    limits: WorkspaceLimits,
    max_grasps: int,
    rejected: Counter[str],
) -> list[Grasp]:
    """Return the first `max_grasps` that are wanted and distinct. Count the others in `rejected`.

    It serves a detector's own rectangles, which no hand was fitted to.
    """
    kept: list[Grasp] = []

    def objection(grasp: Grasp) -> str | None:
        if len(kept) == max_grasps:
            return "surplus"
        if any(is_duplicate(grasp, better) for better in kept):
            return "duplicate"
        if grasp.position and not limits.contains(np.array(grasp.position)):
            return "outside_workspace"
        return unwanted_pixel(grasp.rectangle, scene)

    for grasp in grasps:
        if reason := objection(grasp):
            rejected[reason] += 1
        else:
            kept.append(grasp)
    return kept


def unwanted_pixel(rectangle: Rectangle, scene: Scene) -> str | None:
    """Return the key of `Grasps.rejected` that applies to the rectangle's center, if any."""
    row, column = round(rectangle.y), round(rectangle.x)
    rows, columns = scene.frame.color.shape[:2]
    if not (0 <= column < columns and 0 <= row < rows):
        return "outside_image"
    if scene.frame.mask is not None and not scene.frame.mask[row, column]:
        return "outside_mask"
    if scene.robot_mask is not None and scene.robot_mask[row, column]:
        return "on_robot"
    return None
