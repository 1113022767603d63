"""Rigid transforms as 4x4 arrays, and quaternions as x, y, z, w. Units are meters and radians.

Importing SciPy nearly doubles a detector's start-up time, so quaternions are converted by hand.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..errors import GraspError
from ..grasp import Grasp, Push
from ..utils.arrays import Array

IDENTITY = np.eye(4)


class OrientedBox(NamedTuple):
    """A box at any orientation, with its side lengths in meters along its own axes."""

    pose: Array  # (4, 4), of its center
    size: tuple[float, float, float]


def make_pose(position: ArrayLike, xyzw: ArrayLike = (0, 0, 0, 1)) -> Array:
    """Return the 4x4 pose with this position and this quaternion x, y, z, w."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = quaternion_to_matrix(np.ravel(xyzw).tolist()), position
    return pose


def yaw_rotation(yaw: float) -> Array:
    """Return the 4x4 transform that rotates by `yaw` radians about z."""
    return pose_from_xyz_rpy((0, 0, 0, 0, 0, yaw))


def pose_from_xyz_rpy(offset: Sequence[float]) -> Array:
    """Return the 4x4 pose for x, y, z, and optionally roll, pitch and yaw about the fixed axes."""
    pose = make_pose(offset[:3])
    if any(offset[3:]):
        from scipy.spatial.transform import Rotation

        pose[:3, :3] = Rotation.from_euler("xyz", offset[3:]).as_matrix()
    return pose


def pose_from_message(transform: Any) -> Array:
    """Return a geometry_msgs/Transform as a 4x4 pose. Raise `GraspError` if it is invalid."""
    t, q = transform.translation, transform.rotation
    values = np.array([t.x, t.y, t.z, q.x, q.y, q.z, q.w])
    if not np.isfinite(values).all() or not 0.5 < np.abs(values[3:]).sum() < 4:
        raise GraspError(f"TF holds the transform {values.tolist()}. Check its publisher.")
    return make_pose(values[:3], values[3:])


def pose_quaternion(pose: Array) -> list[float]:
    """Return the orientation of a 4x4 pose as a quaternion x, y, z, w."""
    return list(matrix_to_quaternion(pose[:3, :3]))


def transform_points(pose: Array, points: Array) -> Array:
    """Return points (..., 3) transformed from a pose's own frame to its parent frame."""
    return np.asarray(points @ pose[:3, :3].T + pose[:3, 3])


def transform_grasp(grasp: Grasp, transform: Array) -> Grasp:
    """Return the grasp with its pose mapped by a 4x4 transform. Its rectangle is unchanged."""
    if not (grasp.position and grasp.orientation) or (transform == IDENTITY).all():
        return grasp
    position = transform[:3, :3] @ grasp.position + transform[:3, 3]
    orientation = matrix_to_quaternion(transform[:3, :3] @ quaternion_to_matrix(grasp.orientation))
    return replace(grasp, position=tuple(position.tolist()), orientation=orientation)


def transform_push(push: Push, transform: Array) -> Push:
    """Return the push with its pose and its end mapped by a 4x4 transform."""
    position, end = transform_points(transform, np.array([push.position, push.end])).tolist()
    orientation = matrix_to_quaternion(transform[:3, :3] @ quaternion_to_matrix(push.orientation))
    return replace(push, position=tuple(position), orientation=orientation, end=tuple(end))


def quaternion_to_matrix(quaternion: Sequence[float]) -> Array:
    """Return the 3x3 rotation of a quaternion x, y, z, w, which need not have unit length."""
    x, y, z, w = (each * math.sqrt(2) / math.hypot(*quaternion) for each in quaternion)
    return np.array(
        [
            (1 - y * y - z * z, x * y - z * w, x * z + y * w),
            (x * y + z * w, 1 - x * x - z * z, y * z - x * w),
            (x * z - y * w, y * z + x * w, 1 - x * x - y * y),
        ]
    )


def matrix_to_quaternion(rotation: Array) -> tuple[float, float, float, float]:
    """Return the unit quaternion x, y, z, w of a 3x3 rotation, with w not negative."""
    (a, b, c), (d, e, f), (g, h, i) = rotation.tolist()
    multiples = (  # of the quaternion; the longest is the most exact
        (1 + a - e - i, b + d, c + g, h - f),
        (b + d, 1 - a + e - i, f + h, c - g),
        (c + g, f + h, 1 - a - e + i, d - b),
        (h - f, c - g, d - b, 1 + a + e + i),
    )
    x, y, z, w = max(multiples, key=lambda each: math.hypot(*each))
    length = math.copysign(math.hypot(x, y, z, w), w)
    return x / length, y / length, z / length, w / length
