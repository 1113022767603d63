"""Joins the pieces of an object that a nearer one cuts in two.

Inverse depth is linear along any line on a plane, and along a cylinder's axis. So two pieces belong
together if many lines of the image pass straight from one to the other, behind something else.
"""

import cv2
import numpy as np

from ..utils.arrays import Array
from ..utils.kernels import kernel
from .visibility import Visibility

RIM_PIXELS, SPAN_PIXELS = 2, 7  # at each end of a piece: what is skipped, and what gives its slope
MAX_HIDDEN_M, MIN_COVER_M = 0.13, 0.012  # the width of what is hidden, and the height of its cover
MAX_STEP_M = 0.009  # between one piece, where it goes on, and the other
MIN_LINES, MIN_SHARE = 6, 0.35  # that agree, among all between two pieces
MAX_COLOR_DIFFERENCE = 45  # of 255, between the pieces' means along those lines


def join_pieces(view: Visibility, labels: Array, loose: Array) -> tuple[Array, Array]:
    """Return `Instances.labels` (h, w) and `loose` (K + 1,) with the pieces of objects joined."""
    if len(loose) < 4:
        return labels, loose
    votes = np.zeros((len(loose), len(loose), 5))
    depth, focal = view.filled, float(view.camera.fx)
    _vote(labels, depth, view.color, focal, votes)
    _vote(*map(cv2.transpose, (labels, depth, view.color)), focal, votes)
    lines, agreeing = votes[..., 0], votes[..., 1]
    alike = np.abs(votes[..., 2:]).max(axis=2) < MAX_COLOR_DIFFERENCE * agreeing
    owners = np.arange(len(loose))
    for pair in np.argwhere(alike & (agreeing >= np.maximum(MIN_LINES, MIN_SHARE * lines))):
        owners[owners == owners[pair].max()] = owners[pair].min()
    kept, owners = np.unique(owners, return_inverse=True)
    if len(kept) == len(loose):
        return labels, loose
    return owners.astype(np.int32).take(labels), loose[kept]


@kernel
def _vote(labels: Array, depth: Array, color: Array, focal: float, votes: Array) -> None:
    """Count for each pair of labels the rows that pass from one to the other under a cover.

    `votes` (K + 1, K + 1, 5) sums those rows, the straight ones, and their differences in color.
    """
    reach, columns = RIM_PIXELS + SPAN_PIXELS, labels.shape[1]
    for row in range(len(labels)):
        own, z = labels[row], depth[row]
        for end in range(reach, columns - reach - 1):
            a, last = own[end], end - RIM_PIXELS
            if not a or own[end + 1] == a or own[end - reach] != a:
                continue
            slope = (1 / z[last] - 1 / z[end - reach]) / SPAN_PIXELS
            for start in range(
                end + 1, min(end + int(MAX_HIDDEN_M * focal / z[last]), columns - reach)
            ):
                b, first = own[start], start + RIM_PIXELS
                if not b or b == own[start - 1] or own[start + reach] != b:
                    continue
                gap, cover = first - last, z[(end + start) // 2]
                if b == a or start - end < 4 or cover > (z[last] + z[first]) / 2 - MIN_COVER_M:
                    continue
                if z[first] < min(cover + MIN_COVER_M, z[last] - MIN_COVER_M):
                    continue  # this is still the cover
                other = (1 / z[start + reach] - 1 / z[first]) / SPAN_PIXELS
                across = (1 / z[first] - 1 / z[last]) / gap
                bend = max(abs(slope - across), abs(other - across)) * z[last] ** 2
                straight = bend * max(SPAN_PIXELS * 2, gap / 2) < MAX_STEP_M
                sums, sign = votes[min(a, b), max(a, b)], straight * np.sign(a - b)
                sums[0] += 1
                sums[1] += straight
                for k in range(3):
                    sums[2 + k] += sign * (1.0 * color[row, last - 3, k] - color[row, first + 3, k])
                break
