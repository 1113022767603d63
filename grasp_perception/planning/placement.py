"""Poses for a detector's rectangles as they were drawn, with no hand. It serves gripper `none`."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np

from ..detectors.contract import ScoredRectangle
from ..geometry.poses import Poses, unit
from ..grasp import Grasp, Rectangle
from ..scene.scene import OrganizedCloud, Scene
from ..scene.support import EDGE_MARGIN_M
from ..utils.arrays import Array
from .selection import unwanted_pixel

MIN_HEIGHT_M = -0.02  # anything further below the support is not resting on it
UP = np.array([0.0, 0, 1])

# Where a rectangle is sampled, as fractions of its opening and its jaw.
_GRID = np.dstack(np.meshgrid(np.linspace(-0.5, 0.5, 21), np.linspace(-0.5, 0.5, 9))).reshape(-1, 2)
_MIDDLE = (np.abs(_GRID) < 0.26).all(axis=1)


def place_rectangles(
    rectangles: Sequence[ScoredRectangle], scene: Scene, rejected: Counter[str]
) -> list[Grasp]:
    """Return a grasp for each rectangle that is on the support. Count the others in `rejected`."""
    assert scene.cloud
    reasons = [unwanted_pixel(each.rectangle, scene) for each in rectangles]
    rejected.update(filter(None, reasons))
    wanted = [each for each, reason in zip(rectangles, reasons, strict=True) if not reason]
    if not wanted:
        return []
    poses, widths, resting = _poses([each.rectangle for each in wanted], scene.cloud)
    rejected["off_support"] += int((~resting).sum())
    return list(compress(poses.grasps(wanted, widths), resting))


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
        normals = _quantile(cloud.normals()[:, *middle], 0.5).T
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
    found = ranked[*np.indices(counts.shape, sparse=True), (fraction * counts).astype(np.intp)]
    return np.where(counts > 0, found, 0)
