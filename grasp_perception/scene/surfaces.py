"""The planes of a frame and the things between them: the evidence for gravity and the support."""

from collections.abc import Iterable
from functools import lru_cache

import cv2
import numpy as np

from ..geometry.planes import Plane, plane_tolerance
from ..utils.arrays import Array
from .support import MAX_OBJECT_HEIGHT_M, with_outline

MIN_FURNITURE_SIZE_M = 0.33  # a plane this long is furniture, not a face of an object
MIN_LEVEL_COSINE = 0.98  # a support slopes by at most 11 degrees
MIN_OBJECT_SHARE = 0.7  # of a plane's cells, for it to be the face of objects
MAX_FOOT_GAP_M = 0.02  # between a plane and the nearest cell of what stands on it
FIXED_THING_WEIGHT = 0.2  # of a robot or a wall, where an object's is 1


class Surfaces:
    """P planes, and N things: the measured points that lie on no large plane.

    Amounts are sums of cell weights, which add up to 1 over the image. Lengths are in meters, and
    points and normals are in the camera's frame.
    """

    def __init__(
        self, grid: Array, weights: Array, planes: Iterable[Plane], objects: Array | None = None
    ) -> None:
        """Measure the `planes` of points (3, h, w), whose cells have `weights` (h, w).

        `objects` (h, w) marks the cells of loose things, if those are known.
        """
        self.grid, self.weights, self.planes, self._objects = grid, weights, list(planes), objects
        self.object_cells = np.zeros(weights.shape, bool) if objects is None else objects
        self._cells = np.reshape([plane.inliers for plane in self.planes], (-1, *weights.shape))
        cues = np.array([weights, self.object_cells, np.ones_like(weights)]).reshape(3, -1)
        self.areas, on_objects, sizes = cues @ self._cells.reshape(-1, weights.size).T  # amounts
        self.on_objects = on_objects > MIN_OBJECT_SHARE * sizes
        self.outlined = [with_outline(plane, grid) for plane in self.planes]
        self.normals = np.reshape([plane.normal for plane in self.planes], (-1, 3))
        self.offsets = np.array([plane.offset for plane in self.planes])
        sides = np.reshape([cv2.minAreaRect(each.outline)[1] for each in self.outlined], (-1, 2))
        self.widths, self.large = sides.min(axis=1), sides.max(axis=1) > MIN_FURNITURE_SIZE_M
        self.spans = np.array([cv2.contourArea(each.outline) for each in self.outlined])  # in m²
        self.out_of_view = np.sum([edge.any(axis=1) for edge in _edges(self._cells)], axis=0) > 1
        self.large &= ~self.on_objects
        self.furniture = self.large | self.out_of_view & ~self.on_objects

        self.thing_cells = ~np.isnan(grid[2]) & ~self.cells_of(self.large)
        self.things = grid.reshape(3, -1).compress(self.thing_cells.ravel(), axis=1)
        self.thing_weights = weights[self.thing_cells]
        if objects is not None:
            self.thing_weights *= np.where(objects[self.thing_cells], 1, FIXED_THING_WEIGHT)
        self.noise = 2 * plane_tolerance(self.things[2])
        # (P, N): of each thing above each plane, or NaN outside its outline
        self.heights = np.reshape(
            [each.heights_over(self.things) for each in self.outlined],
            (len(self.planes), len(self.noise)),
        )

    def with_planes(self, more: Iterable[Plane]) -> "Surfaces":
        """Return the surfaces with further planes."""
        planes = [*self.planes, *more]
        same = len(planes) == len(self.planes)
        return self if same else Surfaces(self.grid, self.weights, planes, self._objects)

    def cells_of(self, chosen: Array) -> Array:
        """Return the (h, w) mask of the cells that lie on the `chosen` (P,) planes."""
        return np.asarray(self._cells[chosen].any(axis=0))

    def loads(self, chosen: Array, reach: float) -> Array:
        """Return the amount (P,) of things that rest on each of the `chosen` (P,) planes.

        A thing rests on the nearest of them below it. It counts less by a factor of e for every
        `reach` meters of height.
        """
        above = (self.noise < self.heights) & (self.heights < MAX_OBJECT_HEIGHT_M)
        resting = np.where(above & chosen[:, None], self.heights, np.inf)
        nearest = resting == resting.min(axis=0, initial=np.inf)
        return np.asarray((np.exp(-resting / reach) * nearest) @ self.thing_weights)

    def touched(self) -> tuple[Array, Array]:
        """Return which furniture (P, G) each of G groups of objects touches, and their amounts."""
        count, groups = cv2.connectedComponents(self.object_cells.view(np.uint8))
        members = groups[self.thing_cells][:, None] == np.arange(1, count)
        touching = (self.heights > -self.noise) & (self.heights < self.noise + MAX_FOOT_GAP_M)
        return (touching & self.furniture[:, None]) @ members, self.thing_weights @ members

    def solidity(self) -> Array:
        """Return a factor (P,) that falls from 1 as things show just below a plane's outline."""
        below = (self.heights > -MAX_OBJECT_HEIGHT_M) & (self.heights < -self.noise)
        return np.asarray(self.areas / (self.areas + 3 * (below @ self.thing_weights)))


@lru_cache(maxsize=8)
def center_weights(rows: int, columns: int) -> Array:
    """Return weights (rows, columns) that are highest in the middle of the image."""
    return np.outer(np.hanning(rows) ** 2 + 0.03, np.hanning(columns) ** 2 + 0.03)


def _edges(images: Array) -> tuple[Array, ...]:
    """Return the cells (P, N) along each of the four edges of images (P, h, w)."""
    return images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]
