"""The smooth surfaces of a height map, each of which is likely to be one object."""

import cv2
import numpy as np

from ..arrays import Array

SMOOTH = 0.011  # metres; the largest step between neighbouring cells of one body
_FILLED = 2


class Bodies:
    """Each is traced when it is first asked for."""

    def __init__(self, heights: Array, raised: Array, origin: Array, cell: float) -> None:
        """`origin` is the place of the first cell's centre."""
        self._heights, self._raised, self._origin, self._cell = heights, raised, origin, cell
        self._found: list[tuple[float, ...]] = []
        self._labels = np.zeros(heights.shape, np.int32)
        self._barriers = np.pad(1 - raised, 1)

    def under(self, spots: Array) -> Array:
        """(N, 6): the centre's x and y, area, length and top, and whether there is a body."""
        width = self._heights.shape[1]
        distinct, owners = np.unique(self._cells(spots) @ (1, width), return_inverse=True)
        return np.array([self._body(*divmod(cell, width)) for cell in distinct.tolist()])[owners]

    def stand_at(self, spots: Array) -> Array:
        columns, rows = self._cells(spots).T
        return self._raised[rows, columns] > 0

    def _cells(self, spots: Array) -> Array:
        cells = ((spots - self._origin) / self._cell + 0.5).astype(int)
        return cells.clip(0, np.array(self._heights.shape[::-1]) - 1)

    def _body(self, row: int, column: int) -> tuple[float, ...]:
        if not self._raised[row, column]:
            return *(np.array([column, row]) * self._cell + self._origin), 0, 0, 0, 0
        if not self._labels[row, column]:
            self._found.append(self._trace(row, column))
        return self._found[self._labels[row, column] - 1]

    def _trace(self, row: int, column: int) -> tuple[float, ...]:
        flags = 8 | _FILLED << 8 | cv2.FLOODFILL_MASK_ONLY
        x, y, width, height = cv2.floodFill(
            self._heights, self._barriers, (column, row), (0,), (SMOOTH,), (SMOOTH,), flags
        )[3]
        window = np.s_[y : y + height, x : x + width]
        own = (self._barriers[1:, 1:][window] == _FILLED) & (self._labels[window] == 0)
        self._labels[window][own] = len(self._found) + 1
        centre = (np.argwhere(own).mean(axis=0)[::-1] + (x, y)) * self._cell + self._origin
        area, length = own.sum() * self._cell**2, np.hypot(width, height) * self._cell
        return *centre, area, length, self._heights[window][own].max(), 1
