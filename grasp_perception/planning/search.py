"""The search for good poses of a tool: score a batch, improve the best, and score again."""

import math

import numpy as np
from numpy.random import Generator

from ..geometry.poses import Poses
from ..tools.budget import spread_out
from ..tools.contract import Candidates, Tool
from ..tools.query import Query
from ..utils.arrays import Array, group_maxima
from .limits import with_limits

# The budget of one search: so many first poses, then in each round so many of the best so far, each
# with so many successors. A round has a fixed cost too, so their number also follows the effort.
SEEDS = 144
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
    labels = query.scene.instances.labels
    priority = _priority(query, found)
    for parents, successors in ROUNDS[: rounds or math.ceil(effort * ROUNDS_PER_EFFORT)]:
        hopeful = np.flatnonzero(_is_hopeful(query, found, priority))
        if not len(hopeful):
            break
        places = np.column_stack([found.positions, query.on_axis(found.poses)])[hopeful]
        objects = labels.take(found.pixels[hopeful])
        chosen = hopeful[
            spread_out(places, objects, priority[hopeful], round(effort * parents), (0.7, 0.6))
        ]
        priority[chosen] *= 0.7  # or the same few would be improved in every round
        new = score_poses(query, tool, tool.improve(query, found.take(chosen), successors, random))
        found = found.followed_by(new)
        priority = np.concatenate([priority, _priority(query, new)])
    return found


def _is_hopeful(query: Query, found: Candidates, priority: Array) -> Array:
    """Return which candidates (N,) may lead to a rival of the best, or of their object's best."""
    if query.focus is None:
        return np.asarray(priority > MIN_SHARE * found.quality.max(initial=0))
    labels = query.scene.instances.labels.take(found.pixels)
    best = group_maxima(labels, priority, len(query.focus))
    least = np.where(best < GOOD_PRIORITY, (MIN_OBJECT_SHARE * best).clip(MIN_PRIORITY), np.inf)
    return np.asarray(priority > least[labels])


def _priority(query: Query, found: Candidates) -> Array:
    """Return how much each candidate (N,) is worth improving."""
    wanted = found.allowed & query.in_focus(query.scene.instances.labels.take(found.pixels))
    return np.asarray(found.quality * wanted * query.choice.sureness_at(found.pixels))


def score_poses(query: Query, tool: Tool, poses: Poses, steady: bool = False) -> Candidates:
    """Return `Tool.score` of any number of poses, marked by the user's limits."""
    if not poses.size:
        numbers, flags = np.zeros((5, 0)), np.zeros((2, 0), bool)
        return Candidates._make([*poses, *numbers, *flags, np.zeros(0, int), np.zeros((0, 4))])
    return with_limits(query, tool, tool.score(query, poses, steady))
