"""The `picks` command."""

import logging
from json import dumps
from pathlib import Path
from typing import Literal, get_args

import tyro

from ..errors import GraspError
from ..gripper import load_gripper
from ..settings import Settings
from ..utils.files import check_writable
from ..utils.processes import parallel_map

log = logging.getLogger(__name__)

Suite = Literal[
    "single",
    "pile",
    "bin",
    "empty",
    "cameras",
    "lower",
    "packed",
    "shelf",
    "tilted",
    "faults",
    "chosen",
    "objects",
    "fixtures",
    "views",
]
TRIALS = dict.fromkeys(get_args(Suite), 300) | {"bin": 30}


def picks(
    suites: tyro.conf.Positional[tuple[Suite, ...]] = (),
    trials: int | None = None,
    seed: int = 0,
    baseline: bool = False,
    json: bool = False,
    plot: Path | None = None,
    animation: Path | None = None,
    workers: int | None = None,
    settings: Settings = Settings(),
    first: bool = False,
) -> int:
    """Try the grasps in physics, on shapes that training never saw.

    Args:
        suites: Single objects, piles of five, bins of twenty, empty scenes, each camera setting,
            grasps of lower rank, packed upright objects, shelves, steeply tilted cameras, the
            faults of real sensors, a chosen object, a grasp for each object, arms and fixtures,
            or depth alone and two views. All of them run if none is named.
        trials: Scenes in each suite; 300 if unset, and 30 bins.
        seed: The seed of the first scene. The others count up from it.
        baseline: Grasp by plane fit and principal axis, in place of a detector.
        json: Print JSON in place of a table.
        plot: A PNG file for the plot of success against score.
        animation: A GIF file for one pile being cleared. With no suite named, only this is made.
        workers: How many processes; one a core if unset. They detect on the CPU. With --device
            cuda there is only one if unset, since each takes GPU memory.
        first: Stop each pile and bin after the first attempt.
    """
    gripper = load_gripper(settings.gripper, settings.max_width)
    if gripper is None:
        raise GraspError("picking needs a hand. Give a --gripper other than none.")
    if seed < 0 or (trials is not None and trials < 1):
        raise GraspError(
            f"--trials is {trials} and --seed {seed}. Give at least 1, and at least 0."
        )
    if baseline:
        _check_baseline(settings)
    if plot and (baseline or set(suites) == {"empty"} or (animation and not suites)):
        raise GraspError("--plot needs scored picks. Name a suite with objects, and no --baseline.")
    for path, ending in ((plot, ".png"), (animation, ".gif")):
        if path:
            if path.suffix.lower() != ending:
                raise GraspError(f"{path}: give a name that ends in {ending}.")
            check_writable(path)
    # This import comes first, because it says what to install if MuJoCo is missing.
    from ..evaluation.picks.attempts import PickAttempt
    from ..evaluation.picks.suites import PickBenchmark

    # isort: split
    from ..evaluation.picks import plots, report

    # A CUDA context in every worker would fill the GPU, and physics takes most of the time.
    if settings.device == "auto":
        settings = settings.model_copy(update={"device": "cpu"})
    elif settings.device != "cpu" and workers is None:
        workers = 1
    bench = PickBenchmark(settings, gripper, baseline=baseline, first=first)
    if animation:
        plots.write_animation(animation, bench, seed)
        if not suites:
            return 0
    rows = []
    scored: dict[str, list[PickAttempt]] = {"top grasps": [], "any rank": [], "faults": []}
    for suite in dict.fromkeys(suites or TRIALS):
        seeds = range(seed, seed + (trials or TRIALS[suite]))
        outcomes = list(parallel_map(getattr(bench, suite), seeds, workers, suite))
        rows += report.summarize_suite(suite, outcomes)
        kind = {"lower": "any rank", "faults": "faults"}.get(suite, "top grasps")
        scored[kind] += [attempt for outcome in outcomes for attempt in outcome.attempts]
    curves = {kind: report.reliability_curve(attempts) for kind, attempts in scored.items()}
    curves = {kind: curve for kind, curve in curves.items() if curve and not baseline}
    collisions = report.confident_collisions(scored["faults"])
    if json:
        print(dumps({"rows": rows, "calibration": curves, "collisions": collisions}))
    else:
        print(report.format_pick_table(rows))
        for kind, curve in curves.items():
            print(f"\nCalibration error of {curve['picks']} picks ({kind}): {curve['error']:.3f}")
        if collisions:
            print(f"\n{report.format_collisions(collisions)}")
    if plot and curves:
        plots.plot_reliability(plot, curves)
    elif plot:
        log.warning("%s is not written, since there was no grasp to try", plot)
    return 0


def _check_baseline(settings: Settings) -> None:
    """Refuse settings that the baseline would ignore."""
    changed = settings.model_dump(
        exclude_defaults=True, exclude={"gripper", "max_width", "device", "threads"}
    )
    if flags := [f"--{name.replace('_', '-')}" for name in changed]:
        raise GraspError(f"the baseline takes only a hand. Leave out {', '.join(flags)}.")
