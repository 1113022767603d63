"""The mean over mirror images lies where the image itself does."""

from unittest.mock import Mock

import numpy as np
from raycast import QVGA, Box, Raycaster

from grasp_perception.scene.grouping import Logits
from grasp_perception.scene.mirrored import MirroredSegmenter
from grasp_perception.scene.visibility import build_visibility

VIEW = build_visibility(Raycaster(camera=QVGA).frame(Box(xy=(0.1, 0.05))))


def test_what_each_pixel_shows_is_kept_and_a_bias_to_one_side_cancels():
    ramp = np.linspace(-1, 1, QVGA.width, dtype="f4") + np.linspace(-1, 1, QVGA.height)[:, None]

    def biased(view):
        return Logits(view.filled + ramp, view.color[..., 0] + ramp, ramp, view.color)

    logits = MirroredSegmenter(Mock(side_effect=biased))(VIEW)
    np.testing.assert_allclose(logits.loose, VIEW.filled, atol=1e-5)
    np.testing.assert_allclose(logits.border, VIEW.color[..., 0], atol=1e-5)
    assert logits.embedding is VIEW.color
