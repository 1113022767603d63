"""Arranging objects without physics: each is lowered onto a height map of the earlier ones."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...utils.arrays import Array
from ...utils.kernels import kernel
from .mesh import IDENTITY, Mesh, turn
from .raster import MAP_CELL_M, MAP_CELLS, Body, empty_map, map_projection, rasterize

SURFACE_POINTS = 500
MAX_FOOT_HEIGHT_M = 0.009  # of a thing that stands on the ground, which may be a tote's floor
_FROM_ABOVE = map_projection(np.array([0, 0, 1.0]))
_ON_SIDE, _ON_END = turn(x=math.pi / 2), turn(y=math.pi / 2)


class Shape(NamedTuple):
    """A mesh that is centered on the origin, with what is needed to put it down."""

    mesh: Mesh
    points: Array  # (N, 3) float32, on its surface
    size: Array  # (3,)

    @classmethod
    def of(cls, mesh: Mesh, random: Generator) -> "Shape":
        """Return the shape of a mesh that lies anywhere."""
        low, high = mesh.points.min(axis=0), mesh.points.max(axis=0)
        mesh = mesh.moved(-(low + high) / 2)
        a, b, c = corners = mesh.corners[..., :3].swapaxes(0, 1)
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1).astype(float)
        faces = random.choice(len(areas), SURFACE_POINTS, p=areas / areas.sum())
        inner = np.einsum("nk,kni->ni", random.dirichlet([0.7] * 3, len(faces)), corners[:, faces])
        points = np.vstack([inner, random.choice(mesh.points, SURFACE_POINTS // 4)])
        return cls(mesh, points.astype("f4"), high - low)


class Item(NamedTuple):
    """An object that has no place yet."""

    shape: Shape
    body: Body  # its mesh is the shape's


class Arrangement:
    """Objects on the plane z = 0, within `room` (3,): half a length, half a width, and a height."""

    def __init__(self, random: Generator, room: Array, *fixed: Mesh) -> None:
        self.bodies: list[Body] = []
        self.centers: list[Array] = []
        self._random, self._room, self._heights = random, room, empty_map()
        self._yaw = random.choice([0, random.uniform(0, math.pi)])  # people line things up
        self._dense = random.random() < 0.55  # what is thrown lands near the first object
        for mesh in fixed:
            rasterize(mesh.corners, _FROM_ABOVE, self._heights, None)

    def stand(self, item: Item) -> None:
        """Put an object on a free spot of the ground, often against another. There may be none."""
        random, rotation = self._random, self._resting_rotation(item.shape)
        spots = self._spots(item.shape, rotation, 8)
        if self.centers and random.random() < 0.5:
            way = turn(z=random.choice([self._yaw, random.uniform(0, 7)]))[0, :2]
            near = random.choice(self.centers)[:2] + np.outer(np.arange(0.02, 0.25, 0.005), way)
            spots = np.vstack([near[(np.abs(near) < self._room[:2]).all(axis=1)], spots])
        foot = float((item.shape.points @ rotation[2]).min())
        for spot in spots:
            if _rest(item.shape.points, rotation, *spot, self._heights) + foot < MAX_FOOT_HEIGHT_M:
                return self._drop(item, rotation, spot[None], 12)
        return None

    def stack(self, item: Item) -> None:
        """Put an object on one of the last few."""
        if not self.centers:
            return self.stand(item)
        random = self._random
        below = self.centers[-min(len(self.centers), random.geometric(0.6))]
        spot = below[:2] + random.normal(0, random.choice([0.002, 0.01, 0.03]), 2)
        tilts = random.choice([0, 0, 0, 20])
        return self._drop(item, self._resting_rotation(item.shape), spot[None], tilts)

    def throw(self, item: Item) -> None:
        """Drop an object onto the heap, where it tips over."""
        random, rotation = self._random, self._resting_rotation(item.shape)
        if random.random() < 0.35:
            rotation = turn(*random.normal(0, 0.7, 3)) @ rotation
        spots = self._spots(item.shape, rotation, int(random.integers(1, 4)))
        if self._dense and self.centers:
            reach = self._slack(item.shape, rotation)
            near = self.centers[0][:2] + random.normal(0, 0.5 * item.shape.size.max(), (3, 2))
            spots = near.clip(-reach, reach)
        self._drop(item, rotation, spots, 24)

    def line_up(self, draw: Callable[[], Item]) -> None:
        """Put a few objects of one shape and several materials flush on or beside each other."""
        random, (shape, body) = self._random, draw()
        pose, axis = turn(z=random.uniform(0, 7)), random.choice([0, 1, 2, 2, 2])
        spot = self._spots(shape, pose, 1)[0]
        first = np.r_[spot, _rest(shape.points, pose, *spot, self._heights)]
        error, step = random.choice([0, 0, 0.001, 0.003]), pose[:, axis] * shape.size[axis]
        for center in first + np.outer(np.arange(random.integers(2, 5)), step):
            if (np.abs(center) + shape.size / 2 < self._room).all():
                own = body._replace(materials=draw().body.materials)
                shift = *random.normal(0, error, 2), 0
                self._add(own, turn(z=random.normal(0, 30 * error)) @ pose, center + shift)

    def lean(self, item: Item) -> None:
        """Lean an object against the wall at one end of the room."""
        random, side = self._random, self._random.choice([-1, 1])
        upright = _ON_END @ turn(z=math.pi / 2 * random.integers(2))
        rotation = turn(y=side * random.uniform(0.05, 0.45)) @ upright
        spot = self._spots(item.shape, rotation, 1)
        spot[0, 0] = side * (self._room[0] - np.abs(item.shape.points @ rotation[0]).max())
        self._drop(item, rotation, spot, 0)

    def pack(self, draw: Callable[[], Item]) -> None:
        """Fill much of the room with blocks of like objects, side by side and in layers."""
        random, (length, width, height) = self._random, self._room
        x = -length + random.uniform(0, 0.03)
        for item in (draw() for _ in range(random.integers(2, 7))):
            pose = (IDENTITY, IDENTITY, _ON_SIDE, _ON_END)[random.integers(4)]
            pose = turn(z=math.pi / 2 * random.integers(2)) @ pose
            size, gap = np.abs(pose) @ item.shape.size, random.choice([0.0003, 0.001, 0.003, 0.008])
            pitch, mixed = size + (gap, gap, 0), random.random() < 0.12
            space = length - x, 2 * width, min(height, max(size[2], 0.12)) + 1e-6
            most = np.minimum(
                np.divide(space, pitch).astype(int), (int(random.integers(1, 5)), 8, 2)
            )
            start = x, random.uniform(0, space[1] - most[1] * pitch[1] + 1e-9) - width, 0.004
            for cell in np.ndindex(*most.clip(0)):
                if random.random() < (0.45 if cell[2] else 0.95):
                    center = start + (np.add(cell, 0.5) * pitch) + random.normal(0, 0.0008, 3)
                    body = (
                        item.body._replace(materials=draw().body.materials) if mixed else item.body
                    )
                    self._add(body, turn(*random.normal(0, 0.012, 3)) @ pose, center)
            x += max(most[0], 0) * pitch[0] + random.choice([0, random.uniform(0, 0.04)])

    def _resting_rotation(self, shape: Shape) -> Array:
        """Return a rotation that puts one of the shape's six sides down, most often its bottom."""
        random = self._random
        poses = IDENTITY, _ON_SIDE, _ON_END, _ON_SIDE @ _ON_SIDE
        pose = poses[random.choice(4, p=[0.56, 0.2, 0.14, 0.1])]
        size = np.abs(pose) @ shape.size
        if size[2] > min(self._room[2], 7 * size[:2].min()):  # it would not fit, or fall over
            pose = poses[int(shape.size[::-1].argmin())]
        lined_up = self._yaw + math.pi / 2 * random.integers(4) + random.normal(0, 0.05)
        return turn(z=lined_up if random.random() < 0.35 else random.uniform(0, 7)) @ pose

    def _spots(self, shape: Shape, rotation: Array, count: int) -> Array:
        """Return random places (count, 2) at which the shape lies within the room."""
        return np.asarray(self._random.uniform(-1, 1, (count, 2)) * self._slack(shape, rotation))

    def _slack(self, shape: Shape, rotation: Array) -> Array:
        """Return how far (2,) from the middle the shape's center may be."""
        return np.asarray((self._room[:2] - 0.45 * np.abs(rotation[:2]) @ shape.size).clip(0))

    def _drop(self, item: Item, rotation: Array, spots: Array, tilts: int) -> None:
        """Add the object at the lowest of some spots (N, 2), tilted while that lowers it."""
        axes = self._random.normal(0, 1, (tilts, 2)) * np.geomspace(0.2, 0.03, tilts)[:, None]
        rests = [_settle(item.shape.points, rotation, *at, self._heights, axes) for at in spots]
        best = min(range(len(rests)), key=lambda index: rests[index][0])
        height, rotation = rests[best]
        if height + (item.shape.points @ rotation[2]).max() < self._room[2]:
            self._add(item.body, rotation, np.r_[spots[best], height])

    def _add(self, body: Body, rotation: Array, center: Array) -> None:
        self.bodies.append(body._replace(mesh=body.mesh.moved(center, rotation)))
        self.centers.append(center)
        rasterize(self.bodies[-1].mesh.corners, _FROM_ABOVE, self._heights, None)


