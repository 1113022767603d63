"""The plane that objects rest on."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..arrays import Array
from ..camera import Camera
from .cloud import back_project

COLUMNS = 80  # the plane is fitted on a grid about this wide
TRIALS = 96
LEAST_SHARE = 0.08  # of the image, for a plane to count as a surface


@dataclass(frozen=True, eq=False)
class Support:
    """A bounded plane. Its own coordinates are two axes in the plane, and height above it."""

    axes: Array  # (3, 3) rows: those axes in the camera's frame; the last is the upward normal
    camera_height: float
    outline: Array  # (N, 2) convex, in the plane
    distance: float  # the typical depth of the surface, which sets the view's scale

    def from_camera(self, points: Array) -> Array:
        """(3, ...) in the camera's frame to the plane's coordinates."""
        placed = np.einsum("ij,j...->i...", self.axes.astype(points.dtype), points)
        placed[2] += self.camera_height
        return np.asarray(placed)

    def to_camera(self, point: Array) -> Array:
        return np.asarray((point - (0, 0, self.camera_height)) @ self.axes)

    def meet(self, rays: Array, height: float) -> Array | None:
        """Where camera rays (N, 3) reach a height, as (N, 2). None if one never does."""
        turned = rays @ self.axes.T
        drop = height - self.camera_height
        if (turned[:, 2] * drop <= 0).any():
            return None
        return np.asarray(turned[:, :2] * drop / turned[:, 2:])

    def margin(self, spot: Array) -> float:
        """How far a spot in the plane lies inside the outline. Negative outside."""
        return cv2.pointPolygonTest(self.outline, (float(spot[0]), float(spot[1])), True)


def tolerance(depth: Array) -> Array:
    """How far from a plane its own points stray: a Kinect's noise grows with depth squared."""
    return np.minimum(0.003 + 0.004 * np.square(depth), 0.03)


def find_support(depth: Array, camera: Camera) -> Support | None:
    """The plane that fills most of the image, with the middle counting more."""
    grid = back_project(depth, camera, max(1, camera.width // COLUMNS))
    measured = ~np.isnan(grid[2])
    least = max(16, LEAST_SHARE * measured.size)
    if measured.sum() < least:
        return None
    points = grid[:, measured].T.astype(float)
    weights = np.outer(*(np.hanning(side) + 0.2 for side in measured.shape))[measured]
    normal, offset = _consensus_plane(points, weights)
    allowed = tolerance(points[:, 2])
    for share in (1.0, 1.0, 0.6):  # the last, tighter pass sheds thin objects
        distances = np.abs(points @ normal + offset)
        close = distances < share * allowed
        if close.sum() < least:
            return None
        normal, offset = _fitted_plane(points[close])
    on_plane = np.zeros(measured.shape, np.uint8)
    on_plane[measured] = np.abs(points @ normal + offset) < 1.5 * allowed
    surface = grid[:, _main_patches(on_plane)].T
    if len(surface) < least / 2:
        return None
    axes = _plane_axes(normal)
    outline = cv2.convexHull((surface @ axes[:2].T).astype(np.float32)).reshape(-1, 2)
    return Support(axes, offset, outline, float(np.median(surface[:, 2])))


def _consensus_plane(points: Array, weights: Array) -> tuple[Array, float]:
    """RANSAC, seeded so that a frame always gives the same answer."""
    random = np.random.default_rng(0)
    a, b, c = points[random.choice(len(points), (3, TRIALS), p=weights / weights.sum())]
    normals = np.cross(b - a, c - a)
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    normals /= np.where(lengths > 0, lengths, np.nan)
    offsets = -np.einsum("ij,ij->i", normals, a)
    voters = slice(None, None, 3)
    # einsum, unlike a matrix product, wakes no BLAS threads to compete with the network's.
    distances = np.abs(np.einsum("ij,kj->ik", normals, points[voters]) + offsets[:, None])
    votes = np.einsum("ik,k->i", distances < tolerance(points[voters, 2]), weights[voters])
    best = votes.argmax()
    return normals[best], float(offsets[best])


def _fitted_plane(points: Array) -> tuple[Array, float]:
    """The least-squares plane, with its normal toward the camera."""
    centre = points.mean(axis=0)
    spread = points - centre
    normal = np.linalg.eigh(np.einsum("ni,nj->ij", spread, spread))[1][:, 0]
    offset = -float(normal @ centre)
    return (normal, offset) if offset > 0 else (-normal, -offset)


def _main_patches(on_plane: Array) -> Array:
    """Drop the strips and specks where other things merely cross the plane."""
    solid = cv2.morphologyEx(on_plane, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    _, patches, stats, _ = cv2.connectedComponentsWithStats(solid, connectivity=4)
    areas = stats[:, cv2.CC_STAT_AREA].copy()
    areas[0] = 0
    return np.asarray((areas > 0.15 * areas.max())[patches])


def _plane_axes(up: Array) -> Array:
    first = np.cross(up, np.eye(3)[np.abs(up).argmin()])
    first /= np.linalg.norm(first)
    return np.array([first, np.cross(up, first), up])
