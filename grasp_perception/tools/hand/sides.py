"""The sides and silhouettes of things, on which a hand's pads may lie."""

from typing import NamedTuple

import cv2
import numpy as np

from ...geometry.clouds import pixel_rays
from ...geometry.vectors import dot, normalized, scaled
from ...scene.holes import MEASURED
from ...scene.scene import Scene
from ...scene.space import SceneArrays
from ...utils.arrays import Array
from ...utils.kernels import kernel

MIN_SLOPE = 0.25  # the sine of a surface's angle from level; a sensor's noise tilts a table less
BACKGROUND_STEP = 7  # the background gets few poses, so one of so many of its points is enough


class Sides(NamedTuple):
    """P points on steep surfaces, in the optical frame."""

    pixels: Array  # flat indices
    labels: Array
    points: Array  # (P, 3)
    normals: Array  # (P, 3)
    weights: Array  # how good a place each is to start from


def find_sides(scene: Scene) -> Sides:
    """Return the sides at every second pixel.

    Smoothing turns a silhouette into a steep slope, so its normal is that of the hidden side.
    """
    camera = scene.visibility.camera
    inverse = cv2.GaussianBlur(1 / scene.visibility.with_bumps, (0, 0), 1.5)
    focal = float(camera.fx), float(camera.fy)
    return _find_sides(scene.arrays, inverse, pixel_rays(camera, 1), focal)


@kernel
def _find_sides(scene: SceneArrays, inverse: Array, rays: Array, focal: tuple[float, ...]) -> Sides:
    (rows, columns), count = inverse.shape, 0
    most = (rows + 1) * (columns + 1) // 4
    pixels, labels, weights = np.empty(most, np.intp), np.empty(most, np.int32), np.empty(most)
    points, normals = np.empty((most, 3)), np.empty((most, 3))
    for i in range(2, rows - 1, 2):
        for j in range(2, columns - 1, 2):
            if not scene.labels[i, j] and (3 * i + j) % BACKGROUND_STEP:
                continue
            # Inverse depth is linear on a plane, and its coefficients are the plane's normal.
            x = y = 0.0
            for k, share in ((-1, 0.125), (0, 0.25), (1, 0.125)):  # Sobel's filter
                x += share * focal[0] * (inverse[i + k, j - 1] - inverse[i + k, j + 1])
                y += share * focal[1] * (inverse[i - 1, j + k] - inverse[i + 1, j + k])
            u, v, depth = 1.0 * rays[0, i, j], 1.0 * rays[1, i, j], 1.0 * scene.with_bumps[i, j]
            normal = normalized((x, y, -inverse[i, j] - x * u - y * v))
            slope = np.sqrt(max(0, 1 - dot(normal, scene.up) ** 2))
            # Of a silhouette, only the near side is on the object.
            bulge = (1 - inverse[i, j] * depth) * depth
            weight = 0.15 * (scene.unseen[i, j] == MEASURED) + min(max(bulge / 0.002 - 0.2, 0), 1)
            if slope > MIN_SLOPE and bulge > -0.002 and weight > 0:
                pixels[count], labels[count] = i * columns + j, scene.labels[i, j]
                points[count, 0], points[count, 1], points[count, 2] = scaled((u, v, 1.0), depth)
                normals[count, 0], normals[count, 1], normals[count, 2] = normal
                weights[count], count = weight * (slope - MIN_SLOPE), count + 1
    return Sides(pixels[:count], labels[:count], points[:count], normals[:count], weights[:count])