@kernel
def _rest(points: Array, r: Array, x: float, y: float, heights: Array) -> float:
    """Return the height of the origin at which rotated points (N, 3) touch the map at (x, y)."""
    lowest = -math.inf
    for n in range(len(points)):
        a, b, c = points[n, 0], points[n, 1], points[n, 2]
        column = (r[0, 0] * a + r[0, 1] * b + r[0, 2] * c + x) / MAP_CELL_M + MAP_CELLS / 2 + 0.5
        row = (r[1, 0] * a + r[1, 1] * b + r[1, 2] * c + y) / MAP_CELL_M + MAP_CELLS / 2 + 0.5
        ground = heights[int(row) % MAP_CELLS, int(column) % MAP_CELLS]
        lowest = max(lowest, ground - r[2, 0] * a - r[2, 1] * b - r[2, 2] * c)
    return lowest


@kernel
def _settle(
    points: Array, rotation: Array, x: float, y: float, heights: Array, tilts: Array
) -> tuple[float, Array]:
    """Return the height and the rotation after those `tilts` (M, 2) about x and y that lower it."""
    best, height = rotation.copy(), _rest(points, rotation, x, y, heights)
    for tilt in tilts:
        tilted = best.copy()
        for axis in range(2):
            cos, sin = math.cos(tilt[axis]), math.sin(tilt[axis])
            for k in range(3):
                level, up = tilted[axis, k], tilted[2, k]
                tilted[axis, k], tilted[2, k] = cos * level - sin * up, sin * level + cos * up
        lower = _rest(points, tilted, x, y, heights)
        if lower < height:
            best, height = tilted, lower
    return height, best
