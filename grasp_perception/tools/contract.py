"""The contract between a tool and the planner. To add a tool, implement `Tool`.

The search, the limits and the selection know nothing else of it. In all poses the tool comes in
along +Z. A *width* is the size that it is set to, in meters: for a hand, its opening.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from ..detectors.weights import ScoreCalibration
from ..geometry.poses import NO_POSES, Poses
from ..scene.choice import Choice
from ..scene.scene import Scene
from ..utils.arrays import Array
from ..utils.kernels import kernel
from .query import Query

MAX_SLIDE_M = 0.03  # in one correction; a pose that needs more is far from its object's center
# The keys of `Grasps.rejected` for a tool's poses.
STEPS = (
    *("flat", "weak_grip", "no_seal", "too_wide", "off_support", "outside_mask", "not_loose"),
    *("on_robot", "outside_workspace", "outside_image", "wrong_side", "blocked", "too_thin"),
    *("other_object", "low_score", "failed_before", "duplicate", "surplus"),
)


class Candidates(NamedTuple):
    """N scored poses in the optical frame, as a tool would take them. Rotations may be mirrored."""

    positions: Array  # (N, 3)
    rotations: Array  # (N, 3, 3)
    widths: Array
    quality: Array  # from 0 to 1. It ranks them, and a calibration makes it a chance.
    risk: Array  # the chance that the tool touches something on its way in
    grip: Array  # the chance that it holds something if it does not
    loose: Array  # the chance that what it holds can be taken
    blocked: Array  # whether it meets the support, a shelf or one of the user's obstacles
    allowed: Array  # whether it meets none, and all of the user's other constraints
    pixels: Array  # from `Tool.held_pixels`
    corrections: Array  # (N, 4): the move that would improve it, along X, Y and Z and about Z

    @property
    def poses(self) -> Poses:
        """The positions and rotations as one batch."""
        return Poses(self.positions, self.rotations)

    def take(self, indices: Array) -> "Candidates":
        """Return the candidates at these indices (N,)."""
        return Candidates._make([each.take(indices, 0) for each in self])

    def followed_by(self, more: "Candidates") -> "Candidates":
        """Return these candidates, and then `more`."""
        return Candidates._make(map(np.concatenate, zip(self, more, strict=True)))


class Rejections:
    """The poses that were rejected in one frame, each with the index of its step in `STEPS`.

    `cause` is the step that best explains an empty answer.
    """

    def __init__(self, batches: Iterable[tuple[Poses, Array]] = ()) -> None:
        self.batches = list(batches)  # a pose that passed has the step -1
        self.cause = "flat"

    def record(self, poses: Poses, failures: Mapping[str, Array]) -> Array:
        """Record each pose under the first test (N,) that it failed. Return the others' indices."""
        steps, passed = _first_failures(np.array([*failures.values()]), _indices(*failures))
        self.batches.append((poses, steps))
        return passed

    def gathered(self) -> tuple[Poses, Array]:
        """Return all rejected poses, and their steps (N,)."""
        poses, steps = zip((NO_POSES, np.zeros(0, int)), *self.batches, strict=True)
        (rejected,) = np.nonzero((every := np.concatenate(steps)) >= 0)
        return Poses.concatenate(poses).take(rejected), every[rejected]

    def counts(self) -> dict[str, int]:
        """Return the number of poses for each step that rejected any."""
        steps = np.concatenate([np.zeros(0, int), *(steps for _, steps in self.batches)])
        counts = np.bincount(steps + 1)[1:].tolist()
        return {step: count for step, count in zip(STEPS, counts, strict=False) if count}


@cache
def _indices(*steps: str) -> Array:
    return np.array([STEPS.index(each) for each in steps])


@kernel
def _first_failures(failed: Array, indices: Array) -> tuple[Array, Array]:
    steps, passed, count = np.full(failed.shape[1], -1), np.empty(failed.shape[1], np.int64), 0
    for n in range(len(steps)):
        for test in range(len(failed) - 1, -1, -1):
            steps[n] = indices[test] if failed[test, n] else steps[n]
        passed[count], count = n, count + (steps[n] < 0)
    return steps, passed[:count]


class Tool(Protocol):
    """What takes hold of an object: how it samples poses, how they score, and what it sweeps."""

    @property
    def contact_width(self) -> float:
        """The size along X of what touches the object, in meters. Along Y it is the width."""

    @property
    def max_width(self) -> float:
        """The greatest width, in meters."""

    @property
    def weak_step(self) -> str:
        """The key of `Grasps.rejected` for a candidate that would not hold its object."""

    @property
    def min_hope(self) -> float:
        """The quality below which more search on an object seldom finds a sound grasp."""

    @property
    def calibration(self) -> ScoreCalibration:
        """The curve from its candidates' quality to the chance of a pick."""

    def prepare(self, choice: Choice) -> None:
        """Compute now what the other methods would compute and keep for a choice."""

    def sample(self, query: Query, count: int, random: Generator, rejections: Rejections) -> Poses:
        """Return at most `count` first poses, and record those that were hopeless."""

    def improve(self, query: Query, parents: Candidates, count: int, random: Generator) -> Poses:
        """Return `count` poses near each parent, which may be better."""

    def score(self, query: Query, poses: Poses, steady: bool = False) -> Candidates:
        """Return each pose, adjusted and with a width. If `steady`, only a clear gain moves it."""

    def score_exactly(self, query: Query, poses: Poses, widths: Array) -> Candidates:
        """Return each pose as it is, with its width (N,)."""

    def faults(self, query: Query, found: Candidates) -> dict[str, Array]:
        """Return for each key of `Grasps.rejected` which candidates fail the tool's own checks."""

    def sweep(self, widths: Array, noise: float = 0) -> Array:
        """Return boxes (N, boxes, 2, 3) that cover the tool and its way in, in its own frame.

        Each is a least and a greatest corner. Where the tool must come close to things, they are
        smaller by `noise` meters.
        """

    def held_pixels(self, scene: Scene, poses: Poses) -> Array:
        """Return the flat index (N,) of the pixel of `visibility` that shows what each holds."""

    def separations(self, poses: Poses, others: Poses) -> Array:
        """Return how far each pose is from each other one (N, M). Below 1, it is the same grasp."""
