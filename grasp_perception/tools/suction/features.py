"""The suction model's input: spokes that run outward from the cup's axis, looked up in the images.

A cup is round, so every spoke has the same points, and the model reads all spokes alike.
"""

import math
from functools import lru_cache

import numpy as np

from ...cup import CUP_20, Cup
from ...geometry.pinhole import is_in_image, nearest_cell, pose_projection, project_grid
from ...geometry.poses import Poses, pose_at, to_axes
from ...geometry.vectors import dot, normalized, plus, scaled, vector_at
from ...scene.holes import OUT_OF_VIEW
from ...scene.scene import Scene
from ...scene.space import SceneArrays, height_above_support
from ...utils.arrays import Array
from ...utils.kernels import as_float32, inlined, kernel, squashed

SPOKES = 12
NEAR = 0.35, 0.7, 1.0, 1.35, 1.9  # in the lip's plane, as multiples of its radius
FAR_M = 0.012, 0.025, 0.045, 0.075, 0.12  # beyond those, for the object's extent
BEHIND_M = 0.012, 0.03, 0.06, 0.1, 0.16, 0.26  # on the body's surface
NEAR_POINTS, PLANE_POINTS = len(NEAR), len(NEAR) + len(FAR_M)
POINTS = PLANE_POINTS + len(BEHIND_M)
SPOKE_FEATURES = 6 * len(NEAR) + 2 * len(FAR_M) + 2 * len(BEHIND_M) + 3
POSE_FEATURES = 16


def suction_features(scene: Scene, poses: Poses, cup: Cup, pixels: Array) -> tuple[Array, Array]:
    """Return float32 features of the spokes (N, SPOKES, SPOKE_FEATURES), and (N, POSE_FEATURES).

    `pixels` (N,) are those under the cups.
    """
    view, (objects, constants) = scene.visibility, _descriptions(scene, cup)
    spokes = np.empty((poses.size, SPOKES, SPOKE_FEATURES), np.float32)
    whole, slants = np.empty((poses.size, POSE_FEATURES), np.float32), np.empty(poses.size, "f4")
    whole[:, -len(constants) :] = constants
    _describe(scene.arrays, float(view.camera.fx), objects, poses, pixels, spokes, whole, slants)
    images = view.filled, view.unseen, *view.coarse, view.appearance, scene.logits.border
    arguments = scene.instances.labels, view.to_image, poses, _grid(cup), pixels, slants
    _look_up(*images, *arguments, spokes)
    return spokes, whole


@lru_cache(maxsize=1)
def _descriptions(scene: Scene, cup: Cup) -> tuple[Array, Array]:
    """Return each label's center and features (K + 1, 6), and the features of frame and cup."""
    view, instances = scene.visibility, scene.instances
    sizes = np.tanh(np.sqrt(instances.areas) / 0.15), np.tanh(instances.reliefs / 0.08)
    sensor = *np.tanh(np.divide(view.noise, 0.003)), view.has_color, instances.given is None
    constants = np.r_[sensor, np.log(_sizes(cup) / _sizes(CUP_20))]
    return np.column_stack([instances.centers, *sizes, instances.loose]), constants


def _sizes(cup: Cup) -> Array:
    return np.array([cup.diameter, cup.compliance, cup.force**0.5, cup.cylinders[0][0]])


_TURNS = np.linspace(0, math.tau, SPOKES, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])


@lru_cache(maxsize=8)
def _grid(cup: Cup) -> Array:
    """Return the points (3, SPOKES * POINTS) of all spokes, in the cup's frame."""
    near = np.multiply(NEAR, cup.diameter / 2)
    body = [max([near[2], *(r for r, _, front in cup.cylinders if front > -z)]) for z in BEHIND_M]
    radii = np.r_[near, np.add(near[-1], FAR_M), body]
    x, y = _DIRECTIONS.T[..., None] * radii
    z = np.tile(np.r_[np.zeros(PLANE_POINTS), np.negative(BEHIND_M)], SPOKES)
    return as_float32(np.array([x.ravel(), y.ravel(), z]))


