"""The file that the setting `quality` names."""

from dataclasses import replace

import numpy as np
import pytest

from grasp_perception import GraspError, GraspPipeline
from grasp_perception.detectors.loading import SHIPPED_WEIGHTS_DIR
from grasp_perception.detectors.weights import (
    QUALITY_FORMAT,
    ScoreCalibration,
    read_weights,
    write_weights,
)
from grasp_perception.tools.hand.quality import EXPORT, SHIPPED_QUALITY_MODEL

SHIPPED = read_weights(SHIPPED_QUALITY_MODEL, QUALITY_FORMAT)


def changed(folder, **changes):
    """Write the shipped model with some changes, and return its path."""
    write_weights(folder / "mine.safetensors", replace(SHIPPED, **changes), QUALITY_FORMAT)
    return folder / "mine.safetensors"


def test_a_copy_of_the_shipped_model_gives_the_same_grasps(pipeline_with, small_frame, tmp_path):
    grasps = pipeline_with(quality=changed(tmp_path)).detect(small_frame)
    assert grasps
    assert grasps == pipeline_with().detect(small_frame)


def test_a_models_calibration_changes_scores_but_not_the_best_pose(
    pipeline_with, small_frame, tmp_path
):
    curve = ScoreCalibration.logistic(0.1, -1).model_dump()
    doubtful = changed(tmp_path, calibration={"curve": curve})
    best = pipeline_with(quality=doubtful, min_score=0.1).detect(small_frame)[0]
    assert 0.2 < best.score < 0.45
    assert best.position == pipeline_with().detect(small_frame)[0].position


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"preprocessing": {"features": "others"}}, "it holds no network .*train quality"),
        ({"tensors": {"last.bias": SHIPPED.tensors["last.bias"]}}, "it holds no network"),
        ({"tensors": {EXPORT: SHIPPED.tensors[EXPORT][:1000]}}, "its network is damaged"),
        ({"tensors": {**SHIPPED.tensors, "last.bias": np.full(3, np.nan)}}, "it holds NaN"),
        ({"calibration": {"curve": {"hold_gain": "x"}}}, "hold_gain"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_by_name(tmp_path, changes, message):
    with pytest.raises(GraspError, match=f"mine.safetensors: {message}"):
        GraspPipeline(quality=changed(tmp_path, **changes))


def test_a_file_that_is_no_quality_model_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes(SHIPPED_QUALITY_MODEL.read_bytes()[:100_000])
    for path, message in (
        (tmp_path / "absent", "no such weights file"),
        (tmp_path, "no such weights file"),
        (tmp_path / "cut", "not a whole safetensors file"),
        (SHIPPED_WEIGHTS_DIR / "resnet.safetensors", "not a grasp_perception.quality file"),
        (SHIPPED_WEIGHTS_DIR / "resnet.onnx", "a file that `grasp_perception train quality` wrote"),
    ):
        with pytest.raises(GraspError, match=f"{path.name}: .*{message}"):
            GraspPipeline(quality=path)


def test_a_quality_model_is_no_detector():
    with pytest.raises(GraspError, match="its format is grasp_perception.quality"):
        GraspPipeline(weights=SHIPPED_QUALITY_MODEL)
