"""Fine-tunes the quality model on simulated bins of a user's parts."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ...detectors.weights import QUALITY_FORMAT, Weights, read_weights
from ...gripper import Gripper
from ...simulation.conditions import Conditions
from ...simulation.meshes import MeshFamily
from ...tools.hand.quality import QualityModel
from ...tools.hand.recalibration import RECALIBRATION
from ...utils.arrays import Array
from ..scenes import simulate_scenes
from ..store import read_field, store_by_seed
from . import network
from .comparison import Comparison
from .samples import LABEL_SCALE, Samples, label_scene, read_samples
from .trainer import with_stage

TRAINED_FRACTION = 0.9  # the other scenes are held out
EPOCHS, LEARNING_RATE = 2, 0.003


def adapt_to_meshes(
    folder: Path,
    parts: Sequence[MeshFamily],
    start: Path,
    gripper: Gripper,
    conditions: Conditions,
    scenes: int,
    workers: int | None,
) -> tuple[Weights, Comparison]:
    """Return the model `start` trained further on the parts, and its figures on held-out scenes.

    The scenes and samples are kept in `folder`, under names that depend on all that shapes them.
    """
    earlier = read_weights(start, QUALITY_FORMAT)
    corners = [piece.size.tobytes() for part in parts for piece in part.pieces]
    folder /= f"parts-{_digest(*corners, repr(conditions).encode())}"
    samples = folder / f"poses-{_digest(start.read_bytes(), repr(gripper).encode())}"
    seeds = simulate_scenes(folder / "scenes", scenes, workers, parts, conditions)
    label = partial(label_scene, folder / "scenes", start, gripper)
    files = store_by_seed(label, samples, seeds, workers, "labeling")
    split = min(math.floor(TRAINED_FRACTION * len(files)), len(files) - 4)
    tuned = fit_samples(read_samples(files[:split]), EPOCHS, LEARNING_RATE, earlier, split)
    if (kept := earlier.tensors.get(RECALIBRATION)) is not None:  # it took far more scenes to fit
        tuned = replace(tuned, tensors={**tuned.tensors, RECALIBRATION: kept})
    training = {**tuned.training, "meshes": [part.name for part in parts]}
    tuned = replace(tuned, training=training, calibration=earlier.calibration)
    return tuned, _compare(earlier, tuned, files[split:])


def fit_samples(
    samples: Samples, epochs: int, learning_rate: float, start: Weights | None, scenes: int
) -> Weights:
    """Return the model `start`, or a new one, trained on the samples of so many scenes."""
    fields, count = list(map(torch.from_numpy, samples)), len(samples.labels)
    random = torch.Generator().manual_seed(0)
    order = torch.cat([torch.randperm(count, generator=random) for _ in range(epochs)])
    rows = torch.split(order, network.BATCH_SIZE)

    def batches(first: int) -> Iterator[list[torch.Tensor]]:
        return ([field[each] for field in fields] for each in rows[first:])

    tensors = network.fit_network(
        batches, len(rows), learning_rate, start.tensors if start else None
    )
    record = {"scenes": scenes, "samples": count, "epochs": epochs, "learning_rate": learning_rate}
    return with_stage(start, tensors, record)


def _compare(before: Weights, after: Weights, files: Sequence[Path]) -> Comparison:
    """Return how well two models tell, for the poses in the files, which variants hold."""
    features = read_field(files, "features")
    free, grip, _ = np.split(read_field(files, "labels")[:, :-1] / LABEL_SCALE, 3, axis=1)
    truth, losses, chosen = free * grip, list[Array](), list[Array]()
    for weights in (before, after):
        prediction = QualityModel(weights)(features)
        chance = (prediction.free * prediction.grip).clip(0.001, 0.999)
        losses.append(-(truth * np.log(chance) + (1 - truth) * np.log(1 - chance)).mean(axis=1))
        chosen.append(truth[np.arange(len(truth)), prediction.quality.argmax(axis=1)])
    sizes = [len(read_field([file], "corrections")) for file in files]
    return Comparison(
        f"{len(truth)} poses in {len(files)} held-out scenes",
        {"Log loss": np.array(losses), "The chosen variant holds": np.array(chosen)},
        np.repeat(np.arange(len(files)), sizes),
    )


def _digest(*contents: bytes) -> str:
    return hashlib.sha256(b"".join(contents)).hexdigest()[:8]