@kernel
def _describe(
    scene: SceneArrays, focal: float, objects: Array, poses: Poses, pixels: Array, spokes: Array,
    whole: Array, slants: Array,
) -> None:  # fmt: skip
    """Write the features that tell of gravity, the line of sight, and the object that is held."""
    for n, pixel in enumerate(pixels):
        pose, label = pose_at(poses, n), scene.labels[divmod(pixel, scene.labels.shape[1])]
        offset = scaled(plus(vector_at(objects, label), -1.0, pose.position), 1.0 * (label > 0))
        x, y, z = lever = scaled(plus(offset, -dot(offset, scene.up), scene.up), 1 / 0.03)
        up, sight = to_axes(pose, scene.up), to_axes(pose, normalized(pose.position))
        for k, vector in enumerate(
            (up, sight, to_axes(pose, (np.tanh(x), np.tanh(y), np.tanh(z))))
        ):
            for spoke, (cos, sin) in enumerate(_DIRECTIONS):
                spokes[n, spoke, k - 3] = cos * vector[0] + sin * vector[1]
        height = height_above_support(scene, pose.position)
        whole[n, 0], whole[n, 1], slants[n] = up[2], sight[2], max(sight[2], 0.2)
        whole[n, 2] = np.tanh(np.sqrt(dot(lever, lever)))
        whole[n, 3] = 0 if np.isnan(height) else np.tanh(height / 0.08)
        whole[n, 4] = pose.position[2] / focal / 0.003 - 1
        for k in range(3):
            whole[n, 5 + k] = objects[label, 3 + k]


@kernel
def _look_up(
    depth: Array, unseen: Array, coarse_depth: Array, coarse_unseen: Array, appearance: Array,
    border: Array, labels: Array, to_image: Array, poses: Poses, grid: Array,
    pixels: Array, slants: Array, spokes: Array,
) -> None:  # fmt: skip
    """Write the features that come from the images. The `slants` (N,) make depths distances."""
    columns, seen = depth.shape[1], np.empty_like(grid)
    for n in range(len(spokes)):
        project_grid(pose_projection(to_image, pose_at(poses, n)), grid, seen)
        held = labels[divmod(pixels[n], columns)]
        for spoke in range(SPOKES):
            k = 0
            for point in range(POINTS):
                m = spoke * POINTS + point
                u, v, z = seen[0, m], seen[1, m], seen[2, m]
                (i, j), inside = nearest_cell(u, v, depth.shape), is_in_image(u, v, depth.shape)
                if point >= PLANE_POINTS:
                    spokes[n, spoke, k] = squashed(coarse_depth[i, j] - z, 0.015)
                    spokes[n, spoke, k + 1] = coarse_unseen[i, j] if inside else OUT_OF_VIEW
                    k += 2
                    continue
                gap = (_interpolated(depth, u, v) - z) * slants[n]
                spokes[n, spoke, k] = squashed(gap, 0.012)
                spokes[n, spoke, k + 1] = (labels[i, j] > 0) * (2 * (labels[i, j] == held) - 1)
                k += 2
                if point < NEAR_POINTS:
                    spokes[n, spoke, k] = squashed(gap, 0.0015)
                    spokes[n, spoke, k + 1] = unseen[i, j] if inside else OUT_OF_VIEW
                    spokes[n, spoke, k + 2] = squashed(np.float32(max(border[i, j] + 7, 0)), 5)
                    spokes[n, spoke, k + 3] = squashed(np.float32(appearance[i, j, 3]), 25)
                    k += 4


@inlined
def _interpolated(image: Array, u: np.float32, v: np.float32) -> np.float32:
    u = min(max(u, np.float32(0)), np.float32(image.shape[1] - 1.001))
    v = min(max(v, np.float32(0)), np.float32(image.shape[0] - 1.001))
    i, j, one = np.uint32(np.int32(v)), np.uint32(np.int32(u)), np.uint32(1)
    upper = image[i, j] + (image[i, j + one] - image[i, j]) * (u - np.float32(j))
    lower = image[i + one, j] + (image[i + one, j + one] - image[i + one, j]) * (u - np.float32(j))
    return np.float32(upper + (lower - upper) * (v - np.float32(i)))
