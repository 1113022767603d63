"""Adapting the quality model to a log of picks."""

import json
import shutil
from dataclasses import asdict, replace

import numpy as np
import pytest
from raycast import Box
from scipy.special import expit

from grasp_perception import GraspError
from grasp_perception.cli.main import main
from grasp_perception.data.pick_log import Pick, PickLog
from grasp_perception.detectors.weights import QUALITY_FORMAT, read_weights, write_weights
from grasp_perception.geometry.transforms import quaternion_to_matrix
from grasp_perception.tools.hand.quality import SHIPPED_QUALITY_MODEL
from grasp_perception.training.quality.comparison import Comparison
from grasp_perception.training.quality.from_picks import CUES, LoggedPicks, fit_adaptation
from grasp_perception.utils.arrays import logit

CUBE = 0.04, 0.04, 0.04


def closes_sideways(grasp):
    """Return whether the fingers close along the image's rows rather than its columns."""
    u, v, _ = quaternion_to_matrix(grasp.orientation)[:, 1]
    return abs(u) > abs(v)


def train(log, output, *flags):
    return main(["train", "quality", f"--data={log}", f"--output={output}", "--workers=1", *flags])


def write_log(folder, tried, succeeds):
    for frame, grasp in tried:
        PickLog(folder).add(frame, Pick(**asdict(grasp), success=succeeds(grasp)))
    return folder


def edit_picks(log, change):
    for path in log.glob("*picks.json"):
        path.write_text(json.dumps([each | change(each) for each in json.loads(path.read_text())]))
    return log


def evidence(count, chance, seed=0):
    """Return picks with random cues, which the model scores 0.95. `chance` gives the truth."""
    random = np.random.default_rng(seed)
    cues = random.normal(size=(count, len(CUES)))
    truth = chance(dict(zip(CUES, cues.T, strict=True)))
    return LoggedPicks(
        cues, np.full(count, 0.8), np.full(count, 0.95), random.random(count) < truth
    )


def scores(fitted, picks):
    adaptation, curve = fitted
    return curve.probability(picks.score, logit(picks.adapted_quality(adaptation)))


@pytest.fixture(scope="module")
def tried(pipeline, small_raycaster):
    """Frames of a cube, each with its best grasp across either pair of faces."""
    frames = [small_raycaster.frame(Box(size=CUBE, yaw=yaw)) for yaw in np.linspace(-0.3, 0.3, 12)]
    return [
        (frame, next(grasp for grasp in grasps if closes_sideways(grasp) == sideways))
        for frame, grasps in zip(frames, map(pipeline.detect, frames), strict=True)
        for sideways in (False, True)
    ]


@pytest.mark.parametrize("sideways", [False, True])
def test_the_model_learns_which_grasps_fail_on_this_robot(
    tried, pipeline_with, small_raycaster, tmp_path, capsys, sideways
):
    log = write_log(tmp_path / "log", tried, lambda grasp: closes_sideways(grasp) == sideways)
    before = {path: path.read_bytes() for path in log.iterdir()}
    assert train(log, tmp_path / "mine.safetensors") == 0
    assert "24 picks, 12 failed" in capsys.readouterr().out
    assert before == {path: path.read_bytes() for path in log.iterdir()}
    adapted = pipeline_with(quality=tmp_path / "mine.safetensors")
    grasps = adapted.detect(small_raycaster.frame(Box(size=CUBE, yaw=0.1)))
    assert closes_sideways(grasps[0]) == sideways
    assert all(g.score < grasps[0].score - 0.1 for g in grasps if closes_sideways(g) != sideways)


def test_a_pick_counts_once_in_repeated_copied_and_overlapping_logs(tried, tmp_path, capsys):
    log, output = write_log(tmp_path / "log", tried, closes_sideways), tmp_path / "mine.safetensors"
    assert train(log, output) == 0
    alone, model = capsys.readouterr().out, read_weights(output, QUALITY_FORMAT).calibration
    copy = shutil.copytree(log, tmp_path / "copy")
    renamed = write_log(tmp_path / "renamed", tried[5:15], closes_sideways)
    edit_picks(renamed, lambda pick: {"orientation": (-np.round(pick["orientation"], 3)).tolist()})
    assert train(renamed, output, *(f"--data={each}" for each in (log, log, copy))) == 0
    assert capsys.readouterr().out == alone
    assert read_weights(output, QUALITY_FORMAT).calibration == model


