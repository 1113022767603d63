"""Warnings about frames that can be used, but whose poses are probably wrong.

Each check returns the likely cause with its remedy, or None. No check changes a grasp.
"""

import logging
import math
from collections.abc import Callable, Collection
from typing import NamedTuple

import cv2
import numpy as np

from ..settings import CheckName
from ..utils.arrays import Array, cross
from .cloud_camera import CLOUD_SOURCE
from .clouds import pixel_rays, subsample
from .scene import NO_LIMITS, Scene, WorkspaceLimits

log = logging.getLogger(__name__)

MAX_PRINCIPAL_OFFSET = 0.1  # from the image's center, as a fraction of its side
MAX_SUPPORT_DISTANCE_M = 2.0  # in tenths of a millimetre, a table 0.2 m away reads as this
MAX_POINT_SPACING_M = 0.008  # on the support; a finger is about this thick
CURVATURE_ROWS = 18  # curvature is measured on a grid about this high
MIN_CURVED_POINTS, MIN_CURVED_FRACTION = 20, 0.2
MIN_LEVEL_COSINE = math.cos(math.radians(2))
THING_HEIGHTS_M, MIN_THING_POINTS = (0.015, 0.3), 20

EDGE_COLUMNS = 213  # edges are compared on a grid about this wide
MIN_DEPTH_STEP = 0.015  # as a fraction of depth
MIN_COLOR_GRADIENT = 40  # of a 3x3 Sobel filter, which gives four times a step's height
MIN_EDGE_POINTS, MAX_EDGE_POINTS = 30, 200
MAX_SHIFT = 16, 8  # cells across and down
ZOOMS = 1.04 ** np.arange(-4, 15)  # from a Kinect's narrow depth lens to a RealSense's wide one
MIN_MATCH, MIN_MATCH_GAIN = 0.5, 0.25  # fractions of the depth edges that lie on color edges
REGISTRATION_PERIOD_S = 5.0


class Fault(NamedTuple):
    """Why a frame is refused: the check's name, and the cause with its remedy."""

    check: CheckName
    reason: str


def find_fault(
    scene: Scene, limits: WorkspaceLimits = NO_LIMITS, skip: Collection[CheckName] = ()
) -> Fault | None:
    """Return the first fault that the scene shows, or None. The checks in `skip` do not run."""
    if scene.cloud is None:
        return None
    for name, check in CHECKS.items():
        if name not in skip and (cause := check(scene)):
            return Fault(name, f"{cause} If the input is right, add {name} to skip_checks.")
    return None


def calibration_for_another_size(scene: Scene) -> str | None:
    """Return a warning if the principal point is far from the image's center.

    Unless the image is a crop, the camera matrix is then for another resolution.
    """
    camera = scene.frame.camera
    assert camera
    offset = max(abs(camera.cx / camera.width - 0.5), abs(camera.cy / camera.height - 0.5))
    if offset <= MAX_PRINCIPAL_OFFSET or camera.source == CLOUD_SOURCE:
        return None
    return (
        f"the calibration {camera.source}".rstrip()
        + f" has its principal point at {camera.cx:.1f}, {camera.cy:.1f}, far from the center of "
        f"the {camera.width}x{camera.height} image. Unless the image is a crop, the matrix is for "
        "another image size and the poses are wrong. Give the calibration of this resolution."
    )


def depth_in_another_unit(scene: Scene) -> str | None:
    """Return a warning if the scene is so far away that depth is probably in another unit.

    Hardly any camera resolves an object to grasp from that distance.
    """
    assert scene.cloud
    distance = scene.cloud.support.distance
    if distance <= MAX_SUPPORT_DISTANCE_M:
        return None
    if np.mean(scene.cloud.depth < MAX_SUPPORT_DISTANCE_M / 2) > 0.01:  # a wall behind near things
        return None
    return (
        f"depth puts the surface {distance:.1f} m away. If it is really {distance / 10:.2f} m "
        "away, the depth's unit is a tenth of a millimetre and the poses are wrong. "
        "Set depth_unit (--depth-unit) to 0.0001."
    )


def depth_too_coarse(scene: Scene) -> str | None:
    """Return a warning if the points of a near scene lie too far apart to fit a finger between."""
    assert scene.cloud
    distance = scene.cloud.support.distance
    spacing = distance / scene.cloud.camera.fx
    if spacing <= MAX_POINT_SPACING_M or distance > MAX_SUPPORT_DISTANCE_M:
        return None
    return (
        f"the points of depth lie {spacing * 1000:.0f} mm apart, so grasps will be few and poor. "
        "Give the full resolution, with no voxel filter, or move the camera closer."
    )


def cloud_in_a_world_frame(scene: Scene) -> str | None:
    """Return a warning if a cloud's support faces the z axis, and its objects are behind it.

    That is how a table above a robot's base looks from the origin of the base frame.
    """
    cloud = scene.cloud
    assert cloud
    if cloud.camera.source != CLOUD_SOURCE or abs(scene.up[2]) < MIN_LEVEL_COSINE:
        return None
    heights, (low, high) = cloud.heights(), THING_HEIGHTS_M
    behind = np.count_nonzero((heights < -low) & (heights > -high))
    if behind < MIN_THING_POINTS + 10 * np.count_nonzero(heights > low):
        return None
    return (
        "the cloud shows things behind its surface and none in front, as when it is in a world "
        "frame and not in the camera's optical frame. Transform it, or say where the camera was: "
        "for a file with --viewpoint, and for a topic with optical_frame and TF."
    )


