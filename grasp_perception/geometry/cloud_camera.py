"""Recovering the camera that saw a point cloud, from nothing but the points.

A ray is a point divided by its z, and rays are given here as their x and y, in an array (2, N).
"""

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..camera import MIN_IMAGE_SIDE_PX, Camera
from ..errors import GraspError
from ..utils.arrays import Array

CLOUD_SOURCE = "of the cloud"  # the `source` of the camera of a frame that was made from points
# And that of one whose points do not lie on the pixels of any camera at the origin.
IRREGULAR_SOURCE = "of the irregular cloud"
GRID_SAMPLE_SIDE, MIN_GRID_POINTS = 100, 50
MAX_GRID_ERROR_PX, MAX_GRID_ERROR_M = 0.5, 0.001  # files round their points, at worst to 1 mm
MAX_SAMPLE_POINTS, POINTS_PER_CELL = 50_000, 50
LATTICE_RANGE = 0.6, 1.2  # of the focal length that gives each point one pixel
MAX_LATTICE_ERROR_PX = 0.35
SPECTRUM_BINS = 2**15  # four for each column of the widest image
MAX_LATTICE_PIXELS, MAX_SIDE_PX = 36_000_000, 8192
POINTS_PER_PIXEL = 1.4  # then even random points leave hardly any 3x3 block empty
MAX_PIXELS = 1_500_000  # of an image for irregular points; more would only cost time
OUTLIER_FRACTION = 0.001


class Grid(NamedTuple):
    """The camera of an organized cloud, and how its grid must be turned to be that one's image."""

    camera: Camera
    transposed: bool
    steps: tuple[int, int]  # -1 where the rows or the columns then run backward

    def to_image(self, values: Array) -> Array:
        """Return a view of values (H, W, ...) on the cloud's grid, in the image's order."""
        turned = values.swapaxes(0, 1) if self.transposed else values
        return turned[:: self.steps[0], :: self.steps[1]]


def fit_grid(points: Array, known: Camera | None = None) -> Grid | None:
    """Return the camera whose pixels are the grid of points (H, W, 3), or None if there is none.

    Points are in meters. With a `known` camera, only that one is tried, at the grid's resolution.
    """
    if points.ndim != 3 or min(points.shape[:2]) < MIN_IMAGE_SIDE_PX:
        return None
    size = np.array(points.shape[1::-1])
    lines = (np.unique(np.linspace(0, side - 1, GRID_SAMPLE_SIDE).astype(int)) for side in size)
    pixels = np.reshape(np.meshgrid(*lines), (2, -1))
    sample = points[pixels[1], pixels[0]].T.astype(float)
    seen = np.isfinite(sample).all(axis=0) & (sample[2] > 1e-3)
    if np.count_nonzero(seen) < MIN_GRID_POINTS:
        return None
    pixels, depth = pixels[:, seen], sample[2, seen]
    rays = sample[:2, seen] / depth

    slopes = _solve([*rays, np.ones(len(depth))], pixels.T)[:2].T  # of each pixel axis, by ray axis
    if transposed := bool(abs(slopes[0, 1]) > abs(slopes[0, 0])):
        pixels, size, slopes = pixels[::-1], size[::-1], slopes[::-1]
    backward = slopes.diagonal() < 0
    pixels = np.where(backward[:, None], size[:, None] - 1 - pixels, pixels)
    width, height = size.tolist()
    with suppress(GraspError):  # the numbers fit no real lens
        camera = known.resized(width, height) if known else _fit_lens(rays, pixels, width, height)
        errors = np.hypot(*(camera.project(sample[:, seen].T.copy()).T - pixels))
        if (errors < np.maximum(MAX_GRID_ERROR_PX, MAX_GRID_ERROR_M * camera.fx / depth)).all():
            return Grid(camera, transposed, (-1 if backward[1] else 1, -1 if backward[0] else 1))
    return None


def _fit_lens(rays: Array, pixels: Array, width: int, height: int) -> Camera:
    """Return the camera that best puts rays on their pixels (2, N).

    It has distortion only if that explains most of a pinhole's error. Along one axis, OpenCV's
    model is linear in the focal length, the center, and the focal length times each coefficient.
    """
    x, y = rays
    r2, one = x * x + y * y, np.ones(len(x))
    terms = np.array(  # for x and for y, what k1, k2, p1, p2 and k3 multiply
        [
            [x * r2, x * r2**2, 2 * x * y, r2 + 2 * x * x, x * r2**3],
            [y * r2, y * r2**2, r2 + 2 * y * y, 2 * x * y, y * r2**3],
        ]
    )

    def fit(count: int) -> tuple[float, list[float]]:
        axes = [_solve([rays[i], one, *terms[i, :count]], pixels[i])[:2] for i in (0, 1)]
        focal, center = np.transpose(axes)[..., None]
        offsets, used = (pixels - center - focal * rays).ravel(), terms[:, :count] * focal[:, None]
        distortion = _solve(np.hstack(list(used)), offsets)
        error = np.std(offsets - distortion @ np.hstack(list(used)))
        return float(error), [*focal.ravel().tolist(), *center.ravel().tolist(), *distortion]

    (plain_error, plain), (lens_error, lens) = fit(0), fit(5)
    fx, fy, cx, cy, *distortion = lens if plain_error > 2 * lens_error + 0.01 else plain
    return replace(_pinhole((width, height), (fx, fy), (cx, cy)), distortion=tuple(distortion))