def test_copies_of_a_frame_are_one_frame(tried, tmp_path, capsys):
    frame, grasp = tried[0]
    moved = [replace(grasp, position=(0.002 * step, 0, grasp.position[2])) for step in range(20)]
    log = write_log(tmp_path / "log", [(frame, each) for each in moved], bool)
    assert train(log, tmp_path / "mine.safetensors") == 2
    assert "on 1 frames" in capsys.readouterr().err


def w_first(pick):
    return {"orientation": np.roll(pick["orientation"], 1).tolist()}


def of_the_flange(pick):
    approach = quaternion_to_matrix(pick["orientation"])[:, 2]
    return {"position": (pick["position"] - 0.1034 * approach).tolist()}


@pytest.mark.parametrize("mistake", [w_first, of_the_flange])
def test_a_log_with_wrong_poses_is_refused_also_beside_a_good_one(tried, tmp_path, capsys, mistake):
    good = write_log(tmp_path / "good", tried[:16], bool)
    bad = edit_picks(write_log(tmp_path / "bad", tried[16:], bool), mistake)
    assert train(good, tmp_path / "mine.safetensors", f"--data={bad}") == 2
    errors = capsys.readouterr().err
    assert f"{bad}: " in errors and "w first" in errors and "flange" in errors
    assert not (tmp_path / "mine.safetensors").exists()


def test_a_start_that_may_know_the_log_gets_a_warning(tried, tmp_path, caplog):
    log, first = write_log(tmp_path / "log", tried, closes_sideways), tmp_path / "a.safetensors"
    assert train(log, first) == 0
    assert "has learned from a log" not in caplog.text
    train(log, tmp_path / "b.safetensors", f"--init={first}")
    assert "a.safetensors has learned from a log" in caplog.text


def test_nothing_is_written_if_it_is_no_better(tried, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(Comparison, "better", False)
    (output := tmp_path / "mine.safetensors").write_text("an earlier model")
    assert train(write_log(tmp_path / "log", tried, closes_sideways), output) == 1
    assert output.read_text() == "an earlier model"
    assert "no better" in caplog.text


@pytest.mark.parametrize(
    ("gain", "noise", "better"),
    [(0.1, 0.2, True), (0.015, 0.2, False), (0.001, 0, False), (-0.1, 0.2, False)],
)
def test_better_means_a_useful_gain_beyond_the_noise(gain, noise, better):
    losses = np.array([np.ones(100), 1 - gain + np.tile([-noise, noise], 50)])
    assert Comparison("", {"loss": losses}, np.arange(100)).better == better


def test_scores_become_the_robots_chances():
    def chance(cues):
        return expit(1 - 1.2 * cues["size"])

    fitted, new = fit_adaptation(evidence(400, chance)), evidence(1000, chance, seed=1)
    truth = chance(dict(zip(CUES, new.cues.T, strict=True)))
    assert np.abs(scores(fitted, new) - truth).mean() < 0.08


@pytest.mark.parametrize("chance", [0, 0.5, 1])
def test_a_few_dozen_picks_with_no_pattern_leave_good_grasps_above_bad_ones(chance):
    fitted, good = fit_adaptation(evidence(36, lambda _: chance)), evidence(200, lambda _: 1, 1)
    bad = good._replace(quality=good.quality / 8)
    assert scores(fitted, good).min() > scores(fitted, bad).max()
    assert np.median(scores(fitted, good)) > 0.1  # the earlier belief still counts


def test_mistakes_are_refused_and_the_log_is_left_alone(tried, folder, tmp_path, capsys):
    log, output = write_log(tmp_path / "log", tried[:2], bool), tmp_path / "mine.safetensors"
    in_base = write_log(tmp_path / "base", tried, bool)
    edit_picks(in_base, lambda _: {"position": [0.5, 0, 0.02]})
    for data, flags, cause in (
        (log, [], "holds 2 picks"),
        (log, 10 * [f"--data={log}"], "holds 2 picks"),
        (log, ["--scenes=20"], "not simulated"),
        (log, [f"--meshes={tmp_path}"], "holds frames"),
        (folder, [], "holds frames"),
        (in_base, [], "optical frame"),
    ):
        assert train(data, output, *flags) == 2
        assert cause in capsys.readouterr().err
    assert len(list(log.iterdir())) == 8
    assert not output.exists()


def test_an_unknown_cue_is_refused_by_name(pipeline_with, tmp_path):
    calibration = {"adaptation": {"bias": 0, "weights": {"smell": 1}}}
    model = replace(read_weights(SHIPPED_QUALITY_MODEL, QUALITY_FORMAT), calibration=calibration)
    write_weights(tmp_path / "mine", model, QUALITY_FORMAT)
    with pytest.raises(GraspError, match="mine: weights.smell"):
        pipeline_with(quality=tmp_path / "mine")
