"""The distributions of scenes and cameras that the detectors and the quality model learn from."""

from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np
from numpy.random import Generator

from ...cup import Cup
from ...gripper import Gripper
from ..conditions import Conditions
from ..sensor import SensorType
from ..shapes import (
    GROCERIES,
    TRAINING_FAMILIES,
    UNUSUAL,
    UPRIGHT,
    ShapeFamily,
    assembly,
    bar,
    block,
    branching,
    brick,
    bulky,
    compound,
    small,
    thin,
    tool,
)
from .rendering import CameraSetup
from .world import Layout, World

# Layout, the fewest and the most objects, and the fraction of scenes.
SceneTable = tuple[tuple[Layout, int, int, float], ...]
_SCENES: SceneTable = (
    ("apart", 0, 0, 0.04),
    ("apart", 1, 1, 0.14),
    ("apart", 2, 7, 0.24),
    ("pile", 3, 9, 0.3),
    ("bin", 0, 0, 0.05),
    ("bin", 1, 6, 0.11),
    ("bin", 7, 20, 0.12),
)


class RandomStream(IntEnum):
    """A use of random scenes. No two uses share a scene, whatever their seeds."""

    DETECTOR, QUALITY_MODEL, SCORE_CALIBRATION, BENCHMARK = range(4)

    def generator(self, *seeds: int) -> Generator:
        """Return this stream's generator for the given seeds."""
        return np.random.default_rng([self.value, *seeds])


def random_world(random: Generator, gripper: Gripper, parts: Sequence[ShapeFamily] = ()) -> World:
    """Return a table or a bin with up to twenty training shapes, or else a user's `parts`."""
    layout, fewest, most, _ = _SCENES[random.choice(len(_SCENES), p=[s[3] for s in _SCENES])]
    families = parts or (*TRAINING_FAMILIES, bulky)
    chosen = random.integers(len(families), size=random.integers(fewest, most + 1))
    return World(random, [families[index] for index in chosen], layout, gripper)


def random_sensor(random: Generator) -> SensorType:
    """Return a type of depth sensor, mostly one with noise."""
    sensors: tuple[SensorType, ...] = "structured", "stereo", "ideal"
    return sensors[random.choice(3, p=[0.45, 0.35, 0.2])]


def random_camera_setup(random: Generator, layout: Layout) -> CameraSetup:
    """Return a camera up to 60° from vertical, most often where people commonly mount one.

    A camera over a bin is farther away and less tilted, because it must see into the bin.
    """
    min_distance, max_tilt = (0.46, 45) if layout == "bin" else (0.25, 60)
    return CameraSetup(
        distance=random.uniform(*((0.5, 1.0), (min_distance, 1.5))[random.integers(2)]),
        tilt=max(0, random.uniform(-5, max_tilt)),
        roll=random.uniform(-180, 180),
        field_of_view=random.uniform(50, random.choice([70, 90])),
        sensor=random_sensor(random),
    )


def typical_camera_setup(random: Generator, layout: Layout = "apart") -> CameraSetup:
    """Return a camera where people commonly mount one. It must see into a bin or a shelf."""
    shelf = layout == "shelf"
    distances = {"bin": (0.7, 1.0), "shelf": (0.5, 0.9)}.get(layout, (0.5, 1.0))
    tilts = {"bin": (0, 15), "shelf": (60, 90)}.get(layout, (0, 40))
    return CameraSetup(
        distance=random.uniform(*distances),
        tilt=random.uniform(*tilts),
        roll=random.uniform(-10, 10) if shelf else random.uniform(-180, 180),
        field_of_view=random.uniform(55, 70),
        sensor="structured" if random.random() < 0.5 else "stereo",
        height=0.1 if shelf else 0.0,
    )


_QUALITY_SCENES: SceneTable = (
    ("apart", 0, 1, 0.1),
    ("apart", 2, 8, 0.13),
    ("pile", 3, 9, 0.22),
    ("pile", 10, 16, 0.02),
    ("bin", 0, 1, 0.05),
    ("bin", 2, 7, 0.16),
    ("bin", 8, 20, 0.05),
    ("packed", 3, 8, 0.05),
    ("row", 2, 6, 0.04),
    ("shelf", 0, 7, 0.09),
    ("stack", 2, 5, 0.07),
    ("stand", 1, 2, 0.02),
)


