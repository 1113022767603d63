"""A ray caster for simple objects on an endless table, the plane z = 0 of the world."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ..camera import Camera
from ..geometry.clouds import pixel_rays
from ..utils.arrays import Array
from .objects import PrimitiveObject, Solid

TEXEL_SIZE_M = 0.002  # meters of table for each pixel of its texture


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """A camera that looks at the world's origin from `distance` meters.

    `tilt` is its angle from straight down, toward +y, and `roll` is about its optical axis. Both
    are in radians.
    """

    camera: Camera
    distance: float
    tilt: float
    roll: float = 0.0

    @property
    def rotation(self) -> Array:
        """The rotation (3, 3) from the optical frame to the world."""
        pitch = cv2.Rodrigues(np.array([math.pi + self.tilt, 0, 0]))[0]
        return np.asarray(pitch @ cv2.Rodrigues(np.array([0, 0, self.roll], float))[0])

    @property
    def position(self) -> Array:
        """The camera's position (3,) in the world."""
        return -self.distance * self.rotation[:, 2]

    def project(self, points: Array) -> Array:
        """Return the pixels (N, 2) of points (N, 3) in the world."""
        return self.camera.project((points - self.position) @ self.rotation)


class RaycastImage(NamedTuple):
    """An exact rendering. All images are (H, W)."""

    color: Array  # (H, W, 3) from 0 to 1
    depth: Array  # exact, in meters
    item: Array  # the index of the item at each pixel, or -1 for the table


def raycast_scene(
    items: Sequence[PrimitiveObject], table: Array, viewpoint: Viewpoint, light: Array
) -> RaycastImage:
    """Render the objects. `table` is an RGB texture, and `light` a unit vector toward the lamp."""
    shape = viewpoint.camera.height, viewpoint.camera.width
    rays = pixel_rays(viewpoint.camera, 1).reshape(3, -1).T @ viewpoint.rotation.T
    origin = viewpoint.position
    depth = origin[2] / np.maximum(-rays[:, 2], 0.05)
    ground = origin + rays * depth[:, None]
    texels = (ground[:, :2] / TEXEL_SIZE_M + len(table) / 2).astype(np.float32).reshape(*shape, 2)
    color = cv2.remap(
        table, texels[..., 0], texels[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
    )
    shadow = _shadow([solid for item in items for solid in item.solids], ground, light)
    shadow = cv2.GaussianBlur(shadow.reshape(shape), (0, 0), shape[1] / 200)
    color = (color * (1 - 0.35 * shadow[..., None])).reshape(-1, 3)
    owner = np.full(len(rays), -1)
    directions = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    for index, item in enumerate(items):
        for solid in item.solids:
            near = _passing(solid, origin, directions)
            distance, normal = solid.intersect(origin, rays[near])
            front = distance < depth[near]
            seen = near[front]
            depth[seen], owner[seen] = distance[front], index
            color[seen] = _shaded(solid.color, normal[front], directions[seen], light)
    return RaycastImage(color.reshape(*shape, 3), depth.reshape(shape), owner.reshape(shape))


def _passing(solid: Solid, origins: Array, directions: Array) -> Array:
    """Return the indices of the rays that pass through the solid's bounding sphere."""
    offset = solid.center - origins
    along = np.einsum("...i,...i", offset, directions)
    miss = np.einsum("...i,...i", offset, offset) - along**2
    return np.flatnonzero(miss < solid.radii @ solid.radii)


def _shadow(solids: Sequence[Solid], ground: Array, light: Array) -> Array:
    """Return 1 for each point (N, 3) on the table that lies in a shadow, and 0 for the others."""
    shadow = np.zeros(len(ground), np.float32)
    for solid in solids:
        near = _passing(solid, ground, light)
        distance, _ = solid.intersect(ground[near] - 1e-4 * light, np.tile(light, (len(near), 1)))
        shadow[near[np.isfinite(distance)]] = 1
    return shadow


def _shaded(color: Array, normals: Array, directions: Array, light: Array) -> Array:
    """Return the RGB (N, 3) of surface points, with diffuse light and a highlight."""
    facing = normals @ light
    highlight = (
        np.einsum("ij,ij->i", light - 2 * facing[:, None] * normals, directions).clip(0) ** 24
    )
    return np.asarray(color * (0.45 + 0.6 * facing.clip(0))[:, None] + 0.2 * highlight[:, None])
