"""The terrain as a hand sees it from along its approach.

Each cell holds the highest point in its column. A part of the hand that is above every cell under
it is therefore clear along the whole way in.
"""

import math

import cv2
import numpy as np

from ..arrays import Array
from .support import plane_axes
from .terrain import REACH, Terrain

CELL = 0.002  # metres
COARSE = 2  # cells to a side of a coarse cell
SPREAD = 0.008  # how far each height reaches in `bulk`
UNSEEN = -9.0
HEADROOM = 0.35  # what is further than this above the grasps is not in the hand's way
SMOOTH = 0.011  # the largest step between coarse cells of one body
BACKDROP = 0.06  # with no support, a floor is imagined this far behind the grasps
WIDEST = 4.0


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
        self.heights = cv2.morphologyEx(heights, cv2.MORPH_CLOSE, gap)
        self._backdrop = float(spots[:, 2].min()) - BACKDROP
        if not real_floor:
            self.heights.clip(self._backdrop, out=self.heights)

        self._coarse = cv2.dilate(self.heights, np.ones((COARSE, COARSE), np.uint8))[
            1::COARSE, 1::COARSE
        ].copy()
        spread = np.ones((2 * round(SPREAD / CELL / COARSE) + 1,) * 2, np.uint8)
        self._bulk = cv2.dilate(self._coarse, spread)
        raised = np.zeros(rows * columns, np.uint8)
        raised[cells[terrain.raised[near]]] = 1
        self._raised = cv2.dilate(raised.reshape(rows, columns), gap)[::COARSE, ::COARSE]
        self._bodies: list[tuple[float, ...]] = []
        self._labels = np.zeros(self._coarse.shape, np.int32)
        self._filled = np.pad(1 - self._raised, 1)

    def sample(self, centres: Array, closing: Array, along: Array, across: Array) -> Array:
        """(N, across, along): heights on a grid about each of the centres (N, 2)."""
        return self._sample(self.heights, CELL, centres, closing, along, across)

    def bulk(self, centres: Array, closing: Array, along: Array, across: Array) -> Array:
        """Like `sample`, but the greatest height within `SPREAD` of each place."""
        return self._sample(self._bulk, CELL * COARSE, centres, closing, along, across)

    def floor(self, spots: Array) -> Array:
        """The support's height at spots (..., 2), whether or not it was seen there."""
        if not self._real_floor:
            return np.full(spots.shape[:-1], self._backdrop)
        return -(spots * self.axes[:2, 2]).sum(axis=-1) / self.axes[2, 2]

    def bodies(self, spots: Array) -> Array:
        """(N, 6): the smooth surface under each spot, as centre x and y, area, length, top, and
        whether there is one at all."""
        width = self._coarse.shape[1]
        distinct, owners = np.unique(self._coarse_cells(spots) @ (1, width), return_inverse=True)
        return np.array([self._body(*divmod(cell, width)) for cell in distinct.tolist()])[owners]

    def raised(self, spots: Array) -> Array:
        """Whether anything stands on the table at each of the spots (N, 2)."""
        columns, rows = self._coarse_cells(spots).T
        return self._raised[rows, columns] > 0

    def _coarse_cells(self, spots: Array) -> Array:
        cells = ((spots - self._origin) / CELL / COARSE + 0.25).astype(int)
        return cells.clip(0, np.array(self._coarse.shape[::-1]) - 1)

    def _body(self, row: int, column: int) -> tuple[float, ...]:
        size = CELL * COARSE
        if not self._raised[row, column]:
            return *(np.array([column, row]) * size + self._origin), 0, 0, 0, 0
        if not self._labels[row, column]:
            flags = 8 | 2 << 8 | cv2.FLOODFILL_MASK_ONLY
            x, y, width, height = cv2.floodFill(
                self._coarse, self._filled, (column, row), (0,), (SMOOTH,), (SMOOTH,), flags
            )[3]
            window = np.s_[y : y + height, x : x + width]
            rows, columns = np.nonzero(
                (self._filled[1:, 1:][window] == 2) & (self._labels[window] == 0)
            )
            self._labels[window][rows, columns] = len(self._bodies) + 1
            centre = (np.array([columns.mean() + x, rows.mean() + y]) + 0.25) * size + self._origin
            top = self._coarse[window][rows, columns].max()
            self._bodies.append(
                (*centre, len(rows) * size**2, np.hypot(width, height) * size, top, 1)
            )
        return self._bodies[self._labels[row, column] - 1]

    def _sample(
        self, image: Array, cell: float, centres: Array, closing: Array, along: Array, across: Array
    ) -> Array:
        x, y = ((centres - self._origin) / cell).astype(np.float32).T[..., None, None]
        cos, sin = (closing / cell).astype(np.float32).T[..., None, None]
        along, across = along.astype(np.float32), across.astype(np.float32)[:, None]
        u, v = x - sin * across + cos * along, y + cos * across + sin * along
        flat = u.reshape(len(u), -1), v.reshape(len(v), -1)
        return cv2.remap(image, *flat, cv2.INTER_NEAREST, borderValue=(UNSEEN,)).reshape(u.shape)
