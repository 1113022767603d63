"""Where depth shows the support in place of a thing that color shows."""

from dataclasses import replace

import cv2
import numpy as np

from ..geometry.clouds import pixel_rays
from ..utils.arrays import Array
from ..utils.kernels import kernel
from .grouping import Logits
from .holes import MEASURED
from .instances import MIN_RAISED_M
from .support import SupportPlane
from .visibility import Visibility

MIN_CLEAR_LOGIT, MIN_GLASS_LOOSE_LOGIT = 0.0, -2.5  # to meet glass is worse than to go around it
MIN_HOLE_SHARE, MAX_RAISED_SHARE = 0.04, 0.1  # of the pixels of a thing that depth misses
MIN_PIXELS, STEP = 50, 3  # of such a thing; and from one pixel that is examined to the next
MIN_FACE_LOGIT, MIN_FACE_PIXELS, MAX_FACE_HEIGHT_M = -2.0, 25, 0.0015  # that depth passes through

_SQUARE = np.ones((3, 3), np.uint8)


def without_false_depth(view: Visibility, logits: Logits, support: SupportPlane) -> Visibility:
    """Return the view with holes at glass, and at things too thin or dark for the sensor."""
    glass = (logits.clear > MIN_CLEAR_LOGIT) & (logits.loose > MIN_GLASS_LOOSE_LOGIT)
    if not support.observed:
        return view.with_holes(glass)
    heights = support.heights(view.measured, pixel_rays(view.camera, 1))
    glass |= _clear_faces(view, logits.loose > MIN_FACE_LOGIT, heights)
    dark, view = _dark_things(view, logits.loose > 0, heights), view.with_holes(glass)
    # An opaque thing that reads as the support is thin, so only its own holes may be tall.
    return replace(view.with_holes(dark), hole_radii=view.hole_radii) if dark.any() else view


def _dark_things(view: Visibility, loose: Array, heights: Array) -> Array:
    """Return the things (h, w) that read as the support, as a card does, but leave dark holes."""
    count, parts = _components(loose)
    usual = sum(cv2.mean(view.color[::8]))  # glare is no darker than this
    holes, raised, sizes = _dark_sums(parts, count, view.unseen, view.color, heights, usual)
    missed = (holes > MIN_HOLE_SHARE * sizes) & (raised < MAX_RAISED_SHARE * sizes)
    missed &= STEP * sizes > MIN_PIXELS
    return missed.take(parts) if missed.any() else np.zeros_like(loose)


def _clear_faces(view: Visibility, loose: Array, heights: Array) -> Array:
    """Return the wide parts (h, w) of things that lie exactly on the support, and end in holes."""
    level = loose & (np.abs(heights) < MIN_RAISED_M)
    faces = cv2.morphologyEx(level.view(np.uint8), cv2.MORPH_OPEN, _SQUARE) > 0
    if np.count_nonzero(faces) < MIN_FACE_PIXELS:
        return np.zeros_like(loose)
    (count, parts), pixels = _components(faces), np.flatnonzero(faces)
    by_holes = cv2.dilate((view.unseen > MEASURED).view(np.uint8), _SQUARE, iterations=2)
    cues = heights.take(pixels), by_holes.take(pixels), None
    rises, rims, sizes = (np.bincount(parts.take(pixels), each, count) for each in cues)
    clear = (sizes >= MIN_FACE_PIXELS) & (rises < MAX_FACE_HEIGHT_M * sizes) & (rims > sizes**0.5)
    return clear.take(parts) if clear.any() else np.zeros_like(loose)


@kernel
def _dark_sums(
    parts: Array, count: int, unseen: Array, color: Array, heights: Array, usual: float
) -> Array:
    """Return (3, count): of some pixels of each part, the dark holes, the raised ones and all."""
    sums = np.zeros((3, count))
    for i in range(len(parts)):
        for j in range(-i * parts.shape[1] % STEP, parts.shape[1], STEP):
            part = parts[i, j]
            if part:
                dark = 1.0 * color[i, j, 0] + color[i, j, 1] + color[i, j, 2] < usual
                sums[0, part] += dark and unseen[i, j] != MEASURED
                sums[1, part] += abs(heights[i, j]) > MIN_RAISED_M
                sums[2, part] += 1
    return sums


def _components(mask: Array) -> tuple[int, Array]:
    count, parts = cv2.connectedComponents(mask.view(np.uint8))
    return count, parts
