"""Views, which are a detector's input: the frame, or a region of it, at a fixed metric scale."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from ..frame import Frame
from ..geometry.clouds import NORMAL_RADIUS_PX, subsample
from ..utils.arrays import Array
from .cloud import OrganizedCloud, find_cloud

CORNELL_PIXEL_SIZE_M = 0.00165  # a pixel's size on Cornell's table, assumed where there is no depth
CORNELL_IMAGE_WIDTH_PX = 640
MAX_AREA_M2 = 2.64 * 1.98  # to bound time and memory, a larger scene is viewed more coarsely
# Halfway between two pixels, OpenCV's nearest one depends on its version and on the processor.
# This shift always takes the left one and the lower one.
_TIE_BREAK = np.array([[0, 0, -0.002], [0, 0, 0.002]])


@dataclass(frozen=True, eq=False)
class View:
    """The color and geometry of a frame or of one region, resampled to a detector's scale.

    Heights are in meters, and normals are in the camera's frame. `geometry` is None without depth.
    """

    color: Array  # (h, w, 3) uint8
    geometry: Array | None  # (h, w, 4): height above the support, then the normal; NaN at holes
    to_frame: Array  # 2x3, from these pixels to the frame's
    outline: Array | None = None  # (N, 2): the support's outline, in the whole view's pixels
    mask: Array | None = None  # (h, w): where grasps are wanted

    @property
    def from_frame(self) -> Array:
        """The 2x3 affine map from the frame's pixels to this view's."""
        return cv2.invertAffineTransform(self.to_frame)


class Roi(NamedTuple):
    """A region of interest, in the pixels of the whole view. `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int


def compose_affine(outer: Array, inner: Array) -> Array:
    """Return the 2x3 affine map that applies `inner`, then `outer`."""
    return np.asarray(outer @ np.concatenate([inner, [(0, 0, 1)]]))


def whole_view(frame: Frame, pixel_size: float) -> View:
    """Return the view of a whole frame as in a detector's training, where cameras look down."""
    return make_view(frame, find_cloud(frame, estimate_up=False), pixel_size, frame.mask)


def make_view(
    frame: Frame,
    cloud: OrganizedCloud | None,
    pixel_size: float,
    mask: Array | None = None,
    window: Roi | None = None,
) -> View:
    """Return a view in which a pixel spans `pixel_size` meters at the support's distance.

    It shows the region `window`, or else the whole frame. `mask` (H, W) is where grasps are wanted.
    """
    width, height = view_size(frame, cloud, pixel_size)
    left, top, right, bottom = window or (0, 0, width, height)
    rows = _frame_slice(top, bottom, frame.color.shape[0] / height)
    columns = _frame_slice(left, right, frame.color.shape[1] / width)
    size = right - left, bottom - top
    sx, sy = (columns.stop - columns.start) / size[0], (rows.stop - rows.start) / size[1]
    to_frame = np.array([[sx, 0, columns.start + (sx - 1) / 2], [0, sy, rows.start + (sy - 1) / 2]])

    color = frame.color[rows, columns]
    if window and sx > 2:  # areas are averaged much faster by a whole factor
        color = cv2.resize(color, [math.ceil(sx / 2) * side for side in size])
    color = cv2.resize(color, size, interpolation=cv2.INTER_AREA if sx > 1 else cv2.INTER_LINEAR)
    if mask is not None:
        wanted = mask[rows, columns].view(np.uint8)
        mask = cv2.resize(wanted, size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    if cloud is None:
        return View(color, None, to_frame, mask=mask)
    if window and sx > 2 * cloud.stride:  # a coarse view needs fewer normals
        assert frame.depth is not None
        stride = int(sx)
        cloud = replace(cloud, stride=stride, depth=subsample(frame.depth, stride))
    shape = _geometry_channels(cloud, rows, columns, to_frame, size)
    return View(color, shape, to_frame, None if window else _support_outline(cloud, to_frame), mask)


def _frame_slice(start: int, stop: int, scale: float) -> slice:
    """Return the frame's pixels, at least one, that a range of the view's pixels covers."""
    first = int(start * scale + 0.5 * min(scale, 1))
    return slice(first, max(first + 1, round(stop * scale)))


def _geometry_channels(
    cloud: OrganizedCloud, rows: slice, columns: slice, to_frame: Array, size: tuple[int, int]
) -> Array:
    """Return heights and normals (h, w, 4) for these rows and columns of the frame, at `size`."""
    down, across = (
        slice(
            max(0, each.start // cloud.stride - NORMAL_RADIUS_PX),
            each.stop // cloud.stride + NORMAL_RADIUS_PX + 1,
        )
        for each in (rows, columns)
    )
    to_window = cloud.to_grid - [[0, 0, across.start], [0, 0, down.start]]
    return cv2.warpAffine(
        cv2.merge([cloud.heights((down, across)), *cloud.normals((down, across))]),
        compose_affine(to_window, to_frame) + _TIE_BREAK,
        size,
        flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,  # blending would invent surface at edges
        borderMode=cv2.BORDER_REPLICATE,
    )


def _support_outline(cloud: OrganizedCloud, to_frame: Array) -> Array:
    """Return the support's outline (N, 2) in the view's pixels."""
    corners = cloud.support.to_camera(np.pad(cloud.support.outline, ((0, 0), (0, 1))))
    pixels = cloud.camera.project(corners)[None]
    return cv2.transform(pixels, cv2.invertAffineTransform(to_frame))[0]


def view_size(frame: Frame, cloud: OrganizedCloud | None, pixel_size: float) -> tuple[int, int]:
    """Return the width and height of the whole view, for pixels of `pixel_size` meters."""
    rows, columns = frame.color.shape[:2]
    if cloud is None:
        # A larger image is taken to show Cornell's field of view in more pixels.
        across = down = CORNELL_PIXEL_SIZE_M * min(1, CORNELL_IMAGE_WIDTH_PX / max(rows, columns))
    else:
        camera, distance = cloud.camera, cloud.support.distance
        across, down = distance / camera.fx, distance / camera.fy
    width, height = columns * across / pixel_size, rows * down / pixel_size
    shrink = min(1, math.sqrt(MAX_AREA_M2 / (width * height)) / pixel_size)
    return max(16, round(width * shrink)), max(16, round(height * shrink))
