"""Proposals: where a detector looks, and its rectangles as points on the surface."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.poses import Poses, unit
from ..scene.choice import Choice
from ..scene.scene import Scene
from ..scene.views import Roi, View, make_view, view_size
from ..scene.visibility import look_up
from ..utils.arrays import Array
from ..utils.kernels import as_float32, kernel
from .contract import MAX_CANDIDATES, Detector, ScoredRectangle

MAX_PROPOSALS = 48
PROPOSAL_RADIUS_M = 0.025  # a rectangle speaks for the poses about this near to it
CONTEXT_PX = 12  # the least margin around the objects, in view pixels
ROI_ALIGNMENT_PX = 16  # the network's largest stride, so a region sees what the whole view would
MAX_ROI_PIXELS = 96 * 96  # bounds the detector's time; for the ResNet it is 0.32 m square


class Proposals(NamedTuple):
    """A detector's rectangles as points on the surface, in the optical frame."""

    points: Array  # (K, 3)
    closing: Array  # (K, 3) unit vectors
    scores: Array  # (K,)

    def take(self, indices: Array) -> "Proposals":
        """Return the proposals at these indices, or where this boolean array is true."""
        return Proposals(*(each[indices] for each in self))


def propose(detector: Detector, choice: Choice, effort: float = 1) -> Proposals:
    """Return a detector's proposals. If it can, it looks only at the chosen objects."""
    scene, region = choice.scene, (detector.pixel_size, None)
    if roi := find_roi(choice, detector.pixel_size, effort) if detector.accepts_roi else region:
        view = make_view(scene.frame, scene.cloud, roi[0], choice.mask, roi[1])
        return lift_rectangles(find_rectangles(detector, view), scene)
    return lift_rectangles([], scene)


def find_rectangles(detector: Detector, view: View) -> list[ScoredRectangle]:
    """Return the detector's rectangles in a view, best first, in the frame's pixels."""
    found = sorted(detector.detect(view), key=lambda each: -each.score)[:MAX_CANDIDATES]
    return [ScoredRectangle(score, each.transformed(view.to_frame)) for score, each in found]


def lift_rectangles(candidates: Sequence[ScoredRectangle], scene: Scene) -> Proposals:
    """Return the best rectangles as points on the surface, each with a level closing direction."""
    visibility, camera, best = scene.visibility, scene.camera, candidates[:MAX_PROPOSALS]
    if not best:
        return Proposals(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0))
    one, other = camera.rays(np.array([each.rectangle.jaw_centres() for each in best])).swapaxes(
        0, 1
    )
    middle = one + np.linspace(0.25, 0.75, 9)[:, None, None] * (other - one)
    pixels = (middle @ visibility.camera.matrix.T).astype(np.float32).transpose(2, 0, 1).copy()
    depths = look_up(visibility.with_bumps, pixels)
    heights = (middle @ scene.up) * depths
    top = heights.argmax(axis=0), np.arange(len(best))
    # Under a tilted camera, a rectangle's angle is not the hand's yaw.
    closing = unit(np.cross(np.cross(one, other), scene.up))
    scores = np.array([each.score for each in best])
    return Proposals(middle[top] * depths[top][:, None], closing, scores)


def detector_scores(poses: Poses, proposals: Proposals | None) -> Array:
    """Return (2, N): the best score of a rectangle near each pose, and of one that is aligned."""
    if proposals is None or not len(proposals.scores):
        return np.zeros((2, poses.size))
    return _detector_scores(*poses.for_kernels(), as_float32(np.column_stack(proposals).T))


@kernel
def _detector_scores(positions: Array, rotations: Array, proposals: Array) -> Array:
    scores, p = np.zeros((2, len(positions))), proposals
    for n, r in enumerate(rotations):
        for k in range(p.shape[1]):
            x, y, z = (
                p[0, k] - positions[n, 0],
                p[1, k] - positions[n, 1],
                p[2, k] - positions[n, 2],
            )
            # A rectangle lies on the surface and the pose under it, so the approach counts less.
            square = x * x + y * y + z * z - 0.8 * (x * r[0, 2] + y * r[1, 2] + z * r[2, 2]) ** 2
            near = p[6, k] / (1 + (square / PROPOSAL_RADIUS_M**2) ** 2)
            aligned = near * (p[3, k] * r[0, 1] + p[4, k] * r[1, 1] + p[5, k] * r[2, 1]) ** 4
            scores[0, n], scores[1, n] = max(scores[0, n], near), max(scores[1, n], aligned)
    return scores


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
