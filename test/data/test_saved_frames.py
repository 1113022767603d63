"""Frames that are saved with their choice and settings: whole or absent, and read back exactly."""

import json
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from raycast import Box

from grasp_perception import GraspError, read_frames
from grasp_perception.cli.main import main
from grasp_perception.data.folder import list_frames
from grasp_perception.data.images import read_mask
from grasp_perception.data.saved_frames import DetectionInputs, read_inputs, save_inputs
from grasp_perception.geometry.cloud_camera import CLOUD_SOURCE
from grasp_perception.settings import Settings

BOXES = Box((0.08, 0.04, 0.04), (-0.11, 0), 1.5), Box((0.08, 0.04, 0.04), (0.11, 0), 1.7)

# Each child saves a copy of the first frame, and is killed after one more call than the last was.
KILLED_WRITERS = """
import itertools, os, signal, sys
from pathlib import Path
from grasp_perception.data.folder import list_frames
from grasp_perception.data.saved_frames import read_inputs, save_inputs

folder = Path(sys.argv[1])
inputs = read_inputs(list_frames(folder)[0], {})
for last in itertools.count():
    if not os.fork():
        calls = itertools.count()
        def kill(frame, event, function):
            name = getattr(function, "__name__", "") if event == "c_return" else ""
            if name in ("open", "write", "fsync", "replace", "rename") and next(calls) == last:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.setprofile(kill)
        save_inputs(folder, inputs)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    print(status)
    if status != -signal.SIGKILL:
        break
"""


@pytest.fixture(scope="module")
def inputs(small_raycaster):
    """Two boxes, of which the left one is chosen."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = small_raycaster.rotation.as_matrix(), small_raycaster.position
    frame = replace(small_raycaster.frame(*BOXES, noise=0.001), pose=pose)
    owner = small_raycaster.trace(BOXES)[3]
    chosen = replace(frame, mask=owner == 0)
    return DetectionInputs(chosen, Settings(max_grasps=2, device="cpu"), pose, [frame])


@pytest.fixture
def detect(tmp_path, capsys):
    """A function that returns the answer of `detect` with these flags, on the one saved frame."""

    def detect(*flags):
        assert main(["detect", str(tmp_path), "--json", *map(str, flags)]) == 0
        return json.loads(capsys.readouterr().out)

    return detect


def sides(answer):
    return [np.sign(grasp["position"][0]) for grasp in answer["grasps"]]


def assert_same_inputs(one, other):
    assert one.settings.model_dump() == other.settings.model_dump()
    np.testing.assert_array_equal(one.to_workspace, other.to_workspace)
    for a, b in zip([one.frame, *one.others], [other.frame, *other.others], strict=True):
        assert a.camera == b.camera
        for name in ("color", "depth", "mask", "pose"):
            np.testing.assert_array_equal(getattr(a, name), getattr(b, name))


def test_everything_reads_back_exactly(tmp_path, inputs):
    save_inputs(tmp_path, inputs)
    assert_same_inputs(read_inputs(*list_frames(tmp_path), {}), inputs)
    assert (read_mask(tmp_path / "frame0000mask.png") == inputs.frame.mask).all()


def test_a_frame_from_a_cloud_stays_one(tmp_path, small_frame):
    frame = replace(small_frame, camera=replace(small_frame.camera, source=CLOUD_SOURCE))
    save_inputs(tmp_path, DetectionInputs(frame, Settings()))
    assert read_inputs(*list_frames(tmp_path), {}).frame.camera.source == CLOUD_SOURCE


def test_a_kill_at_any_step_leaves_a_whole_frame_or_none(tmp_path, inputs):
    save_inputs(tmp_path, inputs)
    command = [sys.executable, "-c", KILLED_WRITERS, tmp_path]
    *killed, last = map(int, subprocess.check_output(command, timeout=300).split())
    assert len(killed) >= 25
    assert (set(killed), last) == ({-signal.SIGKILL}, 0)
    frames = list_frames(tmp_path)
    assert len(frames) == 3  # the first, the last, and the one that was killed after its last step
    for files in frames:
        assert_same_inputs(read_inputs(files, {}), inputs)


def test_flags_take_the_place_of_what_was_saved(tmp_path, inputs, detect, small_raycaster):
    save_inputs(tmp_path, inputs)
    assert sides(detect()) == [-1, -1]
    assert sides(detect("--max-grasps", 1)) == [-1]
    assert len(sides(detect("--max-grasps", Settings().max_grasps))) > 2
    assert sides(detect("--at", *small_raycaster.pixel(BOXES[1].center))) == [1, 1]
    assert set(sides(detect("--ignore-saved"))) == {-1, 1}


def test_obstacles_are_in_the_saved_workspace_frame(tmp_path, inputs, detect):
    settings = Settings(obstacles=["box -0.11 0 0.1 0.15 0.15 0.02"])
    save_inputs(tmp_path, replace(inputs.with_mask(None), settings=settings))
    assert set(sides(detect())) == {1}


def test_a_new_choice_lifts_only_a_refusal_of_the_choice(inputs):
    failed = replace(inputs, refusal="no transform")
    assert failed.with_mask(None).refusal == "no transform"
    lost = replace(inputs.with_mask(np.zeros((120, 160))), refusal="not in view")
    assert lost.with_mask(None).refusal is None


@pytest.mark.parametrize("ending", ["detection.json", "detection.npz", "mask.png"])
def test_a_broken_record_is_named_and_the_frame_still_opens(tmp_path, inputs, ending):
    save_inputs(tmp_path, inputs)
    path = tmp_path / f"frame0000{ending}"
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(GraspError, match=ending):
        read_inputs(*list_frames(tmp_path), {})
    assert next(read_frames(tmp_path)).camera == inputs.frame.camera
