"""Height maps: the surroundings of one object as seen from above, solid from their tops down."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..utils.arrays import Array
from .scene import Scene
from .support import plane_axes

CELL_M, CELLS = 0.004, 180
FLOOR_NOISE_M = 0.005
MAX_SHADOW_CELLS = 10  # a wider gap in what was seen may hide anything
MIN_RIM_HEIGHT_M = 0.03
MIN_SIDE_AREA_M2 = 0.015  # of the floor beside a wall; a gap or a hollow is smaller
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class HeightMap:
    """Images (CELLS, CELLS) of heights in meters above the floor around an object.

    In the map's frame z is up, and a cell's row and column are its y and x over `CELL_M`.
    """

    pose: Array  # (4, 4): from the map's frame to the optical frame
    own: Array  # of the object; 0 elsewhere
    rest: Array  # of all else, and infinite where nothing is known

    @classmethod
    def around(cls, scene: Scene, label: int) -> "HeightMap | None":
        """Return the map around an object, or None if it or its floor does not show in depth."""
        view, labels, axes = scene.visibility, scene.instances.labels, plane_axes(scene.up)
        points = axes @ view.surface(np.arange(labels.size))
        corner = (axes @ scene.instances.centers[label])[:2] - CELL_M * CELLS / 2
        columns, rows = np.floor((points[:2] - corner[:, None]) / CELL_M).astype(int)
        inside = (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < CELLS)

        def highest(pixels: Array) -> Array:
            heights, kept = np.full((CELLS, CELLS), -np.inf, np.float32), inside & pixels.ravel()
            np.maximum.at(heights, (rows[kept], columns[kept]), points[2, kept].astype("f4"))
            return heights

        on_object = labels == label
        # A pixel of an outline may show either side.
        apart = cv2.dilate(on_object.view(np.uint8), _SQUARE) == 0
        own, rest = highest(on_object), highest(apart)
        near = cv2.dilate(np.isfinite(own).view(np.uint8), _SQUARE, iterations=6) > 0
        if not (around := rest[near & np.isfinite(rest)]).size:
            return None
        floor = float(np.quantile(around, 0.2))
        own = cv2.morphologyEx((own - floor).clip(0), cv2.MORPH_CLOSE, _SQUARE)
        own[own < FLOOR_NOISE_M] = 0
        rest[(own > 0) & np.isinf(rest)] = floor
        for _ in range(MAX_SHADOW_CELLS):
            rest = np.where(np.isinf(rest), cv2.dilate(rest, _SQUARE), rest)
        rest = np.abs(rest - floor) * (np.isinf(rest) | (rest > floor + FLOOR_NOISE_M))
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = axes.T, np.r_[corner, floor] @ axes
        return cls(pose, own, rest) if own.any() else None

    @property
    def is_on_wall(self) -> bool:
        """Whether the object borders on two floors that do not join, as a tote's and the table's.

        It is then a part of the wall between them, or hides that wall.
        """
        own = self.own > 0
        tall = cv2.dilate(self.rest, _SQUARE) > MIN_RIM_HEIGHT_M
        count, floors = cv2.connectedComponents((~(own | tall)).view(np.uint8), connectivity=4)
        large = np.bincount(floors.ravel())[1:] * CELL_M**2 > MIN_SIDE_AREA_M2
        around = floors[cv2.dilate(own.view(np.uint8), _SQUARE, iterations=2) > 0]
        return bool(np.count_nonzero(large * np.bincount(around, minlength=count)[1:]) > 1)

    @property
    def footprint(self) -> Array:
        """The top points (P, 3) of the object, in the map's frame."""
        rows, columns = self.own.nonzero()
        return np.column_stack(
            [(columns + 0.5) * CELL_M, (rows + 0.5) * CELL_M, self.own[rows, columns]]
        )


def heights_at(image: Array, points: Array) -> Array:
    """Return a map's values under points (..., 2 or 3). Its edge goes on."""
    cells = (points[..., :2] / CELL_M).astype(int).clip(0, CELLS - 1)
    return np.asarray(image[cells[..., 1], cells[..., 0]])
