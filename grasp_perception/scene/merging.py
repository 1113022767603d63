"""Merges the patches of a watershed into objects, by what lies along their whole common edge.

So neither a gap in a true border nor a stray piece of a false one decides.
"""

from typing import Any

import numpy as np

from ..utils.arrays import Array
from ..utils.kernels import kernel, squashed
from .visibility import Visibility

# A logistic regression, fitted to simulated scenes, gives the logit that two patches are two
# objects. It reads the means along their edge of the five `_measures`. It also reads the logarithms
# of the edge's length, and of the inner pixels of the smaller and the larger patch.
MEAN_WEIGHTS = np.array([0.78, -0.29, 1.1, 0.54, 0.76])
SIZE_WEIGHTS, BIAS = np.array([-0.15, 0.65, 0.21]), -3.08
MIN_APART_LOGIT = 1.4  # real things have more print and more parts than simulated ones
SURE_BORDER_LOGIT = 1.0  # its mean parts two patches, however alike they are
SURE_LOOSE_LOGIT = 4.0
REACH_PX = 2  # to each side of an edge, past the blur of an outline


def merge_patches(
    view: Visibility, patches: Array, pixels: Array, border: Array, loose: Array
) -> Array:
    """Return the patch (P + 1,) that each of `patches` (h, w) becomes a part of.

    `pixels` are the flat indices of all patches, and `border` and `loose` are logits (h, w).
    """
    images = border, loose, view.filled, np.isnan(view.measured), view.color
    return _agglomerate(*_edges(patches, pixels, images))


@kernel
def _edges(patches: Array, pixels: Array, images: tuple[Array, ...]) -> tuple[Array, Array, Array]:
    """Return the pairs (E, 2) that touch, their sums (E, 6), and each patch's inner pixels.

    The sums are those of `_measures`, and then the length.
    """
    (rows, columns), count, found = patches.shape, patches.max() + 1, 0
    numbers, inner = np.zeros((count, count), np.int32), np.ones(count)
    pairs, sums = np.empty((4 * count, 2), np.int64), np.zeros((4 * count, 6))  # a planar graph
    for pixel in pixels:
        row, column = divmod(pixel, columns)
        a = patches[row, column]
        inner[a] += 1 / (1 + np.exp(min(images[0][row, column] + 1, 30)))
        for i, j in ((row + 1, column), (row, column + 1)):
            b = patches[i, j] if i < rows and j < columns else 0
            if a and b and a != b and (numbers[a, b] or found < len(pairs)):
                if not numbers[a, b]:
                    pairs[found, 0], pairs[found, 1], found = a, b, found + 1
                    numbers[a, b] = numbers[b, a] = found
                measures = _measures(images, row, column, i, j)
                for k, value in enumerate((*measures, 1.0)):
                    sums[numbers[a, b] - 1, k] += value
    return pairs[:found], sums[:found], inner


@kernel
def _measures(images: tuple[Array, ...], row: int, column: int, i: int, j: int) -> tuple[Any, ...]:
    """Return for two neighboring pixels: both logits, the step, the valley and the contrast."""
    border, loose, depth, holes, color = images
    (rows, columns), down, across = depth.shape, REACH_PX * (i - row), REACH_PX * (j - column)
    one = max(row - down, 0), max(column - across, 0)
    other = min(i + down, rows - 1), min(j + across, columns - 1)
    valley, contrast = max(depth[row, column], depth[i, j]) - (depth[one] + depth[other]) / 2, 0.0
    step = abs(depth[one] - depth[other])
    if holes[one] or holes[other]:  # a steep or shiny side leaves holes, whose depth is a guess
        step = valley = np.float32(0)
    for k in range(3):
        contrast = max(contrast, abs(1.0 * color[(*one, k)] - color[(*other, k)]))
    # A dip in `loose` shows a gap, but a thing that is doubtful all over has none.
    doubt = max(0, SURE_LOOSE_LOGIT - max(loose[one], loose[other]))
    return (
        1.0 * max(border[row, column], border[i, j]),
        min(max(1.0 * min(loose[row, column], loose[i, j]), -4), 6) + doubt,
        1.0 * squashed(step, 0.02),
        1.0 * squashed(np.float32(valley), 0.004),
        1.0 * squashed(np.float32(contrast), 30),
    )


@kernel
def _agglomerate(pairs: Array, sums: Array, inner: Array) -> Array:
    """Return the owners after merging along the weakest edge, again and again."""
    owners, logits = np.arange(len(inner)), np.empty(len(pairs))
    for edge in range(len(pairs)):
        logits[edge] = _apart_logit(sums[edge], inner[pairs[edge, 0]], inner[pairs[edge, 1]])
    while len(logits) and logits.min() < MIN_APART_LOGIT:
        weakest = logits.argmin()
        a, b = owners[pairs[weakest, 0]], owners[pairs[weakest, 1]]
        inner[a] += inner[b]
        logits[weakest], kept = np.inf, np.full(len(inner), -1)  # one edge to each neighbor
        for patch in range(len(owners)):
            owners[patch] = a if owners[patch] == b else owners[patch]
        for edge in range(len(pairs)):
            m, n = owners[pairs[edge, 0]], owners[pairs[edge, 1]]
            if logits[edge] < np.inf and (m == a or n == a):
                other, logits[edge] = m + n - a, np.inf
                if kept[other] < 0:
                    kept[other] = edge
                else:
                    for k in range(sums.shape[1]):
                        sums[kept[other], k] += sums[edge, k]
                logits[kept[other]] = _apart_logit(sums[kept[other]], inner[a], inner[other])
    return owners


@kernel
def _apart_logit(sums: Array, one: float, other: float) -> float:
    logit = BIAS
    for k in range(len(MEAN_WEIGHTS)):
        logit += MEAN_WEIGHTS[k] * sums[k] / sums[-1]
    for k, size in enumerate((sums[-1], min(one, other), max(one, other))):
        logit += SIZE_WEIGHTS[k] * np.log(size)
    return max(logit, MIN_APART_LOGIT + sums[0] / sums[-1] - SURE_BORDER_LOGIT)
