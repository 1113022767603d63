"""Checks for frames that can be read, but whose poses would be wrong.

Each check returns the likely cause with its remedy, or None.
"""

import logging
import math
from collections.abc import Callable, Collection
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..camera import CROP_SOURCE, OPTICAL_IN_BODY, Camera, same_aspect_ratio
from ..frame import Frame
from ..geometry.cloud_camera import CLOUD_SOURCE, IRREGULAR_SOURCE
from ..geometry.clouds import back_project, pixel_rays, surface_normals
from ..geometry.planes import find_planes, plane_tolerance
from ..settings import CheckName
from ..utils.arrays import Array, quantile
from .cloud import OrganizedCloud
from .depth_scale import MAX_SCALE_ERROR, MAX_USUAL_SCALE_ERROR, DepthScale
from .edges import edges_are_displaced
from .levels import find_support
from .support import GRID_COLUMNS
from .surfaces import MIN_LEVEL_COSINE

log = logging.getLogger(__name__)

USUAL_SIZES = (
    *((160, 120), (320, 180), (320, 240), (424, 240), (480, 270), (512, 424), (640, 360)),
    *((640, 400), (640, 480), (640, 576), (672, 376), (800, 600), (848, 480), (960, 540)),
    *((1024, 768), (1032, 772), (1224, 1024), (1280, 720), (1280, 800), (1280, 960), (1280, 1024)),
    *((1920, 1080), (1920, 1200), (2048, 1536), (2208, 1242), (2448, 2048)),
    *((256, 192), (400, 300), (480, 360), (512, 384), (960, 720), (1440, 1080), (1600, 1200)),
    *((1920, 1440), (2560, 1440), (3840, 2160), (4096, 3072)),
)
# From an image's center, as fractions of its sides: what few lenses exceed, and what none does.
USUAL_PRINCIPAL_OFFSET, MAX_PRINCIPAL_OFFSET = 0.03, 0.08
OFF_CENTER_SOURCES = CROP_SOURCE, CLOUD_SOURCE, IRREGULAR_SOURCE
MIN_MODE_WIDTH = 640  # a smaller image of a usual size is often a crop
MAX_FOCAL_WIDTHS = 1.45, 1.75  # for any size, and for a mode; these lenses see 38 and 32 degrees

MAX_SUPPORT_DISTANCE_M = 2.0  # in tenths of a millimeter, a table 0.2 m away reads as this
MAX_POINT_SPACING_M = 0.008  # on the support; a finger is about this thick
CURVATURE_ROWS = 24  # curvature is measured on a grid about this high
MIN_FLAT_FRACTION, MAX_BEND_ERROR = 0.15, 0.3
THING_HEIGHTS_M, MIN_THING_POINTS = (0.015, 0.3), 20

MAX_WALL_COSINE = 0.25  # between up and the normal of a plane that may be a wall
MAX_SLOPE_COSINE = math.cos(math.radians(30))  # things slide off a steeper surface
MIN_TABLE_SHARE = 0.25  # of the view, for a surface to be evidence on its own


class Fault(NamedTuple):
    """Why a frame is refused: the check's name, and the cause with its remedy."""

    check: CheckName
    reason: str


class Checks:
    """The named checks of one frame. The costly ones need no support, and run at once.

    A support that is kept from an `earlier` frame has shown already that it is flat.
    """

    def __init__(
        self, frame: Frame, names: Collection[CheckName], earlier: OrganizedCloud | None = None
    ) -> None:
        self._names, self._flat = names, earlier.support if earlier else None
        self._along_the_ray = cache(partial(depth_along_the_ray, frame))
        if "ray_depth" in names and not earlier:
            self._along_the_ray()
        self._unregistered = unregistered_depth(frame) if "registration" in names else None

    def fault(self, frame: Frame, cloud: OrganizedCloud, scale: DepthScale | None) -> Fault | None:
        """Return the first fault of the frame, once it is true to scale, or None."""
        # A fault may upset the checks after its own, so the order matters.
        checks: dict[CheckName, Callable[[], str | None]] = {
            "image_size": lambda: calibration_for_another_size(cloud.camera),
            "depth_unit": lambda: depth_in_another_unit(cloud),
            "world_cloud": lambda: cloud_in_a_world_frame(cloud),
            "ray_depth": lambda: None if cloud.support is self._flat else self._along_the_ray(),
            "registration": lambda: self._unregistered,
            "gravity": lambda: wrong_gravity(frame, cloud.support.observed),
            "depth_scale": lambda: support_is_elsewhere(scale),
        }
        for name, check in checks.items():
            if name in self._names and (cause := check()):
                return Fault(name, f"{cause} If the input is right, add {name} to skip_checks.")
        if self._names and cloud.support.distance / cloud.camera.fx > MAX_POINT_SPACING_M:
            _warn_of_coarse_depth()
        if scale and scale.is_plausible and abs(scale.ratio - 1) > MAX_USUAL_SCALE_ERROR:
            _warn_of_scale(round(100 * (scale.ratio - 1)))
        return None


