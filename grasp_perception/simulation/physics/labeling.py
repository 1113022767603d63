"""Labeled frames for training detectors. Each label is a true grasp that lifted its object."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ...data.folder import write_frame
from ...data.images import encode_png
from ...data.labels import encode_labels
from ...grasp import Rectangle
from ...gripper import PANDA
from ..objects import label_rectangle
from ..shapes import ShapeFamily
from .antipodal import AntipodalGrasp, find_antipodal_grasps
from .appearance import randomize_appearance
from .picking import simulate_pick
from .randomization import RandomStream, random_camera_setup, random_world
from .rendering import RenderedFrame, Renderer
from .world import World

VIEWS = 3  # of each scene
MAX_LABELS, SEARCH_TRIES = 14, 70  # for each object
MAX_OFF_CENTER_M = 0.035  # farther from the center of mass than the nearest grasp
# Detectors serve every hand, so this one opens wide, and its palm is out of the way.
ANY_HAND = PANDA.model_copy(
    update={"max_opening": 0.14, "knuckle_thickness": 0.014, "palm_distance": 0.2}
)


def frame_names(seed: int) -> list[str]:
    """Return the names of the frames of one scene."""
    return [f"sim{seed:06}-{view}" for view in range(VIEWS)]


def write_scene(folder: Path, seed: int, parts: Sequence[ShapeFamily] = ()) -> None:
    """Write the frames, instance masks and labels of one scene, unless they are there already.

    A mask holds each object's body id, and 0 elsewhere. Labels are written last, so a frame that
    has them is complete. `parts` take the place of the training shapes.
    """
    names = frame_names(seed)
    if all((folder / f"{name}cpos.txt").exists() for name in names):
        return
    for name, (view, rectangles) in zip(names, labeled_views(seed, parts), strict=True):
        mask = encode_png(view.segmentation.astype(np.uint8))
        extras = {"objects.png": mask, "cpos.txt": encode_labels(rectangles)}
        write_frame(folder, replace(view.frame, name=name), extras, last="cpos.txt")


def labeled_views(
    seed: int, parts: Sequence[ShapeFamily] = ()
) -> Iterator[tuple[RenderedFrame, list[Rectangle]]]:
    """Yield each view of one scene, with the grasp rectangles that are visible in it."""
    random = RandomStream.DETECTOR.generator(seed)
    world = random_world(random, ANY_HAND, parts)
    lifting = [(b, grasp) for b in world.objects for grasp in _lifting_grasps(world, b, random)]
    with Renderer(world) as renderer:
        for _ in range(VIEWS):
            randomize_appearance(world.model, random)
            view = renderer.render(random_camera_setup(random, world.layout), random)
            labels = (_label(candidate, body, view) for body, candidate in lifting)
            yield view, [label for label in labels if label]


def _lifting_grasps(world: World, body: int, random: Generator) -> Iterator[AntipodalGrasp]:
    """Yield the grasps near the object's center of mass that lift it in physics.

    Grasps too wide for a Panda count only if the object has no narrower one.
    """
    candidates = list(find_antipodal_grasps(world, body, random, SEARCH_TRIES))
    narrow = [candidate for candidate in candidates if candidate.span < PANDA.max_opening - 0.006]
    center, nearest = world.data.xipos[body, :2].copy(), math.inf
    for candidate in islice(narrow or candidates, MAX_LABELS):
        distance = math.dist(candidate.grasp.position[:2], center)
        if distance > nearest + MAX_OFF_CENTER_M:
            continue
        with world.restoring_state():
            lifted = simulate_pick(world, candidate.grasp).body
        if lifted == body:
            nearest = min(nearest, distance)
            yield candidate


def _label(candidate: AntipodalGrasp, body: int, view: RenderedFrame) -> Rectangle | None:
    """Return the grasp's rectangle just under the object's top, or None if that is hidden."""
    center = np.append(candidate.grasp.position[:2], candidate.top - min(0.008, candidate.span / 4))
    across, closing, _ = candidate.grasp.axes.T
    shown = view.segmentation == body
    return label_rectangle(center, across, closing, candidate.span, view.project, shown)
