"""The sparse detector's window grid, prefilter and search."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from raycast import Box, Raycaster

from grasp_perception import Frame, GraspError, GraspPipeline
from grasp_perception.detectors.loading import SHIPPED_WEIGHTS_DIR
from grasp_perception.detectors.sparse.coarse_features import compute_coarse_features
from grasp_perception.detectors.sparse.prefilter import (
    PREFILTER_FEATURES,
    Prefilter,
    prefilter_features,
)
from grasp_perception.detectors.sparse.windows import (
    WINDOW_SHAPES,
    nearest_shapes,
    neighboring_windows,
    windows_at,
)
from grasp_perception.detectors.weights import read_weights, write_weights
from grasp_perception.scene.views import View, whole_view


def test_the_window_grid_matches_the_thesis():
    assert len(np.unique(WINDOW_SHAPES, axis=0)) == 12 * 9 * 9
    assert np.degrees(np.unique(WINDOW_SHAPES[:, 0])) == pytest.approx(range(-90, 90, 15))
    assert set(WINDOW_SHAPES[:, 1]) == set(WINDOW_SHAPES[:, 2]) == set(range(10, 100, 10))
    assert nearest_shapes(windows_at(np.zeros((1, 2)))).tolist() == list(range(len(WINDOW_SHAPES)))


def test_neighbors_wrap_in_angle_and_stop_at_the_largest_side():
    found = neighboring_windows(np.array([[52, 32, -np.pi / 2, 90, 40]]))
    assert np.degrees(np.unique(found[:, 2])) == pytest.approx([-90, -75, 75])
    assert set(found[:, 3]) == {80, 90}
    assert set(found[:, 0]) == {42, 52, 62}


@pytest.mark.parametrize("feature", ["height", "hole", "color"])
def test_height_a_hole_or_color_alone_attracts_the_search_and_bare_table_does_not(feature):
    color, shape = np.full((300, 400, 3), 200, np.uint8), np.zeros((300, 400, 4), np.float32)
    patch = slice(140, 160), slice(180, 240)
    if feature == "color":
        color[patch] = 120
    else:
        shape[patch] = 0.02 if feature == "height" else np.nan
    places = compute_coarse_features(View(color, shape, np.eye(2, 3)), shape).centers
    assert [212, 152] in places.tolist()
    assert (np.abs(places - (210, 150)) < (45, 25)).all()


def test_the_prefilters_matrix_product_equals_scoring_each_window_alone(box_frame):
    view = whole_view(box_frame, 0.00165)
    coarse = compute_coarse_features(view, view.geometry)
    weights = np.random.default_rng(0).normal(size=PREFILTER_FEATURES + 1)
    alone = prefilter_features(coarse, windows_at(coarse.centers[:2])) @ weights[:-1] + weights[-1]
    shared = Prefilter(weights, torch.device("cpu")).scores(coarse)[:2].ravel()
    assert shared == pytest.approx(alone, abs=1e-3)


def test_the_prefilter_gives_the_same_scores_in_half_precision(box_frame, device):
    view = whole_view(box_frame, 0.00165)
    coarse = compute_coarse_features(view, view.geometry)
    weights = read_weights(SHIPPED_WEIGHTS_DIR / "sparse.safetensors").tensors["screen"]
    prefilter = Prefilter(weights, torch.device(device))
    prefilter._filters = prefilter._filters.half()
    exact = Prefilter(weights, torch.device("cpu")).scores(coarse)
    assert np.abs(prefilter.scores(coarse) - exact).max() < 0.01


def test_the_fast_search_finds_the_exhaustive_winner_with_its_exact_score():
    raycaster = Raycaster(0.87, 20)
    frame, label = raycaster.frame(Box()), raycaster.rectangle(Box())
    mask = np.zeros((480, 640), bool)
    mask[round(label.y) - 5 : round(label.y) + 5, round(label.x) - 10 : round(label.x) + 10] = True
    masked = Frame(frame.color, frame.depth, frame.camera, mask)
    fast, exhaustive = (
        GraspPipeline(detector="sparse", search=search, gripper="none").detect(masked)[0]
        for search in ("fast", "exhaustive")
    )
    assert fast.rectangle == exhaustive.rectangle
    assert fast.score == pytest.approx(exhaustive.score, abs=1e-4)


def test_a_color_only_frame_is_refused(box_frame):
    with pytest.raises(GraspError, match="mine has no depth.*resnet"):
        GraspPipeline(detector="sparse").detect(Frame(box_frame.color, name="mine"))


def test_tensors_that_do_not_fit_are_refused(tmp_path):
    weights = read_weights(SHIPPED_WEIGHTS_DIR / "sparse.safetensors")
    tensors = {**weights.tensors, "svm": weights.tensors["svm"][1:]}
    write_weights(tmp_path / "cut", replace(weights, tensors=tensors))
    with pytest.raises(GraspError, match="cut: .*do not fit"):
        GraspPipeline(weights=tmp_path / "cut")
