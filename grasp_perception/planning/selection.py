"""Which of a ranked list's grasps repeat a better one, and which are published."""

import numpy as np

from ..geometry.poses import Poses
from ..utils.arrays import Array, group_ranks

HYSTERESIS = 0.05  # a grasp needs this much more score to displace one from the last frame


def find_duplicates(poses: Poses, groups: Array) -> Array:
    """Return which poses repeat an earlier one of their group (N,)."""
    same = (poses.separations(poses) < 1) & (groups[:, None] == groups)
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
