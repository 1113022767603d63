"""Simulated picks: the suites of `grasp_perception picks`, in chunks of seeds."""

from collections.abc import Sequence
from typing import Any

from grasp_perception.evaluation.picks.attempts import MIN_CONFIDENT_SCORE, PickAttempt, SceneResult
from grasp_perception.evaluation.picks.report import SUCCESSES, calibration_error
from grasp_perception.evaluation.picks.suites import PickBenchmark
from grasp_perception.gripper import PANDA
from grasp_perception.settings import Settings
from grasp_perception.utils.processes import parallel_map

from .figures import Figure, Figures, pooled_share, ratio, resampled
from .run import Run

# In the full and the quick form. A wall hides a view in some scenes, so that about 300 remain.
SCENES = {"bin": (90, 60), "clicks": (140, 90), "objects": (80, 55), "views": (425, 280)}
SCENES["faults"] = 1000, 200  # collisions are rare
SCENES["tilted"] = 1200, 200  # of 300, the chaotic search alone moves a point
SCENES |= dict.fromkeys(["job", "warehouse", "pushes", "fetch"], (90, 20))
USUAL_SCENES = 300, 200
CHUNK_SCENES = dict.fromkeys(["bin", "job", "warehouse", "pushes", "fetch"], 1)
GRIPPERS = dict.fromkeys(["job", "warehouse", "fetch"], "panda+cup_20") | {"suction": "cup_20"}
USUAL_CHUNK_SCENES = 5


def measure(run: Run, suite: str) -> dict[str, Figures]:
    """Return a suite's figures, from seed 0 on."""
    store, scenes = run.store("picks"), run.count(*SCENES.get(suite, USUAL_SCENES), 1)
    step = CHUNK_SCENES.get(suite, USUAL_CHUNK_SCENES)
    seeds = [range(first, min(first + step, scenes)) for first in range(0, scenes, step)]
    chunks = {f"{suite}-{each[0]}-{each[-1]}": (suite, each) for each in seeds}
    missing = {name: chunk for name, chunk in chunks.items() if store.load(name) is None}
    done = parallel_map(run_chunk, [*missing.values()], run.workers, suite)
    for name, results in zip(missing, done, strict=True):
        store.save(name, results)
    saved = (scene for name in chunks for scene in store.load(name))
    results = [SceneResult([PickAttempt(*each) for each in tried], n) for tried, n in saved]
    return {"now": summarize(suite, results)}


def run_chunk(chunk: tuple[str, range]) -> list[Any]:
    """Return a suite's result for each seed. Only bins go on after the first attempt."""
    suite, seeds = chunk
    settings = Settings(device="cpu", gripper=GRIPPERS.get(suite, "panda"))
    bench = PickBenchmark(settings, PANDA, first=suite != "bin")
    return [*map(getattr(bench, suite.replace("pushes", "job")), seeds)]


def summarize(suite: str, scenes: Sequence[SceneResult]) -> Figures:
    """Return the share of successes in each of a suite's rows, and the suite's own figures."""
    tried, figures = [scene.attempts for scene in scenes], {}
    for row in dict.fromkeys(attempt.row for attempts in tried for attempt in attempts):
        right = (*SUCCESSES, "low_score_grasp") if row == "empty, faults" else SUCCESSES
        figures[row] = pooled_share([[a.result in right for a in s if a.row == row] for s in tried])
    row = suite.replace("pushes", "job")
    if any(scene.objects for scene in scenes):
        lifted = [(sum(a.result == "lifted" for a in attempts), n) for attempts, n in scenes]
        figures[f"{row}, cleared"] = pooled_share([[i < k for i in range(n)] for k, n in lifted])
    if f"{row}, emptied" in figures:
        actions = [
            [a.result == "collision" for a in s if a.row == f"{row}, actions"] for s in tried
        ]
        figures[f"{row}, collisions"] = pooled_share(actions)
        efforts = [(len(each), count) for each, (count, _) in zip(actions, lifted, strict=True)]
        figures[f"{row}, effort"] = resampled(efforts, ratio)
    if suite == "suction" and (scored := [s for s in tried if s and s[0].score]):
        figures["suction, calibration"] = _calibration_error(scored)
    if suite == "faults":
        confident = [[a for a in s if (a.score or 0) >= MIN_CONFIDENT_SCORE] for s in tried]
        collisions = [[a.result == "collision" for a in scene] for scene in confident]
        figures["faults, answered"] = pooled_share([[bool(scene)] for scene in tried])
        figures["faults, collisions"] = pooled_share(collisions)
        if any(tried):
            figures["faults, calibration"] = _calibration_error([*filter(None, tried)])
    return figures


def _calibration_error(scenes: Sequence[Sequence[PickAttempt]]) -> Figure:
    figure = resampled(scenes, lambda some: calibration_error([a for s in some for a in s]))
    figure["of"] = sum(map(len, scenes))
    return figure
