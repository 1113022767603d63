"""The rasterizer against geometry, and what the random scenes promise."""

import numpy as np
import pytest
import torch
from raycast import QVGA, Raycaster

from grasp_perception.simulation.quick.cameras import capture
from grasp_perception.simulation.quick.layouts import Arrangement, Item, Shape
from grasp_perception.simulation.quick.mesh import SLOTS, cuboid
from grasp_perception.simulation.quick.raster import Body, render
from grasp_perception.simulation.quick.stage import Stage, Stock
from grasp_perception.simulation.quick.truth import estimate_weights, stage_triangles
from grasp_perception.simulation.surface import sample_triangles
from grasp_perception.training.segmenter.objective import pixel_targets
from grasp_perception.training.segmenter.samples import CLEAR, DECOY, IGNORED, endless_samples

WHITE, PLAIN = np.full((1, 2, 2, 3), 255, np.uint8), np.tile((0, 1, 1, 1, 0.0), (len(SLOTS), 1))
TABLE = Body(cuboid((9, 9, 1), (0, 0, -0.5)), PLAIN)


def test_a_table_that_runs_behind_the_camera_is_exact_and_has_no_cracks():
    raycaster = Raycaster(0.5, 50, QVGA)
    seen = render([TABLE], WHITE, QVGA, raycaster.pose, np.array([0, 0, 1.0]))
    assert 1 / seen.inverse_depth == pytest.approx(raycaster.trace()[0], abs=1e-5)


def test_a_shadow_falls_away_from_the_lamp():
    raycaster, post = Raycaster(0.8, 0, QVGA), cuboid((0.04, 0.04, 0.1), (0, 0, 0.05))
    bodies = [TABLE, Body(post, PLAIN, loose=True)]
    seen = render(bodies, WHITE, QVGA, raycaster.pose, np.array([1, 0, 1.0]))
    lit = [seen.lit[raycaster.pixel((x, 0, 0))[::-1]] for x in (-0.15, -0.07, 0.07)]
    assert lit == [1, 0, 1]


@pytest.mark.parametrize("seed", range(5))
def test_objects_that_stand_are_on_the_ground_and_a_stacked_one_is_on_top(seed):
    random = np.random.default_rng(seed)
    shape = Shape.of(cuboid((0.06, 0.06, 0.06)), random)
    things, item = (
        Arrangement(random, np.array([0.2, 0.2, 0.4])),
        Item(shape, Body(shape.mesh, PLAIN)),
    )
    for _ in range(5):
        things.stand(item)
    centers = np.array(things.centers)
    assert centers[:, 2] == pytest.approx(0.03, abs=0.002)
    distances = np.linalg.norm(centers[:, None] - centers, axis=2)
    assert np.sort(distances, axis=1)[:, 1].min() > 0.052  # a cell of the map may overlap
    things.stack(item)
    assert 0.05 < things.centers[-1][2] < 0.1


def test_depth_often_reads_the_table_through_glass():
    raycaster, random = Raycaster(0.6, 0, QVGA), np.random.default_rng(0)
    glass = Body(cuboid((0.1, 0.1, 0.1), (0, 0, 0.05)), PLAIN, loose=True, clear=tuple(SLOTS))
    frames = [capture(Stage([TABLE, glass], QVGA, raycaster.pose, WHITE), random) for _ in range(9)]
    assert all(each.clear[120, 160] and each.objects[120, 160] for each in frames)
    assert np.mean([each.depth[110:130, 150:170] > 0.58 for each in frames]) > 0.25


def test_scenes_have_objects_decoys_and_glass_and_follow_their_seed():
    (inputs, labels), again = (next(endless_samples(np.random.default_rng(0))) for _ in range(2))
    assert np.array_equal(inputs, again[0]) and np.array_equal(labels, again[1])
    labels = labels[labels != IGNORED]
    assert 0.05 < np.mean((labels > 0) & (labels != DECOY)) < 0.5
    assert (labels == DECOY).any() and (labels > CLEAR).any()


def test_the_camera_stays_above_the_surface():
    stock = Stock(np.random.default_rng(1))
    assert min(next(stock.stages(256, 192)).pose[2, 3] for _ in range(30)) > 0


def test_a_border_lies_only_between_two_objects():
    labels = np.array([[DECOY, 1, 1, 1, 2 + CLEAR, 2, 2, 0, 0]], np.uint8)
    loose, border, clear = pixel_targets(torch.from_numpy(labels)[None])[0][0, :, 0].numpy()
    assert [np.flatnonzero(each).tolist() for each in (loose, border, clear)] == [
        [1, 2, 3, 4, 5, 6],
        [3, 4],
        [4],
    ]


def test_a_box_loads_the_one_under_it_and_not_the_one_beside_it():
    centers = np.array([(0, 0, 0.05), (0, 0, 0.15), (0.115, 0, 0.05)])
    boxes = [Body(cuboid((0.1, 0.1, 0.1), each), PLAIN, loose=True) for each in centers]
    stage, bounds = Stage([TABLE, *boxes], QVGA, np.eye(4), WHITE), np.outer((-1, 1), [0.3] * 3)
    surface = sample_triangles(*stage_triangles(stage), bounds, np.random.default_rng(0))
    found, _, loads = estimate_weights(surface)
    own = stage.numbers[1:4]
    assert np.abs(found[own] - centers).max() < 0.002
    assert loads[own[0]] > 0.1 and not loads[own[1:]].any()
