"""Which candidates break one of the user's limits. These steer every round of the search."""

from functools import lru_cache

import cv2
import numpy as np

from ..scene.choice import MIN_OBJECT_AREA_M2, Choice
from ..scene.instances import Instances
from ..scene.support import plane_axes
from ..tools.contract import Candidates, Tool
from ..tools.query import Query
from ..utils.arrays import Array, quantile
from .collision import hits_boxes

MIN_CARRIED_SHARE = 0.7  # of a thing, inside another's outline as seen from above
MIN_PEDESTAL_HEIGHT_M = 0.05  # what lies on a lower object mostly rests on others too
MAX_TOP_GAP_M = 0.05  # from an object's top to the lowest that is seen of one which stands on it
MAX_CENTER_ERROR_M = 0.015  # of such a one, since only its front is seen
MAX_RADIUS_RATIO = 1.3  # a point this much farther out than most is a stray


def with_limits(query: Query, tool: Tool, found: Candidates) -> Candidates:
    """Return the candidates, `blocked` also by the user's obstacles, and with `allowed` set."""
    blocked = found.blocked
    if obstacles := query.scene.obstacles:
        blocked = blocked | hits_boxes(found.poses, tool.sweep(found.widths), obstacles)
    failed = violations(query, tool, found).values()
    return found._replace(blocked=blocked, allowed=~np.any([blocked, *failed], axis=0))


def violations(query: Query, tool: Tool, found: Candidates) -> dict[str, Array]:
    """Return for each key of `Grasps.rejected` which candidates are not wanted."""
    poses, scene, camera = found.poses, query.scene, query.scene.camera
    failed = query.misplaced(poses.positions)
    failed["outside_mask"] |= ~query.choice.region.take(found.pixels)
    failed["not_loose"] = scene.instances.labels.take(found.pixels) == 0
    reach = poses.closing * found.widths[:, None] / 2
    ends = camera.project(np.concatenate([poses.positions - reach, poses.positions + reach]))
    margin = camera.fx * tool.contact_width / 2 / poses.positions[:, 2] + 1
    room = np.minimum(ends, (camera.width, camera.height) - ends).T.reshape(4, -1).min(axis=0)
    failed["outside_image"] = ~(room > margin)
    failed["wrong_side"] = ~query.in_cone(poses.approach)
    if query.failed.size:
        failed["failed_before"] = tool.separations(query.failed, poses).min(axis=0) < 1
    return failed


def carries_other(choice: Choice, labels: Array) -> Array:
    """Return which objects (N,) have another standing on their top, which is not chosen with them.

    Of a chosen object, what lies in it counts too. In a plain job, that comes along or falls back.
    """
    instances = choice.scene.instances
    points, (floors, middles, rims) = _upright_surfaces(instances)
    others = (instances.areas > MIN_OBJECT_AREA_M2) & ~(choice.explicit & (choice.shares > 0))

    def carries(label: int) -> bool:
        floor, rim = floors[label], rims[label]
        on_top = others & (rim < floors) & (floors < rim + MAX_TOP_GAP_M)
        on_top &= rim - floor > MIN_PEDESTAL_HEIGHT_M
        within = others & (floor < middles) & (floors < rim) & choice.explicit
        if not (on_top | within).any():
            return False
        radii = np.linalg.norm(points[label] - np.median(points[label], axis=0), axis=1)
        hull = cv2.convexHull(
            points[label][radii <= MAX_RADIUS_RATIO * quantile(radii, 0.9), :2].copy()
        )
        for other in np.flatnonzero(within):
            sample = points[other][:: len(points[other]) // 16 + 1, :2].tolist()
            if (
                np.mean([cv2.pointPolygonTest(hull, p, False) > 0 for p in sample])
                > MIN_CARRIED_SHARE
            ):
                return True
        centers = (np.median(points[n][:, :2], axis=0).tolist() for n in np.flatnonzero(on_top))
        return any(cv2.pointPolygonTest(hull, p, True) > -MAX_CENTER_ERROR_M for p in centers)

    return np.isin(labels, [n for n in set(labels.tolist()) if carries(n)])


@lru_cache(maxsize=1)  # each pass of a search asks
def _upright_surfaces(instances: Instances) -> tuple[list[Array], Array]:
    """Return each label's points (P, 3) with z up, and its low, middle and high z (3, K + 1)."""
    points, labels = instances.surface
    points = points @ plane_axes(instances.up).T.astype("f4")
    sizes = np.bincount(labels, minlength=len(instances.loose))
    points, ends = points[np.argsort(10 * labels + points[:, 2])], sizes.cumsum()
    ranks = (ends - sizes + np.outer((0.1, 0.5, 0.95), sizes)).astype(int)
    return np.split(points, ends[:-1]), np.where(sizes, np.r_[points[:, 2], 0][ranks], np.nan)
