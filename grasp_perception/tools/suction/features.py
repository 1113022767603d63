"""The suction model's input: spokes that run outward from the cup's axis, looked up in the images.

A cup is round, so every spoke has the same points, and the model reads all spokes alike.
"""

import math
from functools import lru_cache

import numpy as np

from ...cup import CUP_20, Cup
from ...geometry.pinhole import is_in_image, nearest_cell, pose_projection, project_grid
from ...geometry.poses import Poses, pose_at
from ...scene.holes import OUT_OF_VIEW
from ...scene.scene import Scene
from ...utils.arrays import Array
from ...utils.kernels import as_float32, inlined, kernel, squashed

SPOKES = 12
NEAR = 0.35, 0.7, 1.0, 1.35, 1.9  # in the lip's plane, as multiples of its radius
FAR_M = 0.012, 0.025, 0.045, 0.075, 0.12  # beyond those, for the object's extent
BEHIND_M = 0.012, 0.03, 0.06, 0.1, 0.16, 0.26  # on the body's surface
NEAR_POINTS, PLANE_POINTS = len(NEAR), len(NEAR) + len(FAR_M)
SPOKE_FEATURES = 6 * len(NEAR) + 2 * len(FAR_M) + 2 * len(BEHIND_M) + 3
POSE_FEATURES = 16


def suction_features(scene: Scene, poses: Poses, cup: Cup, pixels: Array) -> tuple[Array, Array]:
    """Return float32 features of the spokes (N, SPOKES, SPOKE_FEATURES), and (N, POSE_FEATURES).

    `pixels` (N,) are those under the cups.
    """
    view, instances = scene.visibility, scene.instances
    held = instances.labels.take(pixels)
    sight = poses.positions / np.linalg.norm(poses.positions, axis=1, keepdims=True)
    offsets = instances.centers[held] - poses.positions
    levers = (offsets - np.outer(offsets @ scene.up, scene.up)) * (held > 0)[:, None]
    vectors = [np.broadcast_to(scene.up, sight.shape), sight, np.tanh(levers / 0.03)]
    vectors = np.stack(vectors, axis=1) @ poses.rotations

    spokes = np.empty((poses.size, SPOKES, SPOKE_FEATURES), np.float32)
    images = view.filled, view.unseen, *view.coarse, view.appearance, scene.logits.border
    slants, grid = as_float32(vectors[:, 1, 2].clip(0.2)), _grid(cup)
    arguments = instances.labels, view.to_image, poses, grid, pixels, slants
    _look_up(*images, *arguments, spokes)
    spokes[..., -3:] = _DIRECTIONS @ vectors[..., :2].mT

    whole = np.empty((poses.size, POSE_FEATURES), np.float32)
    whole[:, :2] = vectors[:, :2, 2]
    whole[:, 2] = np.tanh(np.linalg.norm(levers, axis=1) / 0.03)
    whole[:, 3] = np.tanh(np.nan_to_num(scene.height_above_support(poses.positions)) / 0.08)
    whole[:, 4] = poses.positions[:, 2] / view.camera.fx / 0.003 - 1
    whole[:, 5] = np.tanh(np.sqrt(instances.areas[held]) / 0.15)
    whole[:, 6] = np.tanh(instances.reliefs[held] / 0.08)
    whole[:, 7] = instances.loose[held]
    whole[:, 8:12] = *np.tanh(np.divide(view.noise, 0.003)), view.has_color, instances.given is None
    whole[:, 12:] = np.log(_sizes(cup) / _sizes(CUP_20))
    return spokes, whole


def _sizes(cup: Cup) -> Array:
    return np.array([cup.diameter, cup.compliance, cup.force**0.5, cup.cylinders[0][0]])


_TURNS = np.linspace(0, math.tau, SPOKES, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])


@lru_cache(maxsize=8)
def _grid(cup: Cup) -> Array:
    """Return the points (3, SPOKES * points) of all spokes, in the cup's frame."""
    near = np.multiply(NEAR, cup.diameter / 2)
    body = [max([near[2], *(r for r, _, front in cup.cylinders if front > -z)]) for z in BEHIND_M]
    radii = np.r_[near, np.add(near[-1], FAR_M), body]
    x, y = _DIRECTIONS.T[..., None] * radii
    z = np.tile(np.r_[np.zeros(PLANE_POINTS), np.negative(BEHIND_M)], SPOKES)
    return as_float32(np.array([x.ravel(), y.ravel(), z]))


@kernel
def _look_up(
    depth: Array, unseen: Array, coarse_depth: Array, coarse_unseen: Array, appearance: Array,
    border: Array, labels: Array, to_image: Array, poses: Poses, grid: Array,
    pixels: Array, slants: Array, spokes: Array,
) -> None:  # fmt: skip
    columns, seen, points = depth.shape[1], np.empty_like(grid), grid.shape[1] // SPOKES
    for n in range(len(spokes)):
        project_grid(pose_projection(to_image, pose_at(poses, n)), grid, seen)
        row, column = divmod(pixels[n], columns)
        for spoke in range(SPOKES):
            out, k = spokes[n, spoke], 0
            for point in range(points):
                m = spoke * points + point
                u, v, z = seen[0, m], seen[1, m], seen[2, m]
                (i, j), inside = nearest_cell(u, v, depth.shape), is_in_image(u, v, depth.shape)
                if point >= PLANE_POINTS:
                    out[k] = squashed(coarse_depth[i, j] - z, 0.015)
                    out[k + 1] = coarse_unseen[i, j] if inside else OUT_OF_VIEW
                    k += 2
                    continue
                gap = (_interpolated(depth, u, v) - z) * slants[n]
                out[k] = squashed(gap, 0.012)
                out[k + 1] = (labels[i, j] > 0) * (2 * (labels[i, j] == labels[row, column]) - 1)
                k += 2
                if point < NEAR_POINTS:
                    out[k] = squashed(gap, 0.0015)
                    out[k + 1] = unseen[i, j] if inside else OUT_OF_VIEW
                    out[k + 2] = squashed(max(border[i, j] + 7, 0), 5)
                    out[k + 3] = squashed(np.float32(appearance[i, j, 3]), 25)
                    k += 4


@inlined
def _interpolated(image: Array, u: float, v: float) -> float:
    u, v = min(max(u, 0), image.shape[1] - 1.001), min(max(v, 0), image.shape[0] - 1.001)
    i, j = int(v), int(u)
    upper = image[i, j] + (image[i, j + 1] - image[i, j]) * (u - j)
    lower = image[i + 1, j] + (image[i + 1, j + 1] - image[i + 1, j]) * (u - j)
    return upper + (lower - upper) * (v - i)
