"""Which of a search's candidates become grasps: their ranking, and the checks that they pass."""

from typing import Any

import numpy as np

from ..geometry.poses import Poses, pose_at
from ..geometry.vectors import Vector, as_vector, dot
from ..scene.covering import carries_other
from ..scene.occupied import NOISE_M, occupied_points
from ..settings import Settings
from ..tools.contract import MAX_SLIDE_M, Candidates, Rejections, Tool
from ..tools.query import Query
from ..utils.arrays import Array, group_ranks
from ..utils.kernels import also_in_kernels, kernel
from .collision import hits_points
from .limits import violations
from .selection import HYSTERESIS, find_duplicates, share_out

LOW_RISK, MAX_RISK = 0.025, 0.3  # more than a low risk is taken only if nothing is safer
MIN_GRIP = 0.6  # and the risk on top of it
MIN_FAR_GRIP = 0.7  # far from the center of mass, where a doubtful grip slips
MIN_DOUBTFUL_GRIP, MAX_DOUBTFUL_RISK = 0.35, 0.06  # of a last resort: a miss does no harm
MIN_SURENESS = 0.6  # that it holds the object which was clicked
MIN_CHECKED_QUALITY = 0.2  # during a search
MIN_LOOSE = 0.72  # the product of the segmenter's chance and the quality model's
MAX_DEVIATIONS, MAX_OUTSIDE_M = 2.2, 0.06  # from the center: of the object's points, and beyond
STRAIGHT_BONUS, MAX_STRAIGHT_OFFSET_M = 0.003, 0.003
LOW_FOLLOWED_RISK, MAX_FOLLOWED_YAW_RAD = 0.04, 0.1
# Of a grasp that has passed in an earlier frame. Noise alone stays within these.
MAX_HELD_RISK, MIN_HELD_GRIP = 0.4, 0.4


def rank_candidates(found: Candidates, axis: Array, followed: int) -> Candidates:
    """Return the candidates with the best first. The first `followed` are from the last frame.

    Of those with nearly one score, one that is centered and comes along `axis` (3,) is the best.
    """
    bonuses = STRAIGHT_BONUS * _is_straight(found.poses, found.corrections, as_vector(axis))
    ranks = found.quality + bonuses
    if followed:
        ranks, risk = _with_hysteresis(found, ranks, np.arange(len(ranks)) < followed)
        found = found._replace(risk=risk)
    return found.take((-ranks).argsort(kind="stable"))


@kernel
def _is_straight(poses: Poses, corrections: Array, axis: Vector) -> Array:
    straight = np.empty(len(corrections), np.bool_)
    for n in range(len(straight)):
        centered = max(abs(corrections[n, 0]), abs(corrections[n, 1])) < MAX_STRAIGHT_OFFSET_M
        straight[n] = centered and dot(pose_at(poses, n).approach, axis) > 1 - 1e-6
    return straight


def _with_hysteresis(found: Candidates, ranks: Array, followed: Array) -> tuple[Array, Array]:
    """Return ranks and risks (N,) that favor the `followed` (N,) candidates.

    Otherwise noise would make such a grasp give way to its neighbor, or cross `LOW_RISK`.
    """
    tolerated = followed & (found.risk < LOW_FOLLOWED_RISK)
    risk = np.where(tolerated, found.risk.clip(max=LOW_RISK), found.risk)
    safe = risk <= max(LOW_RISK, risk[ranks.argmax()])
    square = np.abs(found.corrections[:, 3]) < MAX_FOLLOWED_YAW_RAD
    return ranks + HYSTERESIS * (followed & safe & square), risk


