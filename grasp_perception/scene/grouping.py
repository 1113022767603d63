"""Groups pixels into objects, from each one's chance of being loose and of lying on a border.

A watershed cuts too often, `merge_patches` joins what belongs together, and then each region is
judged as a whole.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.clouds import pixel_rays
from ..utils.arrays import Array, sigmoid
from ..utils.kernels import inlined, kernel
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
    rays = pixel_rays(view.camera, 1)
    heights = support.heights(view.with_bumps, rays)
    islands = _islands(heights > (MIN_ISLAND_HEIGHT_M if support.observed else np.inf))
    border = cv2.GaussianBlur(logits.border, (3, 3), 0.7)
    pixels = np.flatnonzero(logits.loose + np.float32(ISLAND_LOGIT) * islands > MIN_LOOSE_LOGIT)
    labels = _watershed(border, pixels)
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
        start = 0
        for j in range(1, columns + 1):  # run by run, which is faster than pixel by pixel
            if j == columns or parts[i, j] != parts[i, j - 1]:
                at_edge = min(i, start, rows - 1 - i, columns - j) < EDGE_PIXELS
                sizes[parts[i, start]] += max_size if at_edge else j - start
                start = j
    sizes[0], islands = max_size, np.empty(parts.shape, np.bool_)
    for i in range(rows):
        for j in range(columns):
            islands[i, j] = sizes[np.uint32(parts[i, j])] < max_size
    return islands


def _near_places(view: Visibility, places: Array) -> Array:
    """Return a uint8 mask (h, w) of the pixels around some points (N, 3)."""
    near = np.zeros(view.filled.shape, np.uint8)
    for u, v, z in view.project_points(places)[..., 0].T[places[:, 2] > PLACE_RADIUS_M].tolist():
        cv2.circle(near, (round(u), round(v)), round(PLACE_RADIUS_M * view.camera.fx / z), (1,), -1)
    return near


@kernel
def _flooding_order(heights: Array, pixels: Array) -> Array:
    """Return flat pixels (N,) from low to high, to a sixteenth of a logit, by a counting sort."""
    levels, starts = np.empty(len(pixels), np.uint8), np.zeros(257, np.int64)
    for n, pixel in enumerate(pixels):
        levels[n] = 128 + int(16 * min(max(heights[pixel], NO_BORDER_LOGIT), 7))
        starts[levels[n] + 1] += 1
    order = np.empty(len(pixels), np.uint32)
    for k in range(256):
        starts[k + 1] += starts[k]
    for n, level in enumerate(levels):
        order[starts[level]] = pixels[n]
        starts[level] += 1
    return order


@kernel
def _watershed(image: Array, pixels: Array) -> Array:
    """Return the basins (h, w), numbered from 1, that some flat pixels (N,) of an image form."""
    heights: Array = image.ravel()
    columns = np.uint32(image.shape[1])
    order, basins = _flooding_order(heights, pixels), np.zeros(image.size, np.int32)
    roots, count = np.arange(len(order) + 1), 0
    for pixel in order:
        own, lowest, column = 0, np.inf, pixel % columns
        at = np.int64(pixel)
        for near in (at - columns, at - (column > 0), at + (column < columns - 1), at + columns):
            if 0 <= near < len(basins) and basins[near]:
                other = own if basins[near] == own else _root(roots, basins[near])
                if own and heights[pixel] <= NO_BORDER_LOGIT:
                    roots[other] = own
                elif heights[near] < lowest:
                    own, lowest = other, float(heights[near])
        count += own == 0
        basins[pixel] = own or count
    numbers = np.zeros(count + 1, np.int32)
    for pixel in order:  # the first number counts the others
        root = _root(roots, basins[pixel])
        if not numbers[root] and numbers[0] < MAX_PATCHES:
            numbers[root] = numbers[0] = numbers[0] + 1
        basins[pixel] = numbers[root]
    return basins.reshape(image.shape)


@inlined
def _root(roots: Array, index: int) -> int:
    while roots[index] != index:
        roots[index] = roots[roots[index]]
        index = roots[index]
    return index
