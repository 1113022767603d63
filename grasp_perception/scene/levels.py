"""Finding the level surfaces of a frame, and choosing the one that the objects rest on."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress, permutations

import cv2
import numpy as np

from ..camera import Camera
from ..geometry.clouds import back_project
from ..geometry.planes import NEIGHBORHOOD, Plane, find_level_planes, find_planes
from ..utils.arrays import Array
from .gravity import MIN_CAMERA_TILT_COSINE, estimate_up_direction
from .support import (
    GRID_COLUMNS,
    MAX_OBJECT_HEIGHT_M,
    MAX_SINK_M,
    MIN_FLOOR_DROP_M,
    SupportPlane,
    convex_hull,
    fallback_plane,
)
from .surfaces import MIN_LEVEL_COSINE, Surfaces, center_weights

LOAD_REACH_M = 0.1  # see `Surfaces.loads`
# Loads, as fractions of the view. A large plane is a support even if bare, and a small one is not.
BARE_LOAD, MIN_SMALL_PLANE_LOAD, MIN_STAND_LOAD = 0.003, 0.005, 0.001
MIN_STAND_WIDTH_M = 0.12  # a narrower top belongs to a tall object
FLOOR_ODDS = 0.03  # that the objects are on the floor, when a table is in view
MIN_SEEN_AREA_M2 = 0.04  # of a level; the tops of objects that happen to line up cover less
MAX_SHELF_DEPTH_M = 0.5  # a floor reaches farther than this from under a table
MAX_EYE_LEVEL_SLOPE = 0.25  # of the line of sight to a thing that is at the camera's height
MAX_HIDDEN_M = 0.2  # how far a level may go on where the camera cannot see it

MIN_WALL_HEIGHT_M = 0.15
MIN_WALL_FILL = 0.5  # of its outline; a plane through table legs and objects fills less
MAX_WALL_LEAN_SINE = 0.3  # of the angle between a wall and the vertical


def find_support(
    depth: Array,
    camera: Camera,
    wanted: Callable[[Array, int], Array] | None = None,
    up: Array | None = None,
    any_view: bool = True,
    objects: Callable[[], Array] | None = None,
) -> SupportPlane | None:
    """Return the plane that the objects rest on, or a `fallback_plane` if none is in view.

    The result is None if there is almost no depth.

    Args:
        depth: (H, W) in meters. The middle of the image counts most.
        camera: its calibration.
        wanted: given the subsampled points (3, h, w) and their stride, it returns an (h, w) mask
            of the cells that count most.
        up: the unit vector (3,) against gravity in the camera's frame, if it is known.
        any_view: if False, the camera is taken to look down, as in the detectors' training.
        objects: returns a mask of the loose things, at any resolution, none of which is a support.
            It is called once the planes are found.
    """
    stride = max(1, camera.width // GRID_COLUMNS)
    grid = back_project(depth, camera, stride)
    weights = center_weights(*grid.shape[1:])
    if wanted is not None:
        weights = weights * (0.02 + wanted(grid, stride))
    planes, loose = list(find_planes(grid, bridge_holes=any_view)), None
    if objects is not None and any_view:
        size, nearest = weights.shape[::-1], cv2.INTER_NEAREST_EXACT
        loose = cv2.resize(objects().view(np.uint8), size, interpolation=nearest) > 0
    surfaces = Surfaces(grid, weights / weights.sum(), planes, loose)
    if not any_view:
        return _support_from_above(surfaces, up) or fallback_plane(depth, camera, up)
    if up is None:
        up = estimate_up_direction(surfaces, depth, camera)
    surfaces = _with_small_levels(surfaces, up)
    return _support_among_levels(surfaces, up, camera, stride) or fallback_plane(depth, camera, up)


def _with_small_levels(surfaces: Surfaces, up: Array) -> Surfaces:
    """Return the surfaces with the level planes added that are too small in the image for RANSAC.

    Only what is well above the known levels is searched, which leaves out the tops of objects.
    """
    level = surfaces.normals @ up > MIN_LEVEL_COSINE
    known, loose = level & surfaces.furniture, surfaces.thing_cells.copy()
    if known.any():
        # A measured plane is more exact than a given direction.
        up = surfaces.normals[(surfaces.areas * known).argmax()]
        heights, lowest = surfaces.heights[known], (surfaces.offsets * known).argmax()
        resting = ((heights > -MAX_SINK_M) & (heights < MIN_FLOOR_DROP_M)).any(axis=0)
        high = surfaces.outlined[lowest].from_camera(surfaces.things)[2] > MIN_FLOOR_DROP_M
        loose[loose] = high & ~resting
    among = loose & ~surfaces.cells_of(level)
    return surfaces.with_planes(find_level_planes(surfaces.grid, up, among))


def _support_among_levels(
    surfaces: Surfaces, up: Array, camera: Camera, stride: int
) -> SupportPlane | None:
    """Return the level plane with the largest product of area and load, or None if none is seen.

    A small plane counts as a stand if it is too high above all furniture to be an object's top.
    """
    level, outlined = surfaces.normals @ up > MIN_LEVEL_COSINE, surfaces.outlined
    furniture = level & surfaces.furniture
    drops = surfaces.offsets - surfaces.offsets[:, None]  # from the row's plane to the column's
    is_top = (furniture & (np.abs(drops) < MAX_OBJECT_HEIGHT_M)).any(axis=1)
    level &= ~(is_top & surfaces.on_objects)
    loads = surfaces.loads(level, LOAD_REACH_M)
    seen = np.array([_seen_area(plane, surfaces.grid, camera, stride) for plane in surfaces.planes])
    if not (furniture & (surfaces.out_of_view | (seen > MIN_SEEN_AREA_M2))).any():
        return None
    stands = level & ~is_top & (surfaces.widths > MIN_STAND_WIDTH_M) & (loads > MIN_STAND_LOAD)
    under_a_stand = (drops[stands] > 0).any(axis=0)
    loads += np.where(furniture | stands, BARE_LOAD * ~under_a_stand, -MIN_SMALL_PLANE_LOAD)
    scores = level * surfaces.areas * loads * surfaces.solidity()
    for upper, lower in permutations(furniture.nonzero()[0], 2):
        if drops[upper, lower] > MIN_FLOOR_DROP_M and _juts_out(outlined[lower], outlined[upper]):
            scores[lower] *= FLOOR_ODDS
    if not scores.max(initial=0) > 0:
        return None
    best = int(scores.argmax())
    support = _with_hidden_part(outlined[best], surfaces, camera, stride)
    # The tops of objects often line up, and a hand must be let through such a plane.
    rises = np.array(
        [support.from_camera(each.corners().mean(axis=0)[:, None])[2, 0] for each in outlined]
    )
    boards = (rises > MIN_WALL_HEIGHT_M) & (seen > MIN_SEEN_AREA_M2 / 2)
    solid = stands | surfaces.large & (boards | (rises < -MAX_SINK_M))
    levels = (
        _with_hidden_part(other, surfaces, camera, stride)
        if other.camera_height < support.camera_height + MIN_FLOOR_DROP_M
        else other
        for other in _parallel_to(outlined[best], surfaces, solid)
    )
    walls = _walls(support, surfaces, surfaces.large & (seen > MIN_WALL_FILL * surfaces.spans))
    support = replace(support, walls=walls, levels=tuple(levels))
    return None if _misses_an_edge_on_level(support, surfaces) else support


def _seen_area(plane: Plane, grid: Array, camera: Camera, stride: int) -> float:
    """Return the area in square meters that the plane's cells cover on it."""
    cubes = float(np.power(grid[2][plane.inliers], 3).sum())
    return cubes / plane.offset * stride**2 / (camera.fx * camera.fy)


