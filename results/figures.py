"""A figure with its 95% interval, and the ways to estimate one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats
from typing_extensions import NotRequired, TypedDict


class Figure(TypedDict):
    """A measured value. One that was taken from a release's docs may lack the other fields."""

    value: float
    interval: NotRequired[list[float]]
    count: NotRequired[float]  # of a share's cases
    of: NotRequired[int]  # the number of cases or samples


Figures = dict[str, Figure]  # by the names in `page.SECTIONS`


def share(count: float, of: int) -> Figure:
    """Return `count / of` with its Wilson interval. The count may be a mean over seeds."""
    z = 1.959964
    spread = z * (count * (of - count) / max(of, 1) + z**2 / 4) ** 0.5
    value = count / max(of, 1)
    low, high = ((count + z**2 / 2 + sign * spread) / (of + z**2) for sign in (-1, 1))
    interval = [0.0 if count == 0 else low, 1.0 if count == of else high]
    return {"value": value, "interval": interval, "count": count, "of": of}


def pooled_share(scenes: Sequence[Sequence[bool]]) -> Figure:
    """Return the share of true cases. Those of a scene fail together, which widens the interval."""
    counts = [(sum(scene), len(scene)) for scene in scenes if scene]
    figure = share(sum(count for count, _ in counts), sum(of for _, of in counts))
    if figure["of"] > len(counts):
        bounds = figure["interval"] + resampled(counts, ratio)["interval"]
        figure["interval"] = [min(bounds), max(bounds)]
    return figure


def ratio(pairs: Sequence[tuple[float, float]]) -> float:
    """Return the sum of the first values over the sum of the second."""
    return sum(pair[0] for pair in pairs) / sum(pair[1] for pair in pairs)


def resampled(samples: Sequence[Any], statistic: Callable[[Sequence[Any]], float]) -> Figure:
    """Return a statistic of the samples with its bootstrap interval."""
    draws = np.random.default_rng(0).integers(len(samples), size=(1000, len(samples)))
    values = [statistic([samples[index] for index in draw]) for draw in draws]
    interval = np.quantile(values, [0.025, 0.975]).tolist()
    return {"value": float(statistic(samples)), "interval": interval, "of": len(samples)}


def mean(runs: Sequence[float], most: float = np.inf) -> Figure:
    """Return the mean of two or more runs with Student's interval, kept between 0 and `most`."""
    value, spread = float(np.mean(runs)), stats.t.ppf(0.975, len(runs) - 1) * stats.sem(runs)
    interval = np.clip([value - spread, value + spread], 0, most).tolist()
    return {"value": value, "interval": interval, "of": len(runs)}
