"""Finding the large planes of an organized point cloud with RANSAC."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from ..utils.arrays import Array, cross
from ..utils.kernels import as_float32, kernel

RANSAC_TRIALS = 128
MAX_PLANES = 5
NEIGHBORHOOD = np.ones((3, 3), np.uint8)
MIN_PLANE_FRACTION = 0.015  # of the image, for a plane to count as a surface

MIN_LEVEL_CELLS = 20  # for a plane whose normal is known
MAX_LEVEL_SLOPE = 0.2  # between neighboring cells of a level plane, which allows for noise
MAX_LEVEL_STEP = 0.25  # between them, over their depth; a longer step is the edge of a thing
LEVEL_THICKNESS_M = 0.008  # the heights of its cells are this close


class Plane(NamedTuple):
    """The plane `normal @ point + offset = 0` in the camera's frame, with its inliers."""

    normal: Array  # (3,) unit vector toward the camera
    offset: float  # the camera's distance from it, in meters
    inliers: Array  # (h, w): the cells of the grid that lie on it


def plane_tolerance(depth: Array) -> Array:
    """Return how far a point at `depth` may lie from its plane. Both are in meters.

    It grows with the square of the depth, as a Kinect's noise does.
    """
    return np.minimum(0.003 + 0.004 * np.square(depth), 0.03)


def find_planes(grid: Array, bridge_holes: bool = False) -> Iterator[Plane]:
    """Yield the planes of points (3, h, w) in the camera's frame, largest first.

    The points are in meters, with NaN at holes. RANSAC is seeded, so a frame always gives the same
    planes. With `bridge_holes`, a plane that is riddled with small holes stays in one piece.
    """
    holes = np.isnan(grid[2])
    remaining = ~holes.ravel()
    measured, min_inliers = remaining.nonzero()[0], max(16, MIN_PLANE_FRACTION * remaining.size)
    if len(measured) < min_inliers:
        return
    # With a fourth coordinate of 1, a plane's four coefficients times a point give its distance.
    points = np.ones((4, remaining.size), np.float32)
    points[:3] = grid.reshape(3, -1)
    cv2.patchNaNs(points, 0)
    scaled_points = points / plane_tolerance(points[2])
    hypotheses, voters = _plane_hypotheses(grid, measured), measured[::3]
    votes = np.packbits(_distances(hypotheses, scaled_points.take(voters, axis=1)) < 1, axis=1)
    for _ in range(MAX_PLANES):
        counts = np.bitwise_count(votes & np.packbits(remaining[voters])).sum(axis=1)
        plane = hypotheses[counts.argmax()]
        for fraction in (1.0, 1.0, 1.0, 0.6):  # of the tolerance; the last pass drops thin objects
            sums = _moments(points, scaled_points, remaining, as_float32(plane), fraction)
            if sums[3, 3] < min_inliers * fraction:
                return
            plane = _fit_plane(sums)
        on_plane = remaining & (_distances(plane, scaled_points) < 1.5)
        remaining &= ~on_plane
        cells = on_plane.reshape(holes.shape)
        if bridge_holes:
            closed = cv2.morphologyEx(cells.view(np.uint8), cv2.MORPH_CLOSE, NEIGHBORHOOD)
            cells |= holes & (closed > 0)
        # The opening removes the strips and specks where other things cross the plane.
        solid = cv2.morphologyEx(cells.view(np.uint8), cv2.MORPH_OPEN, NEIGHBORHOOD)
        cells = _main_components(solid) & ~holes
        if np.count_nonzero(cells) >= 0.7 * min_inliers:
            yield Plane(plane[:3], float(plane[3]), cells)


