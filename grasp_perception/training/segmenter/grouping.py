"""Fits the two perceptrons that group a trained segmenter's pixels into objects."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch.nn.functional import binary_cross_entropy_with_logits
from tqdm import tqdm

from ...detectors.segmenter import Segmenter
from ...errors import GraspError
from ...frame import Frame
from ...scene.grouping import MERGE_LOGIT, MIN_PIXELS, Grouping, find_patches
from ...scene.merging import EDGE_FEATURES, merge_patches
from ...scene.objectness import OBJECT_FEATURES, SMALL_AREA_M2, frame_features, object_features
from ...scene.perceptron import Perceptron
from ...scene.regions import AREA, BORDER, HEIGHT, PIXELS, RegionGraph, X, Z
from ...scene.scene import build_scene
from ...scene.support import MAX_GRASP_OVERHANG_M, SupportPlane
from ...simulation.quick.cameras import capture
from ...simulation.quick.stage import endless_stages
from ...utils.arrays import Array
from ..scenes import random_frame, random_views
from .samples import recolored

HIDDEN, STEPS, BATCH_SIZE, LEARNING_RATE, WEIGHT_DECAY = 32, 2500, 2048, 0.01, 2e-4
QUICK_SIZE, QUICK_VIEWS, SETTLED_VIEWS = (320, 240), 1, 3  # at most, for each scene of MuJoCo
MIN_EDGE_PIXELS, MAX_EDGE_PIXELS = 8, 1000  # of the smaller side: that count, and that add weight
USUAL_CUT_PIXELS, MAX_CUT_COST = 120, 4
HARM, MAX_LOW_HEIGHT_M = 3, 0.04  # the weight of missing a slight thing, or of a false large one
OFF_SUPPORT_WEIGHT = 0.25  # such a region is not listed anyway

# With these, the mean border decides a merge, and every region is an object.
_SIGNS = np.array([1.0, -1])
UNTRAINED = Grouping(
    Perceptron(np.outer(_SIGNS, np.eye(EDGE_FEATURES + 1)[BORDER]), np.r_[_SIGNS, 0]),
    Perceptron(np.zeros((1, OBJECT_FEATURES + 1)), np.array([0.0, 10])),
)


class LabeledPatches(NamedTuple):
    """The K patches of one frame, with the truth about them."""

    graph: RegionGraph
    support: SupportPlane
    frame: Array  # from `frame_features`
    overlaps: Array  # (K + 1, bodies): the pixels that show each body. The first is no object.
    on_objects: Array  # (K + 1,): the pixels that show an object, or lie beside one


def make_examples(segmenter: Segmenter, count: int) -> list[LabeledPatches]:
    """Return the patches of so many new frames, of quick and of settled scenes."""
    examples = filter(
        None, (_example(segmenter, *each) for each in _frames(np.random.default_rng(1)))
    )
    return list(tqdm(islice(examples, count), "grouping", count, leave=False))


def fit_grouping(examples: Sequence[LabeledPatches]) -> Grouping:
    """Return the perceptrons. That for merges also learns from its own first decisions."""
    apart = UNTRAINED.apart
    for _ in range(2):
        apart = _fit([_edge_samples(each, apart) for each in examples]) or apart
    objectness = _fit([_object_samples(each, apart) for each in examples])
    return Grouping(apart, objectness or UNTRAINED.objectness)


def _frames(random: Generator) -> Iterator[tuple[Frame, Array]]:
    """Yield frames, and which object each pixel (H, W) shows."""
    stages = endless_stages(random, *QUICK_SIZE)
    while True:
        with suppress(GraspError):  # a camera may see little but the far floor, or its own hand
            for view in islice(random_views(random), SETTLED_VIEWS):
                yield random_frame(view, random), view.image.bodies
            for stage in islice(stages, QUICK_VIEWS):
                color, depth, objects, *_ = capture(stage, random)
                yield Frame(recolored(color, random), depth, stage.camera.matrix), objects


def _example(segmenter: Segmenter, frame: Frame, truth: Array) -> LabeledPatches | None:
    if (scene := build_scene(frame, segmenter)) is None:
        return None
    view, support = scene.visibility, scene.cloud.support
    labels, pixels, graph = find_patches(view, scene.logits, support)
    truth = view.from_frame(truth.astype(np.uint8))
    patches, count = labels.take(pixels), len(graph.regions)
    overlaps = np.zeros((count, int(truth.max()) + 1), np.int32)
    np.add.at(overlaps, (patches, truth.take(pixels)), 1)
    near = np.bincount(patches, cv2.dilate(truth, np.ones((3, 3))).take(pixels) > 0, count)
    return LabeledPatches(graph, support, frame_features(view, scene.logits.loose), overlaps, near)


def _edge_samples(example: LabeledPatches, apart: Perceptron) -> tuple[Array, Array, Array]:
    """Return the features of each decision, whether it was between two objects, and its weight."""
    merges, overlaps = merge_patches(example.graph, apart), example.overlaps.copy()
    targets, sizes = np.zeros((2, len(merges.pairs)))
    for index, ((a, b), merged) in enumerate(zip(merges.pairs, merges.merged, strict=True)):
        one, other = overlaps[a].argmax(), overlaps[b].argmax()
        targets[index] = one != other
        sizes[index] = min(overlaps[a, one], overlaps[b, other]) if one and other else 0
        overlaps[a] += merged * overlaps[b]
    kept = sizes > MIN_EDGE_PIXELS
    # Real things have more print and more parts than simulated ones, so a large cut costs more.
    costs = np.where(targets, 1, np.sqrt((sizes / USUAL_CUT_PIXELS).clip(0.5, MAX_CUT_COST**2)))
    weights = costs * np.sqrt(sizes.clip(max=MAX_EDGE_PIXELS))
    return merges.features[kept], targets[kept], weights[kept]


def _object_samples(example: LabeledPatches, apart: Perceptron) -> tuple[Array, Array, Array]:
    """Return the features of each region, whether it is on objects, and its weight."""
    owners = merge_patches(example.graph, apart.shifted(MERGE_LOGIT)).owners
    support = example.support
    graph = example.graph.merged(owners)
    sizes = graph.regions[1:, PIXELS]
    centers, kept = graph.regions[1:, X : Z + 1] / sizes[:, None], sizes >= MIN_PIXELS
    off = support.observed & np.isnan(support.heights_above_levels(centers, -MAX_GRASP_OVERHANG_M))
    # One mistake matters more in a frame that has few things.
    weights = np.where(off, OFF_SUPPORT_WEIGHT, 1) / np.sqrt(max(kept.sum(), 1))
    targets = np.bincount(owners, example.on_objects)[1:] > sizes / 2
    # What is missed is mostly small or low, and what is falsely grasped is mostly an arm.
    areas, heights = graph.regions[1:, [AREA, HEIGHT]].T
    slight = (areas < SMALL_AREA_M2) | (np.abs(heights / sizes) < MAX_LOW_HEIGHT_M)
    weights *= np.where(targets == slight, HARM, 1)
    return object_features(graph, support, example.frame)[kept], targets[kept], weights[kept]


def _fit(samples: Sequence[tuple[Array, Array, Array]]) -> Perceptron | None:
    """Return the perceptron for batches of features, targets and weights, if there are any."""
    features, targets, weights = map(np.concatenate, zip(*samples, strict=True))
    if not len(features):
        return None
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-6
    arrays = (features - mean) / deviation, targets[:, None], weights[:, None] / weights.mean()
    inputs, truth, shares = (torch.from_numpy(each).float() for each in arrays)
    torch.manual_seed(0)
    layers = torch.nn.Linear(len(mean), HIDDEN), torch.nn.ReLU(), torch.nn.Linear(HIDDEN, 1)
    network = torch.nn.Sequential(*layers)
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, STEPS)
    for _ in range(STEPS):
        rows = torch.randint(len(inputs), [min(BATCH_SIZE, len(inputs))])
        loss = binary_cross_entropy_with_logits(network(inputs[rows]), truth[rows], shares[rows])
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()
    hidden, bias, output, last = (each.detach().double().numpy() for each in network.parameters())
    hidden /= deviation
    return Perceptron(np.c_[hidden, bias - hidden @ mean], np.r_[output[0], last])
