"""Which of a search's candidates become grasps: their ranking, and the checks that they pass."""

import numpy as np

from ..settings import Settings
from ..tools.contract import MAX_SLIDE_M, Candidates, Rejections, Tool
from ..tools.query import Query
from ..utils.arrays import Array, group_ranks
from .collision import NOISE_M, hits_points, occupied_points
from .limits import carries_other, violations
from .selection import HYSTERESIS, find_duplicates, share_out

LOW_RISK, MAX_RISK = 0.025, 0.3  # more than a low risk is taken only if nothing is safer
MIN_GRIP = 0.6  # and the risk on top of it
MIN_FAR_GRIP = 0.7  # far from the center of mass, where a doubtful grip slips
MIN_DOUBTFUL_GRIP, MAX_DOUBTFUL_RISK = 0.35, 0.06  # of a last resort: a miss does no harm
MIN_SURENESS = 0.6  # that it holds the object which was clicked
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
    centered = np.abs(found.corrections[:, :2]).max(axis=1) < MAX_STRAIGHT_OFFSET_M
    straight = centered & (found.poses.approach @ axis > 1 - 1e-6)
    ranks, risk = found.quality + STRAIGHT_BONUS * straight, found.risk
    if followed:
        ranks, risk = _with_hysteresis(found, ranks, np.arange(len(ranks)) < followed)
    return found._replace(risk=risk).take(np.argsort(-ranks, kind="stable"))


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
    scene = query.scene
    labels = scene.instances.labels

    def without(**failures: Array) -> Candidates:
        return found.take(rejections.record(found.poses, failures))

    # Only a sure grip counts as blocked, since fingers also land on an object that is too wide.
    needed = np.maximum(MIN_GRIP + found.risk.clip(max=MAX_RISK), MIN_FAR_GRIP * _is_far_out(found))
    needed = needed * ~_is_harmless(found, query)
    found = without(**{tool.weak_step: (found.grip < needed) | _is_at_a_corner(found, query, tool)})
    if not len(found.pixels):
        return found
    failures = violations(query, tool, found)
    failures["blocked"] = found.blocked | (found.risk > MAX_RISK)
    failures["other_object"] = query.choice.sureness_at(found.pixels) < MIN_SURENESS
    if not query.choice.explicit:
        loose = found.loose * scene.instances.loose[labels.take(found.pixels)]
        failures["not_loose"] |= loose < MIN_LOOSE
    low = (found.quality < settings.min_score) & ~_is_harmless(found, query)
    found = without(**failures, low_score=low)
    if not len(found.pixels):
        return found
    failures = {"other_object": np.zeros(len(found.pixels), bool)} | tool.faults(query, found)
    if query.choice.explicit or not query.last_resort:
        failures["other_object"] |= carries_other(query.choice, labels.take(found.pixels))
    found = without(**failures)
    found = without(duplicate=find_duplicates(found.poses, objects_and_sides(found, query)))

    groups = objects_and_sides(found, query)
    enough = max(2 * settings.max_grasps, 2 * len(set(groups.tolist())))
    spare = _is_far_out(found) & (group_ranks(groups) >= 3)
    found = without(surplus=spare | ~share_out(groups, enough))
    return without(blocked=_collides(query, tool, found), not_loose=_is_astray(found, query))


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


def _is_harmless(found: Candidates, query: Query) -> Array:
    """Return which candidates a last resort may take, however doubtful their grip is."""
    harmless = (found.risk < MAX_DOUBTFUL_RISK) & (found.grip > MIN_DOUBTFUL_GRIP)
    return np.asarray(query.last_resort & harmless)


def _collides(query: Query, tool: Tool, found: Candidates) -> Array:
    boxes, points = tool.sweep(found.widths, NOISE_M), occupied_points(query.scene)
    return hits_points(found.poses, boxes, points)


def is_safe(found: Candidates) -> Array:
    """Return which candidates, with the best first, have a low risk or no more than the best."""
    return np.asarray(found.risk <= found.risk[:1].max(initial=LOW_RISK))


def objects_and_sides(found: Candidates, query: Query) -> Array:
    """Return a number (N,) for each candidate's object and side: from above, or from elsewhere."""
    labels = query.scene.instances.labels.take(found.pixels)
    return np.asarray(2 * labels + query.on_axis(found.poses))


def _is_astray(found: Candidates, query: Query) -> Array:
    """Return which candidates are far from most of their object: on false points in the air."""
    instances = query.scene.instances
    labels = instances.labels.take(found.pixels)
    reach = MAX_DEVIATIONS * instances.deviations[labels] + MAX_OUTSIDE_M
    return np.asarray((np.abs(found.positions - instances.centers[labels]) > reach).any(axis=1))


def _is_at_a_corner(found: Candidates, query: Query, tool: Tool) -> Array:
    """Return which are far out on a thing too wide for the tool. The model misjudges a few."""
    instances = query.scene.instances
    suspect = _is_far_out(found) & (found.grip > MIN_DOUBTFUL_GRIP)
    labels = np.where(suspect, instances.labels.take(found.pixels), 0)
    return (instances.widths > tool.max_width)[labels] if labels.any() else labels > 0


def _is_far_out(found: Candidates) -> Array:
    """Return which candidates hold an object at its end or its corner, which is a last resort."""
    return np.asarray(np.abs(found.corrections[:, 0]) >= MAX_SLIDE_M)
