"""Proposals: where a detector looks, and its rectangles as points on the surface."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.poses import Pose, Poses, pose_at, unit
from ..geometry.vectors import dot, plus, vector_at
from ..scene.choice import Choice
from ..scene.scene import Scene
from ..scene.views import Roi, View, make_view, view_size
from ..scene.visibility import look_up
from ..utils.arrays import Array
from ..utils.kernels import inlined, kernel
from .contract import MAX_CANDIDATES, Detector, ScoredRectangle

MAX_PROPOSALS = 48
PROPOSAL_RADIUS_M = 0.025  # a rectangle speaks for the poses about this near to it
CONTEXT_PX = 12  # the least margin around the objects, in view pixels
ROI_ALIGNMENT_PX = 16  # the network's largest stride, so a region sees what the whole view would
MAX_ROI_PIXELS = 64 * 64  # of the objects' bounds, which limits the detector's time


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
        return lift_rectangles(find_rectangles(detector, view, MAX_PROPOSALS), scene)
    return lift_rectangles([], scene)


def find_rectangles(
    detector: Detector, view: View, count: int = MAX_CANDIDATES
) -> list[ScoredRectangle]:
    """Return the detector's rectangles in a view, best first, in the frame's pixels."""
    found = sorted(detector.detect(view), key=lambda each: -each.score)[:count]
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
    closing = unit(other * (one @ scene.up)[:, None] - one * (other @ scene.up)[:, None])
    scores = np.array([each.score for each in best])
    return Proposals(middle[top] * depths[top][:, None], closing, scores)


def proposal_table(proposals: Proposals | None) -> Array:
    """Return a row (K, 7) for each proposal: its point, its closing direction and its score."""
    return np.column_stack(proposals) if proposals else np.zeros((0, 7))


@inlined
def detector_score(table: Array, pose: Pose) -> tuple[float, float]:
    """Return the best score of a rectangle near a pose, and of one that is also aligned."""
    best, best_aligned = 0.0, 0.0
    for k in range(len(table)):
        offset = plus(vector_at(table, k), -1.0, pose.position)
        # A rectangle lies on the surface and the pose under it, so the approach counts less.
        square = dot(offset, offset) - 0.8 * dot(offset, pose.approach) ** 2
        near = table[k, 6] / (1 + (square / PROPOSAL_RADIUS_M**2) ** 2)
        aligned = near * dot((table[k, 3], table[k, 4], table[k, 5]), pose.closing) ** 4
        best, best_aligned = max(best, near), max(best_aligned, aligned)
    return best, best_aligned


@kernel
def detector_scores(table: Array, poses: Poses) -> Array:
    """Return the best score (N,) of a rectangle near each pose."""
    scores = np.empty(len(poses.positions))
    for n in range(len(scores)):
        scores[n] = detector_score(table, pose_at(poses, n))[0]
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
