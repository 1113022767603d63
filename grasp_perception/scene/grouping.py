"""Groups pixels into objects, from each one's chance of being loose and of lying on a border.

A watershed cuts too often, `merge_patches` joins what belongs together, and then each region is
judged as a whole.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.clouds import pixel_rays
from ..utils.arrays import Array, sigmoid
from ..utils.kernels import kernel
from .merging import merge_patches
from .objectness import frame_features, object_features
from .perceptron import Perceptron
from .regions import ISLAND, LOOSE, PIXELS, PixelMaps, RegionGraph
from .support import SupportPlane
from .visibility import Visibility

MIN_LOOSE_LOGIT = 0.5  # of a pixel
MIN_OBJECT_LOGIT, MIN_MEAN_LOGIT = 0.7, 1.2  # of a region, and of its pixels
HEAP_LOGIT = 4  # for a region that has objects all around it
UNSURE_LOGITS, UNSURE_COST, MAX_UNSURE_SHARE = (-4, 2), 4, 0.3
MERGE_LOGIT, SURE_MERGE_LOGIT = 0.7, 2.5  # a wrong merge hides an object, and a wrong cut does not
NO_BORDER_LOGIT = -3.0  # lower values are all alike
MIN_PIXELS = 12
MAX_PATCHES = 600  # only noise has more
MIN_ISLAND_HEIGHT_M, MAX_ISLAND_FRACTION, ISLAND_LOGIT = 0.004, 0.04, 3.5
EDGE_PIXELS = 3  # what comes this near to the image's edge may go on beyond it
PLACE_RADIUS_M, PLACE_LOGIT, PLACE_OBJECT_LOGIT = 0.15, 2.5, 1.5


class Logits(NamedTuple):
    """The segmenter's output: three images (h, w) of a `Visibility`, and an embedding."""

    loose: Array  # the pixel shows a thing that can be taken, unlike a table, a rail or an arm
    border: Array  # it lies between two such things
    clear: Array  # the thing is transparent there, so its depth may be false
    embedding: Array  # (h / EMBEDDING_STRIDE, w / EMBEDDING_STRIDE, EMBEDDING_SIZE)


class Grouping(NamedTuple):
    """What is fitted to a segmenter's outputs on simulated scenes."""

    apart: Perceptron  # that an edge parts two objects
    objectness: Perceptron  # that a region is an object


def group_pixels(
    view: Visibility,
    logits: Logits,
    support: SupportPlane,
    grouping: Grouping,
    places: Array | None = None,
) -> tuple[Array, Array]:
    """Return `Instances.labels` (h, w) and `loose` (K + 1,).

    Near `places` (N, 3) less is enough, since a thing that lies along a wall looks like part of it.
    """
    (low, high), some = UNSURE_LOGITS, logits.loose[::4, ::4]
    unsure = np.mean((low < some) & (some < high))
    places = places if unsure < MAX_UNSURE_SHARE else None
    if places is not None:
        near = _near_places(view, places)
        logits = logits._replace(loose=logits.loose + np.float32(PLACE_LOGIT) * near)
    labels, pixels, graph = find_patches(view, logits, support)
    owners = merge_patches(graph, grouping.apart.shifted(MERGE_LOGIT)).owners
    graph = graph.merged(owners)
    features = object_features(graph, support, frame_features(view, logits.loose))
    objectness = np.r_[-np.inf, grouping.objectness(features)]
    owners = owners.take(labels.take(pixels))
    if places is not None:
        favored = np.bincount(owners, near.take(pixels), len(objectness))
        objectness += PLACE_OBJECT_LOGIT * favored / graph.regions[:, PIXELS].clip(1)
    sizes, loose, islands = graph.regions[:, [PIXELS, LOOSE, ISLAND]].T
    means = (loose + ISLAND_LOGIT * islands) / sizes.clip(1)
    possible = (sizes >= MIN_PIXELS) & (means > MIN_MEAN_LOGIT)  # both networks must agree
    kept = possible & (objectness > MIN_OBJECT_LOGIT)
    for _ in range(2):  # furniture seldom lies amid objects
        kept = possible & (objectness + HEAP_LOGIT * graph.bordering(kept) > MIN_OBJECT_LOGIT)
    labels.put(pixels, (kept.cumsum() * kept).take(owners))
    # If the segmenter is unsure of much of a frame, it is also wrong more often where it is sure.
    doubted = means < MIN_MEAN_LOGIT + UNSURE_COST * unsure**2
    chances = np.where(doubted, 0.5, sigmoid(objectness.clip(MIN_OBJECT_LOGIT)))
    return labels, np.r_[0, chances[kept]]