def find_level_planes(grid: Array, up: Array, among: Array) -> Iterator[Plane]:
    """Yield the planes of points (3, h, w) that are perpendicular to `up` and below the camera.

    Only the height of such a plane is unknown, so a few cells are enough, where RANSAC needs many.
    That finds a board at a grazing angle, or a table that its objects nearly hide. Only the cells
    in the (h, w) mask `among` are searched.
    """
    if np.count_nonzero(among) < MIN_LEVEL_CELLS:
        return
    heights = np.einsum("i,ihw->hw", up.astype(np.float32), grid)
    flat = among & (heights < 0)
    for one, other in (np.s_[1:, :], np.s_[:-1, :]), (np.s_[:, 1:], np.s_[:, :-1]):
        runs = np.square(grid[:, *one] - grid[:, *other]).sum(axis=0)
        even = np.square(heights[one] - heights[other]) < MAX_LEVEL_SLOPE**2 * runs
        even &= runs < np.square(MAX_LEVEL_STEP * grid[2][one])
        has_even_neighbor = np.zeros_like(flat)
        has_even_neighbor[one] = even
        has_even_neighbor[other] |= even
        flat &= has_even_neighbor
    for _ in range(MAX_PLANES):
        ordered = np.sort(heights[flat])
        counts = np.searchsorted(ordered, ordered + LEVEL_THICKNESS_M) - np.arange(len(ordered))
        if counts.max(initial=0) < MIN_LEVEL_CELLS:
            return
        height = float(ordered[counts.argmax() + counts.max() // 2])
        near = flat & (np.abs(heights - height) < LEVEL_THICKNESS_M)
        flat &= ~near
        cells = _main_components(near.view(np.uint8))
        if np.count_nonzero(cells) >= MIN_LEVEL_CELLS:
            yield Plane(up, -height, cells)


@cache
def _random_samples() -> tuple[Array, Array]:
    """Return the fixed random numbers that choose three points for each RANSAC trial.

    They are a starting point, as a fraction (RANSAC_TRIALS,) of the way through the valid points,
    and three offsets from it in rows and columns, (2, 3, RANSAC_TRIALS).
    """
    random = np.random.default_rng(0)
    fractions = random.integers(2**32, size=RANSAC_TRIALS) / 2**32
    steps = random.normal(0, 1, (3, 2, RANSAC_TRIALS)) * random.uniform(2, 12, RANSAC_TRIALS)
    return fractions, np.rint(steps).astype(np.intp).swapaxes(0, 1)


def _plane_hypotheses(grid: Array, measured: Array) -> Array:
    """Return plane coefficients (RANSAC_TRIALS, 4), each through three points of the grid.

    The three lie near each other, and so often on one surface. `measured` holds the flat indices of
    the valid points.
    """
    (fractions, (down, across)), (_, height, width) = _random_samples(), grid.shape
    rows, columns = np.divmod(measured[(fractions * len(measured)).astype(np.intp)], width)
    corners = grid[:, (rows + down).clip(0, height - 1), (columns + across).clip(0, width - 1)]
    normals = cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    lengths = np.sqrt((normals * normals).sum(axis=0))
    normals /= np.where(lengths > 0, lengths, np.nan)
    return np.array([*normals, -(normals * corners[:, 0]).sum(axis=0)]).T


def _distances(planes: Array, points: Array) -> Array:
    """Return the distances (..., N) from planes (..., 4) to homogeneous points (4, N)."""
    # einsum, unlike a matrix product, wakes no BLAS threads to compete with the network's.
    distances = np.einsum("...i,in->...n", planes.astype(np.float32, order="C"), points)
    return np.abs(distances, out=distances)


@kernel
def _moments(points: Array, scaled: Array, among: Array, plane: Array, limit: float) -> Array:
    """Return the sum (4, 4) of the outer products of some homogeneous points (4, N).

    They are those `among` (N,) the marked ones whose `scaled` copies are within `limit` of a plane.
    """
    a, b, c, d = plane
    xx = xy = xz = yy = yz = zz = sx = sy = sz = count = 0.0
    for n in range(len(among)):
        distance = a * scaled[0, n] + b * scaled[1, n] + c * scaled[2, n] + d * scaled[3, n]
        near = np.float64(among[n] & (abs(distance) < limit))
        x, y, z = near * points[0, n], near * points[1, n], near * points[2, n]
        xx, xy, xz = xx + x * x, xy + x * y, xz + x * z
        yy, yz, zz = yy + y * y, yz + y * z, zz + z * z
        sx, sy, sz, count = sx + x, sy + y, sz + z, count + near
    return np.array(((xx, xy, xz, sx), (xy, yy, yz, sy), (xz, yz, zz, sz), (sx, sy, sz, count)))


def _fit_plane(sums: Array) -> Array:
    """Return the least-squares plane (4,) of points with these `_moments`, facing the camera."""
    center = sums[3, :3] / sums[3, 3]
    normal = cv2.eigen(sums[:3, :3] - sums[:3, 3:] * center)[2][2]
    plane = np.array([*normal, -normal.dot(center)])
    return plane if plane[3] > 0 else -plane


def _main_components(mask: Array) -> Array:
    """Return the parts of a uint8 mask (h, w) that are over a tenth of the largest one's size."""
    _, patches = cv2.connectedComponents(mask, connectivity=4)
    areas = np.bincount(patches.ravel())
    areas[0] = 0
    return np.asarray((areas > 0.1 * areas.max()).take(patches))
