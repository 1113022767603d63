"""A folder's outcomes under the rectangle metric, for people and for programs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .metric import STANDARD, STRICT, Outcome


def summary(folder: Path, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    return {
        "folder": str(folder),
        "frames": len(outcomes),
        "top1": sum(outcome.standard for outcome in outcomes) / len(outcomes),
        "top1_strict": sum(outcome.strict for outcome in outcomes) / len(outcomes),
        "missed": sorted(o.frame.files.name for o in outcomes if not o.standard),
    }


def lines(folder: Path, outcomes: Sequence[Outcome]) -> str:
    from scipy.stats import binomtest  # slow to import

    text = [str(folder)]
    for criterion, hits in (
        (STANDARD, sum(outcome.standard for outcome in outcomes)),
        (STRICT, sum(outcome.strict for outcome in outcomes)),
    ):
        low, high = binomtest(hits, len(outcomes)).proportion_ci(method="wilson")
        text.append(
            f"  top-1 at Jaccard {criterion.jaccard:.2f} and {criterion.degrees}°: "
            f"{hits / len(outcomes):.1%} ({hits} of {len(outcomes)}; "
            f"95% interval {low:.1%} to {high:.1%})"
        )
    return "\n".join(text)