def sure_parts(view: Visibility, logits: Logits, support: SupportPlane, apart: Perceptron) -> Array:
    """Return the regions (h, w) that patches form if no doubtful merge is made."""
    labels, _, graph = find_patches(view, logits, support)
    return np.asarray(merge_patches(graph, apart.shifted(SURE_MERGE_LOGIT)).owners.take(labels))


def find_patches(
    view: Visibility, logits: Logits, support: SupportPlane
) -> tuple[Array, Array, RegionGraph]:
    """Return the patches (h, w) of all that may be loose, their flat pixels, and their graph."""
    rays, up = pixel_rays(view.camera, 1), support.axes[2].astype("f4")
    heights = np.einsum("i,ihw->hw", up, rays) * view.with_bumps + np.float32(support.camera_height)
    islands = _islands((heights > MIN_ISLAND_HEIGHT_M) & support.observed)
    border = cv2.GaussianBlur(logits.border, (3, 3), 0.7)
    pixels = np.flatnonzero(logits.loose + np.float32(ISLAND_LOGIT) * islands > MIN_LOOSE_LOGIT)
    levels = (16 * border.take(pixels).clip(NO_BORDER_LOGIT, 7)).astype(np.int8)
    labels = _watershed(border, pixels[np.argsort(levels, kind="stable")])
    pixels = pixels[labels.take(pixels) > 0]
    seen = view.filled, heights, view.unseen, islands, view.color, rays
    images = PixelMaps(logits.loose, border, logits.clear, *seen, logits.embedding)
    return labels, pixels, RegionGraph.of(labels, pixels, images, view.camera.fx)


def _islands(raised: Array) -> Array:
    """Return the small parts of a mask (h, w) that end on all sides, as a rod does but no cable."""
    count, parts = cv2.connectedComponents(raised.view(np.uint8))
    return _inner_parts(parts, count, int(MAX_ISLAND_FRACTION * raised.size))


@kernel
def _inner_parts(parts: Array, count: int, max_size: int) -> Array:
    (rows, columns), sizes = parts.shape, np.zeros(count, np.int64)
    for i in range(rows):
        for j in range(columns):
            if parts[i, j]:
                at_edge = min(i, j, rows - 1 - i, columns - 1 - j) < EDGE_PIXELS
                sizes[parts[i, j]] += max_size if at_edge else 1
    sizes[0], islands = max_size, np.empty(parts.shape, np.bool_)
    for i in range(rows):
        for j in range(columns):
            islands[i, j] = sizes[parts[i, j]] < max_size
    return islands


def _near_places(view: Visibility, places: Array) -> Array:
    """Return a uint8 mask (h, w) of the pixels around some points (N, 3)."""
    near = np.zeros(view.filled.shape, np.uint8)
    for u, v, z in view.project_points(places)[..., 0].T[places[:, 2] > PLACE_RADIUS_M].tolist():
        cv2.circle(near, (round(u), round(v)), round(PLACE_RADIUS_M * view.camera.fx / z), (1,), -1)
    return near


@kernel
def _watershed(heights: Array, order: Array) -> Array:
    """Return the basins (h, w), numbered from 1, of the flat pixels in `order` from low to high."""
    rows, columns = heights.shape
    basins, roots, count = np.zeros((rows, columns), np.int32), np.arange(len(order) + 1), 0
    for pixel in order:
        row, column = divmod(pixel, columns)
        own, lowest = 0, np.inf
        for i, j in ((row - 1, column), (row, column - 1), (row, column + 1), (row + 1, column)):
            if 0 <= i < rows and 0 <= j < columns and basins[i, j]:
                other = own if basins[i, j] == own else _root(roots, basins[i, j])
                if own and heights[row, column] <= NO_BORDER_LOGIT:
                    roots[other] = own
                elif heights[i, j] < lowest:
                    own, lowest = other, heights[i, j]
        count += own == 0
        basins[row, column] = own or count
    numbers, flat = np.zeros(count + 1, np.int32), basins.ravel()
    for pixel in order:  # the first number counts the others
        root = _root(roots, flat[pixel])
        if not numbers[root] and numbers[0] < MAX_PATCHES:
            numbers[root] = numbers[0] = numbers[0] + 1
        flat[pixel] = numbers[root]
    return basins


@kernel
def _root(roots: Array, index: int) -> int:
    while roots[index] != index:
        roots[index] = roots[roots[index]]
        index = roots[index]
    return index
