"""Which objects lie on which, as far as one view shows."""

import cv2
import numpy as np

from .instances import Instances
from .support import plane_axes

MIN_COVERING_POINTS = 4
MIN_INSET_M = 0.003  # inside the lower object's outline
MAX_REACH_M = 0.03  # from the lower object's nearest point, seen from above
MIN_RISE_M = 0.004  # above that point
MAX_POINTS = 300  # of an object


def objects_on(instances: Instances, label: int) -> list[int]:
    """Return the labels of the objects that lie across one, with the one that covers most first.

    From above, such an object is inside the other's outline, and higher than the other is there.
    """
    points, labels = instances.surface
    points = (points @ plane_axes(instances.up).T).astype("f4")
    own = points[labels == label]
    if len(own) < 3:
        return []
    hull, own = cv2.convexHull(own[:, :2].copy()), own[:: len(own) // MAX_POINTS + 1]
    low, high = own[:, :2].min(axis=0), own[:, :2].max(axis=0)
    (near,) = np.nonzero(
        (labels != label) & ((low < points[:, :2]) & (points[:, :2] < high)).all(1)
    )
    insets = [cv2.pointPolygonTest(hull, point, True) for point in points[near, :2].tolist()]
    near = near[np.greater(insets, MIN_INSET_M)]
    distances = np.linalg.norm(points[near, None, :2] - own[:, :2], axis=2)
    above = points[near, 2] > own[distances.argmin(axis=1), 2] + MIN_RISE_M
    counts = np.bincount(labels[near[above & (distances.min(axis=1) < MAX_REACH_M)]])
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