def _juts_out(lower: SupportPlane, upper: SupportPlane) -> bool:
    """Return whether a level reaches far out from under another, as a floor does but no shelf."""
    corners = upper.from_camera(lower.corners().T)
    return bool(upper.distance_inside(corners[:2].T).min() < -MAX_SHELF_DEPTH_M)


def _with_hidden_part(
    level: SupportPlane, surfaces: Surfaces, camera: Camera, stride: int
) -> SupportPlane:
    """Return the level with its outline grown to reach under the things beside it.

    It does not grow where the camera sees through the plane, since the level has ended there.
    """
    up = level.axes[2].astype(np.float32)
    all_heights = level.from_camera(surfaces.grid)[2]
    heights = all_heights[surfaces.thing_cells]
    above = (surfaces.noise < heights) & (heights < MAX_OBJECT_HEIGHT_M)
    feet = surfaces.things.compress(above, axis=1) - np.outer(up, heights[above])
    inside = level.distance_inside(level.from_camera(feet)[:2].T)
    feet = feet.compress((inside < 0) & (inside > -MAX_HIDDEN_M), axis=1)
    if not feet.size:
        return level
    through = cv2.dilate((all_heights < -MAX_SINK_M).view(np.uint8), NEIGHBORHOOD)
    columns, rows = ((camera.project(feet.T).T + 0.5) / stride - 0.5).astype(np.float32)
    ended = cv2.remap(through, columns[None], rows[None], cv2.INTER_NEAREST)[0] > 0
    points = np.hstack([level.corners().T, feet[:, ~ended]])
    return replace(level, outline=convex_hull(points, level.axes))


