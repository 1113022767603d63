"""Trains the quality model from nothing: simulate, label, fit, search again, and calibrate."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...detectors.device import choose_device
from ...detectors.weights import QUALITY_FORMAT, Weights, read_weights, write_weights
from ...errors import GraspError
from ...settings import Settings
from ...tools.hand.quality import INPUTS
from ...tools.hand.quality_network import LAYER_SHAPES
from ...utils.arrays import Array
from ...utils.files import check_writable
from ..replay import Replay
from ..scenes import MIN_SCENES
from .network import BATCH_SIZE, fit_network
from .recalibration import recalibrate
from .samples import POSES_PER_SCENE, endless_samples, held_out_samples
from .score_calibration import measure_calibration

# Further scenes for each training scene: labeled ones for the risk, and picked ones for the score.
HELD_OUT_FRACTION, CALIBRATION_FRACTION = 0.05, 0.008


class Stage(NamedTuple):
    """One pass of collecting samples with the model so far, and training it further."""

    fraction: float  # of all scenes
    reuse: float  # how often a sample is learned from
    learning_rate: float


# The first stage's samples are found by their own labels, which makes a model too hopeful.
STAGES = Stage(0.03, 3, 0.02), Stage(0.2, 4, 0.015), Stage(1, 5, 0.008)


def train_quality_model(
    folder: Path, output: Path, scenes: int, workers: int | None, device: str
) -> None:
    """Write a calibrated quality model. A run goes on from what it has left in `folder`."""
    if scenes < MIN_SCENES:
        raise GraspError(f"--scenes is {scenes}. Give at least {MIN_SCENES}.")
    check_writable(output)
    model = None
    for index, stage in enumerate(STAGES):
        start, model = model, folder / f"stage{index}/model{scenes}.safetensors"
        if not model.exists():
            check_writable(checkpoint := model.with_suffix(".pt"))
            weights = fit_stage(stage, scenes, start, workers, device, checkpoint)
            write_weights(model, weights, QUALITY_FORMAT)
    assert model
    start, model = model, folder / f"held_out/model{scenes}.safetensors"
    if not model.exists():
        check_writable(model)
        samples = held_out_samples(start, HELD_OUT_FRACTION * scenes)
        write_weights(
            model, recalibrate(read_weights(start, QUALITY_FORMAT), samples), QUALITY_FORMAT
        )
    count = max(MIN_SCENES, round(CALIBRATION_FRACTION * scenes))
    calibration = measure_calibration(Settings(quality=model, device="cpu"), count, workers)
    trained = read_weights(model, QUALITY_FORMAT)
    write_weights(output, replace(trained, calibration=calibration), QUALITY_FORMAT)


def fit_stage(
    stage: Stage,
    scenes: int,
    start: Path | None,
    workers: int | None,
    device: str,
    checkpoint: Path | None = None,
) -> Weights:
    """Return the model `start`, or a new one, trained on the stage's share of so many scenes."""
    earlier = read_weights(start, QUALITY_FORMAT) if start else None
    scenes = round(stage.fraction * scenes)
    source, samples = partial(endless_samples, start), max(1, scenes) * POSES_PER_SCENE
    replay = Replay(
        source,
        scenes,
        samples,
        stage.reuse,
        min(BATCH_SIZE, samples),
        choose_device(device),
        workers,
    )
    initial, rate = earlier.tensors if earlier else None, stage.learning_rate
    tensors = fit_network(replay.batches, replay.steps, rate, initial, replay.device, checkpoint)
    record = {"scenes": scenes, "samples": samples, "epochs": stage.reuse, "learning_rate": rate}
    return with_stage(earlier, tensors, record)


def with_stage(
    earlier: Weights | None, tensors: dict[str, Array], record: dict[str, Any]
) -> Weights:
    """Return the model with these tensors, and with the `record` of one more stage of training."""
    training = {
        "data": "generated shapes in this package's simulators",
        "stages": [*(earlier.training["stages"] if earlier else []), record],
    }
    return Weights("quality", LAYER_SHAPES, INPUTS, training, tensors)
