"""Files that users stored with release 0.1 still open, and give that release's values.

The release wrote fixtures/release_0_1 from boxes of raycast.py. Never write those files again.
The networks' tensors repeat a short random pattern, so that they compress to a few kilobytes.
Their rectangles mean nothing, but they depend on every layer and on the preprocessing.
"""

import json
import lzma
import math
import shutil
from dataclasses import astuple, replace

import numpy as np
import pytest
import yaml
from public_use import RELEASE, command_line, running_node
from safetensors import safe_open
from safetensors.numpy import load_file

from grasp_perception import Camera, GraspPipeline, read_frames
from grasp_perception.detectors.loading import SHIPPED_WEIGHTS_DIR
from grasp_perception.detectors.weights import read_weights, write_weights

FRAMES = RELEASE / "frames"
# The release's best grasp on the first frame: score, x, y, angle, opening and jaw.
BEST_GRASPS = {
    "resnet.safetensors": (0.8417, 95.93, 58.25, 1.4087, 16.35, 33.08),
    "collaborative.safetensors": (0.8329, 73.67, 57.56, 1.2587, 20.48, 35.72),
    "thesis_resnet.safetensors": (0.6091, 95.78, 73.73, 0.6589, 34.50, 4.85),
    "pelu.safetensors": (0.9956, 113.95, 59.77, -0.8939, 57.77, 0.88),
    "alexnet.safetensors": (0.9983, 15.22, 107.08, -0.6618, 0.88, 89.55),
    "sparse.safetensors": (0.9901, 80.73, 56.13, -1.5708, 30.61, 30.65),
    "resnet.onnx": (0.8410, 95.66, 58.20, 1.4041, 16.30, 33.26),  # int8
    "thesis_resnet.onnx": (0.6091, 95.78, 73.73, 0.6589, 34.50, 4.85),  # --plain
}


def unpacked(name, folder):
    packed = RELEASE / f"{name}.xz"
    path = folder / packed.stem
    path.write_bytes(lzma.decompress(packed.read_bytes()))
    return path


def train(recipe, folder):
    """Trains by a stored recipe, and returns the tensors and the training record of the result."""
    path, output = RELEASE / f"recipes/{recipe}.yaml", folder / f"{recipe}.safetensors"
    command_line("train", path, "--data", FRAMES, "--output", output, "--device", "cpu")
    with safe_open(output, "numpy") as file:
        record = json.loads(file.metadata()["training"])
    assert yaml.safe_load(path.read_text()).items() <= record["recipe"].items()
    return load_file(output), record


def stored_parameters(name):
    return yaml.safe_load((RELEASE / "parameters" / name).read_text())["/**"]["ros__parameters"]


@pytest.mark.parametrize("name", BEST_GRASPS)
def test_weights_and_exports_give_the_same_grasp(name, tmp_path):
    pipeline = GraspPipeline(weights=unpacked(f"weights/{name}", tmp_path), gripper="none")
    score, x, y, angle, opening, jaw = BEST_GRASPS[name]
    grasps = pipeline.detect(next(read_frames(FRAMES)))
    same = min(grasps, key=lambda each: math.hypot(each.rectangle.x - x, each.rectangle.y - y))
    assert [grasps[0].score, same.score] == pytest.approx([score, score], abs=0.01)
    assert astuple(same.rectangle)[:5] == pytest.approx((x, y, angle, opening, jaw), abs=0.5)
    assert math.sin(same.rectangle.angle - angle) == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize("name", ["resnet.safetensors", "resnet.onnx"])
def test_a_stored_calibration_is_read(name, tmp_path):
    assert GraspPipeline(weights=unpacked(f"weights/{name}", tmp_path)).calibrated


def test_weights_with_the_releases_calibration_still_give_likely_grasps(pipeline, tmp_path):
    stored = read_weights(unpacked("weights/resnet.safetensors", tmp_path))
    tuned = read_weights(SHIPPED_WEIGHTS_DIR / "resnet.safetensors")
    write_weights(tmp_path / "tuned", replace(tuned, calibration=stored.calibration))
    frame = next(read_frames(FRAMES))
    for weights in (tmp_path / "tuned", unpacked("weights/resnet.onnx", tmp_path)):
        grasps = GraspPipeline(weights=weights).detect(frame)
        scores = [grasp.score for grasp in grasps]
        assert scores == sorted(scores, reverse=True)
        assert 0.5 < scores[0] != pipeline.detect(frame)[0].score
        assert grasps[0].position == pytest.approx((0, 0, 0.68), abs=0.03)


