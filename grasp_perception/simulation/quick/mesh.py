"""Triangle meshes with texture coordinates, in meters, and the forms that they are built from."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from ...utils.arrays import Array
from ..parts import ORIGIN, Part

# The materials of one body: two prints, their ground color, a second color, and paper or metal.
FRONT, SIDE, PLAIN, TRIM, PALE = SLOTS = range(5)
IDENTITY = np.eye(3)


class Mesh(NamedTuple):
    """T triangles."""

    corners: Array  # (T, 3, 5) float32: x, y, z, and u, v in the texture
    slots: Array  # (T,): the material of each

    @classmethod
    def join(cls, meshes: Iterable["Mesh"]) -> "Mesh":
        """Return one mesh with the triangles of all."""
        return cls(*map(np.concatenate, zip(*meshes, strict=True)))

    @classmethod
    def of(cls, parts: Sequence[Part], slots: Sequence[int] = (FRONT,), sides: int = 16) -> "Mesh":
        """Return the surfaces of convex parts, which take the `slots` in turn."""
        return cls.join(
            _of_part(part, sides).painted(slots[index % len(slots)])
            for index, part in enumerate(parts)
        )

    @property
    def points(self) -> Array:
        """(3T, 3): the positions of all corners."""
        return self.corners.reshape(-1, 5)[:, :3]

    def moved(self, shift: ArrayLike = ORIGIN, matrix: Array = IDENTITY) -> "Mesh":
        """Return the mesh multiplied by a matrix (3, 3), such as a rotation, and then shifted."""
        affine = np.eye(5, 6, dtype=np.float32)
        affine[:3, :3], affine[:3, 5] = matrix, shift
        corners = self.corners.reshape(-1, 5) @ affine[:, :5].T + affine[:, 5]
        return Mesh(corners.reshape(-1, 3, 5), self.slots)

    def painted(self, slot: int) -> "Mesh":
        """Return the mesh in one material."""
        return Mesh(self.corners, np.full_like(self.slots, slot))


def turn(x: float = 0, y: float = 0, z: float = 0) -> Array:
    """Return the rotation (3, 3) with this rotation vector, in radians."""
    return np.asarray(cv2.Rodrigues(np.array([x, y, z], float))[0])


def cuboid(size: ArrayLike, center: ArrayLike = ORIGIN, slots: ArrayLike = FRONT) -> Mesh:
    """Return a box. `slots` are one, or those of its faces -x, +x, -y, +y, -z and +z."""
    corners = _unit_cube() * np.r_[size, 1, 1].astype("f4") + np.r_[center, 0, 0].astype("f4")
    return Mesh(corners, np.repeat(np.broadcast_to(slots, 6), 2))


def revolve(profile: ArrayLike, slots: ArrayLike, sides: int = 24, roundness: float = 1) -> Mesh:
    """Return the surface that a profile (N, 2) of radii and heights sweeps about the z axis.

    `slots` are one, or one for each of its N - 1 stretches. A `roundness` near 0 makes the section
    a square. The texture wraps around steep stretches, and lies flat on the others.
    """
    radii, heights = np.asarray(profile, float).T
    turns = np.linspace(0, 1, sides + 1)
    ring = np.array([np.cos(2 * math.pi * turns), np.sin(2 * math.pi * turns)])
    x, y = (np.sign(ring) * np.abs(ring) ** roundness)[:, None] * radii[:, None]
    z, up = heights[:, None] + 0 * x, (heights - heights.min()) / (np.ptp(heights) + 1e-9)
    wrapped = sheet(np.dstack([x, y, z, 2 * turns + 0 * x, up[:, None] + 0 * x]))
    level = np.repeat(np.abs(np.diff(heights)) < 0.5 * np.abs(np.diff(radii)), 2 * sides)
    wrapped.corners[level, :, 3:] = 0.5 + wrapped.corners[level, :, :2] / (2 * radii.max())
    return Mesh(wrapped.corners, np.repeat(np.broadcast_to(slots, len(radii) - 1), 2 * sides))


def sheet(grid: Array) -> Mesh:
    """Return the surface through a grid (R, C, 5) of corners, row by row."""
    cells = np.lib.stride_tricks.sliding_window_view(grid, (2, 2), (0, 1)).reshape(-1, 5, 4)
    corners = cells.mT[:, [0, 1, 3, 0, 3, 2]].reshape(-1, 3, 5).astype("f4", order="C")
    return Mesh(corners, np.full(len(corners), FRONT))


@cache
def _unit_cube() -> Array:
    faces = []
    for axis, side in product(range(3), (-0.5, 0.5)):
        texture = np.indices((2, 2)).transpose(1, 2, 0)
        faces.append(sheet(np.dstack([np.insert(texture - 0.5, axis, side, axis=2), texture])))
    return Mesh.join(faces).corners


@cache
def _unit_solids(sides: int) -> tuple[Mesh, Mesh]:
    """Return a cylinder and a sphere of radius 1. No corner of the sphere is on its equator."""
    angles = np.linspace(-math.pi / 2, math.pi / 2, sides // 4 * 2)
    profiles = [(0, -1), (1, -1), (1, 1), (0, 1)], np.c_[np.cos(angles), np.sin(angles)]
    cylinder, sphere = (revolve(profile, FRONT, sides) for profile in profiles)
    return cylinder, sphere


def _of_part(part: Part, sides: int) -> Mesh:
    (cylinder, sphere), size = _unit_solids(sides), part.size
    if part.kind == "box":
        mesh = cuboid(2 * size)
    elif part.kind == "cylinder":
        mesh = cylinder.moved(matrix=np.diag(size[[0, 0, 1]]))
    elif part.kind == "ellipsoid":
        mesh = sphere.moved(matrix=np.diag(size))
    elif part.kind == "capsule":
        mesh = sphere.moved(matrix=size[0] * IDENTITY)
        mesh.corners[..., 2] += np.sign(mesh.corners[..., 2]) * size[1]
    else:
        faces = size[ConvexHull(size).simplices]
        texture = 10 * (faces[..., :2] + faces[..., 2:])
        mesh = Mesh(np.dstack([faces, texture]).astype("f4"), np.full(len(faces), FRONT))
    return mesh.moved(part.center, part.rotation.as_matrix())
