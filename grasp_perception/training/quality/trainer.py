"""Trains the quality model from nothing: simulate, label, fit, search again, and calibrate."""

import math
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from ...detectors.weights import QUALITY_FORMAT, Weights, read_weights, write_weights
from ...settings import Settings
from ...tools.hand.quality import INPUTS
from ...tools.hand.quality_network import LAYER_SHAPES
from ...utils.files import check_writable
from ..scenes import MIN_SCENES, simulate_scene, simulate_scenes
from ..store import store_by_seed
from .network import fit_network
from .recalibration import recalibrate
from .samples import label_scene, read_samples
from .score_calibration import measure_calibration

# Further scenes for each training scene: labeled ones for the risk, and picked ones for the score.
HELD_OUT_FRACTION, CALIBRATION_FRACTION = 0.25, 0.06


class Stage(NamedTuple):
    """One pass of collecting samples with the model so far, and training it further."""

    fraction: float  # of all scenes; each stage goes on where the last one ended
    epochs: float
    learning_rate: float


# The first stage's samples are found by their own labels, which makes a model too hopeful. So
# later stages train on all samples but those.
STAGES = (
    Stage(0.07, 3, 0.02),
    Stage(0.25, 2.5, 0.02),
    Stage(0.51, 1.6, 0.015),
    Stage(0.36, 2.4, 0.012),
)


def train_quality_model(folder: Path, output: Path, scenes: int, workers: int | None) -> None:
    """Write a calibrated quality model. Whatever `folder` holds from an earlier run is reused."""
    check_writable(output)
    all_seeds = simulate_scenes(folder / "scenes", scenes, workers)
    endless = cycle(all_seeds)
    model, files = None, list[Path]()
    for index, stage in enumerate(STAGES):
        seeds = list(islice(endless, math.ceil(stage.fraction * len(all_seeds))))
        samples = folder / f"stage{index}"
        label = partial(label_scene, folder / "scenes", index, model)
        labeled = store_by_seed(label, samples, seeds, workers, "labeling")
        files = (files if index > 1 else []) + labeled
        start, model = model, samples / f"model{scenes}.safetensors"
        if not model.exists():
            write_weights(model, fit_stage(stage, files, start), QUALITY_FORMAT)
    assert model
    start, model = model, folder / f"held_out/model{scenes}.safetensors"
    if not model.exists():
        seeds = list(range(scenes, scenes + math.ceil(HELD_OUT_FRACTION * scenes)))
        write_weights(model, _recalibrated(start, folder, seeds, workers), QUALITY_FORMAT)
    settings = Settings(quality=model, device="cpu")
    count = max(MIN_SCENES, round(CALIBRATION_FRACTION * scenes))
    calibration = measure_calibration(settings, count, workers)
    trained = read_weights(model, QUALITY_FORMAT)
    write_weights(output, replace(trained, calibration=calibration), QUALITY_FORMAT)


def _recalibrated(model: Path, folder: Path, seeds: list[int], workers: int | None) -> Weights:
    """Return the model with its risk corrected on the scenes of these seeds, which it never saw."""
    store_by_seed(simulate_scene, folder / "scenes", seeds, workers, "simulating")
    label = partial(label_scene, folder / "scenes", len(STAGES), model)
    samples = read_samples(store_by_seed(label, folder / "held_out", seeds, workers, "labeling"))
    weights = read_weights(model, QUALITY_FORMAT)
    record = {"recalibration": {"scenes": len(seeds), "samples": len(samples.features)}}
    tensors = recalibrate(weights.tensors, samples)
    return replace(weights, tensors=tensors, training={**weights.training, **record})


def fit_stage(stage: Stage, files: list[Path], start: Path | None) -> Weights:
    """Return the model that is trained on the files' samples, with the record of its training."""
    earlier = read_weights(start, QUALITY_FORMAT) if start else None
    samples = read_samples(files)
    initial = earlier.tensors if earlier else None
    tensors = fit_network(samples, stage.epochs, stage.learning_rate, initial)
    record = {
        "scenes": len({file.name for file in files}),
        "samples": len(samples.features),
        "epochs": stage.epochs,
        "learning_rate": stage.learning_rate,
    }
    training = {
        "data": "generated shapes in this package's simulator",
        "stages": [*(earlier.training["stages"] if earlier else []), record],
    }
    return Weights("quality", LAYER_SHAPES, INPUTS, training, tensors)
