"""The support plane: the table, shelf or bin floor that the objects rest on."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from ..camera import Camera
from ..geometry.clouds import back_project
from ..geometry.planes import Plane
from ..geometry.vectors import Vector, as_vector, cross, normalized, vector_at
from ..utils.arrays import Array, quantile
from ..utils.kernels import as_float32, inlined, kernel

GRID_COLUMNS = 80  # planes are fitted on a grid about this wide
MAX_OBJECT_HEIGHT_M = 0.3  # what is higher above a plane does not rest on it
MIN_FLOOR_DROP_M = 0.2  # a plane this far below another is the floor, or a lower shelf
MAX_SINK_M = 0.03  # a point this far below a plane still counts as on it
MAX_GRASP_OVERHANG_M = 0.02  # how far outside a support's outline a grasp may lie

EDGE_MARGIN_M = 0.01  # grasps stay this far inside the outline, which keeps them off walls


class Levels(NamedTuple):
    """A support and its levels as kernels read them. With no support seen, there are none."""

    planes: Array  # (P, 4): the `planes` of each level in turn
    ends: Array  # (L,): where each level's planes end
    floors: Array  # (L,): which is the room's floor


@dataclass(frozen=True, eq=False)
class SupportPlane:
    """A plane with a convex outline, on which objects rest.

    It defines the support's frame: x and y lie in the plane, z is the height above it, and the
    origin is the point of the plane that is nearest to the camera. Lengths are in meters.
    """

    axes: Array  # (3, 3) rows: x, y and the upward normal, in the camera's frame
    camera_height: float
    outline: Array  # (N, 2) convex, in the plane
    distance: float  # the median depth of the surface, which sets the view's scale
    observed: bool = True  # False for a `fallback_plane`
    walls: tuple[Plane, ...] = ()  # large, tall planes that stand on it
    levels: tuple["SupportPlane", ...] = ()  # other level surfaces, such as shelves

    def from_camera(self, points: Array) -> Array:
        """Transform points (3, ...) from the camera's frame to the support's frame."""
        local = (self.axes.astype(points.dtype) @ points.reshape(3, -1)).reshape(points.shape)
        local[2] += self.camera_height
        return np.asarray(local)

    def to_camera(self, point: Array) -> Array:
        """Transform points (..., 3) from the support's frame to the camera's frame."""
        return np.asarray((point - (0, 0, self.camera_height)) @ self.axes)

    def corners(self) -> Array:
        """Return the outline's corners (N, 3) in the camera's frame."""
        return np.asarray(self.outline @ self.axes[:2] - self.camera_height * self.axes[2])

    def intersect_rays(self, rays: Array, heights: Array) -> Array:
        """Return the points (..., 3), in the support's frame, at which rays reach given heights.

        `rays` are directions (..., 3) in the camera's frame. The point is NaN for a ray that never
        reaches its height.
        """
        directions = np.einsum("ij,...j->...i", self.axes, rays)
        drop = heights - self.camera_height
        steps = drop / np.where(directions[..., 2] * drop > 0, directions[..., 2], np.nan)
        return np.asarray(directions * steps[..., None] + (0, 0, self.camera_height))

    def distance_inside(self, points_xy: Array) -> Array:
        """Return how far points (..., 2) of the plane lie inside the outline; negative outside."""
        points = points_xy.reshape(-1, 2) @ self.axes[:2]
        return _distances_inside(self.planes, points.T.astype("f4", order="C")).reshape(
            points_xy.shape[:-1]
        )

    def heights(self, depth: Array, rays: Array) -> Array:
        """Return the heights (h, w) of float32 depth along rays (3, h, w), above the plane."""
        rays = as_float32(rays).view()
        rays.flags.writeable = False  # as `pixel_rays`, or the kernel would be compiled twice
        return _heights(as_float32(depth), rays, self.planes[0].astype("f4"))

    def heights_over(self, points: Array) -> Array:
        """Return the heights (N,) of points (3, N) in the camera's frame, or NaN beside it."""
        heights = self.planes[0, :3].astype("f4") @ points + np.float32(self.camera_height)
        return np.where(_distances_inside(self.planes, points) > 0, heights, np.nan)

    def heights_above_levels(self, points: Array, margin: float) -> Array:
        """Return the heights (N,) of points (N, 3) above the nearest level under them, or NaN.

        The points are in the camera's frame. The levels are this plane and its `levels`, and one is
        under a point that lies more than `margin` meters inside its outline. The lowest level, if
        it is far below, counts only under this plane too, which leaves out the floor of the room.
        """
        return _heights_above_levels(self.all_levels, np.ascontiguousarray(points, float), margin)

    @cached_property
    def all_levels(self) -> Levels:
        """This plane and its `levels`."""
        levels = (self, *self.levels) if self.observed else ()
        planes = [each.planes for each in levels]
        drops = [each.camera_height - self.camera_height for each in levels]
        deepest = max(MIN_FLOOR_DROP_M, max(drops, default=0) - MIN_FLOOR_DROP_M)
        ends = np.cumsum([len(each) for each in planes], dtype=int)
        return Levels(np.concatenate([np.zeros((0, 4)), *planes]), ends, np.greater(drops, deepest))

    @cached_property
    def planes(self) -> Array:
        """(1 + E, 4) in the camera's frame: this plane, and then the inward ones of its edges."""
        return _planes(self.axes, float(self.camera_height), as_float32(self.outline))


