"""The features that tell whether a whole region is an object.

A network judges each pixel by what is near it. It does not know that an arm is too large to be
taken, that a speck is no higher than the noise, or that a rod ends on all sides.
"""

import numpy as np

from ..utils.arrays import Array
from . import regions as sums
from .regions import RegionGraph
from .support import MAX_GRASP_OVERHANG_M, SupportPlane
from .visibility import Visibility

OBJECT_FEATURES = 35
SMALL_AREA_M2 = 0.004  # a smaller region gets the benefit of the doubt
MIN_DOUBTFUL_LOGIT = -4.0  # of a pixel


def frame_features(view: Visibility, loose: Array) -> Array:
    """Return (4,): a view's noise, whether it has color, and how much of it the network doubts."""
    doubt = np.count_nonzero(loose > MIN_DOUBTFUL_LOGIT) / loose.size
    return np.array([*_squashed(np.array(view.noise), 0.002), view.has_color, np.sqrt(doubt)])


def object_features(graph: RegionGraph, support: SupportPlane, frame: Array) -> Array:
    """Return features (K, OBJECT_FEATURES) of each region, of its heap, and of the `frame`."""
    heaps = graph.components()
    both = graph, graph.merged(heaps)
    rows = np.arange(1, len(heaps)), heaps[1:]
    regions = np.array([each.regions[own] for each, own in zip(both, rows, strict=True)]).T
    outlines = np.array([each.outlines[own] for each, own in zip(both, rows, strict=True)]).T
    # Each of these is (K, 2): for the region, and for its heap.
    counts, lengths = regions[sums.PIXELS], outlines[sums.LENGTH] + 1
    means, around = regions / counts, outlines / lengths
    centers = means[sums.X : sums.Z + 1]
    heights = support.heights_above_levels(centers.reshape(3, -1).T, -MAX_GRASP_OVERHANG_M)
    heights = heights.reshape(-1, 2)
    shared = [
        np.log(regions[sums.AREA]),
        means[sums.LOOSE],
        np.log((means[sums.SQUARED_RANGE] - (centers**2).sum(axis=0)).clip(1e-6)),
        np.nan_to_num(_squashed(heights, 0.07)),
        np.sqrt(outlines[-1] / (lengths + outlines[-1])),  # the share that is out of view
        around[sums.DROP],
        around[sums.BEYOND],
    ]
    touching = np.bincount(graph.pairs.ravel(), graph.edges[:, 0].repeat(2), len(heaps))[1:]
    means, around, count, length = means[..., 0], around[..., 0], counts[:, 0], lengths[:, 0]
    relief = np.sqrt((means[sums.SQUARED_HEIGHT] - means[sums.HEIGHT] ** 2).clip(0))
    own = [
        np.log(count),
        *means[[sums.CHANCE, sums.HOLES, sums.CLEAR, sums.GLARE, sums.INNER, sums.ISLAND]],
        *around[sums.DIP : sums.GAP + 1],
        _squashed(relief, 0.02),
        np.log((length + touching) / np.sqrt(count)),  # how thin it is
        touching / (touching + length),
        np.isnan(heights[:, 0]),
        np.log(means[sums.AREA]),
    ]
    return np.column_stack([*shared, *own, np.tile(frame, (len(count), 1))])


def _squashed(values: Array, scale: float) -> Array:
    return np.asarray(values / (np.abs(values) + scale))
