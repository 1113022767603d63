"""Poses as 4x4 matrices, and boxes at them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from ..arrays import Array


class Box(NamedTuple):
    pose: Array  # of its centre
    size: tuple[float, float, float]


def pose_at(position: ArrayLike, xyzw: ArrayLike = (0, 0, 0, 1)) -> Array:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(xyzw).as_matrix(), position
    return pose


def turn(yaw: float) -> Array:
    """A rotation about z."""
    return pose_at((0, 0, 0), Rotation.from_rotvec([0, 0, yaw]).as_quat())


def quaternion(pose: Array) -> list[float]:
    return Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()


def carried(pose: Array, points: Array) -> Array:
    """Points (..., 3) in a pose's axes, in the frame that the pose is given in."""
    return np.einsum("ij,...j->...i", pose[:3, :3], points) + pose[:3, 3]
