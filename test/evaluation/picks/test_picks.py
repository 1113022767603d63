import json
from dataclasses import replace

import pytest
from PIL import Image

from grasp_perception.cli.main import main
from grasp_perception.evaluation.picks.attempts import PickAttempt, SceneResult
from grasp_perception.evaluation.picks.report import (
    confident_collisions,
    reliability_curve,
    summarize_suite,
)
from grasp_perception.evaluation.picks.suites import (
    CAMERAS,
    DEFAULT_CAMERA_SETUP,
    PickBenchmark,
)
from grasp_perception.gripper import PANDA
from grasp_perception.settings import Settings
from grasp_perception.simulation.physics.held_out import HELD_OUT_FAMILIES, HELD_OUT_UPRIGHT
from grasp_perception.simulation.shapes import TRAINING_FAMILIES, UPRIGHT


def run(capsys, *arguments):
    assert main(["picks", *map(str, arguments), "--json", "--workers", "1"]) == 0
    return {row["name"]: row for row in json.loads(capsys.readouterr().out)["rows"]}


def test_the_shipped_detector_lifts_things_and_leaves_empty_scenes_alone(capsys, tmp_path):
    rows = run(capsys, "single", "pile", "empty", "--trials", 2, "--plot", tmp_path / "plot.png")
    assert [rows[name]["count"] for name in ("single", "empty")] == [2, 2]
    assert run(capsys, "pile", "--first", "--trials", 10)["pile"]["count"] >= 9
    assert rows["pile, cleared"]["rate"] >= 0.8
    assert Image.open(tmp_path / "plot.png").format == "PNG"


def test_each_effort_is_timed_on_the_same_frames(capsys, tmp_path):
    rows = run(capsys, "efforts", "--trials", 2, "--plot", tmp_path / "plot.png")
    for name in (f"effort {each}" for each in (0.25, 0.5, 1, 2, 4)):
        assert rows[name]["of"] == 2 and 0 < rows[name]["seconds"][0] < 60
        assert rows[f"{name}, objects"]["count"] >= 2
    assert Image.open(tmp_path / "plot.png").format == "PNG"


def test_the_baseline_lifts_a_single_object(capsys):
    assert run(capsys, "single", "--trials", 3, "--baseline")["single"]["count"] >= 1


def test_no_answer_is_a_failure_with_its_cause(capsys, tmp_path):
    flags = "--workspace", 5, 5, 5, 6, 6, 6, "--plot", tmp_path / "plot.png"
    row = run(capsys, "single", "--trials", 1, *flags)["single"]
    assert not (tmp_path / "plot.png").exists()
    assert row["count"] == 0
    assert [cause.split(":")[0] for cause in row["failures"]] == ["no_answer"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--gripper", "none"], "needs a hand"),
        (["--trials", "0"], "--trials is 0"),
        (["--seed", "-1"], "--seed is -1"),
        (["efforts", "--effort", "2"], "runs alone"),
        (["--baseline", "--max-width", "0.1", "--self-mask", "a.png"], "Leave out --self-mask."),
        (["--baseline", "--plot", "a.png"], "needs scored picks"),
        (["empty", "--plot", "a.png"], "needs scored picks"),
        (["--plot", "a.pdf"], "End the name with .png"),
        (["--animation", "a.mp4"], "End the name with .gif"),
    ],
)
def test_bad_arguments_are_refused_with_their_cause(capsys, arguments, cause):
    assert main(["picks", *arguments]) == 2
    assert cause in capsys.readouterr().err


def test_first_attempts_and_the_suites_with_other_layouts_give_their_rows(capsys):
    rows = run(capsys, "pile", "packed", "shelf", "tilted", "--first", "--trials", 1)
    assert list(rows) == ["pile", "packed", "shelf", "tilted, 60°", "tilted, 90°"]
    assert all(row["of"] == 1 for row in rows.values())


def test_the_faults_suite_reports_collisions_and_calibration(capsys):
    assert main(["picks", "faults", "--trials", "2", "--json", "--workers", "1"]) == 0
    report = json.loads(capsys.readouterr().out)
    (row,) = report["rows"]
    assert 0 < report["collisions"]["of"] <= row["of"] == report["calibration"]["faults"]["picks"]


@pytest.mark.parametrize(
    ("suite", "names"),
    [
        ("chosen", ["chosen by mask", "chosen by pixel"]),
        ("objects", ["own grasp"]),
        ("fixtures", ["arms and fixtures"]),
        ("views", ["from above", "depth alone", "two views at 60°"]),
    ],
)
def test_the_suites_of_objects_and_views_give_their_rows(capsys, suite, names):
    rows = run(capsys, suite, "--trials", 1)
    assert list(rows) == names
    assert all(row["count"] + sum(row["failures"].values()) == row["of"] for row in rows.values())
    assert 2 * sum(row["count"] for row in rows.values()) > sum(row["of"] for row in rows.values())


def test_each_camera_row_is_a_different_setup():
    setups = {replace(DEFAULT_CAMERA_SETUP, **change) for change in CAMERAS.values()}
    assert len(setups) == len(CAMERAS)


@pytest.mark.parametrize("layout", ["packed", "shelf"])
@pytest.mark.parametrize(
    ("families", "upright"), [(HELD_OUT_FAMILIES, HELD_OUT_UPRIGHT), (TRAINING_FAMILIES, UPRIGHT)]
)
def test_upright_scenes_are_whole_and_held_out_only_if_the_benchmark_is(layout, families, upright):
    world, _ = PickBenchmark(Settings(), PANDA, families).make_scene(layout, 3, 0)
    assert len(world.objects) == 3
    assert world.all_upright()
    assert set(world.families.values()) <= {family.__name__ for family in upright}


def test_collisions_are_counted_among_confident_grasps_only():
    picks = ("collision", 0.5), ("collision", 0.49), ("slipped", 0.7), ("no_answer: flat", None)
    collisions = confident_collisions([PickAttempt("", *pick) for pick in picks])
    assert (collisions["count"], collisions["of"]) == (1, 2)
    assert confident_collisions([]) == {}


def test_rates_and_intervals():
    won, lost = PickAttempt("pile", "lifted", 0.9), PickAttempt("pile", "slipped", 0.9)
    first, cleared = summarize_suite(
        "pile", [SceneResult([won], 2)] * 8 + [SceneResult([lost], 2)] * 2
    )
    assert (first["rate"], first["failures"]) == (0.8, {"slipped": 2})
    assert first["interval"] == pytest.approx([0.490, 0.943], abs=1e-3)  # Wilson's
    assert cleared["interval"][0] < cleared["rate"] == 0.4 < cleared["interval"][1]
    _, alone = summarize_suite("pile", [SceneResult([won] * 8, 8)])
    assert alone["interval"] == pytest.approx([0.676, 1], abs=1e-3)


def test_calibration_error_weighs_each_bin_by_its_picks():
    sure = [PickAttempt("", "lifted", 1.0)] * 5 + [PickAttempt("", "slipped", 1.0)]
    unsure = [PickAttempt("", "lifted", 0.25), PickAttempt("", "collision", 0.25)]
    curve = reliability_curve([*sure, *unsure, PickAttempt("", "no_answer: flat", None)])
    assert curve["error"] == pytest.approx(6 / 8 * 1 / 6 + 2 / 8 * 0.25)
