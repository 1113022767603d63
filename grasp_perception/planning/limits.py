"""Which candidates break one of the user's limits. These steer every round of the search."""

import cv2
import numpy as np

from ..scene.choice import MIN_OBJECT_AREA_M2, Choice
from ..scene.support import plane_axes
from ..tools.contract import Candidates, Tool
from ..tools.query import Query
from ..utils.arrays import Array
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
    """Return which chosen objects (N,) hold one that is not chosen, in them or on their top."""
    scene = choice.scene
    instances, (points, owners) = scene.instances, scene.instances.surface
    points = (points @ plane_axes(scene.up).T).astype("f4")
    others = set(np.flatnonzero(instances.areas > MIN_OBJECT_AREA_M2)) & set(owners)
    others -= set(instances.labels[choice.region])

    def carries(own: Array) -> bool:
        radii = np.linalg.norm(own - np.median(own, axis=0), axis=1)
        own = own[radii <= MAX_RADIUS_RATIO * np.quantile(radii, 0.9)]
        hull, (floor, rim) = cv2.convexHull(own[:, :2].copy()), np.quantile(own[:, 2], [0.1, 0.95])
        for other in (points[owners == each] for each in others):
            low, middle = np.quantile(other[:, 2], [0.1, 0.5])
            sample = other[:: len(other) // 16 + 1, :2].tolist()
            inside = [cv2.pointPolygonTest(hull, point, False) > 0 for point in sample]
            if floor < middle and low < rim and np.mean(inside) > MIN_CARRIED_SHARE:
                return True
            center = np.median(other[:, :2], axis=0).tolist()
            on_top = rim - floor > MIN_PEDESTAL_HEIGHT_M and 0 < low - rim < MAX_TOP_GAP_M
            if on_top and cv2.pointPolygonTest(hull, center, True) > -MAX_CENTER_ERROR_M:
                return True
        return False

    return np.isin(labels, [n for n in set(labels) & set(owners) if carries(points[owners == n])])
