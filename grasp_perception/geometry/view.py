"""What a detector sees: the whole frame at one metric scale."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ..arrays import Array
from .scene import Relief, Scene

CORNELL_PIXEL = 0.00165  # metres a pixel on Cornell's table, assumed where there is no depth
CORNELL_SIDE = 640
MOST_AREA = 2.64 * 1.98  # m²; to bound time and memory, a larger scene is viewed more coarsely


@dataclass(frozen=True, eq=False)
class View:
    color: Array  # (h, w, 3) uint8
    shape: Array | None  # (h, w, 4): height above the support, then the normal; NaN at holes
    to_frame: Array  # 2x3, from these pixels to the frame's
    outline: Array | None = None  # (N, 2): the support's, in these pixels
    mask: Array | None = None  # (h, w): where grasps are wanted

    @property
    def from_frame(self) -> Array:
        return cv2.invertAffineTransform(self.to_frame)


def compose(outer: Array, inner: Array) -> Array:
    """The 2x3 map that applies `inner`, then `outer`."""
    return np.asarray(outer @ np.vstack([inner, (0, 0, 1)]))


def make_view(scene: Scene, pixel_size: float) -> View:
    """Scale the frame so that a pixel spans `pixel_size` metres at the support's distance."""
    rows, columns = scene.frame.color.shape[:2]
    size = _view_size(scene, pixel_size)
    sx, sy = columns / size[0], rows / size[1]
    to_frame = np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2]])
    smoothing = cv2.INTER_AREA if sx > 1 else cv2.INTER_LINEAR
    color = cv2.resize(scene.frame.color, size, interpolation=smoothing)
    mask = scene.frame.mask
    if mask is not None:
        mask = cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    if scene.relief is None:
        return View(color, None, to_frame, mask=mask)
    shape = cv2.warpAffine(
        cv2.merge([scene.relief.points[2], *scene.relief.normals]),
        compose(scene.relief.to_grid, to_frame),
        size,
        flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,  # blending would invent surface at edges
        borderMode=cv2.BORDER_REPLICATE,
    )
    return View(color, shape, to_frame, _outline(scene.relief, to_frame), mask)


def _outline(relief: Relief, to_frame: Array) -> Array:
    corners = relief.support.to_camera(np.pad(relief.support.outline, ((0, 0), (0, 1))))
    pixels = relief.camera.project(corners)[None]
    return cv2.transform(pixels, cv2.invertAffineTransform(to_frame))[0]


def _view_size(scene: Scene, pixel_size: float) -> tuple[int, int]:
    rows, columns = scene.frame.color.shape[:2]
    if scene.relief is None:
        # A larger image is taken to show Cornell's field of view in more pixels.
        across = down = CORNELL_PIXEL * min(1, CORNELL_SIDE / max(rows, columns))
    else:
        camera, distance = scene.relief.camera, scene.relief.support.distance
        across, down = distance / camera.fx, distance / camera.fy
    width, height = columns * across / pixel_size, rows * down / pixel_size
    shrink = min(1, math.sqrt(MOST_AREA / (width * height)) / pixel_size)
    return max(16, round(width * shrink)), max(16, round(height * shrink))
