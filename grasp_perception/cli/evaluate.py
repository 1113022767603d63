"""The `evaluate` command."""

from json import dumps
from pathlib import Path
from typing import Any, Literal

import tyro

from ..data.dataset import read_dataset
from ..errors import GraspError
from ..evaluation.metric import STANDARD, STRICT, Outcome, score_frames
from ..training.recipe import read_recipe


def evaluate(
    recipe: tyro.conf.Positional[str | None] = None,
    *,
    data: list[Path],
    weights: Path | None = None,
    split: Literal["object", "image"] | None = None,
    epochs: int | None = None,
    folds_dir: Path = Path("output/folds"),
    device: str = "auto",
    json: bool = False,
) -> int:
    """Score weights by the rectangle metric, or cross-validate a recipe.

    Args:
        recipe: resnet, or a recipe's YAML file, to cross-validate in five folds.
        data: A labelled frame folder. Repeat the flag for more.
        weights: The file to score. With no recipe and no file, the shipped weights are scored.
        split: Cross-validate with objects (the default) or single images held out.
        epochs: In place of the recipe's.
        folds_dir: Where each fold's weights are kept, so that the command can resume.
        device: auto, cpu, cuda or cuda:N.
        json: Print one line of JSON a folder, with the names of the frames missed.
    """
    cross_validating = bool(recipe or split or epochs is not None)
    if cross_validating and weights:
        raise GraspError(
            "cross-validation trains its own weights. "
            "Leave out --weights, or the recipe, --split and --epochs."
        )
    frames = read_dataset(data)
    if not any(frame.rectangles for frame in frames):
        raise GraspError("no frame has a good grasp to compare with. Fill in <name>cpos.txt.")
    if cross_validating:
        chosen = read_recipe(recipe or "resnet", epochs=epochs)
        from ..evaluation.cross_validation import cross_validate  # slow to import

        outcomes = cross_validate(chosen, frames, split or "object", folds_dir, device)
    else:
        outcomes = score_frames(frames, weights, device)
    for folder in data:
        if own := [outcome for outcome in outcomes if outcome.frame.folder == folder]:
            print(dumps(_summary(folder, own)) if json else _lines(folder, own))
    return 0


def _summary(folder: Path, outcomes: list[Outcome]) -> dict[str, Any]:
    return {
        "folder": str(folder),
        "frames": len(outcomes),
        "top1": sum(outcome.standard for outcome in outcomes) / len(outcomes),
        "top1_strict": sum(outcome.strict for outcome in outcomes) / len(outcomes),
        "missed": sorted(o.frame.files.name for o in outcomes if not o.standard),
    }


def _lines(folder: Path, outcomes: list[Outcome]) -> str:
    from scipy.stats import binomtest  # slow to import

    lines = [str(folder)]
    for criterion, hits in (
        (STANDARD, sum(outcome.standard for outcome in outcomes)),
        (STRICT, sum(outcome.strict for outcome in outcomes)),
    ):
        low, high = binomtest(hits, len(outcomes)).proportion_ci(method="wilson")
        lines.append(
            f"  top-1 at Jaccard {criterion.jaccard:.2f} and {criterion.degrees}°: "
            f"{hits / len(outcomes):.1%} ({hits} of {len(outcomes)}; "
            f"95% interval {low:.1%} to {high:.1%})"
        )
    return "\n".join(lines)
