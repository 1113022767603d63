"""Poses for a cup: on smooth places with room for its lip, along the normal of a fitted plane."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from ...cup import Cup
from ...geometry.poses import Poses, unit
from ...scene.scene import Scene
from ...utils.arrays import Array
from ...utils.kernels import kernel
from ..budget import cells_of, spread_out
from ..contract import Rejections
from ..query import Query

FITS_PER_SEED = 8  # planes that are fitted, of which the best become first poses
MIN_ROOM = 0.6  # of the lip's radius, from an outline, which depth shows only to a pixel or two
MIN_SEAM_LOGIT = -0.8  # of the segmenter's border. Even a faint one may be a seam.
MAX_HOLE_RADIUS_PX = 1.5  # a smaller hole is the sensor's, and not the object's
MAX_LEAN_RAD = 0.3  # from the normal toward the query's axis
FIT_STEPS = 4  # samples from the middle of a fit to its edge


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
    labels = instances.labels.take(pixels)
    wanted = query.choice.region.take(pixels) & query.in_focus[labels]
    # Small objects get more than their area's share, and so do places with room.
    weights = wanted * np.where(room > MIN_ROOM * radius, room.clip(max=3 * radius) / radius, 0.05)
    weights = weights / np.bincount(labels, minlength=1).take(labels) ** 0.7
    if not weights.any():
        return Poses(np.zeros((0, 3)), np.zeros((0, 3, 3)))
    drawn = np.unique(random.choice(len(pixels), FITS_PER_SEED * count, p=weights / weights.sum()))
    points = scene.visibility.surface(pixels[drawn]).T
    poses, roughness = on_surface(query, points, np.full(len(drawn), 1.3 * radius), 0 * drawn)
    failed = {"no_seal": (room[drawn] <= MIN_ROOM * radius) | np.isinf(roughness)}
    failed |= query.choice.misplaced(poses.positions)
    failed["wrong_side"] = ~query.in_cone(_leaned(poses.approach, query.axis, MAX_LEAN_RAD))
    kept = rejections.record(poses, failed)

    poses, labels = poses.take(kept), labels[drawn[kept]]
    levers = np.linalg.norm(np.cross(instances.centers[labels] - poses.positions, scene.up), axis=1)
    worth = np.exp(poses.approach @ query.axis - 3 * roughness[kept] / cup.compliance - 30 * levers)
    best = spread_out(cells_of(poses.positions), labels, worth, count, (0.85, 0.8))
    return varied_poses(query, cup, poses.positions[best], random)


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
    rays, planes = points / points[:, 2:], np.empty((len(points), 5))
    intrinsics = np.array([camera.fx, camera.fy, camera.cx, camera.cy])
    spans = radii / points[:, 2]
    _fit_planes(view.measured, query.scene.instances.labels, intrinsics, rays, spans, planes)
    failed = ~(planes[:, 3] > 0)
    positions = np.where(failed[:, None], points, rays * planes[:, 3:4])
    approach = _leaned(unit(np.where(failed[:, None], rays, planes[:, :3])), query.axis, leans)
    return facing(positions, approach), np.where(failed, np.inf, planes[:, 4])


def facing(positions: Array, approach: Array) -> Poses:
    """Return poses whose Y, which means nothing to a cup, is near the camera's."""
    return Poses.from_axes(positions, np.broadcast_to([0, 1, 0.01], approach.shape), approach)


def _leaned(approach: Array, axis: Array, most: Array | float) -> Array:
    cosines = (approach @ axis).clip(-1, 1)
    angles = np.minimum(np.arccos(cosines), most)[:, None]
    toward = unit(axis - cosines[:, None] * approach)
    return np.asarray(np.cos(angles) * approach + np.sin(angles) * toward)


@kernel
def _fit_planes(
    depth: Array, labels: Array, intrinsics: Array, rays: Array, spans: Array, planes: Array
) -> None:
    """Fill `planes` (N, 5) with an inward normal, the depth on the ray, and the fit's error.

    Inverse depth is linear on a plane. Only the object on the ray counts.
    """
    (fx, fy, cx, cy), (rows, columns) = intrinsics, depth.shape
    seen = np.empty(((2 * FIT_STEPS + 1) ** 2, 4))
    for n in range(len(rays)):
        u, v, count = rays[n, 0] * fx + cx, rays[n, 1] * fy + cy, 0
        own = labels[min(max(round(v), 0), rows - 1), min(max(round(u), 0), columns - 1)]
        step = max(spans[n] * fx, 2.0) / FIT_STEPS
        for a in range(-FIT_STEPS, FIT_STEPS + 1):
            for b in range(-FIT_STEPS, FIT_STEPS + 1):
                i, j, off = round(v + a * step), round(u + b * step), (a * a + b * b) / FIT_STEPS**2
                inside = off < 1.1 and 0 <= i < rows and 0 <= j < columns
                if inside and labels[i, j] == own and depth[i, j] > 0:
                    seen[count, 0], seen[count, 1] = (j - u) / fx, (i - v) / fy
                    seen[count, 2], seen[count, 3] = 1 / depth[i, j], np.exp(-4 * off)
                    count += 1
        planes[n] = 0
        if 5 * count < len(seen):
            continue
        mx, my, mw = seen[:count, 0].mean(), seen[:count, 1].mean(), seen[:count, 2].mean()
        xx = xy = yy = xw = yw = 0.0
        for k in range(count):
            x, y, w = seen[k, 0] - mx, seen[k, 1] - my, seen[k, 2] - mw
            xx, xy, yy, xw, yw = xx + x * x, xy + x * y, yy + y * y, xw + x * w, yw + y * w
        scale = 1 / (xx * yy - xy * xy + 1e-18)
        du, dv = (xw * yy - yw * xy) * scale, (yw * xx - xw * xy) * scale
        middle, squares, bulge, weight = mw - du * mx - dv * my, 0.0, 0.0, 0.0
        for k in range(count):
            error = seen[k, 2] - middle - du * seen[k, 0] - dv * seen[k, 1]
            squares, bulge = squares + error * error, bulge + error * seen[k, 3]
            weight += seen[k, 3]
        planes[n, 0], planes[n, 1] = du, dv
        planes[n, 2], planes[n, 3] = (
            middle - du * rays[n, 0] - dv * rays[n, 1],
            1 / (middle + bulge / weight),
        )
        planes[n, 4] = np.sqrt(squares / count / (du * du + dv * dv + planes[n, 2] ** 2)) / middle
