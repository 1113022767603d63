"""The region adjacency graph and its merging, against sums that are taken directly."""

from dataclasses import replace

import numpy as np
import pytest
from perceived import perceive
from raycast import QVGA, Box, Raycaster

from grasp_perception.planning.checks import MIN_SURENESS
from grasp_perception.scene import regions as sums
from grasp_perception.scene.choice import choose
from grasp_perception.scene.merging import EDGE_FEATURES, merge_patches
from grasp_perception.scene.perceptron import Perceptron, perceptron_logit
from grasp_perception.scene.regions import PixelMaps, RegionGraph

FOCAL = 100


@pytest.fixture
def images():
    random = np.random.default_rng(0)
    loose, border, clear, heights = random.normal(size=(4, 20, 30)).astype("f4")
    depth, rays = random.uniform(0.5, 1, (20, 30)).astype("f4"), np.ones((3, 20, 30), "f4")
    color = random.integers(256, size=(20, 30, 3), dtype=np.uint8)
    seen, embedding = (depth, heights, 0 * depth, loose > 1), random.normal(size=(10, 15, 8))
    return PixelMaps(loose, border, clear, *seen, color, rays, embedding.astype("f4"))


@pytest.fixture
def labels():
    """Three patches in a row that reach the image's top, and one apart."""
    labels = np.zeros((20, 30), np.int32)
    labels[:8, 2:8], labels[:8, 8:14], labels[:6, 14:20], labels[12:16, 5:10] = 1, 2, 3, 4
    return labels


def graph_of(labels, images):
    return RegionGraph.of(labels, np.flatnonzero(labels), images, FOCAL)


def test_a_graph_holds_each_regions_sums_and_the_lengths_of_its_edges(labels, images):
    graph = graph_of(labels, images)
    for column, image in (
        (sums.PIXELS, labels > 0),
        (sums.AREA, (images.depth / FOCAL) ** 2),
        (sums.LOOSE, images.loose),
        (sums.GREEN, images.color[..., 1] / 255),
        (sums.SQUARED_HEIGHT, images.heights**2),
        (sums.ISLAND, images.islands),
    ):
        expected = [image[labels == label].sum() for label in range(1, 5)]
        assert graph.regions[1:, column] == pytest.approx(expected, rel=1e-4)
    lengths = dict(zip(map(tuple, graph.pairs), graph.edges[:, sums.LENGTH], strict=True))
    assert lengths == {(2, 1): 8, (3, 2): 6}
    assert graph.outlines[1:, sums.LENGTH].tolist() == [14, 8, 12, 18]
    assert graph.outlines[1:, -1].tolist() == [6, 6, 6, 0]
    assert graph.bordering(np.arange(5) == 2)[1:] == pytest.approx([8 / 22, 0, 6 / 18, 0])
    assert graph.components().tolist() == [0, 1, 1, 1, 4]


def test_regions_are_compared_by_the_mean_and_the_spread_of_their_vectors(labels, images):
    images.border[:] = -5  # every pixel then counts the same
    regions, vectors = graph_of(labels, images).regions, images.embedding.repeat(2, 0).repeat(2, 1)
    one, other = vectors[labels == 1], vectors[labels == 4]
    distance = np.linalg.norm(one.mean(axis=0) - other.mean(axis=0))
    assert sums.vector_distance(regions[1], regions[4]) == pytest.approx(distance, rel=1e-4)
    assert sums.vector_spread(regions[1]) == pytest.approx(one.var(axis=0).sum() ** 0.5, rel=1e-4)


def test_merging_a_graph_gives_the_graph_of_the_merged_labels(labels, images):
    owners = np.array([0, 1, 1, 2, 3], np.int32)
    merged, direct = graph_of(labels, images).merged(owners), graph_of(owners[labels], images)
    for ours, theirs in zip(merged, direct, strict=True):
        assert ours == pytest.approx(theirs)


@pytest.mark.parametrize(
    ("logit", "border", "owners"),
    [(-1, -5, [0, 1, 1, 1, 2]), (1, -5, [0, 1, 2, 3, 4]), (-1, 3, [0, 1, 1, 2, 3])],
)
def test_patches_merge_as_the_perceptron_says_but_never_across_a_sure_border(
    labels, images, logit, border, owners
):
    images.border[:], images.border[:, 13:15] = -5, border
    apart = Perceptron(np.zeros((1, EDGE_FEATURES + 1)), np.zeros(2)).shifted(logit)
    assert merge_patches(graph_of(labels, images), apart).owners.tolist() == owners


def test_a_perceptron_gives_the_same_logit_in_a_kernel():
    random = np.random.default_rng(0)
    perceptron, features = Perceptron(random.normal(size=(5, 4)), random.normal(size=6)), np.eye(3)
    assert perceptron(features) == pytest.approx(
        [perceptron_logit(*perceptron, x) for x in features]
    )


@pytest.mark.parametrize(
    ("merge_logit", "distance", "taken"), [(-6, 2, True), (-1, 2, False), (-6, 4, False)]
)
def test_a_click_takes_no_part_that_is_unlike_it_or_beyond_a_doubtful_merge(
    merge_logit, distance, taken
):
    scene = perceive(Raycaster(0.6, 0, QVGA).frame(Box((0.16, 0.04, 0.04), yaw=0)))
    border, embedding = np.full_like(scene.logits.border, -12), 0 * scene.logits.embedding
    border[:, 159:162] = -2.8  # just enough to cut the watershed
    embedding[:, 80:, 0] = distance
    apart = Perceptron(np.zeros((1, EDGE_FEATURES + 1)), np.zeros(2)).shifted(merge_logit)
    logits = scene.logits._replace(border=border, embedding=embedding)
    scene = replace(scene, logits=logits, grouping=scene.grouping._replace(apart=apart))
    sureness = choose(scene, (140, 120)).sureness
    assert sureness[120, 145] > 0.99
    assert (sureness[120, 175] > MIN_SURENESS) == taken
