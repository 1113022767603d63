"""The commands, run as a user runs them."""

import json
import re
import subprocess
import sys

import cv2
import numpy as np
import pytest

from grasp_perception.cli.main import main
from grasp_perception.detectors.weights import read_weights


@pytest.fixture
def run(capsys):
    """A function that runs a command, and returns its status, stdout and stderr."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_the_module_prints_json_from_any_folder(folder):
    command = [sys.executable, "-m", "grasp_perception", "detect", ".", "--json"]
    answers = json_lines(subprocess.check_output(command, cwd=folder, text=True))
    assert [answer["frame"] for answer in answers] == list("abcdef")
    assert answers[0]["reason"] is None
    best = answers[0]["grasps"][0]
    assert list(best) == [
        "score",
        "rectangle",
        "position",
        "orientation",
        "width",
        "object_id",
        "tool",
    ]
    assert list(best["rectangle"]) == ["x", "y", "angle", "opening", "jaw"]
    assert best["position"][2] == pytest.approx(0.68, abs=0.02)


def test_single_files_give_the_same_grasps_as_their_folder(run, folder):
    files = "--color", folder / "ar.png", "--depth", folder / "ad.png"
    _, single, _ = run("detect", *files, "--camera", folder / "acamera.yaml", "--json")
    _, whole, _ = run("detect", folder, "--json")
    assert json_lines(single)[0]["grasps"] == json_lines(whole)[0]["grasps"]


def test_color_alone_has_null_poses(run, folder):
    _, out, _ = run("detect", "--color", folder / "ar.png", "--json")
    best = json.loads(out)["grasps"][0]
    assert [best["position"], best["orientation"], best["width"]] == [None] * 3


def test_detect_prints_a_table_and_writes_overlays(run, folder, tmp_path):
    status, out, _ = run("detect", folder, "--overlay", tmp_path / "new/pictures")
    assert status == 0
    assert out.startswith("a\nrank  score")
    overlay = cv2.imread(tmp_path / "new/pictures/foverlay.png")
    assert 0 < (overlay != cv2.imread(folder / "fr.png")).mean() < 0.3


def test_a_frame_with_no_grasp_gets_a_json_line_with_the_reason(run, folder, tmp_path):
    cv2.imwrite(tmp_path / "mask.png", np.zeros((120, 160), np.uint8))
    status, out, errors = run("detect", folder, "--mask", tmp_path / "mask.png", "--json")
    assert "the mask is empty" in errors
    assert all("the mask is empty" in answer["reason"] for answer in json_lines(out))
    assert (status, [answer["grasps"] for answer in json_lines(out)]) == (0, [[]] * 6)
    assert "the mask is empty" in run("detect", folder, "--mask", tmp_path / "mask.png")[1]


@pytest.mark.parametrize("detector", ["resnet", "sparse"])
def test_depth_with_only_holes_is_given_as_the_reason(run, folder, detector):
    cv2.imwrite(folder / "ad.png", np.zeros((120, 160), np.uint16))
    files = "--color", folder / "ar.png", "--depth", folder / "ad.png"
    _, out, _ = run("detect", *files, "--camera", folder / "acamera.yaml", "--detector", detector)
    assert "100% of it is holes" in out


def test_bad_frames_are_reported_and_the_rest_are_finished(run, folder):
    (folder / "ar.png").write_text("broken")
    (folder / "bcamera.yaml").unlink()
    cv2.imwrite(folder / "cd.png", np.ones((120, 160), np.uint16))
    cv2.imwrite(folder / "dd.png", np.full((120, 160), 200, np.uint8))
    status, out, errors = run("detect", folder, "--json")
    assert (status, [answer["frame"] for answer in json_lines(out)]) == (2, ["e", "f"])
    causes = "ar.png.*broken", "bd.png.*no calibration", "cd.png.*units", "dd.png.*16-bit"
    assert all(re.search(*pair) for pair in zip(causes, errors.splitlines(), strict=True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("detect", "either a frame folder"),
        ("detect absent", "absent: No such file"),
        ("detect frames --weights absent", "no such weights file"),
        ("detect frames --gripper claw", "panda"),
        ("detect frames --min-score 7", "min.score"),
        ("detect --color frames/ar.png --depth frames/ad.png", "--camera"),
        ("train resnet --output out", "--data"),
        ("train resnet --data frames --output out --epochs 0", "epochs"),
        ("evaluate resnet --data frames --weights out", "trains its own weights"),
        ("train sparse --data frames --output out --dictionary ksvd", "odl-0.*gsvq.*nkm.*ksvd"),
        ("train sparse --data frames --output out --coder fista", "mlars.*natural"),
        ("train resnet --data frames --output out --coder omp", "unknown key coder"),
        ("detect --color frames/ar.png --detector sparse", "no depth"),
        ("evaluate resnet --data frames --study pairings", "of the sparse detector"),
        ("train resnet --data frames --output w.onnx", "End the name with .safetensors"),
        ("calibrate w.safetensors --output w.onnx", "End the name with .safetensors"),
        ("evaluate resnet --data frames --init shipped", "never start from the shipped"),
        ("detect frames --threads 0", "threads"),
        ("detect frames --quality absent", "absent: there is no such weights file"),
        ("detect frames --at 500 5", "outside the 160x120 image"),
        ("train quality --data work --output q --scenes 9", "at least 10"),
        ("train quality --data work --output q --epochs 1", "takes one --data"),
        ("train quality --data work --output q.onnx", "End the name with .safetensors"),
        ("train segmenter --data work --output s.safetensors", "End the name with .onnx"),
        ("train resnet --data frames --output out --scenes 10", "only for `train quality`"),
        ("export absent --output out.onnx", "no such weights file"),
        ("export absent --output out.safetensors", "End the name with .onnx"),
        ("atoms --output atoms.jpg", "PNG"),
        ("benchmark --repeats 0", "at least 1"),
        ("benchmark --peer absent:Net 3 32 32", "cannot run absent:Net"),
    ],
)
def test_a_mistake_exits_with_2(run, folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder.parent)
    status, out, errors = run(*arguments.split())
    assert (status, out) == (2, "")
    assert re.search(message, errors)


def test_trained_weights_run_without_naming_the_detector(run, folder, quick_recipe, tmp_path):
    weights = tmp_path / "mine.safetensors"
    status, _, progress = run("train", quick_recipe, "--data", folder, "--output", weights)
    assert status == 0
    assert "4/4" in progress
    status, out, _ = run("detect", folder, "--weights", weights, "--json")
    assert (status, len(json_lines(out))) == (0, 6)
    assert out != run("detect", folder, "--json")[1]


def test_fine_tuning_starts_from_the_shipped_weights(run, folder, quick_recipe, tmp_path):
    weights = tmp_path / "mine.safetensors"
    run("train", quick_recipe, "--init", "shipped", "--data", folder, "--output", weights)
    assert json.loads(run("evaluate", "--data", folder, "--weights", weights, "--json")[1])["top1"]
    assert "cornell-rgbd" in str(read_weights(weights).training["init"])


def test_evaluate_counts_a_wrong_label_as_a_miss(run, folder):
    (folder / "ccpos.txt").write_text("1 1\n20 1\n20 9\n1 9\n")
    summary = json.loads(run("evaluate", "--data", folder, "--json")[1])
    assert (summary["top1"], summary["missed"]) == (5 / 6, ["c"])
    sheet = folder.parent / "misses.png"
    assert "83.3% (5 of 6" in run("evaluate", "--data", folder, "--failures", sheet)[1]
    assert cv2.imread(sheet).any()


def test_cross_validation_reuses_only_its_own_folds(run, folder, quick_recipe, tmp_path):
    command = "evaluate", quick_recipe, "--data", folder, "--folds-dir", tmp_path / "folds"
    status, first, progress = run(*command, "--json")
    assert (status, json.loads(first)["frames"]) == (0, 6)
    assert "training" in progress
    _, second, progress = run(*command, "--json")
    assert second == first
    assert "training" not in progress
    assert "training" in run(*command, "--epochs", 1)[2]


def test_benchmark_prints_stages_and_memory(run, folder):
    status, out, _ = run("benchmark", folder, "--repeats", 1)
    assert status == 0
    assert re.search(r"whole frame.* ms.* 1.00 passes.*peak memory +\d+ MB", out, re.S)


def test_benchmark_times_peers_and_heavier_frames_in_the_same_run(run, folder):
    peers = "--peer torch.nn:ReLU 1 30 40 --volume-peer torch.nn:Tanh 2 8"
    _, out, _ = run("benchmark", folder, "--repeats", 1, "--scaling", *peers.split())
    assert re.search(r"a pile of sixty, 640x480.*ten times the pixels, 2024x1518", out, re.S)
    assert re.search(r"ReLU .* at 40x30 in eager torch.*\nReLU .* in ONNX Runtime", out)
    assert re.search(r"95th percentile .*Tanh .* at 8x8x8 in ONNX Runtime", out, re.S)


def test_benchmark_compares_the_sparse_search_with_the_exhaustive_one(run, folder, quick_sparse):
    weights = folder.parent / "mine.safetensors"
    assert run("train", quick_sparse, "--data", folder, "--output", weights)[0] == 0
    _, out, _ = run("benchmark", folder, "--repeats", 1, "--weights", weights)
    assert f"{26 * 20 * 972:,} windows" in out


def test_the_atoms_are_drawn_in_four_panels(run, tmp_path):
    assert run("atoms", "--output", tmp_path / "atoms.png")[0] == 0
    picture = cv2.imread(tmp_path / "atoms.png")
    assert picture.shape == (2 * (15 * 26 + 12), 2 * (20 * 26 + 12), 3)
    colored = np.ptp(picture, axis=2).reshape(2, 402, 2, 532).any(axis=(1, 3))
    assert colored.tolist() == [[False, True], [False, True]]