def check_candidates(
    query: Query, tool: Tool, found: Candidates, settings: Settings, rejections: Rejections
) -> Candidates:
    """Return those that pass every check, in order. Of duplicates, the earliest stays."""
    choice, instances = query.choice, query.scene.instances

    def without(**failures: Array) -> tuple[Candidates, Array]:
        rest = found.take(rejections.record(found.poses, failures))
        return rest, instances.labels.take(rest.pixels)

    wide = (instances.widths > tool.max_width).take(instances.labels.take(found.pixels))
    weak = _is_weak(found.grip, found.risk, found.corrections, wide, query.last_resort)
    found, labels = without(**{tool.weak_step: weak})
    if not len(labels):
        return found
    failures = violations(query, tool, found)
    failures["blocked"] = found.blocked | (found.risk > MAX_RISK)
    if choice.explicit:
        failures["other_object"] = choice.sureness_at(found.pixels) < MIN_SURENESS
    else:
        failures["not_loose"] |= found.loose * instances.loose[labels] < MIN_LOOSE
    failures["low_score"] = found.quality < settings.min_score
    if query.last_resort:
        failures["low_score"] &= ~_is_harmless(found.grip, found.risk)
    found, labels = without(**failures)
    if not len(labels):
        return found
    failures = {"other_object": np.zeros(len(labels), bool)} | tool.faults(query, found)
    if choice.explicit or not query.last_resort:
        failures["other_object"] |= carries_other(choice, labels)
    if query.thorough:  # or a blocked candidate would hide its clear neighbors as duplicates
        failures["blocked"] = _collides(query, tool, found)
    # A candidate that has failed hides no other, so it joins a group of its own kind.
    failed = np.logical_or.reduce([*failures.values()])
    groups = np.where(failed, -1, group_ids(found, query))
    failures["duplicate"] = find_duplicates(found.poses, groups)
    (rest,) = np.nonzero(~(failed | failures["duplicate"]))
    groups, far_out = groups[rest], np.abs(found.corrections[rest, 0]) >= MAX_SLIDE_M
    enough = max(2 * settings.max_grasps, 2 * len(set(groups.tolist())))
    failures["surplus"] = np.zeros_like(failed)
    failures["surplus"][rest] = far_out & (group_ranks(groups) >= 3) | ~share_out(groups, enough)
    found, labels = without(**failures)
    offsets = np.abs(found.positions - instances.centers[labels])
    # Far from most of their object, candidates are on false points in the air.
    astray = (offsets > MAX_DEVIATIONS * instances.deviations[labels] + MAX_OUTSIDE_M).any(axis=1)
    return without(blocked=_collides(query, tool, found), not_loose=astray)[0]


@also_in_kernels
def _is_harmless(grip: Any, risk: Any) -> Any:
    """Return which candidates a last resort may take, however doubtful their grip is."""
    return (risk < MAX_DOUBTFUL_RISK) & (grip > MIN_DOUBTFUL_GRIP)


@kernel
def _is_weak(grip: Array, risk: Array, corrections: Array, wide: Array, last_resort: bool) -> Array:
    """Return which candidates (N,) would not hold. Some are on objects too `wide` for the tool."""
    weak = np.empty(len(grip), np.bool_)
    for n in range(len(weak)):
        far_out = abs(corrections[n, 0]) >= MAX_SLIDE_M  # at an object's end or its corner
        # Only a sure grip counts as blocked, since fingers also land on an object that is too wide.
        needed = max(MIN_GRIP + min(risk[n], MAX_RISK), MIN_FAR_GRIP * far_out)
        weak[n] = grip[n] < needed and not (last_resort and _is_harmless(grip[n], risk[n]))
        weak[n] |= far_out and wide[n]  # the model misjudges a few such corners
    return weak


def with_costly_checks(query: Query, tool: Tool, found: Candidates) -> Candidates:
    """Return the candidates, of which a good one is no longer `allowed` if it would fail those."""
    wanted = query.in_focus.take(query.scene.instances.labels.take(found.pixels))
    (good,) = np.nonzero(wanted & found.allowed & (found.quality > MIN_CHECKED_QUALITY))
    if not len(good):
        return found
    some, allowed = found.take(good), found.allowed.copy()
    allowed[good] = ~np.any([_collides(query, tool, some), *tool.faults(query, some).values()], 0)
    return found._replace(allowed=allowed)


def without_needless_risk(query: Query, found: Candidates, rejections: Rejections) -> Candidates:
    """Return the safe candidates, best first, and the best one of each object that has none."""
    found = found.take(np.argsort(-found.quality, kind="stable"))
    held, safe = query.scene.instances.labels.take(found.pixels), is_safe(found)
    only = (group_ranks(held) == 0) & ~np.isin(held, held[safe])
    return found.take(rejections.record(found.poses, {"blocked": ~safe & ~only}))


def still_passes(query: Query, tool: Tool, found: Candidates) -> Array:
    """Return which grasps of an earlier frame touch nothing, hold something and are wanted."""
    sound = (found.risk <= MAX_HELD_RISK) & (found.grip >= MIN_HELD_GRIP)
    return np.asarray(sound & found.allowed & ~_collides(query, tool, found))


def _collides(query: Query, tool: Tool, found: Candidates) -> Array:
    boxes, points = tool.sweep(found.widths, NOISE_M), occupied_points(query.scene)
    return hits_points(found.poses, boxes, points)


def is_safe(found: Candidates) -> Array:
    """Return which candidates, with the best first, have a low risk or no more than the best."""
    return np.asarray(found.risk <= found.risk[:1].max(initial=LOW_RISK))


def group_ids(found: Candidates, query: Query) -> Array:
    """Return a number (N,) for each candidate's object and side: from above, or from elsewhere."""
    labels = query.scene.instances.labels.take(found.pixels)
    return np.asarray(2 * labels + query.on_axis(found.poses), int)
