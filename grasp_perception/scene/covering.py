"""Which objects lie on which, as far as one view shows."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from ..utils.arrays import Array, quantile
from ..utils.kernels import kernel
from .choice import MIN_OBJECT_AREA_M2, Choice
from .instances import Instances
from .support import plane_axes

MIN_COVERING_POINTS = 4
MAX_REACH_M = 0.03  # from the lower object's nearest point, seen from above, inside its outline
MAX_GAP_PX = 5  # the same outside it. The points of two objects that touch are three pixels apart.
MIN_RISE_M = 0.004  # above that point
MAX_POINTS = 300  # of an object
MIN_CARRIED_SHARE = 0.7  # of a thing, inside another's outline as seen from above
MIN_PEDESTAL_HEIGHT_M = 0.05  # what lies on a lower object mostly rests on others too
MAX_TOP_GAP_M = 0.05  # from an object's top to the lowest that is seen of one which stands on it
MAX_CENTER_ERROR_M = 0.015  # of such a one, since only its front is seen
MAX_RADIUS_RATIO = 1.3  # a point this much farther out than most is a stray


def objects_on(instances: Instances, *pieces: int) -> list[int]:
    """Return the labels of the objects that lie on one, with the one that covers most first.

    The lower one is given by its label, or by several if its covers cut it into `pieces`.

    From above, such an object is higher than the other where they meet. It reaches inside the
    other's outline, or else hides its end: then no part of it nearby is lower.
    """
    own, count = np.concatenate([instances.upright[n] for n in pieces]), len(instances.loose)
    if len(own) < 3:
        return []
    hull, own = cv2.convexHull(own[:, :2].copy())[:, 0], own[:: len(own) // MAX_POINTS + 1]
    points, labels = np.concatenate(instances.upright), instances.surface[1]
    low, high = own[:, :2].min(axis=0) - MAX_REACH_M, own[:, :2].max(axis=0) + MAX_REACH_M
    x, y, _ = points.T
    near = ~np.isin(labels, pieces) & (low[0] < x) & (x < high[0]) & (low[1] < y) & (y < high[1])
    labels, (distances, rises, inside) = labels[near], _relate(points[near], own.T.copy(), hull)
    beside = np.bincount(labels, (rises < -MIN_RISE_M) & (distances < MAX_REACH_M), count) > 1
    reach = np.where(inside, MAX_REACH_M, MAX_GAP_PX * instances.view.pixel_size * ~beside[labels])
    counts = np.bincount(labels, (rises > MIN_RISE_M) & (distances < reach), count)
    return [n for n in np.argsort(-counts).tolist() if counts[n] >= MIN_COVERING_POINTS]


@kernel
def _relate(points: Array, own: Array, hull: Array) -> tuple[Array, Array, Array]:
    """Return each point's (N, 3) level distance from the nearest of `own` (3, M), and its rise.

    The last result (N,) says which lie inside a counterclockwise `hull` (E, 2).
    """
    distances, rises = np.empty(len(points)), np.empty(len(points))
    inside, squares = np.ones(len(points), np.bool_), np.empty(own.shape[1], np.float32)
    bits = squares.view(np.int32)  # they sort like the squares, and their minimum vectorizes
    for n, (x, y, z) in enumerate(points):
        for m in range(len(squares)):
            squares[m] = (own[0, m] - x) ** 2 + (own[1, m] - y) ** 2
        least = np.int64(2**62)
        for m in range(len(bits)):
            least = min(least, np.int64(bits[m]) << 16 | m)  # the index rides along
        distances[n], rises[n] = np.sqrt(squares[least & 0xFFFF]), z - own[2, least & 0xFFFF]
        for e in range(len(hull)):
            a, b = hull[e - 1, 0], hull[e - 1, 1]
            inside[n] &= (hull[e, 0] - a) * (y - b) > (hull[e, 1] - b) * (x - a)
    return distances, rises, inside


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


def carries_other(choice: Choice, labels: Array) -> Array:
    """Return which objects (N,) have another standing on their top, which is not chosen with them.

    Of a chosen object, what lies in it counts too. In a plain job, that comes along or falls back.
    """
    on_top, within = _at_heights(choice)
    carrying = np.asarray((on_top | within).any(axis=1))
    for label in set(labels[carrying[labels]].tolist()):
        carrying[label] = _holds(
            choice.scene.instances.upright, label, on_top[label], within[label]
        )
    return np.asarray(carrying[labels])


@lru_cache(maxsize=1)  # each pass of a search asks
def _at_heights(choice: Choice) -> tuple[Array, Array]:
    """Return (K + 1, K + 1): whether a column's object is as high as a row's top, or its inside."""
    instances = choice.scene.instances
    _, floors, middles, rims, _ = instances.heights
    others = (instances.areas > MIN_OBJECT_AREA_M2) & ~(choice.explicit & (choice.shares > 0))
    floor, rim = floors[:, None], rims[:, None]
    on_top = (rim < floors) & (floors < rim + MAX_TOP_GAP_M) & (rim - floor > MIN_PEDESTAL_HEIGHT_M)
    within = (floor < middles) & (floors < rim) & (choice.explicit and not choice.aside)
    return others & on_top, others & within


def _holds(points: list[Array], label: int, on_top: Array, within: Array) -> bool:
    """Return whether one of the objects (K + 1,) at those heights is over an object."""
    hull = _outline(points[label])
    if any(_is_inside(points[other], hull) for other in np.flatnonzero(within)):
        return True
    centers = (np.median(points[n][:, :2], axis=0).tolist() for n in np.flatnonzero(on_top))
    return any(cv2.pointPolygonTest(hull, p, True) > -MAX_CENTER_ERROR_M for p in centers)


def lies_in(instances: Instances, pieces: Sequence[int], label: int) -> bool:
    """Return whether the object with these labels seems to lie in another, as in a bowl."""
    own = np.concatenate([instances.upright[n] for n in pieces])
    above_floor = len(own) and np.median(own[:, 2]) > instances.heights[1, label]
    return bool(above_floor and _is_inside(own, _outline(instances.upright[label])))


def _outline(points: Array) -> Array:
    """Return the convex hull (E, 1, 2) of upright points (N, 3) from above, without strays."""
    radii = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return cv2.convexHull(points[radii <= MAX_RADIUS_RATIO * quantile(radii, 0.9), :2].copy())


def _is_inside(points: Array, hull: Array) -> bool:
    sample = points[:: len(points) // 16 + 1, :2].tolist()
    inside = [cv2.pointPolygonTest(hull, each, False) > 0 for each in sample]
    return bool(np.mean(inside) > MIN_CARRIED_SHARE)
