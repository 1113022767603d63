"""A baseline with no learning: fit the plane, and close across the largest blob on it."""

import cv2
import numpy as np

from ...frame import Frame
from ...geometry.planes import plane_tolerance
from ...geometry.poses import Poses
from ...gripper import Gripper
from ...planning.results import Grasps
from ...scene.cloud import find_cloud
from ...scene.support import MAX_OBJECT_HEIGHT_M
from ...scene.surfaces import MIN_FURNITURE_SIZE_M


def principal_axis_grasp(frame: Frame, gripper: Gripper) -> Grasps:
    """Return one top-down grasp across the largest blob's narrowest direction, or no grasp."""
    cloud = find_cloud(frame)
    if cloud is None:
        return Grasps((), {"no_support": 1})
    support, points = cloud.support, cloud.points().transpose(1, 2, 0)
    standing = (plane_tolerance(np.array(support.distance)) < points[..., 2]) & (
        points[..., 2] < MAX_OBJECT_HEIGHT_M
    )
    standing[standing] = support.distance_inside(points[standing][:, :2]) > 0.02
    _, labels, stats, _ = cv2.connectedComponentsWithStats(standing.view(np.uint8))
    for label in np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:8] + 1:
        blob = points[labels == label]
        furniture = (
            np.ptp(blob[:, :2], axis=0).max() > MIN_FURNITURE_SIZE_M or blob[:, 2].min() > 0.05
        )
        if len(blob) < 10 or furniture:
            continue
        narrowest = np.linalg.eigh(np.cov(blob[:, :2].T))[1][:, 0]
        tip = max(0.004, np.quantile(blob[:, 2], 0.98) - 0.75 * gripper.finger_length)
        point = np.append(blob[:, :2].mean(axis=0), tip + gripper.tip_reach)
        closing, down = np.append(narrowest, 0) @ support.axes, -support.axes[2]
        pose = Poses.from_axes(support.to_camera(point)[None], closing[None], down[None])
        width = np.array([gripper.max_opening])
        (rectangle,) = pose.rectangles(width, gripper.finger_width, cloud.camera)
        return Grasps(tuple(pose.grasps([1.0], [rectangle], width)), {})
    return Grasps((), {})
