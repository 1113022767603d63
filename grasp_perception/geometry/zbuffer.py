"""Drawing points in any order as a depth image and a color image.

It works on inverse depth, in which a plane is linear and an empty pixel is 0.
"""

import cv2
import numpy as np

from ..camera import Camera
from ..utils.arrays import Array

GAP_KERNELS = 3, 5, 9  # pixels; the first closes gaps at any depth, the others only nearby
# The largest kernel at the median depth, over a gap that shows something and over an empty one.
MAX_COVERING_KERNEL, MAX_FILLING_KERNEL = 4, 6
MAX_SURFACE_SLOPE = 3.0  # a neighbor that is more pixel widths behind is on another surface

# Read as one integer, the greatest of these is the nearest point, and it brings its color along.
_FRAGMENT = np.dtype([("color", "u1", 3), ("unused", "u1"), ("inverse", "<f4")])


def draw_points(
    rays: Array, depths: Array, colors: Array | None, camera: Camera, irregular: bool
) -> tuple[Array | None, Array]:
    """Return the color (H, W, 3) and the depth (H, W) of the nearest surface in each pixel.

    Args:
        rays: (2, N) the x and y of each point, divided by its depth.
        depths: (N,) float32 meters, above zero. The result has NaN at holes.
        colors: (N, 3) uint8, or None for no color image.
        camera: a pinhole without distortion.
        irregular: whether the points are not one to a pixel, and must be joined into surfaces.
    """
    # What falls outside the image is drawn on a border, which is then cut off.
    height, width = camera.height + 2, camera.width + 2
    columns = (rays[0] * camera.fx + (camera.cx + 1.5)).clip(0, width - 1).astype(np.int32)
    rows = (rays[1] * camera.fy + (camera.cy + 1.5)).clip(0, height - 1).astype(np.int32)
    pixels, inverse = (rows * width + columns).astype(np.intp), 1 / depths
    fragments, nearest = np.zeros(len(depths), _FRAGMENT), np.zeros(height * width, _FRAGMENT)
    fragments["inverse"], fragments["color"] = inverse, 0 if colors is None else colors
    np.maximum.at(nearest.view("<u8"), pixels, fragments.view("<u8"))

    drawn = nearest.reshape(height, width)[1:-1, 1:-1]
    image, shown = drawn["inverse"], drawn["inverse"] > 0
    if irregular:
        # A pixel's nearest point is too near on a slope or in noise, so its surface is averaged.
        on_surface = inverse > nearest["inverse"][pixels] * (1 - MAX_SURFACE_SLOPE / camera.fx)
        sums = np.bincount(pixels, inverse * on_surface, len(nearest))
        nearest["inverse"] = sums / np.bincount(pixels, on_surface, len(nearest)).clip(1)
        image, shown = _close_gaps(image.copy(), float(np.median(inverse[::17])), camera.fx)
    depth = 1 / np.where(image > 0, image, np.float32(np.nan))
    return None if colors is None else fill_colors(drawn["color"], shown), depth


def _close_gaps(inverse: Array, median: float, focal: float) -> tuple[Array, Array]:
    """Return inverse depth (H, W) with narrow gaps closed, and which pixels kept their own value.

    A gap is empty, or shows what lies behind the surface. Closing leaves planes and outlines as
    they are. Points that are evenly spaced in meters, as after a voxel filter, are more pixels
    apart where they are nearer than the `median` inverse depth.
    """
    closed = np.zeros_like(inverse)
    for side in GAP_KERNELS:
        wider = cv2.morphologyEx(inverse, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
        limit = np.where(closed > 0, np.float32(MAX_COVERING_KERNEL), MAX_FILLING_KERNEL)
        closed = np.where(
            (wider * limit >= median * side) | (side == GAP_KERNELS[0]), wider, closed
        )
    tolerance = closed * (MAX_SURFACE_SLOPE / focal)
    shown = closed - inverse < tolerance
    # Closing leaves steps on a slope, which the mean of the neighbors does not.
    weights = shown.astype(np.float32)
    mean = cv2.blur(inverse * weights, (3, 3)) / (cv2.blur(weights, (3, 3)) + 1e-9)
    filled = np.where(np.abs(mean - closed) < tolerance, mean, closed)
    return np.where(shown, inverse, filled), shown


def fill_colors(color: Array, known: Array) -> Array:
    """Return the image (H, W, 3) with the nearest `known` pixel's color in every other pixel.

    A hole whose color stands out would be taken for an object that depth misses, such as a glass.
    """
    color, unknown = color.copy(), np.ascontiguousarray(~known)
    if unknown.any() and known.any():
        _, labels = cv2.distanceTransformWithLabels(
            unknown.view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        flat, sources = color.reshape(-1, 3), np.flatnonzero(known).take(labels[unknown] - 1)
        flat[np.flatnonzero(unknown)] = flat.take(sources, axis=0)
    return color
