"""Score calibration: a logistic curve, fitted to simulated picks of the pipeline's own grasps."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...detectors.weights import ScoreCalibration, read_weights, write_weights
from ...errors import GraspError
from ...gripper import PANDA
from ...pipeline import GraspPipeline
from ...settings import Settings
from ...simulation.physics.appearance import randomize_appearance
from ...simulation.physics.picking import simulate_pick
from ...simulation.physics.randomization import (
    RandomStream,
    random_quality_camera_setup,
    random_quality_world,
)
from ...simulation.physics.rendering import Renderer
from ...toolset import cups_of, load_tools
from ...utils.processes import parallel_map
from .curve import MIN_PICKS, fit_score_calibration

VIEWS, RANKS = 2, 4  # of each scene; and in each view, the best grasp and random others
MIN_SCORE = 0.1  # the curve needs doubtful grasps too


def calibrate_scores(weights: Path, output: Path, scenes: int, workers: int | None) -> None:
    """Write a copy of a detector's weights whose scores are the chance of a simulated pick."""
    model = read_weights(weights)
    with TemporaryDirectory() as folder:
        neutral = Path(folder) / weights.name
        curve = ScoreCalibration.logistic(1, 0).model_dump()
        write_weights(neutral, replace(model, calibration={"curve": curve}))
        record = measure_calibration(Settings(weights=neutral, device="cpu"), scenes, workers)
    write_weights(output, replace(model, calibration=record))


def measure_calibration(settings: Settings, scenes: int, workers: int | None) -> dict[str, Any]:
    """Return the `calibration` section of a weights file, from picks with these settings."""
    batches = parallel_map(partial(try_grasps, settings), range(scenes), workers, "picking")
    picks = [pick for batch in batches for pick in batch]
    if len(picks) < MIN_PICKS:
        raise GraspError(
            f"there were only {len(picks)} grasps to try, and {MIN_PICKS} are needed. "
            "Raise --scenes, or train for longer."
        )
    curve = fit_score_calibration(*np.transpose(picks))
    return {"curve": curve.model_dump(), "scenes": scenes, "picks": len(picks)}


def try_grasps(settings: Settings, seed: int) -> list[tuple[float, bool]]:
    """Return the score of some grasps of any rank in one scene, and whether each lifted."""
    random = RandomStream.SCORE_CALIBRATION.generator(seed)
    cups = cups_of(load_tools(settings.gripper))
    world, views, picks = random_quality_world(random, PANDA, cups), [], []
    with Renderer(world) as renderer:
        for _ in range(VIEWS):
            randomize_appearance(world.model, random)
            setup = replace(
                random_quality_camera_setup(random, world.layout),
                sensor="structured" if random.random() < 0.5 else "stereo",
                faults=random.random() < 0.5,
            )
            with suppress(GraspError):  # a level camera may see little but the far floor
                views.append(renderer.render(setup, random))
    for view in views:
        grasps = _pipeline(settings).detect(view.frame)
        others = [grasps[1 + index] for index in random.permutation(len(grasps[1:]))]
        for grasp in [*grasps[:1], *others][:RANKS]:
            target = view.grasp_in_world(grasp)
            with world.restoring_state():
                picks.append((grasp.score, simulate_pick(world, target).result == "lifted"))
    return picks


@cache
def _pipeline(settings: Settings) -> GraspPipeline:
    return GraspPipeline(**settings.model_dump() | {"min_score": MIN_SCORE})
