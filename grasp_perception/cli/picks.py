"""The `picks` command."""

import logging
from dataclasses import replace
from json import dumps
from pathlib import Path
from typing import Literal, get_args

import tyro

from ..data.pick_log import PickLog
from ..errors import GraspError
from ..gripper import PANDA
from ..settings import Settings
from ..simulation.conditions import USUAL_CONDITIONS, Conditions
from ..toolset import cups_of, hands_of, load_tools
from ..utils.files import check_writable
from ..utils.processes import parallel_map

logger = logging.getLogger(__name__)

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
    "clicks",
    "scaled",
    "objects",
    "fixtures",
    "views",
    "job",
    "warehouse",
    "fetch",
    "suction",
    "parts",
    "efforts",
]
TRIALS = dict.fromkeys(get_args(Suite), 300) | dict.fromkeys(
    ["bin", "job", "warehouse", "fetch"], 30
)
USUAL_SUITES = list(TRIALS)[: list(TRIALS).index("job")]
BINS_PER_PART = 5
CELL_SUITES = "single", "pile", "bin", "parts"  # which take meshes, conditions and a log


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
    meshes: Path | None = None,
    log: Path | None = None,
    conditions: Conditions = USUAL_CONDITIONS,
) -> int:
    """Try the grasps in physics, on shapes that training never saw.

    Args:
        suites: Single objects, piles of five, bins of twenty, empty scenes, each camera setting,
            grasps of lower rank, packed upright objects, shelves, steeply tilted cameras, the
            faults of real sensors, a chosen object, clicks in piles and bins, depth of a wrong
            scale, a grasp for each object, arms and fixtures, depth alone and two views. Those
            run if none is named, or `parts` if there are meshes. The others are a session that
            empties a bin, one with wide things in it, or fetches a covered object; a cup on single
            objects; bins of one mesh each; and five efforts.
        trials: Scenes in each suite; 300 if unset, 30 bins, and 5 bins of each part.
        seed: The seed of the first scene. The others count up from it.
        baseline: Grasp by plane fit and principal axis, in place of a detector.
        json: Print JSON in place of a table.
        plot: A PNG file for the plot of success against score, or against time for `efforts`.
        animation: A GIF file for one pile being cleared. With no suite named, only this is made.
        workers: How many processes; one a core if unset. They detect on the CPU. With --device
            cuda there is only one if unset, since each takes GPU memory.
        first: Stop each pile and bin after the first attempt.
        meshes: A folder of STL, OBJ or PLY files, whose parts replace the generated shapes.
        log: A folder to add each pick to, as a robot does, for `train quality`.
    """
    if not (tools := load_tools(settings.gripper, settings.max_width)):
        raise GraspError("picking needs a hand or a cup. Give a --gripper other than none.")
    gripper, *more = hands_of(tools).values() or [PANDA]  # which is idle beside a cup alone
    if more or "suction" in suites and len(tools) > len(cups_of(tools)):
        raise GraspError("give one hand at most, and for `suction` none, as in --gripper cup_20.")
    if meshes and not animation:
        suites = suites or ("parts",)
    if "parts" in suites and not meshes:
        raise GraspError("the suite parts needs --meshes. Name a folder of STL, OBJ or PLY files.")
    chosen = suites or ([] if animation else USUAL_SUITES)
    if (meshes or log or conditions != USUAL_CONDITIONS) and not set(chosen) <= set(CELL_SUITES):
        raise GraspError(
            "--meshes, --log and a cell's conditions are only for the suites "
            f"{', '.join(CELL_SUITES)}. Name one of them."
        )
    if "efforts" in suites and (baseline or len(set(suites)) > 1 or settings.effort != 1):
        raise GraspError("the suite efforts runs alone. Leave out --baseline, --effort and others.")
    if baseline:
        _check_baseline(settings)
    if plot and (baseline or set(suites) == {"empty"} or (animation and not suites)):
        raise GraspError("--plot needs scored picks. Name a suite with objects, and no --baseline.")
    for path, ending in ((plot, ".png"), (animation, ".gif")):
        if path:
            check_writable(path, ending)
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
    bench = PickBenchmark(
        settings,
        gripper,
        baseline=baseline,
        first=first,
        conditions=conditions,
        log=PickLog(log) if log else None,
    )
    if meshes:
        from ..simulation.meshes import read_meshes

        bench = replace(bench, families=read_meshes(meshes))
    if animation:
        plots.write_animation(animation, bench, seed)
        if not suites:
            return 0
    rows = []
    scored: dict[str, list[PickAttempt]] = {"top grasps": [], "any rank": [], "faults": []}
    for suite in dict.fromkeys(chosen):
        usual = BINS_PER_PART * len(bench.families) if suite == "parts" else TRIALS[suite]
        seeds = range(seed, seed + (trials or usual))
        outcomes = list(parallel_map(getattr(bench, suite), seeds, workers, suite))
        if suite == "parts":
            rows += report.summarize_parts(outcomes)
        else:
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
    if plot and rows and "efforts" in suites:
        plots.plot_efforts(plot, rows)
    elif plot and curves:
        plots.plot_reliability(plot, curves)
    elif plot:
        logger.warning("%s is not written, since there was no grasp to try", plot)
    return 0


def _check_baseline(settings: Settings) -> None:
    """Refuse settings that the baseline would ignore."""
    changed = settings.model_dump(
        exclude_defaults=True, exclude={"gripper", "max_width", "device", "threads"}
    )
    if flags := [f"--{name.replace('_', '-')}" for name in changed]:
        raise GraspError(f"the baseline takes only a hand. Leave out {', '.join(flags)}.")
