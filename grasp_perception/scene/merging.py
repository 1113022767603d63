"""Merges the patches of a watershed into objects, by what lies along their whole common edge.

So neither a gap in a true border nor a stray piece of a false one decides.
"""

from typing import NamedTuple

import numpy as np

from ..utils.arrays import Array
from ..utils.kernels import inlined, kernel, squashed
from .perceptron import Perceptron, perceptron_logit
from .regions import (
    AREA,
    BLUE,
    BORDER,
    CLEAR,
    DROP,
    GREEN,
    HEIGHT,
    HOLES,
    INNER,
    LENGTH,
    LOOSE,
    PIXELS,
    RED,
    SQUARED_GRAY,
    RegionGraph,
    vector_distance,
    vector_spread,
)

EDGE_FEATURES = 29
SURE_BORDER_LOGIT = 1.0  # its mean parts two patches, however alike they are


class Merges(NamedTuple):
    """The result for K patches, and the D decisions that led to it, in order."""

    owners: Array  # (K + 1,): the object of each patch, numbered from 1
    pairs: Array  # (D, 2): the patches that stood for both sides. The first takes in the second.
    features: Array  # (D, EDGE_FEATURES)
    merged: Array  # (D,) bool


def merge_patches(graph: RegionGraph, apart: Perceptron) -> Merges:
    """Merge along the weakest edge, again and again. `apart` says that an edge parts two things."""
    owners, *decisions = _agglomerate(graph.regions.copy(), graph.pairs, graph.edges.copy(), *apart)
    return Merges(np.unique(owners, return_inverse=True)[1], *decisions)


@kernel
def _agglomerate(
    regions: Array, pairs: Array, edges: Array, hidden: Array, output: Array
) -> tuple[Array, ...]:
    owners, logits, count = np.arange(len(regions)), np.empty(len(pairs)), 0
    features, order = np.empty((len(pairs), EDGE_FEATURES)), np.empty(len(pairs), np.int64)
    sides, merged = np.empty_like(pairs), np.empty(len(pairs), np.bool_)
    for edge, (a, b) in enumerate(pairs):
        _fill_features(edges[edge], regions[a], regions[b], features[edge])
        logits[edge] = _apart_logit(hidden, output, features[edge])
    while count < len(pairs) and logits.min() < np.inf:
        order[count] = weakest = logits.argmin()
        sides[count, 0] = a = owners[pairs[weakest, 0]]
        sides[count, 1] = b = owners[pairs[weakest, 1]]
        merged[count], logits[weakest], count = logits[weakest] < 0, np.inf, count + 1
        if not merged[count - 1]:
            continue
        _add(regions[a], regions[b])
        for patch in range(len(owners)):
            owners[patch] = a if owners[patch] == b else owners[patch]
        kept = np.full(len(regions), -1)  # one edge to each neighbor
        for edge in range(len(pairs)):
            m, n = owners[pairs[edge, 0]], owners[pairs[edge, 1]]
            if logits[edge] < np.inf and (m == a or n == a):
                other, logits[edge] = m + n - a, np.inf
                if kept[other] < 0:
                    kept[other] = edge
                else:
                    _add(edges[kept[other]], edges[edge])
                own = kept[other]
                _fill_features(edges[own], regions[a], regions[other], features[own])
                logits[own] = _apart_logit(hidden, output, features[own])
    return owners, sides[:count], features[order[:count]], merged[:count]


@inlined
def _apart_logit(hidden: Array, output: Array, features: Array) -> float:
    return max(perceptron_logit(hidden, output, features), features[BORDER] - SURE_BORDER_LOGIT)


@inlined
def _add(sums: Array, more: Array) -> None:
    for k in range(len(sums)):
        sums[k] += more[k]


@inlined
def _fill_features(edge: Array, one: Array, other: Array, features: Array) -> None:
    """Describe an edge, the smaller and the larger of its regions, and how those differ."""
    a, b = (one, other) if one[PIXELS] < other[PIXELS] else (other, one)
    features[0], contrast = np.log(edge[LENGTH]), 0.0
    for k in range(1, DROP):
        features[k] = edge[k] / edge[LENGTH]
    for first, own in ((DROP, a), (DROP + 7, b)):
        n = own[PIXELS]
        spread = np.sqrt(
            max(own[SQUARED_GRAY] / n - ((own[RED] + own[GREEN] + own[BLUE]) / n) ** 2, 0)
        )
        sizes, shares = (np.log(n), np.log(1 + own[INNER])), (own[CLEAR] / n, own[INNER] / n)
        for k, value in enumerate((*sizes, own[LOOSE] / n, own[HOLES] / n, spread, *shares)):
            features[first + k] = value
    for k in (RED, GREEN, BLUE):
        contrast = max(contrast, abs(a[k] / a[PIXELS] - b[k] / b[PIXELS]))
    rise = abs(a[HEIGHT] / a[PIXELS] - b[HEIGHT] / b[PIXELS])
    features[-6], features[-5] = vector_spread(a), vector_spread(b)
    features[-4] = vector_distance(a, b)
    features[-3], features[-2] = np.sqrt(contrast), squashed(np.float32(rise), 0.02)
    features[-1] = np.log(a[AREA] / a[PIXELS])
