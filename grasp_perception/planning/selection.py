"""Which of a ranked list's grasps repeat a better one, and which are published."""

import numpy as np

from ..geometry.poses import Poses, pose_at, separation
from ..utils.arrays import Array, group_ranks
from ..utils.kernels import kernel

HYSTERESIS = 0.05  # a grasp needs this much more score to displace one from the last frame


@kernel
def find_duplicates(poses: Poses, groups: Array) -> Array:
    """Return which poses repeat an earlier one of their group (N,)."""
    repeats = np.zeros(len(groups), np.bool_)
    for n in range(len(groups)):
        for later in range(n + 1, 0 if repeats[n] else len(groups)):
            if groups[later] == groups[n] and not repeats[later]:
                repeats[later] = separation(pose_at(poses, n), pose_at(poses, later)) < 1
    return repeats


def share_out(groups: Array, count: int) -> Array:
    """Return which `count` of a ranked list's entries to keep, for each one's group (N,).

    Every group's first comes before any group's second, and so on.
    """
    kept = np.zeros(len(groups), bool)
    kept[np.argsort(group_ranks(groups), kind="stable")[:count]] = True
    return kept
