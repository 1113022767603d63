"""The quality model in torch and as its export, and the calibration of scores."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit

from grasp_perception import GraspError, GraspPipeline
from grasp_perception.cli.main import main
from grasp_perception.detectors.loading import SHIPPED_WEIGHTS_DIR
from grasp_perception.detectors.weights import (
    ScoreCalibration,
    Weights,
    read_weights,
    write_weights,
)
from grasp_perception.gripper import PANDA
from grasp_perception.tools.hand import quality
from grasp_perception.tools.hand.features import FEATURES, INPUT_ORDER, hand_grids
from grasp_perception.tools.hand.prediction import CORRECTION_UNITS, VARIANTS
from grasp_perception.tools.hand.quality import (
    INPUTS,
    QUALITY_FORMAT,
    SHIPPED_QUALITY_MODEL,
    QualityModel,
)
from grasp_perception.tools.hand.quality_network import QualityNetwork
from grasp_perception.tools.hand.recalibration import recalibrated
from grasp_perception.training.quality.curve import fit_score_calibration
from grasp_perception.training.quality.export import export
from grasp_perception.training.quality.recalibration import recalibrate
from grasp_perception.training.quality.samples import Samples
from grasp_perception.utils.arrays import logit


def test_the_shipped_export_agrees_with_the_float_network_beside_it(small_frame, monkeypatch):
    weights = read_weights(SHIPPED_QUALITY_MODEL, QUALITY_FORMAT)
    calls, compute = [], quality.grasp_features
    monkeypatch.setattr(
        quality, "grasp_features", lambda *x: calls.append(compute(*x)) or compute(*x)
    )
    GraspPipeline().detect(small_frame)
    features = np.vstack(calls)
    prediction = QualityModel(weights)(features)
    outputs = QualityNetwork.of(weights.tensors).eval().run(features[:, INPUT_ORDER])
    outputs = recalibrated(outputs, features, weights.tensors["recalibration"])
    assert np.abs(np.column_stack(prediction[:4]) - expit(outputs[:, :-3])).mean() < 0.01
    assert np.abs(prediction.correction / CORRECTION_UNITS - outputs[:, -3:]).mean() < 0.1


def test_recalibration_learns_that_a_hidden_palm_collides():
    torch.manual_seed(0)
    network, hidden = QualityNetwork(), np.arange(4000) % 2 == 0
    features = np.full((len(hidden), FEATURES), 128, np.uint8)
    palm = hand_grids(PANDA)[0].shape[1] * 3 // 2
    features[hidden, palm : palm + 200] = 28
    labels = np.outer(~hidden, np.full(3 * len(VARIANTS) + 1, 255)).astype(np.uint8)
    weights = Weights("quality", {}, INPUTS, {}, {quality.EXPORT: export(network, features[:8])})
    fitted = recalibrate(weights, Samples(features, labels, np.zeros((len(hidden), 3))))
    behind, clear = QualityModel(fitted)(features[:2]).free.mean(axis=1)
    assert behind < 0.35 and clear > 0.65


def test_a_fitted_calibration_recovers_the_true_chances():
    random, truth = np.random.default_rng(0), ScoreCalibration.logistic(0.5, 1.2)
    scores, detector = expit(random.normal(0, 3, (2, 3000)))
    chances = truth.probability(detector, logit(scores))
    fitted = fit_score_calibration(scores, random.random(3000) < chances)
    assert np.abs(fitted.probability(detector, logit(scores)) - chances).mean() < 0.02


@pytest.mark.parametrize("lifted", [np.ones(40), np.zeros(40), np.arange(40) < 20])
def test_a_calibration_keeps_the_ranking_whatever_the_picks_did(lifted):
    scores = np.linspace(0.1, 0.95, 40)
    chances = fit_score_calibration(scores, lifted).probability(scores, logit(scores))
    assert (np.diff(chances) > 0).all()
    assert chances.mean() == pytest.approx(lifted.mean(), abs=0.15)


def test_weights_say_when_they_have_no_calibration_and_calibrate_adds_one(tmp_path, caplog):
    shipped = read_weights(SHIPPED_WEIGHTS_DIR / "resnet.safetensors")
    path = tmp_path / "mine.safetensors"
    assert GraspPipeline().calibrated
    assert not caplog.text
    write_weights(path, replace(shipped, calibration={}))
    assert not GraspPipeline(weights=path).calibrated
    assert "mine.safetensors has no calibration" in caplog.text

    assert main(["calibrate", str(path), "--output", str(path), "--scenes=10", "--workers=1"]) == 0
    assert caplog.text.count("has no calibration") == 1  # `calibrate` does not advise itself
    assert GraspPipeline(weights=path).calibrated
    kept = read_weights(path).tensors
    assert all(np.array_equal(kept[name], tensor) for name, tensor in shipped.tensors.items())


def test_a_damaged_calibration_is_named(tmp_path):
    shipped = read_weights(SHIPPED_WEIGHTS_DIR / "resnet.safetensors")
    write_weights(tmp_path / "bad", replace(shipped, calibration={"curve": {"hold_gain": "x"}}))
    with pytest.raises(GraspError, match="bad: calibration: hold_gain"):
        GraspPipeline(weights=tmp_path / "bad")
