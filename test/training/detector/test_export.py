"""ONNX exports, compared with the weights that they were made from."""

import subprocess
import sys
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch

from grasp_perception import GraspError, GraspPipeline, Rectangle, read_frames
from grasp_perception.cli.main import main
from grasp_perception.detectors.contract import ScoredRectangle
from grasp_perception.detectors.loading import SHIPPED_WEIGHTS_DIR, read_model
from grasp_perception.detectors.networks.grid_models import GridArchitecture
from grasp_perception.detectors.networks.inputs import GridPreprocessing
from grasp_perception.detectors.networks.torch_runner import TorchRunner
from grasp_perception.detectors.weights import Weights, read_weights, write_weights
from grasp_perception.simulation.scenes import demo_frame
from grasp_perception.training.detector.export import detections_agree

FLOAT, INT8 = SHIPPED_WEIGHTS_DIR / "resnet.safetensors", SHIPPED_WEIGHTS_DIR / "resnet.onnx"


def assert_same_grasps(weights, other, frames):
    pipelines = [GraspPipeline(weights=w, gripper="none", device="cpu") for w in (weights, other)]
    for frame in frames:
        found = (
            [ScoredRectangle(g.score, g.rectangle) for g in p.detect(frame)] for p in pipelines
        )
        assert detections_agree(*found)


def test_the_shipped_export_is_of_the_shipped_weights(box_frame):
    assert vars(read_model(INT8)[0]) == vars(replace(read_weights(FLOAT), tensors={}))
    assert_same_grasps(FLOAT, INT8, [box_frame, demo_frame()])


@pytest.mark.parametrize("name", ["primesense", "tabletop", "cornell-rgbd"])
def test_the_shipped_export_agrees_on_real_frames(shared, name):
    assert_same_grasps(FLOAT, INT8, islice(read_frames(shared / name), 3))


def test_a_users_export_has_their_weights_and_not_the_shipped_ones(box_frame, tmp_path):
    weights, mine, exported = read_weights(FLOAT), tmp_path / "mine", tmp_path / "mine.onnx"
    bias = weights.tensors["head.bias"].copy()
    bias[-12:] += np.log(3)  # of the jaw
    write_weights(mine, replace(weights, tensors={**weights.tensors, "head.bias": bias}))
    assert main(["export", str(mine), "--output", str(exported)]) == 0
    assert GraspPipeline(weights=exported).calibrated
    usual, *tripled = (
        GraspPipeline(weights=path, gripper="none").detect(box_frame)[0].rectangle.jaw
        for path in (None, mine, exported)
    )
    assert tripled == pytest.approx([3 * usual] * 2, rel=0.1)


def test_a_plain_export_of_a_grid_network_computes_the_same(tmp_path):
    architecture, exported = GridArchitecture(name="thesis_resnet"), tmp_path / "grid.onnx"
    sections = architecture.model_dump(), GridPreprocessing().model_dump()
    weights = Weights("grid", *sections, {}, architecture.build().state_arrays())
    write_weights(tmp_path / "grid", weights)
    assert main(["export", str(tmp_path / "grid"), "--output", str(exported), "--plain"]) == 0
    crops = np.random.default_rng(0).standard_normal((3, 224, 224, 7), np.float32)
    expected = TorchRunner(weights, torch.device("cpu"))(crops)
    assert read_model(exported)[1](crops) == pytest.approx(expected, abs=1e-4)


def test_detections_disagree_if_the_best_grasp_is_moved_or_lost():
    best, other = Rectangle(50, 50, 0, 20, 10), Rectangle(90, 50, 0, 20, 10)
    expected = [ScoredRectangle(0.9, best), ScoredRectangle(0.88, other)]
    assert detections_agree(expected, [ScoredRectangle(0.9, other), ScoredRectangle(0.88, best)])
    assert not detections_agree(expected, [ScoredRectangle(0.9, other)])
    assert not detections_agree(expected, [ScoredRectangle(0.9, replace(best, angle=0.4))])
    assert not detections_agree([], expected)


def test_the_error_names_a_bad_export_or_device(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(INT8.read_bytes()[:9999])
    with pytest.raises(GraspError, match="cut.onnx: not a whole ONNX"):
        GraspPipeline(weights=tmp_path / "cut.onnx")
    with pytest.raises(GraspError, match="runs on the CPU"):
        GraspPipeline(weights=INT8, device="cuda")
    with pytest.raises(GraspError, match="an export can only be run"):
        read_weights(INT8)


def test_detection_imports_no_more_of_scipy_than_numba_does():
    program = """
import sys, grasp_perception as g
from grasp_perception.detectors.loading import warm_up_frame
g.GraspPipeline(device="cpu").detect(warm_up_frame())
assert not {"scipy.spatial", "scipy.special", "scipy.ndimage"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_cpu_detection_imports_no_torch_and_obeys_the_thread_limit():
    program = """
import os, sys, cv2, threadpoolctl, grasp_perception as g
from grasp_perception.simulation.scenes import random_scene
frame, threads = random_scene(1)[0], len(os.listdir("/proc/self/task"))
assert g.GraspPipeline(device="cpu", threads=1).detect(frame)
assert "torch" not in sys.modules
assert len(os.listdir("/proc/self/task")) <= threads
assert {cv2.getNumThreads(), *(it["num_threads"] for it in threadpoolctl.threadpool_info())} == {1}
"""
    subprocess.run([sys.executable, "-c", program], check=True)
