"""The large planes of a point cloud."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Array

TRIALS, MOST_PLANES = 128, 5
LEAST_SHARE = 0.015  # of the image, for a plane to count as a surface


class Plane(NamedTuple):
    normal: Array  # toward the camera
    offset: float  # the camera's distance from it
    cells: Array  # (h, w): where the grid shows it


def tolerance(depth: Array) -> Array:
    """How far from a plane its own points stray: a Kinect's noise grows with depth squared."""
    return np.minimum(0.003 + 0.004 * np.square(depth), 0.03)


def find_planes(grid: Array) -> Iterator[Plane]:
    """RANSAC on points (3, h, w), largest first. Seeded, so a frame always gives one answer."""
    points = grid.reshape(3, -1)
    allowed, unclaimed = tolerance(points[2]), ~np.isnan(points[2])
    least = max(16, LEAST_SHARE * unclaimed.size)
    if unclaimed.sum() < least:
        return
    normals, offsets = _guesses(grid, np.flatnonzero(unclaimed))
    voters = np.flatnonzero(unclaimed)[::3]
    # einsum, unlike a matrix product, wakes no BLAS threads to compete with the network's.
    distances = np.einsum("ij,jk->ik", normals, np.ascontiguousarray(points[:, voters]))
    votes = np.abs(distances + offsets[:, None]) < allowed[voters]
    for _ in range(MOST_PLANES):
        best = np.count_nonzero(votes & unclaimed[voters], axis=1).argmax()
        normal, offset = normals[best], float(offsets[best])
        for share in (1.0, 1.0, 1.0, 0.6):  # the last, tighter pass sheds thin objects
            close = unclaimed & (_distances(points, normal, offset) < share * allowed)
            if close.sum() < least * share:
                return
            normal, offset = _fitted(points[:, close])
        on_plane = unclaimed & (_distances(points, normal, offset) < 1.5 * allowed)
        unclaimed &= ~on_plane
        cells = _main_patches(on_plane.reshape(grid.shape[1:]))
        if cells.sum() >= 0.7 * least:
            yield Plane(normal, offset, cells)


def _guesses(grid: Array, measured: Array) -> tuple[Array, Array]:
    """Planes through three points that lie near each other, and so often on one surface."""
    random = np.random.default_rng(0)
    first = np.array(np.unravel_index(random.choice(measured, TRIALS), grid.shape[1:]))
    steps = np.rint(random.normal(0, 1, (3, 2, TRIALS)) * random.uniform(2, 12, TRIALS))
    cells = (first + steps.astype(int)).clip(0, np.array(grid.shape[1:])[:, None] - 1)
    a, b, c = grid[:, cells[:, 0], cells[:, 1]].transpose(1, 2, 0)
    normals = np.cross(b - a, c - a)
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    normals /= np.where(lengths > 0, lengths, np.nan)
    return normals, -np.einsum("ij,ij->i", normals, a)


def _distances(points: Array, normal: Array, offset: float) -> Array:
    return np.abs(np.einsum("i,in->n", normal.astype(points.dtype), points) + offset)


def _fitted(points: Array) -> tuple[Array, float]:
    """The least-squares plane."""
    points = np.ascontiguousarray(points, float)
    centre = points.mean(axis=1)
    spread = points - centre[:, None]
    normal = np.linalg.eigh(np.einsum("in,jn->ij", spread, spread))[1][:, 0]
    offset = -float(normal @ centre)
    return (normal, offset) if offset > 0 else (-normal, -offset)


def _main_patches(on_plane: Array) -> Array:
    """Drop the strips and specks where other things merely cross the plane."""
    solid = cv2.morphologyEx(on_plane.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    _, patches, stats, _ = cv2.connectedComponentsWithStats(solid, connectivity=4)
    areas = stats[:, cv2.CC_STAT_AREA].copy()
    areas[0] = 0
    return np.asarray((areas > 0.1 * areas.max())[patches])
