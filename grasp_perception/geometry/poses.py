"""Batches of grasp poses, and when two of them are the same grasp."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..camera import Camera
from ..grasp import Grasp, Rectangle
from ..utils.arrays import Array
from ..utils.kernels import as_float32, kernel
from .transforms import matrix_to_quaternion, quaternion_to_matrix

# Two poses are the same grasp if they are this near, and close in this nearly the same direction.
SAME_DISTANCE_M, SAME_ANGLE_RAD = 0.018, math.radians(30)

_SUM = np.ones((3, 1))  # a product is faster than a sum along a short axis


class Poses(NamedTuple):
    """Tool centre points (N, 3) and rotations (N, 3, 3), whose +Y closes and +Z approaches."""

    positions: Array
    rotations: Array

    @classmethod
    def from_axes(cls, positions: Array, closing: Array, approach: Array) -> "Poses":
        """Return poses that keep `approach` (N, 3), with `closing` made perpendicular to it."""
        return cls(positions, _rotations(np.array([closing, approach], float)))

    @classmethod
    def of(cls, grasps: Sequence[Grasp]) -> "Poses":
        """Return the poses of grasps, which must all have one."""
        rotations = [quaternion_to_matrix(each.orientation) for each in grasps if each.orientation]
        positions = np.array([each.position for each in grasps], float)
        return cls(positions.reshape(-1, 3), np.reshape(rotations, (-1, 3, 3)))

    @classmethod
    def concatenate(cls, batches: Sequence["Poses"]) -> "Poses":
        """Return the batches as one, in order."""
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    @property
    def size(self) -> int:
        """The number of poses."""
        return len(self.positions)

    @property
    def closing(self) -> Array:
        """The unit vectors (N, 3) along which the fingers close."""
        return self.rotations[..., 1]

    @property
    def approach(self) -> Array:
        """The unit vectors (N, 3) along which the hands move in."""
        return self.rotations[..., 2]

    def for_kernels(self) -> tuple[Array, Array]:
        """Return the positions and the rotations as contiguous float32."""
        return as_float32(self.positions), as_float32(self.rotations)

    def take(self, indices: Array | slice) -> "Poses":
        """Return the poses at these indices, or where this boolean array is true."""
        return Poses(self.positions[indices], self.rotations[indices])

    def moved(self, offsets: Array) -> "Poses":
        """Return the poses moved by offsets (N, 3) in their own axes."""
        return Poses(self.positions + self.rotate(offsets), self.rotations)

    def transformed(self, transform: Array) -> "Poses":
        """Return the poses in another frame, for the (4, 4) transform to it."""
        rotation = transform[:3, :3]
        return Poses(self.positions @ rotation.T + transform[:3, 3], rotation @ self.rotations)

    def separations(self, others: "Poses") -> Array:
        """Return how far each pose is from each other one (N, M). Below 1, it is the same grasp.

        A deeper grip on the same place differs little, so a move along the approach counts less.
        """
        mine, theirs = self.positions, others.positions
        squares = np.square(mine) @ _SUM - 2 * mine @ theirs.T + (np.square(theirs) @ _SUM).T
        squares -= 0.9 * np.square(self.approach @ theirs.T - (self.approach * mine) @ _SUM)
        angles = np.arccos(np.abs(self.closing @ others.closing.T).clip(max=1), dtype="f4")
        return np.maximum(np.sqrt(squares.clip(0)) / SAME_DISTANCE_M, angles / SAME_ANGLE_RAD)

    def rotate(self, vectors: Array) -> Array:
        """Return vectors (N, 3), given in each pose's own axes, in the frame of the poses."""
        return np.asarray(np.einsum("nij,nj->ni", self.rotations, vectors))

    def rectangles(self, widths: Array, jaw: float, camera: Camera) -> list[Rectangle]:
        """Return the open fingers as the camera sees them, for poses in its optical frame."""
        along, across = self.closing * widths[:, None] / 2, self.rotations[..., 0] * jaw / 2
        ends = self.positions + np.array([-along, along, -across, across])
        ones, others, *sides = camera.project(ends.reshape(-1, 3)).reshape(4, -1, 2)
        # A hand that comes from the side shows its fingers edge-on, which would draw no rectangle.
        jaws = np.maximum(np.hypot(*(sides[0] - sides[1]).T), camera.fx * jaw / 2 / ends[0, :, 2])
        return list(map(Rectangle.between, ones, others, jaws))

    def grasps(
        self, scores: Sequence[float], rectangles: Sequence[Rectangle], widths: Array
    ) -> list[Grasp]:
        """Return a grasp for each pose in the optical frame."""
        # A hand is the same after half a turn. Of the two, take the one nearer the camera's axes.
        closing = np.where(self.closing[:, 1:2] < 0, -self.closing, self.closing)
        rotations = Poses.from_axes(self.positions, closing, self.approach).rotations
        positions, quaternions = self.positions.tolist(), map(matrix_to_quaternion, rotations)
        return list(
            map(Grasp, scores, rectangles, map(tuple, positions), quaternions, widths.tolist())
        )


NO_POSES = Poses(np.zeros((0, 3)), np.zeros((0, 3, 3)))


def unit(vectors: Array) -> Array:
    """Return vectors (..., 3) scaled to length 1. A zero vector stays zero."""
    return np.asarray(vectors / np.sqrt(np.square(vectors) @ _SUM + 1e-24))


@kernel
def _rotations(axes: Array) -> Array:
    """Return rotations (N, 3, 3) for the rough Y axes and the Z axes in `axes` (2, N, 3)."""
    rotations = np.empty((axes.shape[1], 3, 3))
    for n, r in enumerate(rotations):
        r[:, 1], r[:, 2] = axes[0, n], axes[1, n]
        for k in (2, 0, 1):
            a, b = (k + 1) % 3, (k + 2) % 3
            for i in range(3 if k < 2 else 0):
                r[i, k] = r[i - 2, a] * r[i - 1, b] - r[i - 1, a] * r[i - 2, b]
            scale = 1 / np.sqrt(r[0, k] ** 2 + r[1, k] ** 2 + r[2, k] ** 2 + 1e-24)
            for i in range(3):
                r[i, k] *= scale
    return rotations


@kernel
def to_tool(
    points: Array, position: Array, rotation: Array, bounds: Array, local: Array, inside: Array
) -> None:
    """Write points (3, P) in one pose's axes to `local`, and mark those `inside` a box (2, 3)."""
    inside[:] = True
    for k in range(3):
        a, b, c = rotation[0, k], rotation[1, k], rotation[2, k]
        offset = a * position[0] + b * position[1] + c * position[2]
        low, high = bounds[0, k], bounds[1, k]
        for p in range(len(inside)):
            value = a * points[0, p] + b * points[1, p] + c * points[2, p] - offset
            local[k, p] = value
            inside[p] &= (low < value) & (value < high)
