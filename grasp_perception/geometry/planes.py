"""Finding the large planes of an organized point cloud with RANSAC."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from ..utils.arrays import Array
from ..utils.kernels import as_float32, inlined, kernel
from .vectors import cross, dot, normalized, plus, scaled, vector_at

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
    holes, points = np.isnan(grid[2]), as_float32(grid).reshape(3, -1)
    remaining = ~holes.ravel()
    measured, min_inliers = remaining.nonzero()[0], max(16, MIN_PLANE_FRACTION * remaining.size)
    if len(measured) < min_inliers:
        return
    hypotheses = _plane_hypotheses(points, holes.shape, measured, *_random_samples())
    points, voters = np.where(remaining, points, np.float32(0)), measured[::3].copy()
    tolerances = plane_tolerance(points[2])
    votes = _votes(hypotheses, points.take(voters, axis=1), tolerances[voters])
    for _ in range(MAX_PLANES):
        start = hypotheses[_most_voted(votes, remaining[voters])]
        plane, on_plane = _refined(points, tolerances, remaining, start, float(min_inliers))
        if not plane[3]:
            return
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
        runs = np.square(grid[(..., *one)] - grid[(..., *other)]).sum(axis=0)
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
    return fractions, np.rint(steps).astype(np.intp).swapaxes(0, 1).copy()


@kernel
def _plane_hypotheses(
    points: Array, shape: tuple[int, int], measured: Array, fractions: Array, steps: Array
) -> Array:
    """Return plane coefficients (RANSAC_TRIALS, 4), each through three of the points (3, h * w).

    The three lie near each other, and so often on one surface. `measured` holds the flat indices of
    the valid points.
    """
    planes, corners = np.empty((len(fractions), 4), np.float32), np.empty((3, 3))
    for n, fraction in enumerate(fractions):
        row, column = divmod(measured[int(fraction * len(measured))], shape[1])
        for k in range(3):
            i = min(max(row + steps[0, k, n], 0), shape[0] - 1)
            j = min(max(column + steps[1, k, n], 0), shape[1] - 1)
            for axis in range(3):
                corners[k, axis] = points[axis, i * shape[1] + j]
        a, b, c = vector_at(corners, 0), vector_at(corners, 1), vector_at(corners, 2)
        normal = normalized(cross(plus(b, -1.0, a), plus(c, -1.0, a)))
        planes[n, 0], planes[n, 1], planes[n, 2] = normal
        planes[n, 3] = -dot(normal, a) if dot(normal, normal) > 0.5 else np.nan
    return planes


@kernel
def _votes(planes: Array, points: Array, tolerances: Array) -> Array:
    """Return which points (3, N) lie on each of the planes (P, 4): (P, N)."""
    votes = np.empty((len(planes), len(tolerances)), np.bool_)
    for p, (a, b, c, d) in enumerate(planes):
        for n in range(len(tolerances)):
            votes[p, n] = (
                abs(a * points[0, n] + b * points[1, n] + c * points[2, n] + d) < tolerances[n]
            )
    return votes


@kernel
def _most_voted(votes: Array, counted: Array) -> int:
    best, most = 0, 0
    for p in range(len(votes)):
        count = 0
        for n in range(len(counted)):
            count += votes[p, n] & counted[n]
        best, most = p if count > most else best, max(count, most)
    return best


@kernel
def _refined(
    points: Array, tolerances: Array, remaining: Array, start: Array, min_inliers: float
) -> tuple[Array, Array]:
    """Return the plane (4,) fitted near `start` and its points (N,), which cease to be `remaining`.

    The plane faces the camera. It is all zero if it has too few points.
    """
    plane, near = start.astype(np.float64), np.empty_like(remaining)
    for fraction in (1.0, 1.0, 1.0, 0.6, 1.5):  # of the tolerance; the last fit drops thin objects
        a, b, c, d = plane.astype(np.float32)
        for n in range(len(near)):
            distance = abs(a * points[0, n] + b * points[1, n] + c * points[2, n] + d)
            near[n] = remaining[n] & (distance < np.float32(fraction) * tolerances[n])
        if fraction <= 1 and _fit_plane(points, near, plane) < min_inliers * fraction:
            return np.zeros(4), near
    for n in range(len(near)):
        remaining[n] &= not near[n]
    return plane, near


@inlined
def _fit_plane(points: Array, among: Array, plane: Array) -> float:
    """Make a plane (4,) the least-squares one of some points (3, N), and return their number."""
    xx = xy = xz = yy = yz = zz = sx = sy = sz = count = 0.0
    for n in range(len(among)):
        near = np.float64(among[n])
        x, y, z = near * points[0, n], near * points[1, n], near * points[2, n]
        xx, xy, xz = xx + x * x, xy + x * y, xz + x * z
        yy, yz, zz = yy + y * y, yz + y * z, zz + z * z
        sx, sy, sz, count = sx + x, sy + y, sz + z, count + near
    center = scaled((sx, sy, sz), 1 / count)
    a, b, c = (
        plus((xx, xy, xz), -sx, center),
        plus((xy, yy, yz), -sy, center),
        plus((xz, yz, zz), -sz, center),
    )
    normal = plane[0], plane[1], plane[2]
    for _ in range(8):  # inverse iteration finds the covariance's least eigenvector
        normal = normalized(
            (dot(cross(b, c), normal), dot(cross(c, a), normal), dot(cross(a, b), normal))
        )
    plane[0], plane[1], plane[2] = scaled(normal, -np.sign(dot(normal, center)))
    plane[3] = abs(dot(normal, center))
    return count


def _main_components(mask: Array) -> Array:
    """Return the parts of a uint8 mask (h, w) that are over a tenth of the largest one's size."""
    count, patches = cv2.connectedComponents(mask, connectivity=4)
    if count < 3:
        return mask > 0
    areas = np.bincount(patches.ravel())
    areas[0] = 0
    return np.asarray((areas > 0.1 * areas.max()).take(patches))
