"""Training samples for the suction model: every pose that a search tries, with its true label."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ...cup import CUP_20, CUP_PRESETS, Cup
from ...detectors.segmenter import Segmenter
from ...errors import GraspError
from ...frame import NO_COLOR_GRAY, Frame
from ...geometry.poses import Poses
from ...geometry.transforms import transform_points
from ...planning.search import search
from ...scene.choice import choose
from ...scene.limits import WorkspaceLimits
from ...scene.scene import Scene, build_scene
from ...simulation.physics.surfaces import BOUNDS_M, hull_triangles
from ...simulation.quick.cameras import capture
from ...simulation.quick.stage import Stage, endless_stages
from ...simulation.quick.truth import estimate_weights, stage_triangles
from ...simulation.surface import sample_triangles
from ...tools.contract import Rejections
from ...tools.query import Query
from ...tools.suction.features import suction_features
from ...tools.suction.model import Prediction, SuctionModel, load_suction_model
from ...tools.suction.suction import Suction
from ...utils.arrays import Array
from ..scenes import random_frame, random_scene
from .labels import Solid, label_poses

SEEDS, EFFORT, ROUNDS = 120, 0.7, 2
POSE_ERROR_M = 0.002  # the largest deviation along each axis
QUICK_PER_SETTLED = 6
POSES_PER_SCENE = 150  # about
LABELLED_M, REACH_M = 0.25, 0.2  # from a quick scene's middle; and how far a cup reaches beyond
POINT_STEP = 4  # a body is thicker than the gaps between so few of a surface's points

Samples = tuple[Array, Array, Array]  # float16: both of `suction_features`, and labels (N, 5)


def endless_samples(model: Path | None, random: Generator) -> Iterator[Samples]:
    """Yield the samples of a few new scenes at a time. A `model`, if any, leads the searches."""
    guide, stages = load_suction_model(model) if model else None, endless_stages(random, 320, 240)
    while True:
        batches = [*_search_settled(guide, random)]
        for stage in islice(stages, QUICK_PER_SETTLED):
            with suppress(GraspError):  # a camera may see little but the far floor
                batches += _search_quick(stage, guide, random)
        if batches:
            spokes, whole, labels = map(np.concatenate, zip(*batches, strict=True))
            yield spokes, whole, labels


def random_cup(random: Generator) -> Cup:
    """Return mostly the usual cup, and else a preset or one of random dimensions."""
    if (kind := random.random()) < 0.8:
        return CUP_20 if kind < 0.6 else [*CUP_PRESETS.values()][random.integers(len(CUP_PRESETS))]
    diameter = 0.025 * random.lognormal(0, 0.45)
    stem = diameter * random.uniform(0.4, 1), random.uniform(0.02, 0.3)
    return Cup(
        diameter=np.clip(diameter, 0.008, 0.08),
        vacuum=random.uniform(30_000, 85_000),
        compliance=min(diameter * random.uniform(0.06, 0.3), 0.02),
        body=(stem, (random.uniform(0.03, 0.1), 0.1)),
    )


def _search_settled(guide: SuctionModel | None, random: Generator) -> Iterator[Samples]:
    solids, views = random_scene(random)
    triangles = hull_triangles(solids)
    points = sample_triangles(*triangles, BOUNDS_M, random).points[::POINT_STEP]
    solid = Solid(*triangles, points, solids.centres, solids.masses, solids.loads)
    for view in views:
        with suppress(GraspError):
            frame = random_frame(view, random)
            if random.random() < 0.1:  # as from a user's own segmenter
                frame = replace(frame, instances=view.image.bodies)
            if scene := build_scene(frame, _segmenter()):
                yield from _search(scene, view.pose, solid, guide, random)


def _search_quick(stage: Stage, guide: SuctionModel | None, random: Generator) -> Iterator[Samples]:
    """Yield the samples from around the object nearest to the image's middle."""
    color, depth, *_ = capture(stage, random)
    color = color if random.random() < 0.9 else np.full_like(color, NO_COLOR_GRAY)
    frame = Frame(color, depth, stage.camera, pose=stage.pose if random.random() < 0.6 else None)
    scene = build_scene(frame, _segmenter())
    if not scene or not len(centers := scene.instances.centers[1:]):
        return
    middle = transform_points(stage.pose, centers[np.hypot(*centers[:, :2].T).argmin()])
    labelled, triangles = middle + np.outer((-1, 1), [LABELLED_M] * 3), stage_triangles(stage)
    bounds = labelled + REACH_M * np.array([(-1, -1, 0), (1, 1, 1)])
    surface = sample_triangles(*triangles, bounds, random)
    if surface.bodies.any():
        centers, masses, loads = estimate_weights(surface)
        masses *= random.lognormal(0, 0.4, len(masses))
        solid = Solid(*triangles, surface.points[::POINT_STEP], centers, masses, loads)
        scene = replace(scene, limits=WorkspaceLimits(labelled, to_workspace=stage.pose))
        yield from _search(scene, stage.pose, solid, guide, random)


def _search(
    scene: Scene, pose: Array, solid: Solid, guide: SuctionModel | None, random: Generator
) -> list[Samples]:
    """Return a batch for each round of one search. `pose` (4, 4) is the camera's."""
    cup, to_world, batches = random_cup(random), pose.copy(), []
    to_world[:3, 3] += random.normal(0, POSE_ERROR_M * random.random(), 3)

    def predict(scene: Scene, poses: Poses, pixels: Array) -> Prediction:
        spokes, whole = suction_features(scene, poses, cup, pixels)
        labels = label_poses(solid, poses.transformed(to_world), cup)
        batches.append((spokes.astype("f2"), whole.astype("f2"), np.transpose(labels).astype("f2")))
        if guide:
            return guide(spokes, whole)
        return Prediction(*(0.5 + 0.5 * np.array(labels)) * random.uniform(0.5, 1, poses.size))

    query, tool = Query(choose(scene), -scene.up), Suction(cup, predict)
    search(query, tool, tool.sample(query, SEEDS, random, Rejections()), random, EFFORT, ROUNDS)
    return batches


@cache
def _segmenter() -> Segmenter:
    return Segmenter()
