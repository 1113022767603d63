"""Finds where a view probably shows an object, without labels, and crops the view there."""

import math

import cv2
import numpy as np

from ...scene.views import View, compose_affine
from ...utils.arrays import Array

SALIENCY_STRIDE_PX = 4  # view pixels per cell of the saliency map
MAX_CONTRAST_CELLS = 25  # the most that color contrast can weigh in total, where there is depth
PADDING_COLOR = (124, 116, 104)  # zero after normalization, like the padding around a whole frame
MAX_SALIENT_POINTS, MIN_SALIENCY_FRACTION = 8, 0.15  # the fraction is of the highest saliency
BLUR_SIGMA_CELLS, MIN_SPACING_CELLS = 4, 14


def saliency_map(view: View) -> Array:
    """Return a map (h / 4, w / 4) that sums to 1, and is high where an object is likely.

    It favors blobs that differ from their surroundings in color or height. A median filter keeps
    long edges, such as the table's, so subtracting it leaves mostly objects.
    """
    size = view.color.shape[1] // SALIENCY_STRIDE_PX, view.color.shape[0] // SALIENCY_STRIDE_PX
    small = cv2.resize(view.color, size, interpolation=cv2.INTER_AREA)
    contrast = cv2.absdiff(small, cv2.medianBlur(small, 19)).max(axis=2).astype(np.float32)
    saliency = np.square((contrast - 5).clip(0, 25) / 25)
    saliency[[0, 1, -2, -1], :] = saliency[:, [0, 1, -2, -1]] = 0
    if view.outline is not None and view.geometry is not None:
        height = cv2.resize(view.geometry[..., 0], size, interpolation=cv2.INTER_NEAREST)
        over_table = np.full(height.shape, 0.02, np.float32)
        cv2.fillConvexPoly(over_table, (view.outline / SALIENCY_STRIDE_PX).astype(np.int32), 1.0)
        height = np.nan_to_num(height).clip(0)
        bumps = cv2.morphologyEx(height, cv2.MORPH_TOPHAT, np.ones((11, 11))) > 0.01
        # Even a strongly patterned table attracts no more crops than a small object.
        saliency *= min(1, MAX_CONTRAST_CELLS / max(saliency.sum(), 1e-6))
        saliency = (saliency + bumps) * cv2.erode(over_table, np.ones((7, 7)))
    # After this scaling even a faint object gets most of the crops, and the bare table gets some.
    weights = saliency / max(saliency.sum(), 1e-6) + 0.08 / saliency.size
    return np.asarray(weights.astype(float) / weights.sum(dtype=float))


def salient_points(view: View) -> list[Array]:
    """Return one or more points (x, y) in view pixels to crop around, the most salient first."""
    saliency = cv2.GaussianBlur(
        saliency_map(view), (0, 0), BLUR_SIGMA_CELLS, borderType=cv2.BORDER_CONSTANT
    )
    if view.mask is not None:
        wanted = view.mask.astype(np.float32)
        saliency = saliency * cv2.resize(wanted, saliency.shape[::-1], interpolation=cv2.INTER_AREA)
    threshold, points = MIN_SALIENCY_FRACTION * saliency.max(), list[Array]()
    while len(points) < MAX_SALIENT_POINTS and saliency.max() >= threshold:
        cell = cv2.minMaxLoc(saliency)[3]
        points.append((np.array(cell) + 0.5) * SALIENCY_STRIDE_PX)
        cv2.circle(saliency, cell, MIN_SPACING_CELLS, (-1,), cv2.FILLED)
    return points


def crop_view(view: View, center: Array, side: int) -> View:
    """Return a square of `side` pixels around `center` (x, y), both in the view's pixels.

    Outside the view, the color is PADDING_COLOR and the geometry is NaN.
    """
    shift = np.column_stack([np.eye(2), -np.rint(center - side / 2)])
    return warp_view(view, shift, side, cv2.INTER_NEAREST)


def warp_view(view: View, warp: Array, side: int, interpolation: int) -> View:
    """Return a square of `side` pixels of the view after a (2, 3) warp. Normals are not turned."""
    size, geometry = (side, side), view.geometry
    color = cv2.warpAffine(view.color, warp, size, flags=interpolation, borderValue=PADDING_COLOR)
    if geometry is not None:
        unknown = (math.nan,) * 4
        geometry = cv2.warpAffine(
            geometry, warp, size, flags=cv2.INTER_NEAREST, borderValue=unknown
        )
    return View(color, geometry, compose_affine(view.to_frame, cv2.invertAffineTransform(warp)))
