"""The dense detector, and the decoding of its network's output into rectangles.

The network predicts one rectangle for each angle bin at each cell. Its output maps have the shape
(DENSE_FIELDS, bins, rows, columns). The fields are the score's logit; the center's offset in x and
y, in cells; the angle's offset, in bins; and the logarithms of opening and jaw.

Arrays of rectangles are (5, N): x, y, angle, opening and jaw, in view pixels and radians.
"""

import math
from itertools import starmap

import cv2
import numpy as np

from ...grasp import Rectangle, wrap_angle
from ...scene.views import View
from ...utils.arrays import Array, sigmoid
from ..contract import MAX_CANDIDATES, MIN_CANDIDATE_SCORE, NetworkRunner, ScoredRectangle
from ..weights import Weights
from .inputs import DensePreprocessing, network_input

DENSE_FIELDS = 6
DENSE_STRIDE_PX = 4  # view pixels per cell
ANCHOR_SIZE_PX = 16.0  # opening and jaw are predicted relative to this size
MIN_VOTER_SCORE, MAX_VOTERS = 0.15, 3000
MAX_FIELD_VALUE = 16  # far above any output of a trained network
# The jaw is the least certain side, and a jaw that is too narrow misses more often than a wide one.
JAW_GAIN = 1.2
_NEIGHBORHOOD = np.ones((3, 3), np.uint8)

VOTE_EXPONENT = 3  # a cell's weight in the vote is its score to this power
HALF_SUPPORT = 4.0  # keeps a voted score close to the scores of its voters
MAX_VOTE_ANGLE_RAD = math.radians(29)  # a voter at a larger angle gives no support


class DenseDetector:
    """Runs the fully convolutional ResNet once on a whole view. Depth is optional."""

    needs_depth, accepts_roi = False, True

    def __init__(self, weights: Weights, runner: NetworkRunner) -> None:
        self._preprocessing = DensePreprocessing.model_validate(weights.preprocessing)
        self._run = runner
        self.pixel_size, self.device = self._preprocessing.pixel_size, runner.device

    def detect(self, view: View) -> list[ScoredRectangle]:
        """Return scored rectangles in the view's pixels, best first."""
        return decode_dense(self._run(network_input(view, self._preprocessing)[None])[0])


def decode_dense(maps: Array) -> list[ScoredRectangle]:
    """Return a rectangle in view pixels for each local maximum of the score, best first.

    `maps` is (DENSE_FIELDS, bins, rows, columns). Each maximum is refined by `vote`.
    """
    logits = np.ascontiguousarray(maps[0])
    padded = np.concatenate([logits[-1:], logits, logits[:1]])  # angles wrap around
    local_max = np.maximum(logits, np.maximum(padded[:-2], padded[2:]))
    local_max = np.array([cv2.dilate(plane, _NEIGHBORHOOD) for plane in local_max])
    is_peak = (logits >= local_max) & (logits > _logit(MIN_CANDIDATE_SCORE))
    peaks = _best_cells(logits, is_peak, MAX_CANDIDATES)
    if not peaks.size:
        return []
    voting = np.zeros(logits.size, bool)
    voting[peaks] = voting[_best_cells(logits, logits > _logit(MIN_VOTER_SCORE), MAX_VOTERS)] = True
    voters = voting.nonzero()[0]
    voter_scores = sigmoid(logits.take(voters))
    predicted = _cell_rectangles(maps, voters)
    rectangles, scores = vote(predicted[:, voters.searchsorted(peaks)], predicted, voter_scores)
    rectangles[4] *= JAW_GAIN
    found = map(ScoredRectangle, scores.tolist(), starmap(Rectangle, rectangles.T.tolist()))
    return sorted(found, key=lambda candidate: -candidate.score)


def _logit(score: float) -> float:
    return math.log(score / (1 - score))


def _best_cells(logits: Array, eligible: Array, max_count: int) -> Array:
    """Return the flat indices of up to `max_count` eligible cells, highest logit first."""
    cells = np.flatnonzero(eligible)
    return cells[np.argsort(-logits.take(cells), kind="stable")[:max_count]]


def _cell_rectangles(maps: Array, cells: Array) -> Array:
    """Return the rectangles (5, N) that the cells with these flat indices predict."""
    angle_bin, row, column = np.unravel_index(cells, maps.shape[1:])
    fields = maps[1:, angle_bin, row, column]
    dx, dy, d_angle, opening, jaw = fields.clip(-MAX_FIELD_VALUE, MAX_FIELD_VALUE)
    angle = (angle_bin + d_angle) * math.pi / maps.shape[1]
    sides = ANCHOR_SIZE_PX * np.exp(np.clip([opening, jaw], -4, 4))
    return np.array(
        [(column + dx) * DENSE_STRIDE_PX, (row + dy) * DENSE_STRIDE_PX, angle, *sides], np.float32
    )


def vote(peaks: Array, voters: Array, scores: Array) -> tuple[Array, Array]:
    """Return the peaks (5, P) moved to the weighted mean of their voters, and scores (P,).

    `voters` (5, V) must include the peaks, and `scores` (V,) are theirs. A returned score is from 0
    to 1, and grows with the overlap between the peak and confident voters. A single sharp peak is
    often noise or the very end of a good region, so a rectangle with wide support is safer.
    """
    dx, dy = voters[:2, None] - peaks[:2, :, None]
    peak, voter = (dx * dx + dy * dy < np.square(peaks[3:].max(axis=0))[:, None]).nonzero()
    weights, voters = (scores**VOTE_EXPONENT)[voter], voters.take(voter, axis=1)

    def total(values: Array) -> Array:
        return np.bincount(peak, values, peaks.shape[1]).astype(np.float32)

    difference, overlap = _compare_pairs(peaks, peak, voters)
    votes = weights * overlap
    moved = peaks + np.array([*map(total, difference * votes)]) / total(votes)
    support = total(weights * _compare_pairs(moved, peak, voters)[1])
    moved = moved.astype(float)
    moved[2] = wrap_angle(moved[2])
    return moved, (support / (support + HALF_SUPPORT)) ** (1 / VOTE_EXPONENT)


def _compare_pairs(peaks: Array, peak: Array, other: Array) -> tuple[Array, Array]:
    """Return the differences (5, N) and Jaccard indices (N,) of `other` and `peaks[:, peak]`.

    The index is computed as if each pair were parallel. It is 0 for a pair whose angles differ by
    MAX_VOTE_ANGLE_RAD or more.
    """
    own, cos, sin = peaks.take(peak, axis=1), np.cos(peaks[2])[peak], np.sin(peaks[2])[peak]
    dx, dy, d_angle, *_ = difference = other - own
    d_angle -= np.rint(d_angle / math.pi) * math.pi
    distances = np.abs([dx * cos + dy * sin, dy * cos - dx * sin])
    sides, others = own[3:], other[3:]
    along, across = np.minimum((sides + others) / 2 - distances, np.minimum(sides, others)).clip(0)
    union = sides[0] * sides[1] + others[0] * others[1] - along * across
    return difference, along * across / union * (np.abs(d_angle) < MAX_VOTE_ANGLE_RAD)
