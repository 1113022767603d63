"""Training samples for the quality model: every pose that a search tries, with its true label."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ...detectors.contract import Detector
from ...detectors.loading import load_detector
from ...detectors.proposals import propose
from ...detectors.segmenter import Segmenter
from ...errors import GraspError
from ...geometry.poses import Poses
from ...geometry.transforms import transform_points
from ...gripper import PANDA, ROBOTIQ_2F85, ROBOTIQ_2F140, Gripper
from ...planning.search import search
from ...scene.choice import Choice, choose
from ...scene.scene import Scene, build_scene
from ...settings import Settings
from ...simulation.physics.surfaces import Solids, sample_surface
from ...tools.contract import Rejections
from ...tools.hand.features import FEATURES, grasp_features
from ...tools.hand.hand import Hand
from ...tools.hand.prediction import CORRECTION_UNITS, VARIANTS, Prediction
from ...tools.hand.quality import QualityModel, load_quality_model
from ...tools.query import Query
from ...utils.arrays import Array
from ..scenes import ExactView, random_crop, random_frame, read_scene
from ..store import read_field
from .labels import label_poses

SEEDS, EFFORT = 160, 1.4  # more successors than in detection, since most first poses teach little
POSE_ERROR_M = 0.002  # the largest deviation along each axis
FEATURE_SCALE, LABEL_SCALE = 127, 255  # samples are stored as bytes


class Samples(NamedTuple):
    """N labelled poses, as they are stored."""

    features: Array  # (N, FEATURES) int8
    labels: Array  # (N, 3 * variants + 1) uint8: free, grip, preference and loose
    corrections: Array  # (N, 3) float16 in CORRECTION_UNITS, or NaN


_NO_SAMPLES = Samples(
    np.zeros((0, FEATURES), np.int8),
    np.zeros((0, 3 * len(VARIANTS) + 1), np.uint8),
    np.zeros((0, 3), np.float16),
)


def label_scene(
    scenes: Path, stage: int, model: Path | None, seed: int, gripper: Gripper | None = None
) -> dict[str, Array]:
    """Return the fields of the `Samples` that a search of every view of a stored scene gives.

    The search is led by `model`, so that the next model learns from this one's mistakes. With no
    model yet, the labels lead it. Each `stage` draws other sensor faults and other hands,
    unless there is a `gripper`.
    """
    random = np.random.default_rng([stage, seed])
    solids, views = _resized(*read_scene(scenes, seed), random.lognormal(0, 0.1))
    surface, batches = sample_surface(solids, random), [_NO_SAMPLES]
    guide = load_quality_model(model) if model else None
    for whole, other in zip(views, [*views[1:], views[0]], strict=True):
        view = random_crop(whole, 360, 480, random) if random.random() < 0.2 else whole
        try:
            frame = random_frame(view, random)
            two = frame.pose is not None and random.random() < 0.2
            others = [random_frame(other, random, posed=True)] if two else []
        except GraspError:  # a level camera may see little but the far floor
            continue
        if random.random() < 0.1:  # as from a user's own segmenter
            frame = replace(frame, instances=view.image.bodies)
        if scene := build_scene(frame, _models()[1], others):
            choice, target = _random_choice(scene, view.image.bodies, random)
            label = partial(label_poses, solids, surface, target)
            hand = gripper or random_gripper(random)
            reached = view.pose.copy()  # a hand lands a little off, so a margin must pay
            reached[:3, 3] += random.normal(0, POSE_ERROR_M * random.random(), 3)
            batches += _search(choice, reached, label, guide, hand, random)
    return Samples(*map(np.concatenate, zip(*batches, strict=True)))._asdict()


def read_samples(files: Sequence[Path]) -> Samples:
    """Return all samples in files of what `label_scene` returned."""
    return Samples(*(read_field(files, name) for name in Samples._fields))


def random_gripper(random: Generator) -> Gripper:
    """Return a preset, or now and then a hand of random dimensions."""
    preset = (PANDA, ROBOTIQ_2F85, ROBOTIQ_2F140)[random.choice(3, p=[0.74, 0.13, 0.13])]
    if random.random() < 0.82:
        return preset
    sizes = {name: size * random.lognormal(0, 0.25) for name, size in preset.dimensions.items()}
    sizes["max_opening"] = random.uniform(0.03, 0.17)
    knuckle = sizes["knuckle_thickness"] = max(
        sizes["knuckle_thickness"], sizes["finger_thickness"]
    )
    sizes["palm_distance"] = max(sizes["palm_distance"], 1.2 * sizes["tip_reach"])
    sizes["palm_length"] = min(0.4, max(sizes["palm_length"], sizes["max_opening"] + 2 * knuckle))
    return Gripper.model_validate(sizes)


def _resized(
    solids: Solids, views: list[ExactView], scale: float
) -> tuple[Solids, list[ExactView]]:
    """Return the scene scaled about the origin. With the cameras scaled too, it looks the same."""
    for view in views:
        view.image.depth[:] *= scale
        view.pose[:3, 3] *= scale
    return solids._replace(vertices=solids.vertices * scale, centres=solids.centres * scale), views


def _random_choice(scene: Scene, bodies: Array, random: Generator) -> tuple[Choice, int]:
    """Return a choice as users make it, and the body that it means, or 0 if it may mean any."""
    if random.random() > 0.25 or not bodies.any():
        return choose(scene), 0
    body = int(random.choice(np.flatnonzero(np.bincount(bodies.ravel())[1:])) + 1)
    mask, kind = (bodies == body).view(np.uint8), random.random()
    if kind < 0.25:
        return choose(scene, random.choice(np.argwhere(mask))[::-1]), 0
    if kind < 0.4:  # an object detector's box
        cv2.rectangle(mask, cv2.boundingRect(mask), (1,), -1)
        return choose(replace(scene, frame=replace(scene.frame, mask=mask))), 0
    change = cv2.dilate if random.random() < 0.6 else cv2.erode
    mask = change(mask, np.ones((3, 3), np.uint8), iterations=int(random.integers(3)))
    return choose(replace(scene, frame=replace(scene.frame, mask=mask))), body


def _search(
    choice: Choice,
    to_world: Array,
    label: Callable[[Poses, Gripper, Array], Prediction],
    guide: QualityModel | None,
    gripper: Gripper,
    random: Generator,
) -> list[Samples]:
    """Return a batch of samples for each round of one search, by the code that detection uses."""
    scene, rotation, proposals, batches = choice.scene, to_world[:3, :3], None, []
    if random.random() < 0.4:  # so that the model serves with a detector and without
        proposals = propose(_models()[0], choice)

    def predict(query: Query, poses: Poses) -> Prediction:
        features = grasp_features(query, poses, gripper)
        in_world = Poses(transform_points(to_world, poses.positions), rotation @ poses.rotations)
        prediction, kept = None, np.ones(poses.size, bool)
        if guide:
            prediction = guide(features)
            kept = worth_keeping(prediction, random)
        labels = label(in_world.take(kept), gripper, rotation @ scene.up)
        batches.append(
            Samples(
                np.rint(features.T[kept] * FEATURE_SCALE).astype(np.int8),
                np.rint(np.column_stack(labels[:4]) * LABEL_SCALE).astype(np.uint8),
                (labels.correction / CORRECTION_UNITS).astype(np.float16),
            )
        )
        return prediction or _blurred(labels, random)

    query, hand = Query(choice, -scene.up, proposals=proposals), Hand(gripper, predict)
    search(query, hand, hand.sample(query, SEEDS, random, Rejections()), random, EFFORT)
    return batches


def worth_keeping(prediction: Prediction, random: Generator) -> Array:
    """Return which poses (N,) to learn from: all hopeful ones, and a fifth of the plainly bad.

    The choice does not look at the labels, so it does not bias the chances that are learned.
    """
    quality = prediction.quality.max(axis=1)
    return np.asarray(random.random(len(quality)) < 0.2 + 4 * quality)


def _blurred(labels: Prediction, random: Generator) -> Prediction:
    """Return labels with errors like a model's, so that a search also visits near misses."""
    free, grip, preference, loose, correction = labels
    return Prediction(
        0.05 + 0.95 * free,
        (grip + 0.02) * random.uniform(0.3, 1, (len(grip), 1)),
        preference + 0.01,
        0.3 + 0.7 * loose,
        np.nan_to_num(correction) + random.normal(0, 0.5, correction.shape) * CORRECTION_UNITS,
    )


@cache
def _models() -> tuple[Detector, Segmenter]:
    return load_detector(Settings(device="cpu"))[0], Segmenter()
