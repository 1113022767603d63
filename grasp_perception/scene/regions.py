"""The region adjacency graph of a segmentation.

Regions and edges are described by sums over their pixels, so two are merged by adding them.
"""

from typing import Any, NamedTuple

import numpy as np

from ..utils.arrays import Array
from ..utils.kernels import inlined, kernel, squashed
from .embedding import EMBEDDING_SIZE, EMBEDDING_STRIDE

REACH_PX = 2  # to each side of an edge, past the blur of an outline
MIN_LOGIT = -12.0  # lower ones are all alike

# The columns of a region's sums, as `_pixel_measures` gives them.
PIXELS, INNER, AREA, LOOSE, CHANCE, HOLES, CLEAR, GLARE, RED, GREEN, BLUE, SQUARED_GRAY = range(12)
HEIGHT, SQUARED_HEIGHT, X, Y, Z, SQUARED_RANGE, ISLAND = range(12, 19)
# Then come the embedding's vectors and their squared length, which count as much as `INNER`.
SQUARED_VECTOR, VECTOR = 19, 20
PIXEL_SUMS = VECTOR + EMBEDDING_SIZE
# The columns of an edge's sums, as `_edge_measures` gives them.
LENGTH, BORDER, BORDER_CHANCE, UNLIKE, DIP, STEP, VALLEY, CONTRAST, GAP, DROP, BEYOND = range(11)
EDGE_SUMS = BEYOND + 1


class PixelMaps(NamedTuple):
    """What is summed: images (h, w) of one `Visibility`."""

    loose: Array  # this and the next two are the segmenter's logits
    border: Array
    clear: Array
    depth: Array  # with its holes filled
    heights: Array  # above the support
    unseen: Array
    islands: Array
    color: Array  # (h, w, 3)
    rays: Array  # (3, h, w)
    embedding: Array


class RegionGraph(NamedTuple):
    """K regions after the background, and the E edges between them."""

    regions: Array  # (K + 1, PIXEL_SUMS)
    outlines: Array  # (K + 1, EDGE_SUMS + 1): the edge to the background; the length out of view
    pairs: Array  # (E, 2)
    edges: Array  # (E, EDGE_SUMS)

    @classmethod
    def of(cls, labels: Array, pixels: Array, images: PixelMaps, focal: float) -> "RegionGraph":
        """Return the graph of `labels` (h, w), which are nonzero at the flat `pixels` (N,)."""
        return cls(*_sum_up(labels, pixels, tuple(images), float(focal)))

    def merged(self, owners: Array) -> "RegionGraph":
        """Return the graph in which each region is a part of its owner (K + 1,).

        A pair may then have several edges.
        """
        members, pairs = 1.0 * (np.arange(owners.max() + 1)[:, None] == owners), owners[self.pairs]
        apart = pairs[:, 0] != pairs[:, 1]
        return RegionGraph(
            members @ self.regions, members @ self.outlines, pairs[apart], self.edges[apart]
        )

    def bordering(self, chosen: Array) -> Array:
        """Return the share (K + 1,) of each region's outline along the `chosen` (K + 1,)."""
        ends, lengths = self.pairs.ravel(), self.edges[:, LENGTH].repeat(2)
        whole = np.bincount(ends, lengths, len(chosen)) + self.outlines[:, LENGTH]
        along = np.bincount(ends, lengths * chosen[self.pairs[:, ::-1].ravel()], len(chosen))
        return np.asarray(along / whole.clip(1))

    def components(self) -> Array:
        """Return for each region (K + 1,) the first one that it is connected with."""
        first = np.arange(len(self.regions))
        for pair in {*map(tuple, self.pairs.tolist())}:
            low, high = sorted(first.take(pair))
            first[first == high] = low
        return first


@inlined
def vector_distance(one: Array, other: Array) -> float:
    """Return the distance between the mean vectors of two regions, from their sums."""
    squares = 0.0
    for k in range(VECTOR, PIXEL_SUMS):
        squares += (one[k] / one[INNER] - other[k] / other[INNER]) ** 2
    return float(np.sqrt(squares))


@inlined
def vector_spread(sums: Array) -> float:
    """Return how far a region's vectors lie from their mean, as a root mean square."""
    squares = sums[SQUARED_VECTOR] / sums[INNER]
    for k in range(VECTOR, PIXEL_SUMS):
        squares -= (sums[k] / sums[INNER]) ** 2
    return float(np.sqrt(max(squares, 0)))


