"""Which objects lie on which, as far as one view shows."""

import cv2
import numpy as np

from .instances import Instances
from .support import plane_axes

MIN_COVERING_POINTS = 4
MAX_REACH_M = 0.03  # from the lower object's nearest point, seen from above, inside its outline
MAX_GAP_M = 0.012  # the same outside it. Outlines lose a pixel or two.
MIN_RISE_M = 0.004  # above that point
MAX_POINTS = 300  # of an object


def objects_on(instances: Instances, label: int) -> list[int]:
    """Return the labels of the objects that lie on one, with the one that covers most first.

    From above, such an object is higher than the other where they meet. It reaches inside the
    other's outline, or else hides its end: then no part of it nearby is lower.
    """
    points, labels = instances.surface
    points = (points @ plane_axes(instances.up).T).astype("f4")
    own = points[labels == label]
    if len(own) < 3:
        return []
    hull, own = cv2.convexHull(own[:, :2].copy()), own[:: len(own) // MAX_POINTS + 1]
    low, high = own[:, :2].min(axis=0) - MAX_REACH_M, own[:, :2].max(axis=0) + MAX_REACH_M
    near = (labels != label) & ((low < points[:, :2]) & (points[:, :2] < high)).all(axis=1)
    points, labels, count = points[near], labels[near], len(instances.loose)
    inside = np.array(
        [cv2.pointPolygonTest(hull, p, False) > 0 for p in points[:, :2].tolist()], bool
    )
    distances = np.linalg.norm(points[:, None, :2] - own[:, :2], axis=2)
    rises, distances = points[:, 2] - own[distances.argmin(axis=1), 2], distances.min(axis=1)
    beside = np.bincount(labels, (rises < -MIN_RISE_M) & (distances < MAX_REACH_M), count) > 1
    reach = np.where(inside, MAX_REACH_M, MAX_GAP_M * ~beside[labels])
    counts = np.bincount(labels, (rises > MIN_RISE_M) & (distances < reach), count)
    return [n for n in np.argsort(-counts).tolist() if counts[n] >= MIN_COVERING_POINTS]


def objects_around(instances: Instances, label: int, reach: float) -> list[int]:
    """Return the labels of the objects that rise above one within `reach` meters, nearest first."""
    points, labels = instances.surface
    points = points @ plane_axes(instances.up).T
    own = points[labels == label]
    if not len(own):
        return []
    own = own[:: len(own) // MAX_POINTS + 1]
    (others,) = np.nonzero((labels != label) & (points[:, 2] > np.quantile(own[:, 2], 0.2)))
    distances = np.linalg.norm(points[others, None, :2] - own[:, :2], axis=2).min(axis=1)
    weights = np.bincount(labels[others], (1 - distances / reach).clip(0) ** 4, 1)
    return [n for n in np.argsort(-weights).tolist() if weights[n] > 0]
