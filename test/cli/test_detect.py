"""The calibrations, depth units and choices that users bring to `detect`."""

import json

import cv2
import numpy as np
import pytest
from raycast import QVGA, Box, Raycaster

from grasp_perception import GraspPipeline, read_frames
from grasp_perception.cli.main import main
from grasp_perception.data.folder import write_frame


@pytest.fixture
def detect(capsys):
    """A function that runs `detect --json`, and returns the status, parsed lines and stderr."""

    def detect(*arguments):
        status = main(["detect", "--json", *map(str, arguments)])
        out, errors = capsys.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], errors

    return detect


def single_frame_flags(folder):
    """Return the flags that name the files of frame a."""
    files = "--color", folder / "ar.png", "--depth", folder / "ad.png"
    return *files, "--camera", folder / "acamera.yaml"


def write_matrix(path, values):
    path.write_text(f"image_width: 160\nimage_height: 120\ncamera_matrix: {{data: {values}}}\n")


def test_depth_in_tenths_of_a_millimeter_gives_the_same_grasps(detect, folder):
    expected, depths = detect(folder), [frame.depth for frame in read_frames(folder)]
    for path in folder.glob("*d.png"):
        cv2.imwrite(path, 10 * cv2.imread(path, cv2.IMREAD_UNCHANGED))
    assert "--depth-unit" in detect(folder)[2]
    assert detect(folder, "--depth-unit", 0.0001) == expected
    _, answers, _ = detect(*single_frame_flags(folder), "--depth-unit", 0.0001)
    assert answers[0]["grasps"] == expected[1][0]["grasps"] != []
    assert np.array_equal([f.depth for f in read_frames(folder, depth_unit=1e-4)], depths)


@pytest.mark.parametrize("unit", [0, 1000, float("nan")])
def test_an_impossible_unit_is_refused(folder, unit):
    with pytest.raises(ValueError, match=r"depth_unit.*in meters"):
        read_frames(folder, depth_unit=unit)


def test_a_transposed_matrix_is_refused(detect, folder):
    write_matrix(folder / "acamera.yaml", [260, 0, 0, 0, 260, 0, 79.5, 59.5, 1])
    status, answers, errors = detect(*single_frame_flags(folder))
    assert (status, answers) == (2, [])
    assert "acamera.yaml: line 3" in errors
    assert "transposed" in errors


def test_a_matrix_for_another_size_gives_no_grasp_unless_the_check_is_skipped(detect, folder):
    for path in folder.glob("*camera.yaml"):
        path.unlink()
    write_matrix(folder / "camera_info.yaml", [400, 0, 159.5, 0, 400, 119.5, 0, 0, 1])
    status, answers, _ = detect(folder)
    assert (status, len(answers)) == (0, 6)
    for answer in answers:
        assert answer["grasps"] == []
        assert f"{folder / 'camera_info.yaml'} is for another image size" in answer["reason"]
    _, answers, _ = detect(folder, "--skip-checks", "image_size")
    assert all(answer["objects"] for answer in answers)


def test_depth_alone_gives_grasps_and_an_overlay_that_shows_the_shape(detect, folder, tmp_path):
    flags = *single_frame_flags(folder)[2:], "--overlay", tmp_path
    status, (answer,), _ = detect(*flags)
    assert status == 0
    assert np.hypot(*answer["grasps"][0]["position"][:2]) < 0.05
    detect(*flags, "--min-score", 1)
    picture = cv2.imread(tmp_path / "adoverlay.png", cv2.IMREAD_GRAYSCALE)
    assert np.ptp(picture[40:80, 60:100]) > 50
    assert np.ptp(picture[5:20, 5:20]) < 50


def test_up_reaches_the_pipeline(detect, folder, monkeypatch):
    seen, real = [], GraspPipeline.answer

    def record(pipeline, frame, *choices):
        seen.append(frame.up)
        return real(pipeline, frame, *choices)

    monkeypatch.setattr(GraspPipeline, "answer", record)
    assert detect(*single_frame_flags(folder), "--up", 0, -3, -4)[0] == 0
    assert seen[0] == pytest.approx([0, -0.6, -0.8])
    status, _, errors = detect(folder, "--up", 0, 0, 0)
    assert (status, errors.count("up is zero")) == (2, 1)


def test_at_chooses_the_object_at_a_pixel(detect, tmp_path):
    raycaster, boxes = Raycaster(0.7, 20, QVGA), (Box(xy=(-0.12, 0)), Box(xy=(0.12, 0), yaw=2))
    write_frame(tmp_path, raycaster.frame(*boxes, noise=0.001))
    for box in boxes:
        status, (answer,), _ = detect(tmp_path, "--at", *raycaster.pixel(box.center))
        places = np.array([grasp["position"] for grasp in answer["grasps"]])
        assert status == 0
        assert np.linalg.norm(raycaster.to_world(places) - box.center, axis=1).max() < 0.07


def test_explain_writes_its_picture_here_or_with_the_overlays(detect, folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    flags = single_frame_flags(folder)
    status, answers, errors = detect(*flags, "--explain")
    assert (status, answers) == detect(*flags)[:2]
    assert "arexplanation.png" in errors
    detect(*flags, "--explain", "--overlay", "pictures")
    here, there = map(cv2.imread, ("arexplanation.png", "pictures/arexplanation.png"))
    assert here.shape[1] > 640
    assert np.array_equal(here, there)
