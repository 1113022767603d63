"""The contract between a tool and the planner. To add a tool, implement `Tool`.

The search, the limits and the selection know nothing else of it. In all poses the tool comes in
along +Z. A *width* is the size that it is set to, in meters: for a hand, its opening.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from ..detectors.weights import ScoreCalibration
from ..geometry.poses import Poses
from ..scene.scene import Scene
from ..utils.arrays import Array
from .query import Query

MAX_SLIDE_M = 0.03  # in one correction; a pose that needs more is far from its object's center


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
        """Return the candidates at these indices, or where this boolean array is true."""
        return Candidates(*(each[indices] for each in self))

    def followed_by(self, more: "Candidates") -> "Candidates":
        """Return these candidates, and then `more`."""
        return Candidates(*map(np.concatenate, zip(self, more, strict=True)))


class Rejections:
    """The poses that were rejected in one frame, under the keys of `Grasps.rejected`.

    `cause` is the key that best explains an empty answer.
    """

    def __init__(self, batches: Iterable[tuple[str, Poses]] = ()) -> None:
        self.batches = list(batches)
        self.cause = "flat"

    def record(self, poses: Poses, failures: Mapping[str, Array]) -> Array:
        """Record each pose under the first test (N,) that it failed. Return which failed none."""
        passed = np.ones(poses.size, bool)
        for reason, failed in failures.items():
            if (first := passed & failed).any():
                self.batches.append((reason, poses.take(first)))
                passed &= ~failed
        return passed

    def counts(self) -> dict[str, int]:
        """Return the number of poses for each reason."""
        counts: Counter[str] = Counter()
        for reason, poses in self.batches:
            counts[reason] += poses.size
        return dict(counts)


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
    def calibration(self) -> ScoreCalibration:
        """The curve from its candidates' quality to the chance of a pick."""

    def prepare(self, scene: Scene) -> None:
        """Compute now what the other methods would compute and keep when they first see a scene."""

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