def _solve(columns: list[Array] | Array, targets: Array) -> Array:
    """Return the weights of the columns, each (N,), whose sum is nearest to the targets."""
    return np.linalg.lstsq(np.transpose(columns), targets)[0]


def fit_pinhole(rays: Array) -> tuple[Camera, bool]:
    """Return a pinhole for rays in any order, and whether each ray meets a pixel's center.

    Most such clouds are a depth image without its holes. Their rays still lie on that image's
    lattice, which gives its camera back. Others get a resolution that suits their density.
    """
    sample = rays[:, sample_indices(rays.shape[1])].astype(float)
    focal = math.sqrt(_density(sample) * rays.shape[1] / sample.shape[1])
    low, high = np.quantile(sample, [OUTLIER_FRACTION, 1 - OUTLIER_FRACTION], axis=1)
    if not focal * min(high - low) > MIN_IMAGE_SIDE_PX / 2:
        raise _too_sparse(rays)

    across, down = (_lattice(each, focal) for each in sample)
    if across and down:
        focals, centers = np.transpose([across, down])
        first, last = np.rint(np.array([rays.min(axis=1), rays.max(axis=1)]) * focals + centers)
        size = last - first + 1
        if size.min() >= MIN_IMAGE_SIDE_PX and size.prod() <= MAX_LATTICE_PIXELS:
            return _pinhole(size, focals, centers - first), True

    span = high - low
    focal /= math.sqrt(POINTS_PER_PIXEL)
    focal = min(focal, math.sqrt(MAX_PIXELS / span.prod()), MAX_SIDE_PX / span.max())
    if focal * span.min() < MIN_IMAGE_SIDE_PX:
        raise _too_sparse(rays)
    return _pinhole(np.rint(focal * span) + 1, (focal, focal), -focal * low), False


def sample_indices(count: int) -> Array:
    """Return some indices below `count`. They are random, since a stride can pick one column."""
    return np.random.default_rng(0).choice(count, min(count, MAX_SAMPLE_POINTS), replace=False)


def _density(rays: Array) -> float:
    """Return the number of rays per unit area at z = 1, around the median ray."""
    low, high = np.quantile(rays, [0.05, 0.95], axis=1)
    if min(high - low) < 1e-6:
        return 0.0
    side = math.ceil(math.sqrt(rays.shape[1] / POINTS_PER_CELL))
    cells = np.histogram2d(rays[0], rays[1], side, np.column_stack([low, high]))[0]
    counts = cells.ravel().astype(int)
    return float(np.median(counts.repeat(counts)) * side**2 / np.prod(high - low))


def _lattice(values: Array, guess: float) -> tuple[float, float] | None:
    """Return the focal length near `guess` and a center that make every value a whole pixel."""
    start, span = values.min(), np.ptp(values)
    spectrum = np.fft.rfft(np.histogram(values, SPECTRUM_BINS)[0], 8 * SPECTRUM_BINS)
    focals = np.arange(len(spectrum)) / (8 * span)
    near = (focals > LATTICE_RANGE[0] * guess) & (focals < LATTICE_RANGE[1] * guess)
    focal = focals[np.argmax(np.abs(spectrum) * near)]
    phase = np.angle(np.exp(2j * np.pi * focal * (values - start)).sum()) / (2 * np.pi)
    pixels = np.rint(focal * (values - start) - phase)
    focal, center = _solve([values, np.ones(len(values))], pixels)
    exact = focal > 1 and np.abs(focal * values + center - pixels).max() < MAX_LATTICE_ERROR_PX
    return (focal, center) if exact else None


def _pinhole(size: ArrayLike, focals: ArrayLike, centers: ArrayLike) -> Camera:
    """Return this camera, rounded so that the clouds of one camera give equal results."""
    (width, height), (fx, fy), (cx, cy) = np.round(np.array([size, focals, centers]), 3).tolist()
    return Camera(int(width), int(height), fx, fy, cx, cy, source=CLOUD_SOURCE)


def _too_sparse(rays: Array) -> GraspError:
    return GraspError(
        f"the cloud's {rays.shape[1]} points do not fill an image of {MIN_IMAGE_SIDE_PX} pixels a "
        "side. Give the camera's whole cloud, with the table, and do not thin it out."
    )