@kernel
def _heights(depth: Array, rays: Array, plane: Array) -> Array:
    heights, (a, b, c, d) = np.empty_like(depth), plane
    for i in range(len(depth)):
        for j in range(depth.shape[1]):
            heights[i, j] = (a * rays[0, i, j] + b * rays[1, i, j] + c) * depth[i, j] + d
    return heights


@kernel
def _distances_inside(planes: Array, points: Array) -> Array:
    least = np.full(points.shape[1], np.float32(np.inf))
    for a, b, c, d in planes[1:].astype(np.float32):
        for n in range(len(least)):
            distance = a * points[0, n] + b * points[1, n] + c * points[2, n] + d
            least[n] = least[n] if least[n] < distance else distance
    return least


@kernel
def _planes(axes: Array, camera_height: float, outline: Array) -> Array:
    planes = np.empty((1 + len(outline), 4))
    planes[0, 0], planes[0, 1], planes[0, 2] = vector_at(axes, 2)
    planes[0, 3] = camera_height
    for e in range(len(outline)):
        x, y = outline[e, 0] - outline[e - 1, 0], outline[e, 1] - outline[e - 1, 1]
        a, b = -y / np.hypot(x, y), x / np.hypot(x, y)
        for k in range(3):
            planes[1 + e, k] = a * axes[0, k] + b * axes[1, k]
        planes[1 + e, 3] = -a * outline[e, 0] - b * outline[e, 1]
    return planes


@inlined
def _distance(planes: Array, row: int, point: Vector) -> float:
    (x, y, z), n = point, np.uint32(row)
    return float(planes[n, 0] * x + planes[n, 1] * y + planes[n, 2] * z + planes[n, 3])


@inlined
def height_above_levels(levels: Levels, point: Vector, margin: float) -> float:
    """Return `SupportPlane.heights_above_levels` of one point."""
    height, over_first, first = np.nan, False, 0
    for level in range(len(levels.ends)):
        inside = over_first or not levels.floors[level]
        for edge in range(first + 1, levels.ends[level]):
            inside &= _distance(levels.planes, edge, point) > margin
        own, first = _distance(levels.planes, first, point), levels.ends[level]
        over_first |= inside and not level
        if inside and own > -MAX_SINK_M and not height < own:
            height = own
    return height


@kernel
def _heights_above_levels(levels: Levels, points: Array, margin: float) -> Array:
    heights = np.empty(len(points))
    for n in range(len(points)):
        heights[n] = height_above_levels(levels, vector_at(points, n), margin)
    return heights


def fallback_plane(depth: Array, camera: Camera, up: Array | None = None) -> SupportPlane | None:
    """Return a plane that faces the camera from behind the scene, for a frame with no support.

    It serves only to measure heights from. The result is None if there is almost no depth.
    """
    grid = back_project(depth, camera, max(1, camera.width // GRID_COLUMNS))
    points = grid[:, ~np.isnan(grid[2])]
    if points.shape[1] < 8:
        return None
    median_depth, far = np.percentile(points[2], [50, 95]).tolist()
    if up is not None:
        axes, lowest = plane_axes(up), float(np.percentile(up @ points, 5))
        return SupportPlane(axes, 0.03 - lowest, convex_hull(points, axes), median_depth, False)
    corners = camera.rays(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * depth.shape[::-1]) * far
    axes = plane_axes(np.array([0.0, 0, -1]))
    height, outline = min(far, median_depth + 0.1) + 0.03, convex_hull(corners.T, axes)
    return SupportPlane(axes, height, outline, median_depth, observed=False)


def plane_axes(up: Array) -> Array:
    """Return the axes of a right-handed frame as rows (3, 3), with the unit vector `up` last."""
    return _plane_axes(as_vector(up))


@kernel
def _plane_axes(up: Vector) -> Array:
    x, y, z = abs(up[0]), abs(up[1]), abs(up[2])
    least = 0 if x <= min(y, z) else 1 if y <= z else 2
    first = normalized(cross(up, (1.0 * (least == 0), 1.0 * (least == 1), 1.0 * (least == 2))))
    return np.array((first, cross(up, first), up))


def with_outline(plane: Plane, grid: Array) -> SupportPlane:
    """Return the plane as a `SupportPlane`, bounded by the convex hull of its inliers."""
    axes = plane_axes(plane.normal)
    ends, depths = _rim(grid, plane.inliers)
    return SupportPlane(axes, plane.offset, convex_hull(ends.T, axes), quantile(depths, 0.5))


@kernel
def _rim(grid: Array, cells: Array) -> tuple[Array, Array]:
    """Return the points (N, 3) on the rim of some cells of a grid, and the depths of all."""
    (rows, columns), found, count = cells.shape, 0, 0
    ends, depths = np.empty((cells.size, 3), np.float32), np.empty(cells.size, np.float32)
    for i in range(rows):
        for j in range(columns):
            if not cells[i, j]:
                continue
            depths[count], count = grid[2, i, j], count + 1
            inside = 0 < i < rows - 1 and 0 < j < columns - 1
            if not (
                inside and cells[i - 1, j] & cells[i + 1, j] & cells[i, j - 1] & cells[i, j + 1]
            ):
                ends[found, 0], ends[found, 1] = grid[0, i, j], grid[1, i, j]
                ends[found, 2], found = grid[2, i, j], found + 1
    return ends[:found], depths[:count]


def convex_hull(points: Array, axes: Array) -> Array:
    """Return the convex hull (M, 2) of points (3, N), projected onto the first two `axes`."""
    points_xy = as_float32(points.T @ axes[:2].T)
    return cv2.convexHull(points_xy).reshape(-1, 2)