def test_a_checkpoint_resumes_with_its_optimizer(tmp_path):
    checkpoint = unpacked("checkpoints/clustered.safetensors.checkpoint", tmp_path)
    before = load_file(checkpoint)
    after, _ = train("clustered", tmp_path)
    assert after["backbone.bn1.num_batches_tracked"] == 2  # one step before, and one now
    # The stored moments are far larger than any gradient, so they alone decide the step.
    assert after["head.bias"] - before["network/head.bias"] == pytest.approx(-3.104e-4, rel=0.02)
    assert not checkpoint.exists()


def test_a_checkpoint_keeps_its_best_epoch(tmp_path):
    before = load_file(unpacked("checkpoints/pelu.safetensors.checkpoint", tmp_path))
    after, record = train("pelu", tmp_path)
    assert record["best"] == {"epoch": 1, "validation_loss": 0.0}
    best = {name.removeprefix("best/"): a for name, a in before.items() if name.startswith("best/")}
    np.testing.assert_equal(after, best)


def test_a_grid_network_trains_on_with_the_stem_that_it_has(tmp_path):
    start, output = unpacked("weights/pelu.safetensors", tmp_path), tmp_path / "more.safetensors"
    recipe = RELEASE / "recipes/pelu.yaml"
    command_line("train", recipe, "--data", FRAMES, "--init", start, "--output", output)
    assert load_file(output)["stem.weight"].shape == load_file(start)["stem.weight"].shape


def test_a_sparse_recipe_trains(tmp_path):
    tensors, record = train("sparse", tmp_path)
    stored = load_file(unpacked("weights/sparse.safetensors", tmp_path))
    assert {name: tensors[name].shape for name in stored} == {n: a.shape for n, a in stored.items()}
    assert record["data"][0]["scenes"] == list("abcd")


def test_a_frame_folder_gives_its_pixels_and_calibration():
    frames = list(read_frames(FRAMES))
    assert [frame.name for frame in frames] == list("abcd")
    assert frames[0].camera == Camera(160, 120, 260, 260, 79.5, 59.5)
    assert frames[0].color[60, 80].tolist() == [192, 48, 38]
    assert frames[0].depth[60, 80] == pytest.approx(0.657)


def test_a_folder_may_have_one_calibration(tmp_path):
    for name in ("ar.png", "ad.png"):
        shutil.copy(FRAMES / name, tmp_path)
    shutil.copy(FRAMES / "acamera.yaml", tmp_path / "camera_info.yaml")
    (frame,) = read_frames(tmp_path)
    assert frame.camera == Camera(160, 120, 260, 260, 79.5, 59.5)


def test_a_frame_that_the_node_saved_keeps_its_lens_and_mask():
    (frame,) = read_frames(RELEASE / "saved_frames")
    assert frame.camera == Camera(160, 120, 250, 252, 80.5, 58.5, (0.01, -0.02, 0, 0, 0))
    mask = RELEASE / "saved_frames/frame0000mask.png"
    answer = json.loads(command_line("detect", mask.parent, "--mask", mask, "--json"))
    assert answer["grasps"][0]["position"] == pytest.approx((0, 0, 0.68), abs=0.04)


def test_cornell_and_labelme_labels_mark_the_box():
    answer = json.loads(command_line("evaluate", "--data", FRAMES, "--json"))
    assert (answer["frames"], answer["top1"]) == (4, 1)


def test_a_gripper_file_limits_the_opening():
    frame = next(read_frames(FRAMES))
    own = GraspPipeline(gripper=RELEASE / "gripper.yaml").detect(frame)
    assert 0.04 < max(grasp.width for grasp in own) <= 0.058
    assert max(grasp.width for grasp in GraspPipeline().detect(frame)) > 0.058


def test_the_detector_takes_its_parameter_and_camera_files():
    own, camera = (RELEASE / "parameters" / name for name in ("detector.yaml", "camera.yaml"))
    arguments = "--params-file", own, "-p", f"camera:={camera}"
    expected = stored_parameters(own.name) | stored_parameters(camera.name)
    expected["camera"] = str(camera)
    topics = {value for name, value in expected.items() if name.endswith("_topic")}
    with running_node("detector_node", "grasp_detector", *arguments) as client:
        assert client.wait(lambda: topics <= client.endpoints()["subscriptions"].keys())
        assert expected.items() <= client.parameters().items()


def test_the_pick_node_takes_its_robot_file():
    pytest.importorskip("moveit_msgs")
    pytest.importorskip("control_msgs")
    with running_node(
        "pick_node", "pick", "--params-file", RELEASE / "parameters/robot.yaml"
    ) as client:
        assert stored_parameters("robot.yaml").items() <= client.parameters().items()
