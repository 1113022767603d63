"""Camera resection: estimating a camera's pose from 3D points and the pixels that show them."""

import cv2
import numpy as np

from ..camera import Camera
from ..errors import GraspError
from ..utils.arrays import Array

MIN_POINTS, MAX_SAMPLE_POINTS = 50, 1000
MAX_RIGID_ERROR_PX, MAX_ERROR_PX = 0.05, 2.0  # median reprojection errors
SCALES = np.linspace(0.97, 1.03, 3001)  # a step moves a point at 2 m by 0.04 mm


def estimate_camera_pose(points: Array, pixels: Array, camera: Camera) -> Array:
    """Return the 3x4 matrix that takes points (N, 3), in millimeters, to the camera's frame.

    `pixels` (N, 2) are where the camera saw them. Cornell's own transform to the robot's base is
    not quite rigid: it also stretches, by up to 2%. So where no rigid pose fits, an affine one is
    tried.
    """
    if len(points) < MIN_POINTS:
        raise GraspError(
            f"{len(points)} points are too few to find the camera. Leave this scene out."
        )
    chosen = np.random.default_rng(0).choice(
        len(points), min(MAX_SAMPLE_POINTS, len(points)), replace=False
    )
    sample = np.column_stack([points[chosen], np.ones(len(chosen))])
    rays = camera.rays(pixels[chosen])

    def error(pose: Array) -> float:
        seen = sample @ pose.T
        residuals = np.linalg.norm(seen / seen[:, 2:].clip(1e-9) - rays, axis=1)
        return float(np.median(residuals)) * camera.fx

    pose = _fit_rigid(sample, rays)
    if error(pose) > MAX_RIGID_ERROR_PX:
        affine = _fit_affine(sample, rays)
        if error(affine) < error(pose) / 2:
            pose = affine * _depth_scale(sample @ affine[2])
    if not error(pose) < MAX_ERROR_PX:
        raise GraspError(
            "no camera pose puts its points on their pixels. "
            f"Give each point the index row * {camera.width} + column of the pixel that saw it."
        )
    return pose


def _fit_rigid(points: Array, rays: Array) -> Array:
    """Return the rigid 3x4 pose that puts homogeneous points (N, 4) on their rays (N, 3)."""
    problem = points[:, :3].copy(), rays[:, :2].copy(), np.eye(3), np.zeros(5)
    try:
        _, rotation, translation = cv2.solvePnP(*problem, flags=cv2.SOLVEPNP_SQPNP)
        rotation, translation = cv2.solvePnPRefineLM(*problem, rotation, translation)
        return np.hstack([cv2.Rodrigues(rotation)[0], translation])
    except cv2.error:  # the points or the pixels do not spread, which the caller's check reports
        return np.zeros((3, 4))


def _fit_affine(points: Array, rays: Array) -> Array:
    """Return the affine 3x4 pose that puts homogeneous points (N, 4) on their rays (N, 3).

    It is the direct linear transform, scaled so that depth changes as fast as distance does.
    """
    conditioning = np.diag([1e-3, 1e-3, 1e-3, 1])
    conditioning[:3, 3] = -1e-3 * points[:, :3].mean(axis=0)
    p = points @ conditioning.T
    equations = np.block([[p, 0 * p, -rays[:, :1] * p], [0 * p, p, -rays[:, 1:2] * p]])
    pose = np.linalg.svd(equations, full_matrices=False)[2][-1].reshape(3, 4) @ conditioning
    return pose * np.sign(np.median(points @ pose[2])) / max(np.hypot.reduce(pose[2, :3]), 1e-12)


def _depth_scale(depths: Array) -> float:
    """Return the factor that turns `depths` into whole millimeters, or 1 if none does.

    Pixels cannot tell an affine pose's scale, but the Kinect measures whole millimeters.
    """
    wholeness = np.cos(2 * np.pi * np.outer(SCALES, depths)).mean(axis=1)
    return float(SCALES[wholeness.argmax()]) if wholeness.max() > 0.9 else 1.0
