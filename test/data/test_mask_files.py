"""A mask chooses the same pixels, however an image editor has saved it."""

import numpy as np
import pytest
from driver_messages import raw
from PIL import Image

from grasp_perception import GraspError
from grasp_perception.data.images import read_mask
from grasp_perception.data.messages.images import decode_mask

MASK = np.zeros((240, 320), bool)
MASK[40:160, 60:200] = True
PHOTO = np.random.default_rng(0).integers(256, size=(240, 320, 3), dtype=np.uint8) | 1
WHITE, ALPHA = np.dstack([MASK] * 3) * np.uint8(255), MASK * np.uint8(255)
IMAGES = {
    "cut-out": np.dstack([PHOTO * (PHOTO[..., :1] > 9), ALPHA]),  # with black on the object
    "photo on black": PHOTO * MASK[..., None],
    "black paint": np.dstack([255 - WHITE, ALPHA]),
    "white on opaque black": np.dstack([WHITE, 0 * ALPHA + 255]),
    "alpha unset": np.dstack([WHITE, 0 * ALPHA]),
    "transparent margin": np.dstack([WHITE, 255 * (np.indices(MASK.shape)[1] > 9)]).astype("u1"),
}


@pytest.mark.parametrize("name", IMAGES)
def test_files_and_messages_choose_the_object(tmp_path, name):
    Image.fromarray(image := IMAGES[name]).save(tmp_path / "mask.png")
    np.save(tmp_path / "mask.npy", image)
    assert (read_mask(tmp_path / "mask.png") == MASK).all()
    assert (read_mask(tmp_path / "mask.npy") == MASK).all()
    assert (decode_mask(raw(image, "rgba8" if image.shape[2] == 4 else "rgb8")) == MASK).all()


def test_a_whole_photo_is_refused(tmp_path):
    Image.fromarray(PHOTO).save(tmp_path / "mask.png")
    with pytest.raises(GraspError, match="a photo, and no mask"):
        read_mask(tmp_path / "mask.png")
    with pytest.raises(GraspError, match="a photo, and no mask"):
        decode_mask(raw(PHOTO, "8UC3"))
