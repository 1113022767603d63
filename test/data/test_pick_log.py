"""The log of picks: what is written is read back, within its size, whole or not at all."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest

from grasp_perception import GraspError, read_frames
from grasp_perception.data.pick_log import Pick, PickLog, is_pick_log, read_pick_log

PICK = {"position": [0, 0.01, 0.7], "orientation": [0, 0, 0, 1], "width": 0.05, "success": True}


def test_a_logged_pick_is_read_back_with_its_frame_and_gravity(small_frame, tmp_path):
    PickLog(tmp_path).add(replace(small_frame, up=(0, 0, -1)), Pick(**PICK))
    ((files, picks),) = read_pick_log(tmp_path)
    assert picks == [Pick(**PICK, up=(0, 0, -1))]
    assert np.array_equal(files.read().color, small_frame.color)
    np.testing.assert_allclose(files.read().depth, small_frame.depth, atol=0.00051)
    assert len(list(tmp_path.iterdir())) == 4


def test_a_full_log_loses_its_oldest_frames_and_nobody_elses(small_frame, folder):
    others = set(folder.iterdir())
    PickLog(folder).add(small_frame, Pick(**PICK))
    size = sum(path.stat().st_size for path in set(folder.iterdir()) - others)
    log = PickLog(folder, 2.5 * size / 1e6)
    for width in (0.01, 0.02, 0.03):
        log.add(small_frame, Pick(**PICK | {"width": width}))
    assert [picks[0].width for _, picks in read_pick_log(folder)] == [0.02, 0.03]
    assert others < set(folder.iterdir())
    assert len(list(read_frames(folder))) == 6 + 2


def test_a_full_disk_leaves_nothing_of_the_pick(small_frame, tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(GraspError, match="Free some space"):
        PickLog(tmp_path).add(small_frame, Pick(**PICK))
    assert not list(tmp_path.iterdir())


def test_another_programs_log_is_read(folder):
    assert not is_pick_log(folder)
    content = json.dumps([PICK | {"success": 0, "score": 0.9}, PICK], indent=1)
    (folder / "bpicks.JSON").write_text(content, "utf-8-sig", newline="\r\n")
    (folder / "cpicks.json").write_text("[]")
    ((files, picks),) = read_pick_log(folder)
    assert (files.name, [pick.success for pick in picks]) == ("b", [False, True])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("a", {"position": [10, 20, 700]}, "position: .*in meters"),
        ("a", {"width": 50}, "width: .*in meters"),
        ("a", {"orientation": [0, 0, 0, 0]}, "length must be 1"),
        ("a", {"success": None}, "success"),
        ("z", {}, "Add zd.png"),
    ],
)
def test_a_bad_pick_is_named(folder, name, change, message):
    (folder / f"{name}picks.json").write_text(json.dumps([PICK | change]))
    with pytest.raises(GraspError, match=f"{name}picks.json: .*{message}"):
        read_pick_log(folder)
