"""Training samples for the quality model: every pose that a search tries, with its true label."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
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
from ...frame import NO_COLOR_GRAY, Frame
from ...geometry.poses import Poses
from ...geometry.transforms import transform_points
from ...gripper import PANDA, ROBOTIQ_2F85, ROBOTIQ_2F140, Gripper
from ...planning.search import search
from ...scene.choice import Choice, choose
from ...scene.limits import WorkspaceLimits
from ...scene.scene import Scene, build_scene
from ...settings import Settings
from ...simulation.physics.surfaces import Solids, sample_surface
from ...simulation.quick.cameras import capture
from ...simulation.quick.stage import Stage, endless_stages
from ...simulation.quick.truth import estimate_weights, stage_triangles
from ...simulation.surface import sample_triangles
from ...tools.contract import Rejections
from ...tools.hand.features import FEATURES, grasp_features
from ...tools.hand.hand import Hand
from ...tools.hand.prediction import CORRECTION_UNITS, VARIANTS, Prediction
from ...tools.hand.quality import QualityModel, load_quality_model
from ...tools.query import Query
from ...utils.arrays import Array
from ..scenes import ExactView, random_crop, random_frame, random_scene, read_scene
from ..store import read_field
from .labels import Truth, label_poses

SEEDS, EFFORT = 120, 1.2  # more successors than in detection, since most first poses teach little
POSE_ERROR_M = 0.002  # the largest deviation along each axis
LABEL_SCALE = 255  # samples are stored as bytes
QUICK_PER_SETTLED, SEARCHES = 4, 2  # scenes for each of MuJoCo's, and searches of each view
POSES_PER_SCENE = 360  # about
# Of a quick scene: how far from its middle poses are labelled, and how far their hands reach.
LABELLED_M, REACH_M = 0.25, 0.3


class Samples(NamedTuple):
    """N labelled poses, as they are stored."""

    features: Array  # (N, FEATURES) uint8
    labels: Array  # (N, 3 * variants + 1) uint8: free, grip, preference and loose
    corrections: Array  # (N, 3) float16 in CORRECTION_UNITS, or NaN


_NO_SAMPLES = Samples(
    np.zeros((0, FEATURES), np.uint8),
    np.zeros((0, 3 * len(VARIANTS) + 1), np.uint8),
    np.zeros((0, 3), np.float16),
)


def endless_samples(model: Path | None, random: Generator) -> Iterator[Samples]:
    """Yield the samples of a few new scenes at a time, both quick ones and MuJoCo's.

    The searches are led by `model`, so that the next model learns from this one's mistakes. With no
    model yet, the labels lead them.
    """
    guide, stages = load_quality_model(model) if model else None, endless_stages(random, 320, 240)
    while True:
        batches = [*_search_settled(*random_scene(random), guide, None, random)]
        for stage in islice(stages, QUICK_PER_SETTLED):
            with suppress(GraspError):  # a camera may see little but the far floor
                batches += _search_quick(stage, guide, random)
        yield _joined(batches)


def held_out_samples(model: Path, scenes: float) -> Samples:
    """Return `endless_samples` of about so many scenes, which no training sees."""
    chunks = endless_samples(model, np.random.default_rng(98))
    return _joined(list(islice(chunks, math.ceil(scenes / (QUICK_PER_SETTLED + 1)))))


def label_scene(scenes: Path, model: Path, gripper: Gripper, seed: int) -> dict[str, Array]:
    """Return the fields of the `Samples` that a model's searches of a stored scene give."""
    guide, random = load_quality_model(model), np.random.default_rng([0, seed])
    return _joined([*_search_settled(*read_scene(scenes, seed), guide, gripper, random)])._asdict()


def _joined(batches: list[Samples]) -> Samples:
    return Samples(*map(np.concatenate, zip(_NO_SAMPLES, *batches, strict=True)))


def _search_settled(
    solids: Solids,
    views: list[ExactView],
    guide: QualityModel | None,
    gripper: Gripper | None,
    random: Generator,
) -> Iterator[Samples]:
    """Yield the samples of each view of one of MuJoCo's scenes, with any hand if none is given."""
    solids, views = _resized(solids, views, random.lognormal(0, 0.1))
    truth = Truth(sample_surface(solids, random), solids.centres, solids.loads)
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
            for _ in range(SEARCHES):
                hand = gripper or random_gripper(random)
                yield from _search(scene, view.image.bodies, view.pose, truth, guide, hand, random)


def _search_quick(stage: Stage, guide: QualityModel | None, random: Generator) -> Iterator[Samples]:
    """Yield the samples of a quick scene, from around the object nearest to the image's middle."""
    color, depth, bodies, *_ = capture(stage, random)
    color = color if random.random() < 0.9 else np.full_like(color, NO_COLOR_GRAY)
    frame = Frame(color, depth, stage.camera, pose=stage.pose if random.random() < 0.6 else None)
    scene = build_scene(frame, _models()[1])
    if not scene or not len(centers := scene.instances.centers[1:]):
        return
    middle = transform_points(stage.pose, centers[np.hypot(*centers[:, :2].T).argmin()])
    labelled = middle + np.outer((-1, 1), (LABELLED_M, LABELLED_M, 0.8 * LABELLED_M))
    bounds = labelled + REACH_M * np.array([(-1, -1, -0.2), (1, 1, 1)])
    surface = sample_triangles(*stage_triangles(stage), bounds, random)
    if surface.bodies.any():
        centers, _, loads = estimate_weights(surface)
        truth = Truth(surface, centers, loads)
        limits = WorkspaceLimits(labelled, to_workspace=stage.pose)
        for _ in range(SEARCHES):
            within, hand = replace(scene, limits=limits), random_gripper(random)
            yield from _search(within, bodies, stage.pose, truth, guide, hand, random)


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
    scene: Scene,
    bodies: Array,
    pose: Array,
    truth: Truth,
    guide: QualityModel | None,
    gripper: Gripper,
    random: Generator,
) -> list[Samples]:
    """Return a batch of samples for each round of one search, by the code that detection uses.

    `bodies` (H, W) is the true body at each pixel, and `pose` (4, 4) is the camera's.
    """
    (choice, target), to_world = _random_choice(scene, bodies, random), pose.copy()
    # A hand lands a little off, so a margin must pay.
    to_world[:3, 3] += random.normal(0, POSE_ERROR_M * random.random(), 3)
    rotation, proposals, batches = to_world[:3, :3], None, []
    if random.random() < 0.4:  # so that the model serves with a detector and without
        proposals = propose(_models()[0], choice)

    def predict(query: Query, poses: Poses) -> Prediction:
        features = grasp_features(query, poses, gripper)
        in_world = Poses(transform_points(to_world, poses.positions), rotation @ poses.rotations)
        prediction, kept = None, np.ones(poses.size, bool)
        if guide:
            prediction = guide(features)
            kept = worth_keeping(prediction, random)
        labels = label_poses(truth, target, in_world.take(kept), gripper, rotation @ scene.up)
        batches.append(
            Samples(
                features[kept],
                np.rint(np.column_stack(labels[:4]) * LABEL_SCALE).astype(np.uint8),
                (labels.correction / CORRECTION_UNITS).astype(np.float16),
            )
        )
        return prediction or _blurred(labels, random)

    query, hand = Query(choice, -scene.up, proposed=lambda: proposals), Hand(gripper, predict)
    search(query, hand, hand.sample(query, SEEDS, random, Rejections()), random, EFFORT, 2)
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