def depth_along_the_ray(scene: Scene) -> str | None:
    """Return a warning if depth seems to be the length of each ray, and not its z coordinate.

    Much of the scene is then curved, and becomes flat once depth is read as ray length.
    """
    depth, camera = scene.frame.depth, scene.frame.camera
    assert depth is not None and camera
    stride = max(1, min(depth.shape) // CURVATURE_ROWS)
    rays = pixel_rays(camera, stride)
    points = rays * subsample(depth, stride)
    as_given, as_length = _curvature(points), _curvature(points / np.linalg.norm(rays, axis=0))
    curved = np.count_nonzero(as_length < as_given / 3)
    flat = np.count_nonzero(as_given < as_length / 3)
    if curved < max(MIN_CURVED_POINTS, MIN_CURVED_FRACTION * np.isfinite(as_given).sum(), 2 * flat):
        return None
    return (
        "the support surface is curved, as when depth is the distance along each pixel's ray. "
        "The poses are then too deep. Give depth along the optical axis: divide it by "
        "sqrt(1 + x² + y²), where x = (u - cx) / fx and y = (v - cy) / fy."
    )


def _curvature(points: Array, step: int = 3) -> Array:
    """Return how far each point (3, h, w) lies from the plane of four neighbors, in metres.

    The neighbors are `step` cells away, so the result lacks a border of that width.
    """
    before, middle, after = slice(-2 * step), slice(step, -step), slice(2 * step, None)
    left, right = points[:, middle, before], points[:, middle, after]
    above, below = points[:, before, middle], points[:, after, middle]
    normals = cross(right - left, below - above)
    offsets = points[:, middle, middle] - (left + right + above + below) / 4
    return np.asarray(np.abs((offsets * normals).sum(axis=0)) / np.linalg.norm(normals, axis=0))


def unregistered_depth(scene: Scene) -> str | None:
    """Return a warning if depth edges miss color edges, but meet them when shifted and zoomed."""
    color, depth = scene.frame.color, scene.frame.depth
    assert depth is not None
    stride = max(1, round(depth.shape[1] / EDGE_COLUMNS))
    depth = subsample(depth, stride)
    cells, directions = _depth_edges(depth)
    if len(cells) < MIN_EDGE_POINTS:
        return None
    edges = _color_edges(subsample(color, stride))
    in_place = _best_match_fraction(edges, cells, directions, (1, 1))
    if in_place >= MIN_MATCH:
        return None
    center = np.array(depth.shape) / 2
    zoomed = np.rint(center + np.multiply.outer(ZOOMS, cells - center)).astype(int)
    moved = max(_best_match_fraction(edges, each, directions, MAX_SHIFT) for each in zoomed)
    if moved < max(MIN_MATCH, in_place + MIN_MATCH_GAIN):
        return None
    return (
        "the edges in depth lie beside those in color, as when depth is not registered to color "
        "or the two are not taken at the same time. Grasps may miss their objects. "
        "Turn on the driver's registration, or give the depth camera's calibration and offset."
    )


def _depth_edges(depth: Array) -> tuple[Array, Array]:
    """Return the rows and columns (N, 2) of depth steps, and their directions (N,) from 0 to 3."""
    # A sensor's shadow is a hole on the far side of a step, so holes take their farthest neighbor.
    known = np.nan_to_num(depth)
    filled = np.where(known > 0, known, cv2.dilate(known, np.ones((5, 5), np.uint8)))
    logs = np.log(np.where(filled > 0, filled, np.nan))
    smooth = cv2.medianBlur(np.nan_to_num(logs), 3)
    steps = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    slope = cv2.morphologyEx(steps, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    across, down = (cv2.Sobel(logs, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    # A steep surface changes as much everywhere, while a step is narrow and stands out from it.
    cells = np.argwhere((steps - slope > MIN_DEPTH_STEP) & np.isfinite(across + down))
    cells = cells[:: 1 + len(cells) // MAX_EDGE_POINTS]
    angles = np.arctan2(down[*cells.T], across[*cells.T])
    return cells, np.rint(angles / (np.pi / 4)).astype(int) % 4


def _color_edges(color: Array) -> Array:
    """Return a mask (4, h, w) of the color edges that face each of four directions, 45° apart."""
    color = np.ascontiguousarray(color)
    across, down = (cv2.Sobel(color, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    products = across**2, down**2, across * down
    xx, yy, xy = (cv2.transform(product, np.ones((1, 3)) / 3) for product in products)
    total = xx + yy
    along = np.array([xx, total / 2 + xy, yy, total / 2 - xy])
    return np.asarray((along > MIN_COLOR_GRADIENT**2) & (along > 0.6 * total))


def _best_match_fraction(
    edges: Array, cells: Array, directions: Array, max_shift: tuple[int, int]
) -> float:
    """Return the greatest fraction of `cells` that lie on a color edge of their own direction.

    It tries every shift up to `max_shift`, which is in cells across and down.
    """
    across, down = max_shift
    inside = ((cells >= 0) & (cells < edges.shape[1:])).all(axis=1)
    if np.count_nonzero(inside) < max(MIN_EDGE_POINTS, 0.3 * len(cells)):
        return 0.0
    padded = np.pad(edges, ((0, 0), (down, down), (across, across)))
    windows = np.lib.stride_tricks.sliding_window_view(
        padded, (2 * down + 1, 2 * across + 1), axis=(1, 2)
    )
    met = windows[directions[inside], *cells[inside].T]
    return int(met.sum(axis=0, dtype=np.uint16).max()) / len(met)


CHECKS: dict[CheckName, Callable[[Scene], str | None]] = {
    "depth_unit": depth_in_another_unit,
    "world_cloud": cloud_in_a_world_frame,
    "ray_depth": depth_along_the_ray,
}
