"""A rasterizer: from bodies, a lamp and a camera to exact images."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...camera import Camera
from ...utils.arrays import Array
from ...utils.kernels import kernel
from .mesh import SLOTS, Mesh

MAX_RANGE_M = 10.0  # where no surface is in view
MAP_CELL_M, MAP_CELLS = 0.004, 400  # of a map from above, which is centered on the origin
SHADOW_BIAS_M = 0.012


class Body(NamedTuple):
    """A mesh in the world, with its materials."""

    mesh: Mesh
    materials: Array  # (SLOTS, 5): the texture's index, its tint in RGB, and the gloss from 0 to 1
    loose: bool = False  # an object, unlike a table or an arm
    clear: tuple[int, ...] = ()  # the slots that are transparent
    weak: bool = False  # dark or shiny, so that depth drops out
    decoy: bool = False  # not loose, but easily taken for an object, as a hand is


class Rendering(NamedTuple):
    """What a camera sees, before light and sensors have their say. Images are (H, W)."""

    inverse_depth: Array  # float32, in 1 / meters
    bodies: Array  # the index of the body at each pixel, or -1
    slots: Array
    albedo: Array  # (H, W, 3) from 0 to 1
    diffuse: Array  # the cosine of the angle to the lamp
    specular: Array
    lit: Array  # 0 in a shadow, and 1 elsewhere
    facing: Array  # the cosine of the angle to the camera


def render(
    bodies: Sequence[Body], textures: Array, camera: Camera, pose: Array, lamp: Array
) -> Rendering:
    """Return the rendering for a camera whose `pose` (4, 4) leads from its optical frame.

    `textures` are (N, S, S, 3) uint8, and `lamp` (3,) points to a distant light above the scene.
    Only loose bodies cast shadows.
    """
    corners, slots = Mesh.join(body.mesh for body in bodies)
    owners = np.repeat(np.arange(len(bodies)), [len(body.mesh.slots) for body in bodies])
    materials = np.concatenate([body.materials for body in bodies], dtype="f4")
    projection = np.vstack([camera.matrix @ np.linalg.inv(pose)[:3], (0, 0, 0, 1)])
    inverse = np.full((camera.height, camera.width), 1 / MAX_RANGE_M, np.float32)
    triangles = np.full(inverse.shape, -1, np.int32)
    weights = rasterize(corners, projection, inverse, triangles)

    shadows, to_shadows = empty_map(), map_projection(lamp)
    for body in bodies:
        if body.loose:
            rasterize(body.mesh.corners, to_shadows, shadows, None)
    images = np.zeros((7, *inverse.shape), np.float32)
    surfaces = corners, weights, owners * len(SLOTS) + slots, materials, textures
    lighting = pose[:3, 3].copy(), lamp / np.linalg.norm(lamp), to_shadows, shadows
    _shade(triangles, *surfaces, *lighting, images)
    seen = np.where(triangles < 0, -1, owners.take(triangles)), slots.take(triangles)
    return Rendering(inverse, *seen, np.dstack([*images[:3]]), *images[3:])


def empty_map() -> Array:
    """Return the heights (MAP_CELLS, MAP_CELLS) of the plane z = 0."""
    return np.zeros((MAP_CELLS, MAP_CELLS), np.float32)


def map_projection(direction: Array) -> Array:
    """Return the projection (4, 4) for `rasterize` onto a map, as seen from a direction (3,)."""
    projection = np.zeros((4, 4))
    projection[:2, :3] = np.c_[np.eye(2), -direction[:2] / direction[2]] / MAP_CELL_M
    projection[:, 3], projection[3, 2] = (MAP_CELLS / 2, MAP_CELLS / 2, 1, 0), 1
    return projection


@kernel
def rasterize(corners: Array, projection: Array, nearness: Array, shown: Array | None) -> Array:
    """Draw triangles (T, 3, 5) into `nearness` (H, W) where they are nearer, and mark them `shown`.

    `projection` (4, 4) gives a point's homogeneous pixel, and a value that grows toward the viewer
    once it is divided as the pixel is. The result (T, 3, 3) takes a pixel (u, v, 1) to the weights
    of a triangle's corners. Homogeneous weights need no clipping (Olano and Greer, 1997).
    """
    rows, columns = nearness.shape
    weights, seen = np.zeros((len(corners), 3, 3)), np.empty((3, 4))
    for t in range(len(corners)):
        top, bottom, behind = math.inf, -math.inf, 0
        for i in range(3):
            x, y, z = corners[t, i, 0], corners[t, i, 1], corners[t, i, 2]
            for j in range(4):
                p = projection
                seen[i, j] = p[j, 0] * x + p[j, 1] * y + p[j, 2] * z + p[j, 3]
            behind += seen[i, 2] < 1e-3
            top, bottom = min(top, seen[i, 1] / seen[i, 2]), max(bottom, seen[i, 1] / seen[i, 2])
        first = 0 if behind else max(0, math.ceil(top))
        last = rows - 1 if behind else min(rows - 1, math.floor(bottom))
        if behind == 3 or first > last:
            continue
        for i in range(3):
            for j in range(3):
                a, b, c, d = (i + 1) % 3, (i + 2) % 3, (j + 1) % 3, (j + 2) % 3
                weights[t, i, j] = seen[a, c] * seen[b, d] - seen[a, d] * seen[b, c]
        w = weights[t]
        determinant = w[0, 0] * seen[0, 0] + w[0, 1] * seen[0, 1] + w[0, 2] * seen[0, 2]
        if abs(determinant) < 1e-9:
            continue
        w /= determinant
        slope = w[0, 0] * seen[0, 3] + w[1, 0] * seen[1, 3] + w[2, 0] * seen[2, 3]
        for row in range(first, last + 1):
            left, right, start = 0.0, columns - 1.0, 0.0
            for i in range(3):
                offset = w[i, 1] * row + w[i, 2]
                start += offset * seen[i, 3]
                if w[i, 0] > 0:
                    left = max(left, -offset / w[i, 0] - 1e-6)
                elif w[i, 0] < 0:
                    right = min(right, -offset / w[i, 0] + 1e-6)
                elif offset < 0:
                    right = -1.0
            for column in range(math.ceil(min(left, columns)), math.floor(max(right, -1)) + 1):
                if start + slope * column > nearness[row, column]:
                    nearness[row, column] = start + slope * column
                    if shown is not None:
                        shown[row, column] = t
    return weights


@kernel
def _shade(
    triangles: Array, corners: Array, weights: Array, material_of: Array, materials: Array,
    textures: Array, eye: Array, lamp: Array, to_shadows: Array, shadows: Array, out: Array,
) -> None:  # fmt: skip
    """Fill `out` (7, H, W) with the last five fields of a `Rendering`."""
    point, side = np.empty(5), textures.shape[1] - 1.001
    for row, column in np.ndindex(triangles.shape):
        t = triangles[row, column]
        if t < 0:
            continue
        a = weights[t, 0, 0] * column + weights[t, 0, 1] * row + weights[t, 0, 2]
        b = weights[t, 1, 0] * column + weights[t, 1, 1] * row + weights[t, 1, 2]
        c = weights[t, 2, 0] * column + weights[t, 2, 1] * row + weights[t, 2, 2]
        for k in range(5):
            point[k] = a * corners[t, 0, k] + b * corners[t, 1, k] + c * corners[t, 2, k]
            point[k] /= a + b + c

        # The texture repeats as its mirror image, so that it has no seams.
        m, u, v = material_of[t], point[3] / 2, point[4] / 2
        u, v = 2 * side * abs(u - math.floor(u + 0.5)), 2 * side * abs(v - math.floor(v + 0.5))
        n, i, j = int(materials[m, 0]), int(v), int(u)
        for k in range(3):
            upper = textures[n, i, j, k] * (j + 1 - u) + textures[n, i, j + 1, k] * (u - j)
            lower = textures[n, i + 1, j, k] * (j + 1 - u) + textures[n, i + 1, j + 1, k] * (u - j)
            out[k, row, column] = (upper + (lower - upper) * (v - i)) * materials[m, k + 1] / 255

        x, y, z = _normal(corners, t)
        dx, dy, dz = _unit(eye[0] - point[0], eye[1] - point[1], eye[2] - point[2])
        facing = x * dx + y * dy + z * dz
        hx, hy, hz = _unit(dx + lamp[0], dy + lamp[1], dz + lamp[2])
        out[3, row, column] = max(0, np.sign(facing) * (x * lamp[0] + y * lamp[1] + z * lamp[2]))
        out[4, row, column] = materials[m, 4] * (x * hx + y * hy + z * hz) ** 48
        j = int(to_shadows[0, 0] * point[0] + to_shadows[0, 2] * point[2] + MAP_CELLS / 2 + 0.5)
        i = int(to_shadows[1, 1] * point[1] + to_shadows[1, 2] * point[2] + MAP_CELLS / 2 + 0.5)
        over = shadows[i, j] if min(i, j) >= 0 and max(i, j) < MAP_CELLS else 0
        out[5, row, column] = over == 0 or over < point[2] + SHADOW_BIAS_M
        out[6, row, column] = abs(facing)


@kernel
def _normal(c: Array, t: int) -> tuple[float, float, float]:
    ax, ay, az = c[t, 1, 0] - c[t, 0, 0], c[t, 1, 1] - c[t, 0, 1], c[t, 1, 2] - c[t, 0, 2]
    bx, by, bz = c[t, 2, 0] - c[t, 0, 0], c[t, 2, 1] - c[t, 0, 1], c[t, 2, 2] - c[t, 0, 2]
    return _unit(ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx)


@kernel
def _unit(x: float, y: float, z: float) -> tuple[float, float, float]:
    scale = 1 / math.sqrt(x * x + y * y + z * z + 1e-30)
    return x * scale, y * scale, z * scale
