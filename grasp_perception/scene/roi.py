"""The region of interest: the part of a frame on which the detector runs for a hand."""

import math

import cv2
import numpy as np

from .choice import Choice
from .views import Roi, view_size

CONTEXT_PX = 12  # the least margin around the objects, in view pixels
ROI_ALIGNMENT_PX = 16  # the network's largest stride, so a region sees what the whole view would
MAX_ROI_PIXELS = 96 * 96  # bounds the detector's time; for the ResNet it is 0.32 m square


def find_roi(choice: Choice, pixel_size: float, effort: float = 1) -> tuple[float, Roi] | None:
    """Return a pixel size in meters, and the region of that view which holds the wanted objects.

    The size is `pixel_size`, or larger if the objects lie so far apart that the region would have
    more than `effort` times `MAX_ROI_PIXELS`. The result is None if there is no object.
    """
    scene, labels, wanted = choice.scene, choice.scene.instances.labels, choice.region
    if not choice.explicit:
        on_support = scene.over_support(scene.instances.centers)
        on_support[0] = False
        wanted = on_support.take(labels) if on_support.any() else labels > 0
    if not wanted.any():
        return None
    left, top, columns, rows = cv2.boundingRect(wanted.view(np.uint8))
    area = columns * rows / labels.size * math.prod(view_size(scene.frame, scene.cloud, pixel_size))
    pixel_size *= max(1, math.sqrt(area / (effort * MAX_ROI_PIXELS)))
    size = np.array(view_size(scene.frame, scene.cloud, pixel_size))
    low, high = np.array([(left, top), (left + columns, top + rows)]) * size / labels.shape[::-1]
    low = np.floor((low - CONTEXT_PX) / ROI_ALIGNMENT_PX).clip(0) * ROI_ALIGNMENT_PX
    high = np.minimum(np.ceil((high + CONTEXT_PX) / ROI_ALIGNMENT_PX) * ROI_ALIGNMENT_PX, size)
    return pixel_size, Roi(*map(int, (*low, *high)))
