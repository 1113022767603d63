"""Poses for a cup: on smooth places with room for its lip, along the normal of a fitted plane."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from ...cup import Cup
from ...geometry.pinhole import nearest_cell
from ...geometry.poses import NO_POSES, Poses, empty_poses, pose_at, pose_from_axes, put_pose
from ...geometry.vectors import Vector, dot, normalized, perpendicular, plus, scaled, vector_at
from ...scene.scene import Scene
from ...utils.arrays import Array
from ...utils.kernels import inlined, kernel
from ..budget import cells_of, spread_out
from ..contract import Rejections
from ..query import Cone, Query, is_in_cone

FITS_PER_SEED = 8  # planes that are fitted, of which the best become first poses
MIN_ROOM = 0.6  # of the lip's radius, from an outline, which depth shows only to a pixel or two
MIN_SEAM_LOGIT = -0.8  # of the segmenter's border. Even a faint one may be a seam.
MAX_HOLE_RADIUS_PX = 1.5  # a smaller hole is the sensor's, and not the object's
MAX_LEAN_RAD = 0.3  # from the normal toward the query's axis
MIN_FIT_SAMPLES = 17

Intrinsics = tuple[float, float, float, float]  # fx, fy, cx and cy

_CLOSING = 0.0, 1.0, 0.01
# The samples (3, 57) of a fit: two offsets in radii, and how much each tells of the middle's depth.
_SQUARE = np.mgrid[-4:5, -4:5].reshape(2, -1) / 4
_OFFSETS = _SQUARE[:, np.square(_SQUARE).sum(axis=0) < 1.1]
_DISK = np.vstack([_OFFSETS, np.exp(-4 * np.square(_OFFSETS).sum(axis=0))]).copy(order="C")


@lru_cache(maxsize=1)
def sound_pixels(scene: Scene) -> Array:
    """Return which pixels (h, w) show an object with no seam or hole there."""
    instances = scene.instances
    sound = (instances.labels > 0) & (scene.visibility.hole_radii < MAX_HOLE_RADIUS_PX)
    if instances.given is None:
        sound &= scene.logits.border < MIN_SEAM_LOGIT
    return np.asarray(sound)


@lru_cache(maxsize=1)
def lip_room(scene: Scene) -> tuple[Array, Array]:
    """Return the flat pixels (P,) of the objects, and the meters from each to an outline."""
    view, labels = scene.visibility, scene.instances.labels
    inner = sound_pixels(scene).copy()
    inner[1:] &= labels[1:] == labels[:-1]
    inner[:, 1:] &= labels[:, 1:] == labels[:, :-1]
    pixels = np.flatnonzero(labels > 0)
    room = cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, 3).take(pixels)
    return pixels, room * view.filled.take(pixels) / view.camera.fx


def sample_poses(
    query: Query, cup: Cup, count: int, random: Generator, rejections: Rejections
) -> Poses:
    """Return up to `count` poses, shared between the chosen objects."""
    scene, radius = query.scene, cup.diameter / 2
    (pixels, room), instances = lip_room(scene), scene.instances
    wanted = query.choice.region, instances.labels, query.in_focus
    drawn = _drawn(pixels, room, radius, *wanted, np.sort(random.random(FITS_PER_SEED * count)))
    if not len(drawn):
        return NO_POSES
    points = scene.visibility.surface(pixels[drawn]).T
    poses, roughness = on_surface(query, points, np.full(len(drawn), 1.3 * radius), 0.0 * drawn)
    failed = {"no_seal": (room[drawn] <= MIN_ROOM * radius) | np.isinf(roughness)}
    failed |= query.choice.misplaced(poses.positions)
    failed["wrong_side"] = _out_of_reach(poses, query.cone)
    kept = rejections.record(poses, failed)

    poses, labels = poses.take(kept), instances.labels.take(pixels[drawn[kept]])
    offsets = instances.centers[labels] - poses.positions
    levers = np.sqrt(np.abs(np.square(offsets).sum(axis=1) - np.square(offsets @ scene.up)))
    worth = np.exp(poses.approach @ query.axis - 3 * roughness[kept] / cup.compliance - 30 * levers)
    best = spread_out(cells_of(poses.positions), labels, worth, count, (0.85, 0.8))
    return varied_poses(query, cup, poses.positions[best], random)


@kernel
def _drawn(
    pixels: Array, room: Array, radius: float, chosen: Array, labels: Array, in_focus: Array,
    quantiles: Array,
) -> Array:  # fmt: skip
    """Return distinct indices of wanted `pixels`, for sorted random `quantiles` (N,).

    Small objects get more than their area's share, and so do places with room.
    """
    owners, wanted, sizes = labels.ravel(), chosen.ravel(), np.zeros(len(in_focus), np.int64)
    for pixel in pixels:
        sizes[owners[pixel]] += 1
    shares, sums, total = in_focus / np.maximum(sizes, 1) ** 0.7, np.empty(len(pixels)), 0.0
    for n, pixel in enumerate(pixels):
        weight = min(room[n] / radius, 3) if room[n] > MIN_ROOM * radius else 0.05
        sums[n] = total = total + wanted[pixel] * shares[owners[pixel]] * weight
    drawn, count, n = np.empty(len(quantiles), np.int64), 0, 0
    for quantile in quantiles[: len(quantiles) * (total > 0)]:
        while sums[n] <= quantile * total and n < len(sums) - 1:
            n += 1
        drawn[count] = n
        count += count == 0 or drawn[count - 1] != n
    return drawn[:count]


@kernel
def _out_of_reach(poses: Poses, cone: Cone) -> Array:
    """Return which poses (N,) no lean brings into the cone."""
    outside = np.empty(len(poses.positions), np.bool_)
    for n in range(len(outside)):
        outside[n] = not is_in_cone(
            cone, _leaned(pose_at(poses, n).approach, cone.axis, MAX_LEAN_RAD)
        )
    return outside


def varied_poses(query: Query, cup: Cup, points: Array, random: Generator) -> Poses:
    """Return poses on the surface seen at points (N, 3), with fits and leans of many sizes.

    A wide fit beats noise, and a lean clears a wall. The model tells where either does harm.
    """
    radii = cup.diameter * random.uniform(0.5, 1.3, len(points))
    leans = random.uniform(-MAX_LEAN_RAD, 1.3 * MAX_LEAN_RAD, len(points)).clip(0, MAX_LEAN_RAD)
    return on_surface(query, points, radii, leans)[0]


def on_surface(query: Query, points: Array, radii: Array, leans: Array) -> tuple[Poses, Array]:
    """Return poses on planes that are fitted around points (N, 3), and each fit's error in meters.

    A pose leans from the normal toward the query's axis by up to `leans` (N,) radians.
    """
    view, camera = query.scene.visibility, query.scene.visibility.camera
    images = view.measured, query.scene.instances.labels
    intrinsics = float(camera.fx), float(camera.fy), float(camera.cx), float(camera.cy)
    points = np.ascontiguousarray(points, float)
    return _on_surface(*images, intrinsics, query.cone.axis, points, radii, leans)


def facing(positions: Array, approach: Array) -> Poses:
    """Return poses whose Y, which means nothing to a cup, is near the camera's."""
    return Poses.from_axes(positions, np.broadcast_to(_CLOSING, approach.shape), approach)


