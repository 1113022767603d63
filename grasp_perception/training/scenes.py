"""Simulated scenes on disk: exact images and true geometry, for the segmenter and quality model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ..camera import Camera
from ..errors import GraspError
from ..frame import Frame
from ..gripper import PANDA
from ..simulation.conditions import USUAL_CONDITIONS, Conditions
from ..simulation.faults import ExactImage
from ..simulation.physics.appearance import randomize_appearance
from ..simulation.physics.randomization import (
    RandomStream,
    random_crowded_world,
    random_distractor_world,
    random_parts_world,
    random_quality_camera_setup,
    random_quality_world,
    random_sensor,
    typical_camera_setup,
)
from ..simulation.physics.rendering import Renderer
from ..simulation.physics.surfaces import Solids, scene_solids
from ..simulation.sensor import sense
from ..simulation.shapes import ShapeFamily
from ..utils.arrays import Array
from .store import numbered_file, store_by_seed

MIN_SCENES, FIRST_DISTRACTOR_SEED = 10, 900_000
VIEWS = 3  # of each scene
DEPTH_UNIT_M = 1e-4
USUAL_SCENE_PERIOD = 6  # of a user's scenes, each sixth is a usual one, so that less is forgotten


class ExactView(NamedTuple):
    """One view of a scene, before any sensor has measured it."""

    image: ExactImage
    camera: Camera
    pose: Array  # (4, 4): from the optical frame to the world


def simulate_scenes(
    folder: Path,
    count: int,
    workers: int | None,
    parts: Sequence[ShapeFamily] = (),
    conditions: Conditions = USUAL_CONDITIONS,
) -> list[int]:
    """Write the scenes that the folder does not hold yet, and return the seeds of all.

    They are `count` scenes of a user's `parts`. Without parts, they are `count` scenes of any
    layout, and then a fifth as many of distractors.
    """
    if count < MIN_SCENES:
        raise GraspError(f"--scenes is {count}. Give at least {MIN_SCENES}.")
    distractors = 0 if parts else count // 5
    seeds = [*range(count), *range(FIRST_DISTRACTOR_SEED, FIRST_DISTRACTOR_SEED + distractors)]
    make = partial(simulate_scene, parts=parts, conditions=conditions)
    store_by_seed(make, folder, seeds, workers, "simulating")
    return seeds


def simulate_scene(
    seed: int, parts: Sequence[ShapeFamily] = (), conditions: Conditions = USUAL_CONDITIONS
) -> dict[str, Array]:
    """Return the true geometry and the views of one seed's scene, as they are stored.

    With `parts`, the scene holds those, unless it is one that keeps the usual shapes in mind.
    """
    random = RandomStream.QUALITY_MODEL.generator(seed)
    draw = random_quality_world if seed < FIRST_DISTRACTOR_SEED else random_distractor_world
    own = parts and seed % USUAL_SCENE_PERIOD
    world = random_parts_world(random, parts, PANDA, conditions) if own else draw(random, PANDA)
    arrays = scene_solids(world.model, world.data)._asdict()
    with Renderer(world) as renderer:
        for view in range(VIEWS):
            randomize_appearance(world.model, random)
            setup = random_quality_camera_setup(random, world.layout)
            if own:
                setup = replace(typical_camera_setup(random, world.layout), **conditions.camera)
            color, depth, bodies, weak = renderer.render_exact(setup, random)
            arrays |= {
                f"color{view}": cv2.imencode(".jpg", color)[1],
                f"depth{view}": np.rint(depth.clip(0, 6.5) / DEPTH_UNIT_M).astype(np.uint16),
                f"bodies{view}": cv2.imencode(".png", (2 * bodies + weak).astype(np.uint8))[1],
                f"matrix{view}": setup.viewpoint.camera.matrix,
                f"pose{view}": renderer.camera_pose(setup),
            }
    return arrays


def read_scene(folder: Path, seed: int) -> tuple[Solids, list[ExactView]]:
    """Return the true geometry and the views of a stored scene."""
    with np.load(numbered_file(folder, seed)) as arrays:
        return decode_scene(arrays)


def decode_scene(arrays: Mapping[str, Array]) -> tuple[Solids, list[ExactView]]:
    """Return the true geometry and the views in what `simulate_scene` returned."""
    views = []
    for view in range(VIEWS):
        color, bodies = (
            np.asarray(cv2.imdecode(arrays[f"{name}{view}"], cv2.IMREAD_UNCHANGED))
            for name in ("color", "bodies")
        )
        depth = arrays[f"depth{view}"] * np.float32(DEPTH_UNIT_M)
        camera = Camera.from_matrix(arrays[f"matrix{view}"], *depth.shape[::-1])
        image = ExactImage(color, depth, bodies // 2, bodies % 2 > 0)
        views.append(ExactView(image, camera, arrays[f"pose{view}"]))
    return Solids(*(arrays[name] for name in Solids._fields)), views


def random_scene(random: Generator) -> tuple[Solids, list[ExactView]]:
    """Return a new scene. One in six is of distractors."""
    seed = int(random.integers(FIRST_DISTRACTOR_SEED * 6 // 5))
    return decode_scene(simulate_scene(seed))


def random_views(random: Generator) -> Iterator[ExactView]:
    """Yield views of a new scene. One with more objects teaches more, so it is seen more often."""
    kinds = random_quality_world, random_distractor_world, random_crowded_world
    world = kinds[random.choice(3, p=[0.6, 0.25, 0.15])](random, PANDA)
    with Renderer(world) as renderer:
        for _ in range(2 + 2 * len(world.objects) // 3):
            randomize_appearance(world.model, random)
            setup = random_quality_camera_setup(random, world.layout)
            image = renderer.render_exact(setup, random)
            yield ExactView(image, setup.viewpoint.camera, renderer.camera_pose(setup))


def random_crop(view: ExactView, rows: int, columns: int, random: Generator) -> ExactView:
    """Return a part of the view. Cameras aim at the objects, but users' objects lie anywhere."""
    camera = view.camera
    top, left = random.integers((camera.height - rows + 1, camera.width - columns + 1)).tolist()
    image = ExactImage(*(each[top:, left:][:rows, :columns].copy() for each in view.image))
    camera = replace(camera, width=columns, height=rows, cx=camera.cx - left, cy=camera.cy - top)
    return ExactView(image, camera, view.pose)


def random_frame(view: ExactView, random: Generator, posed: bool = False) -> Frame:
    """Return the view as some sensor reports it, with or without faults, color and its pose."""
    frame = sense(view.image, view.camera, random_sensor(random), random.random() < 0.55, random)
    assert frame.depth is not None
    if random.random() < 0.025:  # some users blank all but the objects
        frame.depth[view.image.bodies == 0] = np.nan
    color, gray = frame.color, frame.color[..., [1, 1, 1]]
    color = (color, gray, np.full_like(color, 128))[random.choice(3, p=[0.8, 0.06, 0.14])]
    pose = view.pose if posed or random.random() < 0.5 else None
    return Frame(color, frame.depth, view.camera, pose=pose)
