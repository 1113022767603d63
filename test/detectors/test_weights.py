"""Reading and writing weights files, and the errors for bad ones."""

import os
import pickle
from dataclasses import replace

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from grasp_perception import GraspError, GraspPipeline
from grasp_perception.detectors.loading import SHIPPED_WEIGHTS_DIR
from grasp_perception.detectors.weights import read_weights, write_weights

RESNET = SHIPPED_WEIGHTS_DIR / "resnet.safetensors"


def test_the_shipped_files_metadata_describes_the_model():
    weights = read_weights(RESNET)
    assert weights.architecture["name"] == "dense_resnet18"
    assert weights.preprocessing["pixel_size"] == 0.0033
    data = {part["folder"]: len(part["scenes"]) for part in weights.training["data"]}
    assert data == {"cornell-rgbd": 80, "cornell-color": 481, "sim": 900}


def with_metadata(**changes):
    def write(path):
        with safe_open(RESNET, "numpy") as file:
            save_file({"x": np.zeros(1)}, path, file.metadata() | changes)

    return write


def with_nan(path):
    weights = read_weights(RESNET)
    tensors = {**weights.tensors, "head.bias": weights.tensors["head.bias"] * np.nan}
    write_weights(path, replace(weights, tensors=tensors))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "no such weights file"),
        (lambda path: path.touch(), "not a whole safetensors"),
        (lambda path: path.write_bytes(RESNET.read_bytes()[:-9]), "not a whole safetensors"),
        (lambda path: save_file({"x": np.zeros(1)}, path), "format is not stated"),
        (with_metadata(format_version="99"), "version 99.*Upgrade"),
        (with_metadata(detector="future"), "no detector 'future'"),
        (with_metadata(architecture="{"), "damaged"),
        (with_metadata(architecture='"text"'), "damaged"),
        (with_metadata(architecture='{"name": "vit"}'), "dense_resnet18"),
        (with_metadata(training="[" * 9999), "damaged .training: it is nested"),
        (with_metadata(), "do not fit"),
        (with_nan, "NaN"),
    ],
)
def test_the_error_for_a_bad_file_names_the_file_and_the_cause(tmp_path, write, message):
    write(tmp_path / "mine.safetensors")
    with pytest.raises(GraspError, match=f"mine.safetensors: .*{message}"):
        GraspPipeline(weights=tmp_path / "mine.safetensors")


@pytest.mark.parametrize("name", ["resnet", "sparse"])
@pytest.mark.parametrize("size", [1e-6, 3.3])
def test_an_absurd_pixel_size_is_refused(tmp_path, name, size):
    weights = read_weights(SHIPPED_WEIGHTS_DIR / f"{name}.safetensors")
    write_weights(tmp_path / "mine", replace(weights, preprocessing={"pixel_size": size}))
    with pytest.raises(GraspError, match="mine: pixel_size: Input should be"):
        GraspPipeline(weights=tmp_path / "mine", device="cpu")


def test_the_weights_file_overrides_the_detector_setting_with_a_warning(caplog):
    GraspPipeline(weights=RESNET, detector="sparse")
    assert "holds resnet, which runs in place of sparse" in caplog.text


def test_a_pickle_is_refused_without_running(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "model.pt").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(GraspError, match="safetensors"):
        GraspPipeline(weights=tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


def test_a_full_disk_leaves_the_old_file(tmp_path):
    path = tmp_path / "old"
    path.write_text("whole")
    (tmp_path / ".old.partial").symlink_to("/dev/full")
    with pytest.raises(GraspError, match="No space"):
        write_weights(path, read_weights(RESNET))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["whole"]
