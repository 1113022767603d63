from concurrent.futures import ThreadPoolExecutor

import pytest

from grasp_perception import Frame, GraspError, read_frames
from grasp_perception.data import folder, saving
from grasp_perception.data.images import read_mask


def test_savers_that_share_a_folder_each_get_a_name(tmp_path, small_frame):
    with ThreadPoolExecutor(4) as pool:
        paths = set(pool.map(saving.add_frame, [tmp_path / "new"] * 8, [small_frame] * 8))
    assert len(paths) == len(list(read_frames(tmp_path / "new"))) == 8


def test_the_mask_is_saved_beside_the_frame(tmp_path, small_frame):
    mask = small_frame.depth < 0.7
    saving.add_frame(
        tmp_path, Frame(small_frame.color, small_frame.depth, small_frame.camera, mask)
    )
    assert (read_mask(tmp_path / "frame0000mask.png") == mask).all()


def test_a_failed_save_leaves_no_half_frame(tmp_path, small_frame, monkeypatch):
    def full(*_):
        raise GraspError("No space left on device")

    monkeypatch.setattr(folder, "write_camera", full)
    with pytest.raises(GraspError, match="No space"):
        saving.add_frame(tmp_path, small_frame)
    assert not list(tmp_path.iterdir())
