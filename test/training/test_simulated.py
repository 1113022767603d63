"""`train quality` and `train segmenter` from end to end, on the fewest scenes that they take."""

import shutil
from itertools import islice

import numpy as np
import pytest

from grasp_perception import GraspPipeline
from grasp_perception.cli.main import main
from grasp_perception.detectors.segmenter import Segmenter
from grasp_perception.detectors.weights import QUALITY_FORMAT, read_weights
from grasp_perception.scene.scene import build_scene
from grasp_perception.tools.hand.quality import (
    SHIPPED_QUALITY_MODEL,
    QualityModel,
    load_quality_model,
)
from grasp_perception.training.quality import network as quality_network
from grasp_perception.training.quality import trainer as quality_trainer
from grasp_perception.training.quality.from_meshes import fit_samples
from grasp_perception.training.quality.samples import LABEL_SCALE, Samples, endless_samples
from grasp_perception.training.quality.trainer import Stage
from grasp_perception.training.scenes import MIN_SCENES
from grasp_perception.training.segmenter import grouping
from grasp_perception.training.segmenter import trainer as segmenter_trainer

STAGES = Stage(0.15, 1, 0.02), Stage(0.1, 1, 1e-4), Stage(0.2, 1, 1e-4)


def train(model, folder, output):
    arguments = "--data", folder, "--output", output, "--scenes", MIN_SCENES, "--workers", 1
    assert main(["train", model, *map(str, arguments)]) == 0


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """The folder of a short run of `train quality`, whose result is called `quality`.

    So few samples teach no grasp to calibrate on. The run therefore finds the shipped model as the
    result of its first stage, as if it had been interrupted there.
    """
    folder = tmp_path_factory.mktemp("work")
    (folder / "stage0").mkdir()
    shutil.copy(SHIPPED_QUALITY_MODEL, folder / f"stage0/model{MIN_SCENES}.safetensors")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quality_trainer, "STAGES", STAGES)
        train("quality", folder, folder / "quality")
    return folder


@pytest.fixture(scope="module")
def samples():
    """The samples of ten scenes, from searches that their labels lead."""
    chunks = islice(endless_samples(None, np.random.default_rng(0)), 2)
    return Samples(*map(np.concatenate, zip(*chunks, strict=True)))


def chances_and_truth(model, samples):
    """Return the chance that each variant holds, by the model, and whether it does."""
    prediction = model(samples.features)
    free, grip, _ = np.split(samples.labels[:, :-1] / LABEL_SCALE, 3, axis=1)
    return prediction.free * prediction.grip, free * grip > 0.5


def test_a_trained_quality_model_has_its_record_and_finds_grasps(work, small_frame):
    trained = read_weights(work / "quality", QUALITY_FORMAT)
    assert [stage["scenes"] for stage in trained.training["stages"][-2:]] == [1, 2]
    assert trained.training["recalibration"]["samples"] > 100
    assert trained.calibration["picks"] >= 20
    grasps = GraspPipeline(quality=work / "quality").detect(small_frame)
    assert grasps[0].position == pytest.approx((0, 0, 0.68), abs=0.03)


def test_a_mistyped_log_is_not_silently_taken_for_a_work_folder(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(quality_trainer, "train_quality_model", lambda *_: None)
    train("quality", tmp_path / "pickz", tmp_path / "mine.safetensors")
    assert "pickz is no log of picks" in caplog.text


def test_the_shipped_model_rates_what_holds_above_what_does_not(samples):
    chances, holds = chances_and_truth(load_quality_model(None), samples)
    assert chances[holds].mean() > chances[~holds].mean() + 0.25


def test_a_quality_model_learns_its_samples_from_nothing(samples, monkeypatch):
    monkeypatch.setattr(quality_network, "BATCH_SIZE", 128)
    weights = fit_samples(samples, 4, 0.02, None, 10)
    chances, holds = chances_and_truth(QualityModel(weights), samples)
    assert chances[holds].mean() > 1.5 * chances[~holds].mean()  # they start out equal


def test_a_trained_segmenter_runs_and_a_second_run_resumes(work, small_frame, monkeypatch):
    monkeypatch.setattr(segmenter_trainer, "QUANTIZATION_SAMPLES", 4)
    monkeypatch.setattr(grouping, "STEPS", 20)
    second = work / "second.onnx"
    train("segmenter", work, work / "first.onnx")
    written = {path: path.stat().st_mtime_ns for path in work.rglob("*.*")}
    train("segmenter", work, second)
    assert written == {
        path: path.stat().st_mtime_ns for path in work.rglob("*.*") if path != second
    }
    instances = build_scene(small_frame, Segmenter(second.read_bytes())).instances
    assert instances.labels.shape == (120, 160)
    assert instances.labels.max() == instances.count
