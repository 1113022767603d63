"""Instances: which object each pixel shows, and where that object is."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import cv2
import numpy as np

from ..geometry.clouds import pixel_rays
from ..geometry.transforms import OrientedBox
from ..utils.arrays import Array, quantile
from ..utils.kernels import kernel
from .support import plane_axes
from .visibility import Visibility

MIN_RAISED_M = 0.007  # above the support, which noise alone does not reach
MAX_HOLES_PER_POINT = 4  # an object with more holes for each raised point has no usable depth
MIN_INNER_PIXELS = 8  # an object with fewer is all outline
WIDTH_POINTS = 256  # so many of an object's points tell its width
HEIGHT_QUANTILES = 0, 0.1, 0.5, 0.95, 1
FOOT_REACH_M = 0.04  # around an object, as seen from above
OUTLIER_FRACTION = 0.02  # of an object's points at each side of its box, such as flying pixels


@dataclass(frozen=True, eq=False)
class Instances:
    """K objects in the images of one `Visibility`. Index 0 of each array is the background."""

    view: Visibility
    up: Array  # (3,) against gravity, in the optical frame
    labels: Array  # (h, w) int32 from 0 to K
    loose: Array  # (K + 1,): the chance that each can be taken, unlike a bin, a rail or an arm
    ids: Array  # (K + 1,): what users call each
    given: Array | None = None  # (H, W): the labels in the user's own image, if they are from that

    @classmethod
    def from_image(cls, view: Visibility, up: Array, image: Array) -> "Instances":
        """Return the instances of an integer image (H, W) of the frame, with 0 for background."""
        values = view.from_frame(image)
        ids = np.r_[0, np.unique(values[values != 0])]
        given = (np.searchsorted(ids, image) * np.isin(image, ids)).astype(np.int32)
        return cls(view, up, view.from_frame(given), (ids != 0) * 1.0, ids, given)

    @property
    def count(self) -> int:
        """The number of objects, K."""
        return len(self.loose) - 1

    def mask(self, label: int) -> Array:
        """Return one object's boolean mask (H, W), at the size of the frame."""
        if self.given is not None and (mask := self.given == label).any():
            return np.asarray(mask)
        return self.view.to_frame((self.labels == label).view(np.uint8)) > 0

    def label_near(self, pixel: Array, reach: float) -> int:
        """Return the label of the object within `reach` meters of a pixel (u, v), or 0."""
        if self.given is not None and (label := self.given[round(pixel[1]), round(pixel[0])]):
            return int(label)
        column, row, _ = self.view.camera.matrix @ self.view.source.rays(pixel)
        rows, columns = self.labels.nonzero()
        meters = np.hypot(rows - row, columns - column) * self.view.pixel_size
        if not len(meters) or meters.min() > reach:
            return 0
        return int(self.labels[rows, columns][meters.argmin()])

    @cached_property
    def surface(self) -> tuple[Array, Array]:
        """Points (P, 3) of all objects, as float32 in the optical frame, and their labels (P,).

        They are sorted by label.
        """
        view, rays = self.view, pixel_rays(self.view.camera, 1)
        return _surface(self.labels, len(self.loose), view.measured, view.filled, rays)

    @cached_property
    def planar_surface(self) -> tuple[Array, Array]:
        """The same with the points as (3, P), over which a kernel vectorizes."""
        return self.surface[0].T.copy(), self.surface[1]

    @cached_property
    def upright(self) -> list[Array]:
        """Each label's points (P, 3) of `surface`, in the `plane_axes` of `up`."""
        points = self.surface[0] @ plane_axes(self.up).T.astype("f4")
        ends = self.surface[1].searchsorted(np.arange(len(self.loose) + 1, dtype=np.int32))
        return [points[first:end] for first, end in pairwise(ends.tolist())]

    @cached_property
    def heights(self) -> Array:
        """(5, K + 1): the `HEIGHT_QUANTILES` of each label's points along `up`, or NaN."""
        heights = np.full((len(self.loose), len(HEIGHT_QUANTILES)), np.nan)
        for own, points in zip(heights, self.upright, strict=True):
            if last := len(points):
                own[:] = np.sort(points[:, 2])[
                    [min(int(q * last), last - 1) for q in HEIGHT_QUANTILES]
                ]
        return heights.T

    @cached_property
    def reliefs(self) -> Array:
        """(K + 1,): the meters from each object's lowest visible point to its highest."""
        return np.fmax(self.heights[-1] - self.heights[0], 0)

    @cached_property
    def widths(self) -> Array:
        """(K + 1,): the meters across each object's outline from above, the narrowest way."""
        some = (own[:: len(own) // WIDTH_POINTS + 1, :2].copy() for own in self.upright[1:])
        widths = (min(cv2.minAreaRect(own)[1]) if len(own) else 0 for own in some)
        return np.array([0, *(each + 2 * self.view.pixel_size for each in widths)], float)

    def with_ids(self, ids: Array) -> "Instances":
        """Return the same instances with other ids (K + 1,), and with all that is cached."""
        renamed = copy(self)
        vars(renamed)["ids"] = ids
        return renamed

    def with_object(self, region: Array, loose: float) -> "Instances":
        """Return the instances with a region (h, w) as one more object."""
        labels = np.where(region, np.int32(self.count + 1), self.labels)
        ids = np.r_[self.ids.astype(int), int(self.ids.max()) + 1]
        return replace(self, labels=labels, loose=np.r_[self.loose, loose], ids=ids)

    @cached_property
    def centers(self) -> Array:
        """(K + 1, 3): the centroid of each object's visible surface, in the optical frame."""
        return np.asarray(self._moments[:, :3] / (self.areas[:, None] + 1e-12))

    @cached_property
    def deviations(self) -> Array:
        """(K + 1, 3): the standard deviation of that surface along each axis, in meters."""
        squares = self._moments[:, 3:6] / (self.areas[:, None] + 1e-12)
        return np.sqrt((squares - self.centers**2).clip(0))

    @property
    def areas(self) -> Array:
        """(K + 1,): the square meters that each object covers, across the line of sight."""
        return self._moments[:, 6]

    @cached_property
    def _moments(self) -> Array:
        """(K + 1, 7): the sums of x, y, z, their squares and 1, over each object's area."""
        view, sums = self.view, np.zeros((len(self.loose), 7))
        _add_moments(self.labels, view.filled, pixel_rays(view.camera, 1), sums)
        return sums / view.camera.fx**2

    def box(self, label: int) -> OrientedBox:
        """Return an object's upright box in the optical frame, with x along its longer side.

        It holds the visible surface, and reaches down to what is seen around the object's foot.
        """
        own, axes, view = (self.labels == label).view(np.uint8), plane_axes(self.up), self.view
        left, top, width, height = cv2.boundingRect(own)
        window = np.s_[max(top - 4, 0) : top + height + 4, max(left - 4, 0) : left + width + 4]
        own, depth, square = own[window], view.filled[window], np.ones((3, 3), np.uint8)
        ring = cv2.dilate(own, square, iterations=4) > cv2.dilate(own, square, iterations=2)
        # A pixel of the outline may show what is behind the object, so `rim` stands for it.
        inner = cv2.erode(own, square) > np.isnan(view.measured[window])
        seen = (pixel_rays(view.camera, 1)[(..., *window)] * depth).reshape(3, -1)
        points, around = (
            axes.astype("f4") @ seen.compress(each.ravel(), axis=1)
            for each in (inner if np.count_nonzero(inner) > MIN_INNER_PIXELS else own, ring)
        )
        skipped = round(OUTLIER_FRACTION * (points.shape[1] - 1))
        low, high = np.sort(points)[:, [skipped, -1 - skipped]].T.astype(float)
        slack = 0.1 * (high - low) + 0.002
        near = (
            np.abs(points - ((low + high) / 2)[:, None]) < ((high - low) / 2 + slack)[:, None]
        ).all(0)
        (x, y), sides, degrees = cv2.minAreaRect(points[:2].compress(near, axis=1).T.copy())
        # What shows beside it from far below is the floor, or the table behind a stack.
        lower = around[2] < low[2] + 0.002
        close = ((low - FOOT_REACH_M < around.T) & (high + FOOT_REACH_M > around.T))[:, :2].all(1)
        beneath = around[2][lower & close if (lower & close).any() else lower]
        bottom = min(low[2], quantile(beneath, 0.3)) if len(beneath) else low[2]
        yaw = np.radians(degrees + 90 * (sides[1] > sides[0]))
        pose, cos, sin = np.eye(4), np.cos(yaw), np.sin(yaw)
        pose[:3] = axes.T @ [[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, (bottom + high[2]) / 2]]
        rim = 2 * quantile(depth[own > 0], 0.5) / view.camera.fx
        return OrientedBox(
            pose, (max(sides) + rim, min(sides) + rim, max(float(high[2] - bottom), 0.001))
        )


@kernel
def _surface(
    labels: Array, count: int, measured: Array, filled: Array, rays: Array
) -> tuple[Array, Array]:
    """Return `Instances.surface`: every second pixel inside an object, or on it if it is thin."""
    (rows, columns), found = labels.shape, 0
    cells, sizes = np.empty((labels.size, 3), np.uint16), np.zeros((2, count), np.int64)
    for i in range(rows):
        above, below = labels[max(i - 1, 0)], labels[min(i + 1, rows - 1)]
        for j, label in enumerate(labels[i]):
            if label:
                # A pixel of an outline may show what is behind the object, and so may a hole.
                across = labels[i, max(j - 1, 0)] == label == labels[i, min(j + 1, columns - 1)]
                inner = across & (above[j] == label == below[j]) & (measured[i, j] > 0)
                cells[found, 0], cells[found, 1], cells[found, 2], found = i, j, inner, found + 1
                sizes[int(inner), label] += 1
    thin, slots, total = sizes[1] < MIN_INNER_PIXELS, np.empty(count, np.int64), 0
    for label in range(count):  # two slots for each point
        slots[label] = 2 * total
        total += (sizes[1, label] + thin[label] * sizes[0, label] + 1) // 2
    points, owners = np.empty((total, 3), np.float32), np.empty(total, np.int32)
    for n in range(found):
        i, j = cells[n, 0], cells[n, 1]
        label = labels[i, j]
        if cells[n, 2] or thin[label]:
            at, z = np.uint32(slots[label] >> 1), filled[i, j]
            points[at, 0], points[at, 1], points[at, 2] = rays[0, i, j] * z, rays[1, i, j] * z, z
            owners[at], slots[label] = label, slots[label] + 1
    return points, owners


@kernel
def _add_moments(labels: Array, depth: Array, rays: Array, sums: Array) -> None:
    for i in range(labels.shape[0]):
        for j in range(labels.shape[1]):
            if labels[i, j]:
                z = np.float64(depth[i, j])
                x, y = rays[0, i, j] * z, rays[1, i, j] * z
                for k, value in enumerate((x, y, z, x * x, y * y, z * z, 1.0)):
                    sums[labels[i, j], k] += z * z * value