@cache  # so that it warns once
def _warn_of_coarse_depth() -> None:
    log.warning(
        "the points of depth lie over %.0f mm apart, so grasps will be few. "
        "Give the full resolution, with no voxel filter, or move the camera closer.",
        MAX_POINT_SPACING_M * 1000,
    )


@cache
def _warn_of_scale(percent: int) -> None:
    log.warning(
        "depth is off by %+d%% against support_height or the tote, and was corrected. "
        "Check that height and the camera's pose, or calibrate the camera.",
        percent,
    )


def calibration_for_another_size(camera: Camera) -> str | None:
    """Return the cause if the principal point is the middle of another size of image.

    A crop moves that point too, but rarely to such a middle, and seldom has a usual shape.
    """
    own = camera.width, camera.height

    def offset(size: tuple[int, int]) -> float:
        return max(abs((camera.cx + 0.5) / size[0] - 0.5), abs((camera.cy + 0.5) / size[1] - 0.5))

    if offset(own) <= MAX_PRINCIPAL_OFFSET or camera.source in OFF_CENTER_SOURCES:
        return None
    is_a_mode = own in USUAL_SIZES and camera.width >= MIN_MODE_WIDTH
    sizes = (size for size in USUAL_SIZES if is_a_mode or same_aspect_ratio(size, own))
    other = min(sizes, key=offset, default=own)
    longest = MAX_FOCAL_WIDTHS[is_a_mode and same_aspect_ratio(other, own)] * other[0]
    if offset(other) > USUAL_PRINCIPAL_OFFSET or camera.fx > longest:
        return None
    return (
        f"The calibration {camera.source}".rstrip()
        + f" is for another image size: its principal point, {camera.cx:.1f}, {camera.cy:.1f}, is "
        f"the middle of {other[0]}x{other[1]}, but the image is {own[0]}x{own[1]}. "
        "Give the camera matrix of this resolution."
    )


def depth_in_another_unit(cloud: OrganizedCloud) -> str | None:
    """Return the cause if the scene is so far away that depth is probably in another unit.

    Hardly any camera resolves an object to grasp from that distance.
    """
    distance = cloud.support.distance
    if distance <= MAX_SUPPORT_DISTANCE_M:
        return None
    if np.mean(cloud.depth < MAX_SUPPORT_DISTANCE_M / 2) > 0.01:  # a wall behind near things
        return None
    return (
        f"Depth puts the surface {distance:.1f} m away, as when it has another unit. If that is "
        f"really {distance / 10:.2f} m, the unit is a tenth of a millimeter: "
        "set depth_unit (--depth-unit) to 0.0001."
    )


def cloud_in_a_world_frame(cloud: OrganizedCloud) -> str | None:
    """Return the cause if a cloud's objects are behind its support.

    That is how a table above a robot's base looks from the origin of the base frame. Points
    that lie on the pixels of a camera at the origin are in its optical frame for certain.
    """
    if cloud.camera.source != IRREGULAR_SOURCE or not cloud.support.observed:
        return None
    if abs(cloud.up[2]) < MAX_SLOPE_COSINE:  # a world's z axis is about upright
        return None
    heights, (least, high) = cloud.heights(), THING_HEIGHTS_M
    low = np.maximum(least, 2 * plane_tolerance(cloud.depth))
    behind = cloud.points()[:, (heights < -low) & (heights > -high)]
    under = np.count_nonzero(cloud.support.distance_inside(behind[:2].T) > 0)
    if under < MIN_THING_POINTS + 10 * np.count_nonzero(heights > low):
        return None
    return (
        "The cloud shows things behind its surface and none in front, as when it is in a world "
        "frame and not in the camera's optical frame. Transform it, or give the camera's pose: "
        "for a file with --viewpoint, and for a topic with optical_frame and TF."
    )