@kernel
def _sum_up(
    labels: Array, pixels: Array, images: tuple[Array, ...], focal: float
) -> tuple[Array, ...]:
    (rows, columns), count, found = labels.shape, labels.max() + 1, 0
    regions, outlines = np.zeros((count, PIXEL_SUMS)), np.zeros((count, EDGE_SUMS + 1))
    pairs, edges = np.empty((4 * count, 2), np.int64), np.zeros((4 * count, EDGE_SUMS))  # planar
    numbers = np.zeros((count, count), np.int32)
    loose, border, clear, depth, heights, unseen, islands, color, rays, embedding = images
    for pixel in pixels:
        cell = divmod(np.uint32(pixel), np.uint32(columns))  # unsigned indices are faster
        row, column, a = np.int64(cell[0]), np.int64(cell[1]), np.uint32(labels[cell])
        red, green, blue = color[row, column, 0], color[row, column, 1], color[row, column, 2]
        logits = loose[cell], border[cell], clear[cell]
        place = rays[0, row, column], rays[1, row, column], depth[cell], heights[cell]
        flags = unseen[cell], islands[cell]
        measures = _pixel_measures(
            *logits, red / 255, green / 255, blue / 255, *place, *flags, focal
        )
        for k in range(SQUARED_VECTOR):
            regions[a, k] += measures[k]
        squares, coarse = (
            0.0,
            (np.uint32(row // EMBEDDING_STRIDE), np.uint32(column // EMBEDDING_STRIDE)),
        )
        for k in range(EMBEDDING_SIZE):
            value = embedding[coarse[0], coarse[1], k]
            regions[a, VECTOR + k] += measures[INNER] * value
            squares += value * value
        regions[a, SQUARED_VECTOR] += measures[INNER] * squares
        if 0 < row < rows - 1 and 0 < column < columns - 1:
            across = labels[row, column - 1] == a == labels[row, column + 1]
            if across and labels[row - 1, column] == a == labels[row + 1, column]:
                continue
        for i, j in ((row + 1, column), (row, column + 1), (row - 1, column), (row, column - 1)):
            inside = 0 <= i < rows and 0 <= j < columns
            outlines[a, -1] += not inside
            b = labels[i, j] if inside else a
            if 0 < b < a and not numbers[a, b] and found < len(pairs):
                pairs[found, 0], pairs[found, 1], found = a, b, found + 1
                numbers[a, b] = found
            if numbers[a, b] or not b:
                sums = edges[numbers[a, b] - 1] if b else outlines[a]
                for k, value in enumerate(_edge_measures(images, row, column, i, j)):
                    sums[k] += value
    return regions, outlines, pairs[:found], edges[:found]


@inlined
def _chance(logit: float) -> float:
    """Return about the sigmoid, which would take longer."""
    return 0.5 + 0.5 * logit / np.sqrt(3 + logit * logit)


@inlined
def _pixel_measures(
    loose: float, border: float, clear: float, red: float, green: float, blue: float, u: float,
    v: float, depth: float, above: float, unseen: float, island: bool, focal: float,
) -> tuple[Any, ...]:  # fmt: skip
    z, height, logit = 1.0 * depth, 1.0 * above, max(1.0 * loose, MIN_LOGIT)
    x, y = u * z, v * z
    return (
        1.0, _chance(-1 - border), (z / focal) ** 2, logit, _chance(logit),
        1.0 * (unseen != 0), _chance(clear), 1.0 * (unseen < 0),
        red, green, blue, (red + green + blue) ** 2,
        height, height * height, x, y, z, x * x + y * y + z * z, 1.0 * island,
    )  # fmt: skip


@inlined
def _edge_measures(
    images: tuple[Array, ...], row: int, column: int, i: int, j: int
) -> tuple[Any, ...]:
    """Return what two neighboring pixels add. The last two values depend on which is the first."""
    loose, border, _, depth, heights, unseen, _, color, _, embedding = images
    (rows, columns), down, across = depth.shape, REACH_PX * (i - row), REACH_PX * (j - column)
    one = min(max(row - down, 0), rows - 1), min(max(column - across, 0), columns - 1)
    other = min(max(i + down, 0), rows - 1), min(max(j + across, 0), columns - 1)
    valley = max(depth[row, column], depth[i, j]) - (depth[one] + depth[other]) / np.float32(2)
    measured, contrast = (unseen[one] == 0) & (unseen[other] == 0), 0.0  # else depth is a guess
    for k in range(3):
        contrast = max(contrast, abs(1.0 * color[(*one, k)] - color[(*other, k)]))
    unlike, step = 0.0, EMBEDDING_STRIDE
    for k in range(EMBEDDING_SIZE):
        own = embedding[one[0] // step, one[1] // step, k]
        unlike += (own - embedding[other[0] // step, other[1] // step, k]) ** 2
    line = 1.0 * max(border[row, column], border[i, j])
    drop = max(heights[one], heights[row, column]) - heights[other]
    return (
        1.0, line, _chance(line), np.sqrt(unlike),
        max(1.0 * min(loose[row, column], loose[i, j]), MIN_LOGIT),
        1.0 * measured * squashed(abs(depth[one] - depth[other]), 0.02),
        1.0 * measured * squashed(valley, 0.004), 1.0 * squashed(np.float32(contrast), 30),
        1.0 - measured, 1.0 * squashed(drop, 0.005), max(1.0 * loose[other], MIN_LOGIT),
    )  # fmt: skip
