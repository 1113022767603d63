"""A detector's rectangles as grasps, as they were drawn: for gripper `none`, or color alone."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..detectors.contract import ScoredRectangle
from ..geometry.poses import SAME_ANGLE_RAD, Poses, unit
from ..grasp import Grasp, Rectangle
from ..scene.cloud import OrganizedCloud
from ..scene.limits import WorkspaceLimits
from ..scene.support import EDGE_MARGIN_M
from ..utils.arrays import Array

MIN_DUPLICATE_JACCARD = 0.3
MIN_HEIGHT_M = -0.02  # anything further below the support is not resting on it
UP = np.array([0.0, 0, 1])

# Where a rectangle is sampled, as fractions of its opening and its jaw.
_GRID = np.dstack(np.meshgrid(np.linspace(-0.5, 0.5, 21), np.linspace(-0.5, 0.5, 9))).reshape(-1, 2)
_MIDDLE = (np.abs(_GRID) < 0.26).all(axis=1)


def select_rectangles(
    found: Sequence[ScoredRectangle],
    allowed: dict[str, Array],
    cloud: OrganizedCloud | None,
    limits: WorkspaceLimits,
    min_score: float,
    max_grasps: int,
) -> tuple[list[Grasp], dict[str, int]]:
    """Return the first rectangles that are wanted and distinct, and counts for `Grasps.rejected`.

    `allowed` gives for a key of those the pixels (H, W) on which a center may lie. With a `cloud`
    the grasps have poses, and must be on the support.
    """
    grasps, resting = [Grasp(*each) for each in found], np.ones(len(found), bool)
    if cloud and found:
        scores, rectangles = zip(*found, strict=True)
        poses, widths, resting = _poses(rectangles, cloud)
        grasps = poses.grasps(scores, rectangles, widths)
    kept: list[Grasp] = []

    def objection(grasp: Grasp, rests: bool) -> str | None:
        row, column = round(grasp.rectangle.y), round(grasp.rectangle.x)
        for reason, pixels in allowed.items():
            if not (0 <= row < len(pixels) and 0 <= column < len(pixels[0])):
                return "outside_image"
            if not pixels[row, column]:
                return reason
        if not rests:
            return "off_support"
        if grasp.score < min_score:
            return "low_score"
        if len(kept) == max_grasps:
            return "surplus"
        if any(_overlaps(grasp.rectangle, better.rectangle) for better in kept):
            return "duplicate"
        outside = grasp.position and not limits.contains(np.array(grasp.position))
        return "outside_workspace" if outside else None

    rejected = Counter[str]()
    for grasp, rests in zip(grasps, resting, strict=True):
        if reason := objection(grasp, rests):
            rejected[reason] += 1
        else:
            kept.append(grasp)
    return kept, dict(rejected)


def _overlaps(one: Rectangle, other: Rectangle) -> bool:
    near = math.hypot(one.x - other.x, one.y - other.y) < max(one.opening, one.jaw)
    aligned = near and one.angle_to(other) < SAME_ANGLE_RAD
    return aligned and one.jaccard(other) > MIN_DUPLICATE_JACCARD


def _poses(rectangles: Sequence[Rectangle], cloud: OrganizedCloud) -> tuple[Poses, Array, Array]:
    """Return poses in the optical frame, their widths in meters, and which are on the support.

    Both jaws are put at the height of what lies between them. Under a tilted camera a rectangle's
    angle is not the hand's yaw, but the line between the two jaws in space is.
    """
    support = cloud.support
    x, y, angle, opening, jaw = np.array([[*vars(r).values()] for r in rectangles]).T
    along = np.column_stack([np.cos(angle), np.sin(angle)])
    sides = np.stack([along * opening[:, None], along[:, ::-1] * (-1, 1) * jaw[:, None]], axis=1)
    centres = np.column_stack([x, y])[:, None]
    cells = np.rint((centres + _GRID @ sides) / cloud.stride + cloud.to_grid[:, 2]).astype(int)
    columns, rows = cells.clip(0, np.array(cloud.depth.shape[::-1]) - 1).transpose(2, 0, 1)
    middle = rows[:, _MIDDLE], columns[:, _MIDDLE]
    *plane_xy, heights = cloud.points(middle)
    height = _quantile(heights, 7 / 8)
    rays = cloud.camera.rays(centres + sides[:, :1] * [[-0.5], [0.5]])
    one, other = support.intersect_rays(rays, height.clip(0)[:, None]).transpose(1, 0, 2)
    points, span = (one + other) / 2, other - one

    # Under a grazing sight, a small error in that height would move the place far along it.
    on_top = np.abs(heights - height[:, None]) < 0.006
    own = np.hypot(*points[:, :2].T)
    grazing = on_top.any(axis=1) & (own > support.camera_height - height)
    if grazing.any():
        ranges = np.where(on_top, np.hypot(*plane_xy), np.nan)[grazing]
        points[grazing, :2] *= (_quantile(ranges, 0.5) / own[grazing])[:, None]

    retreat = UP[None].repeat(len(points), axis=0)
    if not support.observed:
        normals = _quantile(cloud.normals()[(..., *middle)], 0.5).T
        retreat = unit(normals @ support.axes.T + 1e-3 * UP)
        span -= retreat * (span * retreat).sum(axis=1, keepdims=True)
    widths = np.linalg.norm(span, axis=1)
    resting = (height > MIN_HEIGHT_M) & (support.distance_inside(points[:, :2]) > EDGE_MARGIN_M)
    poses = Poses.from_axes(support.to_camera(points), span @ support.axes, -retreat @ support.axes)
    return poses, widths, resting


def _quantile(samples: Array, fraction: float) -> Array:
    """Return a quantile along the last axis, leaving out holes. It is 0 where all are holes."""
    ranked = np.sort(samples)  # holes sort last
    counts = (~np.isnan(ranked)).sum(axis=-1)
    found = ranked[(*np.indices(counts.shape, sparse=True), (fraction * counts).astype(np.intp))]
    return np.where(counts > 0, found, 0)
