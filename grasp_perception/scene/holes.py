"""Holes in depth: what fills them, why they are there, and how near a thing in one may be."""

import cv2
import numpy as np

from ..geometry.vectors import Vector
from ..utils.arrays import Array
from ..utils.kernels import kernel

# The values of `Visibility.unseen`. A hole rises from HOLE to THING with its contrast in color.
MEASURED, HOLE, THING, GLARE, OUT_OF_VIEW = 0.0, 0.4, 1.0, -0.4, -1.0

FULL_CONTRAST = 50  # of 255: a hole whose color differs this much from its surroundings is a thing
COLORLESS_CONTRAST = 35  # of a hole in a frame with no color, where it may well be a thing
MIN_GLARE, GLARE_RIM_PIXELS = 240, 3  # of 255, in every channel; and a highlight's darker rim
AROUND_STRIDE = 4  # the color around holes is found for every so many pixels
MAX_HEIGHT_PER_RADIUS = 8  # a thing that is much taller than wide does not stay upright
MAX_HOLE_DOUBT_M = 0.6  # along the line of sight
MAX_FOOT_PIXELS = 85  # how far a hole is followed down

# The steps of a 5x5 chamfer mask: straight, diagonal, and a knight's move. A distance in these
# units stands in the upper half of an integer, and the pixel that it is to in the lower.
_STRAIGHT, _DIAGONAL, _KNIGHT, _FAR = 1000 << 32, 1400 << 32, 2197 << 32, 1 << 62


@kernel
def fill_holes(measured: Array) -> tuple[Array, Array, Array]:
    """Return images (h, w) of the nearest measured pixel: its depth, its distance and its index."""
    (rows, columns), depths = measured.shape, measured.ravel()
    nearest = np.full((rows + 4, columns + 4), _FAR)
    for i in range(rows):
        for j in range(columns):
            nearest[i + 2, j + 2] = _FAR if np.isnan(measured[i, j]) else i * columns + j
    for way in (1, -1):
        for i in range(2, rows + 2) if way > 0 else range(rows + 1, 1, -1):
            own, last, earlier, least = nearest[i], nearest[i - way], nearest[i - 2 * way], _FAR
            for j in range(columns):
                leap = min(last[j], last[j + 4], earlier[j + 1], earlier[j + 3]) + _KNIGHT
                step = min(last[j + 2] + _STRAIGHT, min(last[j + 1], last[j + 3]) + _DIAGONAL)
                own[j + 2] = min(own[j + 2], step, leap)
            for j in range(columns):
                at = np.uint32(j + 2 if way > 0 else columns + 1 - j)
                own[at] = least = min(own[at], least + _STRAIGHT)
    filled, radii = np.empty_like(measured), np.empty_like(measured)
    sources = np.empty(measured.shape, np.uint32)
    for i in range(rows):
        for j in range(columns):
            both = nearest[i + 2, j + 2]
            radii[i, j], sources[i, j] = np.int32(both >> 32) / np.float32(1000), np.uint32(both)
        for j in range(columns):
            filled[i, j] = depths[sources[i, j]]
    return filled, radii, sources


def classify_holes(color: Array, holes: Array, sources: Array, has_color: bool) -> Array:
    """Return `Visibility.unseen`, for flat pixels (N,) and the indices of `fill_holes`."""
    around = color.reshape(-1, 3).take(sources[::AROUND_STRIDE, ::AROUND_STRIDE], axis=0)
    return _classified(color, holes, cv2.medianBlur(around, 5), has_color)


@kernel
def _classified(color: Array, holes: Array, around: Array, has_color: bool) -> Array:
    rows, columns, _ = color.shape
    unseen, glaring = np.zeros((rows, columns), np.float32), []
    for pixel in holes:
        (i, j), contrast, darkest = divmod(pixel, columns), 0, 255
        for k in range(3):
            value = np.int64(color[i, j, k]).item()
            contrast = max(contrast, abs(value - around[i // AROUND_STRIDE, j // AROUND_STRIDE, k]))
            darkest = min(darkest, value)
        contrast = min(contrast, FULL_CONTRAST) if has_color else COLORLESS_CONTRAST
        unseen[i, j] = HOLE + (THING - HOLE) / FULL_CONTRAST * contrast
        if darkest >= MIN_GLARE:
            glaring.append((i, j))
    for row, column in glaring:
        for i in range(max(row - GLARE_RIM_PIXELS, 0), min(row + GLARE_RIM_PIXELS + 1, rows)):
            rim = unseen[i, max(column - GLARE_RIM_PIXELS, 0) : column + GLARE_RIM_PIXELS + 1]
            for j in range(len(rim)):
                rim[j] = GLARE if rim[j] else MEASURED
    return unseen


def nearest_depths(
    measured: Array, filled: Array, unseen: Array, radii: Array, rays: Array, up: Vector,
    focal: float,
) -> Array:  # fmt: skip
    """Return `Visibility.nearest`. A thing in a hole is only a few times as tall as that is wide.

    A thing also stands on something. So each hole is followed in the direction of gravity to the
    first measured point, and the thing is no nearer than a wall that rises from that point.
    """
    widest = cv2.dilate(radii, np.ones((21, 21), np.uint8))
    heights = _tallest(widest, filled, unseen, MAX_HEIGHT_PER_RADIUS / focal)
    walls = _find_walls(measured, radii, heights, rays, up)
    walls = cv2.erode(walls, np.ones((3, 3), np.uint8))  # from every second pixel to all
    return cv2.min(cv2.max(walls, filled - heights), filled)


@kernel
def _tallest(radii: Array, depth: Array, unseen: Array, gain: float) -> Array:
    heights = np.empty_like(depth)
    for i in range(len(depth)):
        for j in range(depth.shape[1]):
            height = np.float32(gain) * radii[i, j] * depth[i, j] * unseen[i, j]
            heights[i, j] = min(height, np.float32(MAX_HOLE_DOUBT_M))
    return heights


@kernel
def _find_walls(measured: Array, radii: Array, heights: Array, rays: Array, up: Vector) -> Array:
    (rows, columns), walls = measured.shape, np.full(measured.shape, np.float32(np.inf))
    for i in range(0, rows, 2):
        for j in range(0, columns, 2):
            if not heights[i, j] > 0.01:
                continue
            x, y = rays[0, i, j], rays[1, i, j]
            across, down = x * up[2] - up[0], y * up[2] - up[1]
            scale, walls[i, j] = 1 / np.sqrt(across * across + down * down + 1e-18), 0
            step = max(1.5, radii[i, j] - 1)  # nothing is measured any nearer
            while step < MAX_FOOT_PIXELS:
                u = np.uint32(min(max(j + 0.5 + step * across * scale, 0), columns - 1))
                v = np.uint32(min(max(i + 0.5 + step * down * scale, 0), rows - 1))
                step += 0.5 + 0.08 * step
                if measured[v, u] > 0:
                    rise = x * up[0] + y * up[1] + up[2]
                    a, b, c = x - rise * up[0], y - rise * up[1], 1 - rise * up[2]  # made level
                    along = rays[0, v, u] * a + rays[1, v, u] * b + c
                    walls[i, j] = measured[v, u] * along / (a * a + b * b + c * c + 1e-9)
                    break
    return walls
