"""Success rates, confidence intervals and calibration of the pick benchmark's attempts."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import binomtest

from ...utils.arrays import Array
from ..speed import median_and_slow
from .attempts import MIN_CONFIDENT_SCORE, PickAttempt, SceneResult

SUCCESSES = (
    "lifted",
    "pushed",
    "nothing",
    "found",
)  # an action; no grasp where none is right; a grasp
SCORE_BINS = 10  # of the reliability plot, equally wide


def summarize_suite(suite: str, outcomes: Sequence[SceneResult]) -> list[dict[str, Any]]:
    """Return a row for each kind of attempt, and one for objects cleared if that was the task."""
    attempts = [attempt for outcome in outcomes for attempt in outcome.attempts]
    rows = []
    for name in dict.fromkeys(attempt.row for attempt in attempts):
        results = Counter(attempt.result for attempt in attempts if attempt.row == name)
        total, successes = results.total(), sum(results.pop(each, 0) for each in SUCCESSES)
        rows.append(_rate(name, successes, total) | {"failures": dict(results.most_common())})
        if times := [each.seconds for each in attempts if each.row == name and each.seconds]:
            rows[-1]["seconds"] = median_and_slow(times)
    if objects := sum(outcome.objects for outcome in outcomes):
        fractions = np.array([_lifted(outcome.attempts) / outcome.objects for outcome in outcomes])
        # The objects of a scene fail together, so whole scenes are resampled.
        means = np.random.default_rng(0).choice(fractions, (2000, len(fractions))).mean(axis=1)
        row = _rate(f"{suite}, cleared", _lifted(attempts), objects)
        # A few scenes may agree by chance, so it is never narrower than for independent objects.
        bounds = [*np.quantile(means, [0.025, 0.975]).tolist(), *row["interval"]]
        rows.append(row | {"interval": [min(bounds), max(bounds)], "failures": {}})
    return rows


def summarize_parts(outcomes: Sequence[SceneResult]) -> list[dict[str, Any]]:
    """Return the rows of `summarize_suite` for each part's bins, and then for all bins."""
    bins: dict[str, list[SceneResult]] = {}
    for outcome in (each for each in outcomes if each.attempts):
        bins.setdefault(outcome.attempts[0].row, []).append(outcome)
    bins["all parts"] = [
        each._replace(attempts=[attempt._replace(row="all parts") for attempt in each.attempts])
        for own in bins.values()
        for each in own
    ]
    return [row for name, own in bins.items() for row in summarize_suite(name, own)]


def reliability_curve(attempts: Sequence[PickAttempt]) -> dict[str, Any]:
    """Return success rates by score and the expected calibration error, or nothing if no picks."""
    bins = [
        _rate("", int(group[:, 1].sum()), len(group)) | {"score": group[:, 0].mean()}
        for group in _by_score(attempts)
    ]
    picks = sum(each["of"] for each in bins)
    return {"error": calibration_error(attempts), "picks": picks, "bins": bins} if bins else {}


def calibration_error(attempts: Sequence[PickAttempt]) -> float:
    """Return the expected calibration error of the attempts that have a score."""
    groups = _by_score(attempts)
    return float(sum(abs(np.subtract(*g.sum(axis=0))) for g in groups) / sum(map(len, groups)))


def confident_collisions(attempts: Sequence[PickAttempt]) -> dict[str, Any]:
    """Return the rate of collisions among confident grasps, or nothing if there are none."""
    results = [each.result for each in attempts if (each.score or 0) >= MIN_CONFIDENT_SCORE]
    name = f"grasps that score {MIN_CONFIDENT_SCORE} or more"
    return _rate(name, results.count("collision"), len(results)) if results else {}


def format_collisions(collisions: dict[str, Any]) -> str:
    """Return the result of `confident_collisions` as a line of text."""
    return (
        "Collisions of {name} (faults): {rate:.1%} ({count} of {of}), "
        "95% interval {interval[0]:.1%} to {interval[1]:.1%}"
    ).format(**collisions)


def format_pick_table(rows: Sequence[dict[str, Any]]) -> str:
    """Return the rows of `summarize_suite` as a Markdown table."""
    lines = ["| | Success | 95% interval | Failures |", "| --- | --- | --- | --- |"]
    for row in rows:
        (low, high), causes = row["interval"], row["failures"].items()
        name = row["name"]
        if "seconds" in row:
            name += ", {:.0f} ms, 95% within {:.0f} ms".format(*np.multiply(row["seconds"], 1000))
        lines.append(
            f"| {name} | {row['rate']:.1%} ({row['count']} of {row['of']}) "
            f"| {low:.1%} to {high:.1%} | {', '.join(f'{n} {cause}' for cause, n in causes)} |"
        )
    return "\n".join(lines)


def _rate(name: str, count: int, total: int) -> dict[str, Any]:
    """Return a row with the rate `count / total` and its 95% Wilson interval."""
    interval = list(map(float, binomtest(count, total).proportion_ci(method="wilson")))
    return {"name": name, "count": count, "of": total, "rate": count / total, "interval": interval}


def _lifted(attempts: Sequence[PickAttempt]) -> int:
    return sum(attempt.result == "lifted" for attempt in attempts)


def _by_score(attempts: Sequence[PickAttempt]) -> list[Array]:
    """Return the scores and successes (N, 2) in each bin of score that has any."""
    pairs = [(a.score, a.result == "lifted") for a in attempts if a.score is not None]
    scored = np.array(pairs).reshape(-1, 2)
    indices = np.minimum(scored[:, 0] * SCORE_BINS, SCORE_BINS - 1).astype(int)
    return [scored[indices == index] for index in np.unique(indices)]
