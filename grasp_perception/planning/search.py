"""The search for good poses of a tool: score a batch, improve the best, and score again."""

import math

import numpy as np
from numpy.random import Generator

from ..geometry.poses import Poses, pose_at
from ..tools.budget import cell_of, spread_out
from ..tools.contract import Candidates, Tool
from ..tools.query import Cone, Query, is_on_axis
from ..utils.arrays import Array
from ..utils.kernels import kernel
from .checks import with_costly_checks
from .limits import with_limits

# The budget of one search: so many first poses, then in each round so many of the best so far, each
# with so many successors. A round has a fixed cost too, so their number also follows the effort.
SEEDS = 96
ROUNDS, ROUNDS_PER_EFFORT = ((28, 3), (24, 2), (16, 2), (16, 2)), 2
MIN_SHARE, MIN_OBJECT_SHARE = 0.03, 0.1  # of the best quality; a worse pose hardly leads to a rival
MIN_PRIORITY, GOOD_PRIORITY = 0.001, 0.7  # between these, an object is worth more search


def search(
    query: Query,
    tool: Tool,
    seeds: Poses,
    random: Generator,
    effort: float = 1,
    rounds: int | None = None,
    earlier: Candidates | None = None,
) -> Candidates:
    """Return every pose that was scored, after the `earlier` ones, which are improved too.

    `effort` scales the rounds, and their number unless that is given.
    """
    found = score_poses(query, tool, seeds)
    found = earlier.followed_by(found) if earlier else found
    labels, weights = query.scene.instances.labels, query.choice.sureness_at(found.pixels)
    for parents, successors in ROUNDS[: rounds or math.ceil(effort * ROUNDS_PER_EFFORT)]:
        seen = found.poses, found.quality, found.allowed, labels.take(found.pixels), weights
        aim = query.cone, query.in_focus, query.focus is not None
        if not len(chosen := _parents(*seen, *aim, round(effort * parents))):
            break
        new = score_poses(query, tool, tool.improve(query, found.take(chosen), successors, random))
        found = found.followed_by(new)
        weights = np.concatenate([weights, query.choice.sureness_at(new.pixels)])
    return found


@kernel
def _parents(
    poses: Poses, quality: Array, allowed: Array, labels: Array, weights: Array, cone: Cone,
    in_focus: Array, by_object: bool, count: int,
) -> Array:  # fmt: skip
    """Return the indices of the candidates to improve next, and lower their `weights` (N,).

    They may lead to a rival of the best candidate, or `by_object` to one of their object's best.
    """
    priority, cells = np.empty(len(quality)), np.empty(len(quality), np.int32)
    best, own_best = 0.0, np.zeros(len(in_focus))
    for n, label in enumerate(labels):
        pose, priority[n] = (
            pose_at(poses, n),
            quality[n] * weights[n] * allowed[n] * in_focus[label],
        )
        best, own_best[label] = (
            max(best, quality[n] * allowed[n]),
            max(own_best[label], priority[n]),
        )
        cells[n] = cell_of(pose.position) + is_on_axis(cone, pose.approach)
    for n, label in enumerate(labels):
        least = max(MIN_OBJECT_SHARE * own_best[label], MIN_PRIORITY)
        least = least if own_best[label] < GOOD_PRIORITY else np.inf
        priority[n] *= priority[n] > (least if by_object else MIN_SHARE * best)
    chosen = spread_out(cells, labels, priority, count, (0.7, 0.6))
    for n in chosen:
        weights[n] *= 0.7  # or the same few would be improved in every round
    return chosen


def score_poses(query: Query, tool: Tool, poses: Poses, steady: bool = False) -> Candidates:
    """Return `Tool.score` of any number of poses, marked by the user's limits."""
    if not poses.size:
        numbers, flags = np.zeros((5, 0)), np.zeros((2, 0), bool)
        return Candidates._make([*poses, *numbers, *flags, np.zeros(0, int), np.zeros((0, 4))])
    found = with_limits(query, tool, tool.score(query, poses, steady))
    return with_costly_checks(query, tool, found) if query.thorough else found
