"""The `evaluate` command, which measures the accuracy of detectors on labeled frames."""

from json import dumps
from pathlib import Path
from typing import Literal

import tyro

from ..data.dataset import read_dataset
from ..detectors.loading import is_shipped_alias
from ..errors import GraspError
from ..evaluation.failures import write_failure_sheet
from ..evaluation.metrics import evaluate_frames, format_accuracy, summarize_accuracy
from ..settings import DetectorName
from ..training.recipe import SparseRecipe, read_recipe
from ..utils.files import check_writable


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
    failures: Path | None = None,
    protocol: Literal["thesis"] | None = None,
) -> int:
    """Score weights by the rectangle metric, cross-validate a recipe, or run a study.

    Args:
        recipe: A name or a YAML file, as for train, to cross-validate in five folds.
        data: A labeled frame folder. Repeat the flag for more.
        weights: The file to score. With no recipe and no file, shipped weights are scored.
        detector: The detector whose shipped weights are scored. The default is resnet.
        split: Hold out objects or single images. The default is objects for detection, and
            images for recognition.
        epochs: The number of epochs, in place of the recipe's.
        dictionary: How the sparse detector learns its dictionary: odl-0, odl-1, gsvq, nkm, rp or r.
        coder: How the sparse detector encodes patches: lars, mlars, omp, momp, st or natural.
        study: A study of the sparse detector. `recognition` scores one pairing of dictionary and
            coder, `pairings` all 36, and `atoms` each dictionary size. `detection` scores the
            thesis's five pairings. `search` compares the fast search with the exhaustive one.
        full: Run the study on the thesis's whole parameter grids, which takes many times as long.
        folds_dir: Where each fold's results are kept, so that the command can resume.
        device: auto, cpu, cuda or cuda:N.
        json: Print JSON: a study's table, or one line for each folder with its missed frames.
        extra: A labeled frame folder that every fold trains on and none is scored on.
        init: Weights for every fold to start from. They must not have seen the data.
        failures: A .png file in which to draw the worst misses.
        protocol: Run chapter 5 of the thesis at its full settings. It is meant for the whole
            Cornell dataset and a GPU.
    """
    overrides = {"epochs": epochs, "dictionary": dictionary, "coder": coder}
    trains = any(given is not None for given in (recipe, split, study, *overrides.values()))
    trains = trains or bool(extra or init)
    if protocol:
        if trains or weights or detector or failures:
            raise GraspError(
                "--protocol chooses everything itself. "
                "Give it only --data, --folds-dir, --device and --json."
            )
        return _run_protocol(data, folds_dir, device, json)
    if study and (extra or init or failures):
        raise GraspError("--extra, --init and --failures are not for studies. Leave them out.")
    if init and is_shipped_alias(init):
        raise GraspError(
            "folds never start from the shipped weights. Leave out --init, or fine-tune with "
            "`train --init shipped` and score the result on other frames with --weights."
        )
    if failures:
        check_writable(failures, ".png")
    if trains and weights:
        raise GraspError(
            "cross-validation trains its own weights. "
            "Leave out --weights, or the recipe and the flags that belong to it."
        )
    if full and not study:
        raise GraspError("--full belongs to a study. Add --study, or leave it out.")
    default = detector or ("sparse" if study or dictionary or coder else "resnet")
    parsed_recipe = read_recipe(recipe or default, **overrides) if trains else None
    frames = read_dataset(data)
    if not any(frame.rectangles for frame in frames):
        raise GraspError("no frame has a good grasp to compare with. Fill in <name>cpos.txt.")
    if parsed_recipe is None:
        outcomes = evaluate_frames(frames, detector=detector, weights=weights, device=device)
    elif study is None:
        from ..evaluation.cross_validation import CrossValidation  # slow to import

        extra_frames = read_dataset(extra) if extra else []
        folds = CrossValidation(frames, folds_dir, device, extra_frames, init)
        outcomes = folds.evaluate(parsed_recipe, split or "object")
    elif isinstance(parsed_recipe, SparseRecipe):
        from ..evaluation.studies import SparseStudy, format_study_table  # slow to import

        table = getattr(SparseStudy(parsed_recipe, frames, split, full, folds_dir, device), study)()
        print(dumps(table) if json else format_study_table(table))
        return 0
    else:
        raise GraspError(f"the studies are of the sparse detector. Give sparse, not {recipe}.")
    for folder in data:
        if results := [outcome for outcome in outcomes if outcome.frame.folder == folder]:
            summary = summarize_accuracy(folder, results)
            print(dumps(summary) if json else format_accuracy(folder, results))
    if failures:
        write_failure_sheet(outcomes, failures)
    return 0


def _run_protocol(data: list[Path], folds_dir: Path, device: str, json: bool) -> int:
    """Print each table of the thesis's chapter 5 as soon as it is computed."""
    frames = read_dataset(data)
    from ..evaluation.studies import format_study_table
    from ..evaluation.thesis import thesis_tables  # slow to import

    for title, table in thesis_tables(frames, folds_dir, device):
        text = dumps({title: table}) if json else f"{title}\n\n{format_study_table(table)}\n"
        print(text, flush=True)
    return 0
