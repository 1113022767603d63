"""Convex hulls with few faces, which together enclose a triangle mesh.

SciPy and trimesh are imported late, as they would cost a node with no robot 0.6 s and 40 MB.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..utils.arrays import Array

PLANES = 32  # of each hull
MAX_CUTS = 4  # in succession, so a mesh has at most 16 hulls
MIN_CUT_SAVING = 0.08  # of a hull's volume
MIN_THICKNESS_M = 1e-5  # gives a flat mesh an inside

BOX_CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))


class Hulls(NamedTuple):
    """N convex solids in one frame, in meters."""

    planes: Array  # (N, PLANES, 4): unit normal and offset. Inside, normal @ point + offset <= 0.
    corners: Array  # (N, 8, 3): of each one's bounding box, in the order of `BOX_CORNERS`


def enclose(surfaces: list[Array]) -> Hulls:
    """Return hulls around surfaces (T, 3, 3). A hollow, such as that of a fork, stays open."""
    pieces = [points for each in surfaces for points in _convex_pieces(each, MAX_CUTS)]
    corners = [np.where(BOX_CORNERS > 0, each.max(axis=0), each.min(axis=0)) for each in pieces]
    return Hulls(np.array([_planes(each) for each in pieces]), np.array(corners))


def _convex_pieces(triangles: Array, cuts: int) -> list[Array]:
    """Return the vertices (V, 3) of each piece, from halving a surface while that saves volume."""
    hull = _hull(triangles)
    if cuts:
        middle = (hull.min_bound + hull.max_bound) / 2
        wide = np.eye(3)[hull.max_bound - hull.min_bound > MIN_THICKNESS_M]
        options = [[_clip(triangles, middle, side * axis) for side in (-1, 1)] for axis in wide]
        volumes = [sum(_hull(half).volume for half in halves) for halves in options]
        if volumes and min(volumes) < (1 - MIN_CUT_SAVING) * hull.volume:
            halves = options[np.argmin(volumes)]
            return [piece for half in halves for piece in _convex_pieces(half, cuts - 1)]
    return [hull.points[hull.vertices]]


def _hull(points: Array) -> Any:
    """Return SciPy's convex hull of points (..., 3), even if they lie in a plane or on a line."""
    from scipy.spatial import ConvexHull

    points = points.reshape(-1, 3)
    speck = points[0] + MIN_THICKNESS_M / 4 * BOX_CORNERS
    return ConvexHull(np.vstack([points, speck]), qhull_options="QJ")


def _clip(triangles: Array, origin: Array, normal: Array) -> Array:
    """Return the part (T, 3, 3) of a surface on the side of a plane that its normal points to."""
    from trimesh.intersections import slice_faces_plane

    vertices = triangles.reshape(-1, 3)
    faces = np.arange(len(vertices)).reshape(-1, 3)
    vertices, faces, _ = slice_faces_plane(vertices, faces, normal, origin)
    return vertices[faces]


def _planes(points: Array) -> Array:
    """Return planes (PLANES, 4) around points (V, 3).

    They begin as the bounding box. Each further one is the hull's face that cuts off the most.
    """
    from scipy.spatial import HalfspaceIntersection

    faces = _hull(points).equations[:, :3]
    normals = np.vstack([np.eye(3), -np.eye(3), faces[:: 1 + len(faces) // 2000]])
    planes = np.column_stack([normals, -(points @ normals.T).max(axis=0) - MIN_THICKNESS_M])
    chosen = list(range(6))
    while len(chosen) < PLANES:
        corners = HalfspaceIntersection(planes[chosen], points.mean(axis=0), qhull_options="QJ")
        beyond = (corners.intersections @ normals.T).max(axis=0) + planes[:, 3]
        if beyond.max() < MIN_THICKNESS_M:
            break
        chosen.append(int(beyond.argmax()))
    return planes[np.resize(chosen, PLANES)]