def _misses_an_edge_on_level(support: SupportPlane, surfaces: Surfaces) -> bool:
    """Return whether most near things are at the camera's own height, with no level under them.

    They then stand on a level that is seen edge-on, and `support` is only the floor.
    """
    if support.camera_height < MAX_OBJECT_HEIGHT_M:
        return False
    things, weights = surfaces.things, surfaces.thing_weights
    heights = np.einsum("i,in->n", support.axes[2], things)
    near = things[2] < support.distance
    at_eye_level = near & (np.abs(heights) < MAX_EYE_LEVEL_SLOPE * things[2])
    if weights[at_eye_level].sum() < BARE_LOAD:
        return False
    held = support.heights_above_levels(things.T, -MAX_SINK_M) < MAX_OBJECT_HEIGHT_M
    return bool(weights[at_eye_level & ~held].sum() > weights[held].sum())


def _support_from_above(surfaces: Surfaces, up: Array | None) -> SupportPlane | None:
    """Return the support for a camera that looks down, or None if no plane qualifies.

    Every plane is scored by its area times its load, unless it is seen at a grazing angle. The
    detectors were trained on the views that this choice gives.
    """
    normals, offsets, furniture = surfaces.normals, surfaces.offsets, surfaces.furniture
    loads = surfaces.loads(np.ones_like(furniture), LOAD_REACH_M)
    loads += np.where(furniture, BARE_LOAD, -MIN_SMALL_PLANE_LOAD)
    level = -normals[:, 2] > MIN_CAMERA_TILT_COSINE
    if up is not None:
        level = (normals @ up > MIN_LEVEL_COSINE) & (loads > 0)
        loads = loads.clip(1e-4)
    under = (normals @ normals.T > 0.97) & (offsets[:, None] - offsets > MIN_FLOOR_DROP_M)
    scores = level * surfaces.areas * loads * surfaces.solidity()
    scores[under @ surfaces.large] *= FLOOR_ODDS
    if not scores.max(initial=0) > 0:
        return None
    best = surfaces.outlined[scores.argmax()]
    levels = _parallel_to(best, surfaces, surfaces.large)
    return replace(best, walls=_walls(best, surfaces, surfaces.large), levels=levels)


def _parallel_to(
    support: SupportPlane, surfaces: Surfaces, among: Array
) -> tuple[SupportPlane, ...]:
    """Return the other planes, `among` (P,) those marked, that are parallel to the support."""
    parallel = among & (surfaces.normals @ support.axes[2] > 0.99)
    return tuple(other for other in compress(surfaces.outlined, parallel) if other is not support)


def _walls(support: SupportPlane, surfaces: Surfaces, among: Array) -> tuple[Plane, ...]:
    """Return the planes, `among` (P,) those marked, that are upright and rise over the support."""
    upright = among & (np.abs(surfaces.normals @ support.axes[2]) < MAX_WALL_LEAN_SINE)
    return tuple(
        plane
        for plane in compress(surfaces.planes, upright)
        if support.from_camera(surfaces.grid[:, plane.inliers])[2].max() > MIN_WALL_HEIGHT_M
    )