@inlined
def _leaned(approach: Vector, axis: Vector, most: float) -> Vector:
    if dot(approach, axis) > np.cos(most):
        return axis
    return plus(scaled(approach, np.cos(most)), np.sin(most), perpendicular(axis, approach))


@kernel
def _on_surface(
    depth: Array, labels: Array, intrinsics: Intrinsics, axis: Vector, points: Array, radii: Array,
    leans: Array,
) -> tuple[Poses, Array]:  # fmt: skip
    poses, errors, seen = (
        empty_poses(len(points)),
        np.empty(len(points)),
        np.empty((4, _DISK.shape[1])),
    )
    for n in range(len(points)):
        ray = scaled(vector_at(points, n), 1 / points[n, 2])
        count = _sample_disk(depth, labels, intrinsics, ray, radii[n] / points[n, 2], seen)
        normal, distance, errors[n] = _fit_plane(seen, count, ray)
        if count < MIN_FIT_SAMPLES or not distance > 0:
            normal, distance, errors[n] = ray, points[n, 2], np.inf
        approach = _leaned(normalized(normal), axis, leans[n])
        put_pose(poses, n, pose_from_axes(scaled(ray, distance), _CLOSING, approach))
    return poses, errors


@inlined
def _sample_disk(
    depth: Array, labels: Array, intrinsics: Intrinsics, ray: Vector, span: float, seen: Array
) -> int:
    """Return how many samples around a ray show its object, within `span` radians.

    A column of `seen` gets each one's offsets from the ray, inverse depth, and weight in `_DISK`.
    """
    (fx, fy, cx, cy), (rows, columns) = intrinsics, depth.shape
    u, v, count = ray[0] * fx + cx, ray[1] * fy + cy, 0
    own, step = labels[nearest_cell(u, v, depth.shape)], max(span * fx, 2.0)
    for k in range(_DISK.shape[1]):
        y, x = np.rint(v + _DISK[0, k] * step), np.rint(u + _DISK[1, k] * step)
        if 0 <= y < rows and 0 <= x < columns:
            i, j = np.uint32(y), np.uint32(x)
            seen[0, count], seen[1, count] = (x - u) / fx, (y - v) / fy
            seen[2, count], seen[3, count] = 1 / depth[i, j], _DISK[2, k]
            count += (labels[i, j] == own) & (depth[i, j] > 0)
    return count


@inlined
def _fit_plane(seen: Array, count: int, ray: Vector) -> tuple[Vector, float, float]:
    """Return the samples' inward normal, the depth on the ray, and the fit's error in meters.

    Inverse depth is linear on a plane.
    """
    mx = my = mw = xx = xy = yy = xw = yw = 0.0
    for k in range(count):
        mx, my, mw = mx + seen[0, k] / count, my + seen[1, k] / count, mw + seen[2, k] / count
    for k in range(count):
        x, y, w = seen[0, k] - mx, seen[1, k] - my, seen[2, k] - mw
        xx, xy, yy, xw, yw = xx + x * x, xy + x * y, yy + y * y, xw + x * w, yw + y * w
    scale = 1 / (xx * yy - xy * xy + 1e-18)
    du, dv = (xw * yy - yw * xy) * scale, (yw * xx - xw * xy) * scale
    middle, squares, bulge, weight = mw - du * mx - dv * my, 0.0, 0.0, 0.0
    for k in range(count):
        error = seen[2, k] - middle - du * seen[0, k] - dv * seen[1, k]
        squares, bulge = squares + error * error, bulge + error * seen[3, k]
        weight += seen[3, k]
    normal = du, dv, middle - du * ray[0] - dv * ray[1]
    return (
        normal,
        1 / (middle + bulge / weight),
        np.sqrt(squares / dot(normal, normal) / count) / middle,
    )
