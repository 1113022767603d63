"""The terrain as a hand sees it from along its approach.

Each cell holds the highest point in its column. A part of the hand that is above every cell under
it is therefore clear along the whole way in.
"""

import math

import cv2
import numpy as np

from ..arrays import Array
from .bodies import Bodies
from .support import plane_axes
from .terrain import REACH, Terrain

CELL = 0.002  # metres
COARSE = 2  # cells to a side of a coarse cell
SPREAD = 0.008  # how far each height reaches in `bulk`
UNSEEN = -9.0
HEADROOM = 0.35  # what is further than this above the grasps is not in the hand's way
BACKDROP = 0.06  # with no support, a floor is imagined this far behind the grasps
WIDEST = 4.0  # bounds the memory


class HeightMap:
    """Its own coordinates are the support's, turned so that the last axis is `retreat`."""

    def __init__(self, terrain: Terrain, retreat: Array, spots: Array, real_floor: bool) -> None:
        """`spots` (N, 3) are the places of interest, in the support's coordinates."""
        self.terrain, self.axes, self._real_floor = terrain, plane_axes(retreat), real_floor
        self.tilt = math.acos(min(1, retreat[2])) if real_floor else 0.0
        spots = spots @ self.axes.T
        self._origin = (spots[:, :2].min(axis=0) - REACH).astype(np.float32)
        extent = (spots[:, :2].max(axis=0) + REACH - self._origin).clip(max=WIDEST)
        columns, rows = ((extent / CELL / COARSE).astype(int) * COARSE).tolist()

        x, y, z = np.einsum("ij,jn->in", self.axes.astype(np.float32), terrain.points)
        u, v = (x - self._origin[0]) / CELL + 0.5, (y - self._origin[1]) / CELL + 0.5
        near = (u >= 0) & (u < columns) & (v >= 0) & (v < rows) & (z < spots[:, 2].max() + HEADROOM)
        cells = v[near].astype(np.int32) * columns + u[near].astype(np.int32)
        heights = np.full((rows, columns), UNSEEN, np.float32)
        np.maximum.at(heights.ravel(), cells, z[near])
        # Closing fills the gaps between points and leaves outlines where they are.
        gap = np.ones((round(2.2 * terrain.spacing / CELL) | 1,) * 2, np.uint8)
        self._heights = cv2.morphologyEx(heights, cv2.MORPH_CLOSE, gap)
        between_rows = _row_gap(self.axes @ terrain.camera - spots.mean(axis=0), terrain.spacing)
        self._heights = cv2.morphologyEx(self._heights, cv2.MORPH_CLOSE, between_rows)
        self._backdrop = float(spots[:, 2].min()) - BACKDROP
        if not real_floor:
            self._heights.clip(self._backdrop, out=self._heights)

        pooled = cv2.dilate(self._heights, np.ones((COARSE, COARSE), np.uint8))
        coarse = pooled[1::COARSE, 1::COARSE].copy()
        spread = np.ones((2 * round(SPREAD / CELL / COARSE) + 1,) * 2, np.uint8)
        self._bulk = cv2.dilate(coarse, spread)
        raised = np.zeros(rows * columns, np.uint8)
        raised[cells[terrain.raised[near]]] = 1
        standing = cv2.dilate(raised.reshape(rows, columns), gap)[::COARSE, ::COARSE]
        self.bodies = Bodies(coarse, standing, self._origin + CELL / 2, CELL * COARSE)

    def sample(self, centres: Array, closing: Array, along: Array, across: Array) -> Array:
        """(N, across, along): heights on a grid about each of the centres (N, 2)."""
        return self._sample(self._heights, CELL, centres, closing, along, across)

    def bulk(self, centres: Array, closing: Array, along: Array, across: Array) -> Array:
        """Like `sample`, but the greatest height within `SPREAD` of each place."""
        return self._sample(self._bulk, CELL * COARSE, centres, closing, along, across)

    def floor(self, spots: Array) -> Array:
        """The support's height at spots (..., 2), whether or not it was seen there."""
        if not self._real_floor:
            return np.full(spots.shape[:-1], self._backdrop)
        return -(spots * self.axes[:2, 2]).sum(axis=-1) / self.axes[2, 2]

    def _sample(
        self, image: Array, cell: float, centres: Array, closing: Array, along: Array, across: Array
    ) -> Array:
        x, y = ((centres - self._origin) / cell).astype(np.float32).T[..., None, None]
        cos, sin = (closing / cell).astype(np.float32).T[..., None, None]
        along, across = along.astype(np.float32), across.astype(np.float32)[:, None]
        u, v = x - sin * across + cos * along, y + cos * across + sin * along
        flat = u.reshape(len(u), -1), v.reshape(len(v), -1)
        return cv2.remap(image, *flat, cv2.INTER_NEAREST, borderValue=(UNSEEN,)).reshape(u.shape)


def _row_gap(sight: Array, spacing: float) -> Array:
    """A line that spans the gaps between rows of points, which widen as the sight grazes."""
    reach = 2.5 * spacing * sight[:2] / max(sight[2], 0.2 * np.linalg.norm(sight)) / CELL
    x, y = np.rint(reach).astype(int).tolist()
    line = np.zeros((2 * abs(y) + 1, 2 * abs(x) + 1), np.uint8)
    return cv2.line(line, (abs(x) - x, abs(y) - y), (abs(x) + x, abs(y) + y), (1,))
