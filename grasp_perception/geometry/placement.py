"""From rectangles on the image to places over the support, and from there to poses."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from ..arrays import Array
from ..rectangle import Rectangle
from .scene import Relief
from .support import Support

EDGE_MARGIN = 0.01  # metres inside the support's outline, which keeps grasps off walls
LOWEST = -0.02  # anything further below the support is not resting on it
UP = np.array([0.0, 0, 1])

# Where a rectangle is sampled, as shares of its opening and its jaw.
_GRID = np.dstack(np.meshgrid(np.linspace(-0.5, 0.5, 21), np.linspace(-0.5, 0.5, 9))).reshape(-1, 2)
_MIDDLE = (np.abs(_GRID) < 0.26).all(axis=1)


@dataclass(frozen=True, eq=False)
class Rows:
    """Arrays of equal length, which are indexed together."""

    def __getitem__(self, chosen: Array) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[chosen] for f in fields(self)})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


@dataclass(frozen=True, eq=False)
class Placements(Rows):
    """Grasps in the support's coordinates."""

    points: Array  # (N, 3)
    closing: Array  # (N, 3) unit vectors
    retreat: Array  # (N, 3) unit vectors, against the approach
    widths: Array
    unseen: Array  # the share of each rectangle that has no depth

    def poses(self, support: Support) -> tuple[Array, Array]:
        """Positions and quaternions in the camera's frame: +Z approaches and +Y closes."""
        approach, closing = -self.retreat @ support.axes, self.closing @ support.axes
        # Of the hand's two equal turns, the one nearer the camera's own axes.
        closing = np.where(closing[:, 1:2] < 0, -closing, closing)
        rotations = np.stack([np.cross(closing, approach), closing, approach], axis=2)
        quaternions = Rotation.from_matrix(rotations).as_quat(canonical=True)
        return support.to_camera(self.points), quaternions

    def rectangles(self, relief: Relief, jaw: float) -> list[Rectangle]:
        """The open fingers as the camera sees them."""
        along = self.closing * self.widths[:, None] / 2
        across = np.cross(self.retreat, self.closing) * jaw / 2
        ends = self.points[:, None] + np.stack([-along, along, -across, across], axis=1)
        pixels = relief.camera.project(relief.support.to_camera(ends.reshape(-1, 3)))
        return [
            Rectangle.between(a, b, float(np.hypot(*(c - d))))
            for a, b, c, d in pixels.reshape(-1, 4, 2)
        ]


def place(rectangles: Sequence[Rectangle], relief: Relief) -> tuple[Placements, Array]:
    """Put both jaws at the height of what lies between them. Also, which are on the support.

    Under a tilted camera a rectangle's angle is not the hand's yaw, but the line between the two
    jaws in space is.
    """
    support = relief.support
    x, y, angle, opening, jaw = np.array([[*vars(r).values()] for r in rectangles]).T
    along = np.column_stack([np.cos(angle), np.sin(angle)])
    sides = np.stack([along * opening[:, None], along[:, ::-1] * (-1, 1) * jaw[:, None]], axis=1)
    centres = np.column_stack([x, y])[:, None]
    cells = np.rint((centres + _GRID @ sides) / relief.stride + relief.to_grid[:, 2]).astype(int)
    columns, rows = cells.clip(0, np.array(relief.points.shape[:0:-1]) - 1).transpose(2, 0, 1)

    heights = relief.points[2, rows, columns]
    height = _quantile(heights[:, _MIDDLE], 7 / 8)
    rays = relief.camera.rays(centres + sides[:, :1] * [[-0.5], [0.5]])
    one, other = support.meet(rays, height.clip(0)[:, None]).transpose(1, 0, 2)
    points, span = (one + other) / 2, other - one

    # Under a grazing sight, a small error in that height would move the place far along it.
    on_top = np.abs(heights[:, _MIDDLE] - height[:, None]) < 0.006
    ranges = np.where(on_top, np.hypot(*relief.points[:2, rows, columns])[:, _MIDDLE], np.nan)
    own = np.hypot(*points[:, :2].T)
    grazing = on_top.any(axis=1) & (own > support.camera_height - height)
    points[grazing, :2] *= (_quantile(ranges, 0.5)[grazing] / own[grazing])[:, None]

    retreat = np.tile(UP, (len(points), 1))
    if not support.real:
        normals = _quantile(relief.normals[:, rows, columns][..., _MIDDLE], 0.5).T
        retreat = _unit(normals @ support.axes.T + 1e-3 * UP)
        span -= retreat * (span * retreat).sum(axis=1, keepdims=True)
    widths = np.linalg.norm(span, axis=1)
    resting = (height > LOWEST) & (support.margin(points[:, :2]) > EDGE_MARGIN)
    return Placements(points, _unit(span), retreat, widths, np.isnan(heights).mean(axis=1)), resting


def _quantile(samples: Array, share: float) -> Array:
    """Along the last axis, leaving out holes. 0 where all are."""
    ranked = np.sort(samples)  # holes sort last
    ranks = (share * (~np.isnan(ranked)).sum(axis=-1, keepdims=True)).astype(int)
    return np.nan_to_num(np.take_along_axis(ranked, ranks, axis=-1)[..., 0])


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