def random_quality_world(
    random: Generator, gripper: Gripper, cups: Mapping[str, Cup] = {}
) -> World:
    """Return a scene of any layout, with training shapes of any size."""
    chances = [scene[3] for scene in _QUALITY_SCENES]
    layout, fewest, most, _ = _QUALITY_SCENES[random.choice(len(chances), p=chances)]
    families = (*TRAINING_FAMILIES, *TRAINING_FAMILIES, *UNUSUAL)
    if layout in ("row", "stack"):
        families = (*GROCERIES, block, block, brick)
    elif layout in ("packed", "shelf"):
        families = (*UPRIGHT, *UPRIGHT, *UPRIGHT, *UNUSUAL, *TRAINING_FAMILIES[5:])
    elif random.random() < 0.2:
        families = GROCERIES
    elif random.random() < 0.6:  # one large thing would hide the many small ones
        families = (*TRAINING_FAMILIES, *[compound, assembly, assembly] * 3, small)
    chosen = random.integers(len(families), size=random.integers(fewest, most + 1))
    distractors = random.integers(3) if layout == "apart" and random.random() < 0.55 else 0
    scale = random.uniform((0.55, 0.7, 0.9), (1.25, 1.25, 1.4)) ** random.integers(2)
    shapes = [families[index] for index in chosen]
    world = World(random, shapes, layout, gripper, int(distractors), scale, cups=cups)
    if layout == "bin" and random.random() < 0.7:  # a bin's last objects lie at its walls
        world.tip(random.uniform(0, 2 * np.pi), random.uniform(0.2, 0.45))
    return world


def random_crowded_world(random: Generator, gripper: Gripper) -> World:
    """Return a bin or a pile of many small things, of which many have several parts."""
    families = (*TRAINING_FAMILIES, *[compound, assembly, branching] * 2, assembly, small)
    chosen = random.integers(len(families), size=random.integers(8, 21))
    layout: Layout = "bin" if random.random() < 0.65 else "pile"
    return World(random, [families[index] for index in chosen], layout, gripper)


def random_parts_world(
    random: Generator, parts: Sequence[ShapeFamily], gripper: Gripper, conditions: Conditions
) -> World:
    """Return a bin, or now and then a pile, of a user's parts. Half of them hold only one kind."""
    layout: Layout = "bin" if random.random() < 0.85 else "pile"
    kinds = random.choice(len(parts), random.choice([1, 12]))
    families = [parts[index] for index in random.choice(kinds, random.integers(1, 13))]
    world = World(random, families, layout, gripper, conditions=conditions)
    if layout == "bin" and random.random() < 0.3:
        world.tip(random.uniform(0, 2 * np.pi), random.uniform(0.1, 0.3))
    return world


def random_distractor_world(random: Generator, gripper: Gripper) -> World:
    """Return a table with rails, cables or arms, and a few things that look much like them."""
    families = (*GROCERIES, bar, bar, bar, branching, thin, tool, compound)
    chosen = random.integers(len(families), size=random.choice([0, 0, 1, 2, 3]))
    distractors = int(random.choice([0, 1, 1, 1, 2, 2, 3]))
    return World(random, [families[index] for index in chosen], "apart", gripper, distractors)


def random_quality_camera_setup(random: Generator, layout: Layout) -> CameraSetup:
    """Return a camera from straight above to level, and from 0.25 to 1.5 m away.

    Its sensor is ideal, so that `sense` can add new noise and faults to one rendering many times.
    """
    tilts = {"bin": (-10, 40), "shelf": (55, 95)}.get(layout, (-5, random.choice([45, 75, 110])))
    tilt = float(np.clip(random.uniform(*tilts), 0, 90))
    distance = random.uniform(
        *((0.5, 1.0), (0.5, 1.0), (0.25, 0.6), (0.8, 1.5))[random.integers(4)]
    )
    return CameraSetup(
        distance=max(distance, {"bin": 0.35, "shelf": 0.4}.get(layout, 0)),
        tilt=tilt,
        roll=random.uniform(-180, 180) if tilt < 55 else random.normal(0, 8),
        field_of_view=random.uniform(50, random.choice([70, 90])),
        sensor="ideal",
        height=random.uniform(0.06, 0.2) if tilt > 65 else 0.0,
    )
