"""Rigid transforms, as 4x4 arrays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ..arrays import Array
from ..errors import GraspError
from ..grasp import Grasp


def rigid(translation: Sequence[float], rotation: Rotation) -> Array:
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = rotation.as_matrix(), translation
    return transform


def from_offset(offset: Sequence[float]) -> Array:
    """From x, y, z, and optionally roll, pitch and yaw about the fixed axes."""
    return rigid(offset[:3], Rotation.from_euler("xyz", offset[3:] or (0, 0, 0)))


def from_message(transform: Any) -> Array:
    """From a geometry_msgs/Transform."""
    t, q = transform.translation, transform.rotation
    values = np.array([t.x, t.y, t.z, q.x, q.y, q.z, q.w])
    if not np.isfinite(values).all() or not 0.5 < np.abs(values[3:]).sum() < 4:
        raise GraspError(f"TF holds the transform {values.tolist()}. Check its publisher.")
    return rigid(values[:3].tolist(), Rotation.from_quat(values[3:]))


def transformed(grasp: Grasp, transform: Array) -> Grasp:
    """The same grasp with its pose in another frame."""
    if grasp.position is None or np.array_equal(transform, np.eye(4)):
        return grasp
    position = transform[:3, :3] @ grasp.position + transform[:3, 3]
    turn = Rotation.from_matrix(transform[:3, :3]) * Rotation.from_quat(grasp.orientation)
    orientation = tuple(turn.as_quat().tolist())
    return replace(grasp, position=tuple(position.tolist()), orientation=orientation)