def depth_along_the_ray(frame: Frame) -> str | None:
    """Return the cause if depth seems to be the length of each ray, and not its z coordinate.

    The largest surface in view then has just the curvature that this gives a plane.
    """
    depth, camera = frame.depth, frame.camera
    assert depth is not None and camera
    stride = max(1, min(depth.shape) // CURVATURE_ROWS)
    points, rays = back_project(depth, camera, stride), pixel_rays(camera, stride)
    if (plane := next(find_planes(points / np.linalg.norm(rays, axis=0)), None)) is None:
        return None
    measured = ~np.isnan(points[2])
    bend, size = _fit_bend(rays[:, measured], points[2, measured], plane.inliers[measured])
    if abs(bend - 1) > MAX_BEND_ERROR or size < MIN_FLAT_FRACTION * np.count_nonzero(measured):
        return None
    if any(size <= np.count_nonzero(each.inliers) for each in find_planes(points)):
        return None
    return (
        "The support is curved, as when depth is the distance along each pixel's ray. "
        "Give depth along the optical axis: divide it by "
        "sqrt(1 + x² + y²), where x = (u - cx) / fx and y = (v - cy) / fy."
    )


def _fit_bend(rays: Array, depths: Array, inliers: Array) -> tuple[float, int]:
    """Return how bent the surface is that starts from some `inliers` (N,), and its size in points.

    The bend is 0 if `depths` (N,) along `rays` (3, N) are a plane's z, and 1 if they are its range.
    """
    inverse = 1 / depths.astype(float)
    terms = np.column_stack([rays.T, (1 - np.linalg.norm(rays, axis=0)) * inverse])
    tolerance = plane_tolerance(depths) * inverse**2
    for _ in range(4):
        if np.count_nonzero(inliers) < MIN_THING_POINTS:
            return 0, 0
        weights = np.linalg.lstsq(terms[inliers], inverse[inliers])[0]
        errors = np.abs(inverse - terms @ weights)
        inliers = errors < np.minimum(tolerance, 3.5 * quantile(errors[inliers], 0.5) + 1e-4)
    return float(weights[3]), int(np.count_nonzero(inliers))


def unregistered_depth(frame: Frame) -> str | None:
    """Return the cause if the edges in depth lie beside those in color."""
    assert frame.depth is not None and frame.camera
    if not edges_are_displaced(frame.color, frame.depth, frame.camera.fx):
        return None
    return (
        "The edges in depth lie beside those in color, as when depth is not registered to color, "
        "one is mirrored, or the two are not taken at the same time. "
        "Turn on the driver's registration, or give the depth camera's calibration and offset."
    )


def wrong_gravity(frame: Frame, sees_level: bool) -> str | None:
    """Return the cause if the table in a frame's depth is not level by its `up` or `pose`.

    `sees_level` says whether any support is level by it. That one may be a wall, so a usual mistake
    is still named if it makes the table level.
    """
    depth, camera, up = frame.depth, frame.camera, frame.up
    assert depth is not None and camera
    if up is None:
        return None
    stride = max(1, camera.width // GRID_COLUMNS)
    faces = surface_normals(back_project(depth, camera, stride), stride / camera.fx).reshape(3, -1)

    def share(normal: Array) -> float:
        """Return the fraction of the measured view that faces this way."""
        return int(np.count_nonzero(normal @ faces > MIN_LEVEL_COSINE)) / measured

    measured, mistakes = max(1, int(np.count_nonzero(~np.isnan(faces[0])))), {}
    if frame.pose is not None:
        mistakes = {
            "The pose is inverted": frame.pose[:3, 2],
            "The pose is that of the camera's body, whose x points forward": (
                up @ OPTICAL_IN_BODY[:3, :3]
            ),
        }
    least = 2 * share(up)
    if sees_level and all(share(each) <= least for each in mistakes.values()):
        return None
    table = find_support(depth, camera)
    if not (table and table.observed) or share(normal := table.axes[2]) <= least:
        return None
    cosine = float(np.clip(normal @ up, -1, 1))
    cause = next((text for text, each in mistakes.items() if each @ normal > MIN_LEVEL_COSINE), "")
    steep = cosine < MAX_SLOPE_COSINE and abs(cosine) > MAX_WALL_COSINE
    if not (cause or steep and not sees_level and share(normal) > MIN_TABLE_SHARE):
        return None
    given, remedy = "up", "Give the direction against gravity, in the optical frame."
    if frame.pose is not None:
        given = "pose"
        remedy = "Give the transform from the optical frame to a world whose +z is up."
    return (
        f"{cause or f'The {given} does not fit the depth'}: by it, the table slopes by "
        f"{math.degrees(math.acos(cosine)):.0f} degrees. {remedy} In the node, check TF, "
        "optical_frame and world_frame."
    )


def support_is_elsewhere(scale: DepthScale | None) -> str | None:
    """Return the cause if the surface in view is too far from the given one to blame the scale."""
    if scale is None or scale.is_plausible:
        return None
    error = f"is off by {abs(scale.ratio - 1):.0%}" if scale.ratio > 0 else "is above the camera"
    return (
        f"The surface that support_height or the tote gives {error}, and depth's scale explains at "
        f"most {MAX_SCALE_ERROR:.0%}. Check that setting, and the camera's pose."
    )
