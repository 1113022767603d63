"""Tests of rigid transforms against SciPy."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from grasp_perception.geometry.transforms import (
    matrix_to_quaternion,
    pose_from_xyz_rpy,
    quaternion_to_matrix,
)

HALF_TURNS = Rotation.from_rotvec(np.pi * np.array([*np.eye(3), (0.6, -0.8, 0), (0, 0, 0)]))


def test_quaternions_and_matrices_agree_with_scipys():
    for rotation in (*Rotation.random(200, 0), *HALF_TURNS):
        assert quaternion_to_matrix(3 * rotation.as_quat()) == pytest.approx(
            rotation.as_matrix(), abs=1e-12
        )
        quaternion = matrix_to_quaternion(rotation.as_matrix())
        assert abs(rotation.as_quat() @ quaternion) == pytest.approx(1, abs=1e-12)
        assert quaternion[3] >= 0


def test_roll_pitch_and_yaw_are_about_the_fixed_axes():
    expected = Rotation.from_euler("xyz", (0.3, -1.1, 2.5)).as_matrix()
    assert pose_from_xyz_rpy((1, 2, 3, 0.3, -1.1, 2.5))[:3] == pytest.approx(
        np.c_[expected, (1, 2, 3)]
    )
    assert pose_from_xyz_rpy((1, 2, 3))[:3] == pytest.approx(np.c_[np.eye(3), (1, 2, 3)])
