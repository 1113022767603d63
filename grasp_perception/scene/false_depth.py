"""Where depth shows the support in place of a thing that color shows."""

import cv2
import numpy as np

from ..utils.arrays import Array
from .grouping import Logits
from .instances import MIN_RAISED_M
from .support import SupportPlane
from .visibility import MEASURED, Visibility

MIN_CLEAR_LOGIT, MIN_GLASS_LOOSE_LOGIT = 0.0, -2.5  # to meet glass is worse than to go around it
MIN_HOLE_SHARE, MAX_RAISED_SHARE = 0.04, 0.1  # of the pixels of a thing that depth misses
MIN_PIXELS, STEP = 50, 3  # of such a thing; and from one pixel that is examined to the next


def false_depth(view: Visibility, logits: Logits, support: SupportPlane) -> Array:
    """Return the pixels (h, w) of glass, and of things that are too thin or dark for the sensor.

    Such a thing reads as the support, as a card does, but it also leaves some dark holes.
    """
    glass = (logits.clear > MIN_CLEAR_LOGIT) & (logits.loose > MIN_GLASS_LOOSE_LOGIT)
    count, found = cv2.connectedComponents((logits.loose > 0).view(np.uint8))
    parts = np.asarray(found, np.int32)
    pixels = np.flatnonzero(logits.loose.ravel()[::STEP] > 0) * STEP
    measured, colors = view.unseen.take(pixels) == MEASURED, view.color.reshape(-1, 3)
    dark = colors.take(pixels, axis=0) @ np.ones(3) < sum(cv2.mean(view.color[::8]))  # no glare
    level = np.abs(support.from_camera(view.surface(pixels))[2]) < MIN_RAISED_M
    cues = ~measured & dark, measured & ~level
    holes, raised, sizes = (np.bincount(parts.take(pixels), each, count) for each in (*cues, None))
    missed = (holes > MIN_HOLE_SHARE * sizes) & (raised < MAX_RAISED_SHARE * sizes)
    missed &= support.observed & (STEP * sizes > MIN_PIXELS)
    return np.asarray(glass | missed.take(parts) if missed.any() else glass)
