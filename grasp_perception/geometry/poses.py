"""Batches of grasp poses, and when two of them are the same grasp."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..camera import Camera
from ..grasp import Grasp, Rectangle
from ..utils.arrays import Array
from ..utils.kernels import inlined, kernel
from .transforms import matrix_to_quaternion, quaternion_to_matrix
from .vectors import Vector, cross, dot, normalized, plus, scaled, vector_at

# Two poses are the same grasp if they are this near, and close in this nearly the same direction.
SAME_DISTANCE_M, SAME_ANGLE_RAD = 0.018, math.radians(30)

_SUM = np.ones((3, 1))  # a product is faster than a sum along a short axis


class Poses(NamedTuple):
    """Tool centre points (N, 3) and rotations (N, 3, 3), whose +Y closes and +Z approaches.

    Both are contiguous float64, since a kernel is compiled anew for every other layout.
    """

    positions: Array
    rotations: Array

    @classmethod
    def from_axes(cls, positions: Array, closing: Array, approach: Array) -> "Poses":
        """Return poses that keep `approach` (N, 3), with `closing` made perpendicular to it."""
        return _from_axes(np.array([positions, closing, approach], float))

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
        """Return the `separation` of each pose from each other one (N, M)."""
        return _separations(self, others)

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


class Pose(NamedTuple):
    """One of `Poses` inside a kernel: its position, and its X, Y and Z axes."""

    position: Vector
    across: Vector
    closing: Vector
    approach: Vector


@kernel
def empty_poses(count: int) -> Poses:
    """Return room for so many poses."""
    return Poses(np.empty((count, 3)), np.empty((count, 3, 3)))


@inlined
def pose_at(poses: Poses, n: int) -> Pose:
    """Return one of the poses."""
    r = poses.rotations
    x, y = (r[n, 0, 0], r[n, 1, 0], r[n, 2, 0]), (r[n, 0, 1], r[n, 1, 1], r[n, 2, 1])
    return Pose(vector_at(poses.positions, n), x, y, (r[n, 0, 2], r[n, 1, 2], r[n, 2, 2]))


@inlined
def put_pose(poses: Poses, n: int, pose: Pose) -> None:
    """Write one of the poses."""
    for k in range(3):
        poses.positions[n, k], poses.rotations[n, k, 0] = pose.position[k], pose.across[k]
        poses.rotations[n, k, 1], poses.rotations[n, k, 2] = pose.closing[k], pose.approach[k]


@inlined
def pose_from_axes(position: Vector, closing: Vector, approach: Vector) -> Pose:
    """Return the pose that keeps `approach`, with `closing` made perpendicular to it."""
    z = normalized(approach)
    x = normalized(cross(closing, z))
    return Pose(position, x, cross(z, x), z)


@inlined
def shifted(pose: Pose, distance: float, direction: Vector) -> Pose:
    """Return the pose moved along a direction in the frame that it is given in."""
    return Pose(plus(pose.position, distance, direction), pose.across, pose.closing, pose.approach)


@inlined
def to_axes(pose: Pose, vector: Vector) -> Vector:
    """Return a vector in a pose's own axes."""
    return dot(pose.across, vector), dot(pose.closing, vector), dot(pose.approach, vector)


@inlined
def from_axes(pose: Pose, vector: Vector) -> Vector:
    """Return the inverse of `to_axes`."""
    x, y, z = vector
    return plus(plus(scaled(pose.across, x), y, pose.closing), z, pose.approach)


@inlined
def separation(pose: Pose, other: Pose) -> float:
    """Return how far a pose is from another. Below 1, it is the same grasp.

    A deeper grip on the same place differs little, so a move along the approach counts less.
    """
    offset = plus(other.position, -1.0, pose.position)
    distance = np.sqrt(max(dot(offset, offset) - 0.9 * dot(offset, pose.approach) ** 2, 0))
    angle = np.arccos(min(abs(dot(pose.closing, other.closing)), 1))
    return float(max(distance / SAME_DISTANCE_M, angle / SAME_ANGLE_RAD))


@kernel
def _separations(poses: Poses, others: Poses) -> Array:
    apart = np.empty((len(poses.positions), len(others.positions)))
    for n in range(len(apart)):
        for m in range(apart.shape[1]):
            apart[n, m] = separation(pose_at(poses, n), pose_at(others, m))
    return apart


@kernel
def _from_axes(rows: Array) -> Poses:
    poses, positions, closing, approach = empty_poses(rows.shape[1]), rows[0], rows[1], rows[2]
    for n in range(len(positions)):
        axes = vector_at(closing, n), vector_at(approach, n)
        put_pose(poses, n, pose_from_axes(vector_at(positions, n), *axes))
    return poses


@inlined
def to_tool(points: Array, pose: Pose, bounds: Array, local: Array, inside: Array) -> None:
    """Write points (3, P) in a pose's axes to `local`, and mark those `inside` a box (2, 3)."""
    inside[:] = True
    for k, axis in enumerate((pose.across, pose.closing, pose.approach)):
        a, b, c = np.float32(axis[0]), np.float32(axis[1]), np.float32(axis[2])
        offset = np.float32(dot(axis, pose.position))
        low, high = np.float32(bounds[0, k]), np.float32(bounds[1, k])
        for p in range(len(inside)):
            value = a * points[0, p] + b * points[1, p] + c * points[2, p] - offset
            local[k, p] = value
            inside[p] &= (low < value) & (value < high)
