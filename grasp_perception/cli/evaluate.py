"""The `evaluate` command."""

from json import dumps
from pathlib import Path
from typing import Any, Literal

import tyro

from ..data.dataset import read_dataset
from ..errors import GraspError
from ..evaluation.metric import STANDARD, STRICT, Outcome, score_frames
from ..settings import DetectorName
from ..training.recipe import SparseRecipe, read_recipe


def evaluate(
    recipe: tyro.conf.Positional[str | None] = None,
    *,
    data: list[Path],
    weights: Path | None = None,
    detector: DetectorName | None = None,
    split: Literal["object", "image"] | None = None,
    epochs: int | None = None,
    dictionary: str | None = None,
    coder: str | None = None,
    study: Literal["recognition", "pairings", "atoms", "detection", "search"] | None = None,
    full: bool = False,
    folds_dir: Path = Path("output/folds"),
    device: str = "auto",
    json: bool = False,
    extra: tuple[Path, ...] = (),
    init: Path | None = None,
) -> int:
    """Score weights by the rectangle metric, cross-validate a recipe, or run a study.

    Args:
        recipe: resnet, sparse, or a recipe's YAML file, to cross-validate in five folds.
        data: A labelled frame folder. Repeat the flag for more.
        weights: The file to score. With no recipe and no file, shipped weights are scored.
        detector: Whose shipped weights to score; resnet if unset.
        split: Hold out objects or single images. The default is objects for detection, and
            images for recognition.
        epochs: In place of the recipe's.
        dictionary: For sparse: odl-0, odl-1, gsvq, nkm, rp or r.
        coder: For sparse: lars, mlars, omp, momp, st or natural.
        study: For sparse. Recognition by one pairing, by all 36, or by the number of atoms;
            detection by the thesis's five pairings; the fast search against the exhaustive one.
        full: Run the study on the thesis's whole grids, which takes many times as long.
        folds_dir: Where each fold's results are kept, so that the command can resume.
        device: auto, cpu, cuda or cuda:N.
        json: Print JSON: a study's table, or a line a folder with the frames missed.
        extra: A labelled frame folder that every fold trains on and none is scored on.
        init: A resnet's weights for every fold to start from. They must not have seen the data.
    """
    changes = {"epochs": epochs, "dictionary": dictionary, "coder": coder}
    trains = any(given is not None for given in (recipe, split, study, *changes.values()))
    trains = trains or bool(extra or init)
    if study and (extra or init):
        raise GraspError("--extra and --init are not for studies. Leave them out.")
    if trains and weights:
        raise GraspError(
            "cross-validation trains its own weights. "
            "Leave out --weights, or the recipe and the flags that belong to it."
        )
    if full and not study:
        raise GraspError("--full belongs to a study. Add --study, or leave it out.")
    default = detector or ("sparse" if study or dictionary or coder else "resnet")
    chosen = read_recipe(recipe or default, **changes) if trains else None
    frames = read_dataset(data)
    if not any(frame.rectangles for frame in frames):
        raise GraspError("no frame has a good grasp to compare with. Fill in <name>cpos.txt.")
    if chosen is None:
        outcomes = score_frames(frames, detector=detector, weights=weights, device=device)
    elif study is None:
        from ..evaluation.cross_validation import cross_validate  # slow to import

        more = read_dataset(extra) if extra else []
        outcomes = cross_validate(chosen, frames, split or "object", folds_dir, device, more, init)
    elif isinstance(chosen, SparseRecipe):
        from ..evaluation.studies import Study, as_markdown  # slow to import

        table = getattr(Study(chosen, frames, split, full, folds_dir, device), study)()
        print(dumps(table) if json else as_markdown(table))
        return 0
    else:
        raise GraspError(f"the studies are of the sparse detector. Give sparse, not {recipe}.")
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
