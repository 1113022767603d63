"""Fine-tunes the quality model on simulated bins of a user's parts."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ...detectors.weights import QUALITY_FORMAT, Weights, read_weights
from ...gripper import Gripper
from ...simulation.conditions import Conditions
from ...simulation.meshes import MeshFamily
from ...tools.hand.quality import EXPORT, QualityModel
from ...tools.hand.quality_network import RecalibratedNetwork
from ...utils.arrays import Array
from ..scenes import simulate_scenes
from ..store import read_field, store_by_seed
from .comparison import Comparison
from .network import export
from .samples import FEATURE_SCALE, LABEL_SCALE, label_scene
from .trainer import Stage, fit_stage

STAGE = Stage(fraction=0.9, epochs=3, learning_rate=0.003)  # the other scenes are held out
RANGE_SCENES = 50  # whose samples set the ranges of int8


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
    samples = folder / f"samples-{_digest(start.read_bytes(), repr(gripper).encode())}"
    seeds = simulate_scenes(folder / "scenes", scenes, workers, parts, conditions)
    label = partial(label_scene, folder / "scenes", 0, start, gripper=gripper)
    files = store_by_seed(label, samples, seeds, workers, "labeling")
    split = min(math.floor(STAGE.fraction * len(files)), len(files) - 4)
    tuned = fit_stage(STAGE, files[:split], start)
    if (kept := earlier.tensors.get("recalibration")) is not None:  # it took far more scenes to fit
        tensors = {**tuned.tensors, "recalibration": kept}
        features = read_field(files[:split][:RANGE_SCENES], "features")
        tensors[EXPORT] = export(RecalibratedNetwork.of(tensors), features)
        tuned = replace(tuned, tensors=tensors)
    training = {**tuned.training, "meshes": [part.name for part in parts]}
    tuned = replace(tuned, training=training, calibration=earlier.calibration)
    return tuned, _compare(earlier, tuned, files[split:])


def _compare(before: Weights, after: Weights, files: Sequence[Path]) -> Comparison:
    """Return how well two models tell, for the poses in the files, which variants hold."""
    features = np.ascontiguousarray(read_field(files, "features").T / np.float32(FEATURE_SCALE))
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
