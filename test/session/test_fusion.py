"""Depth that is fused over a job's frames."""

from dataclasses import replace

import numpy as np
import pytest
from raycast import QVGA, Box, Raycaster

from grasp_perception.session.fusion import FusedDepth

CAMERA, BOX = Raycaster(0.7, 20, QVGA), Box()
ON_BOX = CAMERA.pixel(BOX.center)[::-1]


def with_holes(frame):
    frame.depth[80:160, 100:220] = np.nan
    return frame


def test_noise_averages_out_and_holes_fill():
    fused, exact, random = FusedDepth(), CAMERA.frame(BOX), np.random.default_rng(0)
    for _ in range(4):
        frame = fused.update(
            replace(exact, depth=exact.depth + random.normal(0, 0.001, (240, 320)))
        )
    assert np.std(frame.depth - exact.depth) == pytest.approx(0.0005, rel=0.1)
    filled = fused.update(with_holes(CAMERA.frame(BOX))).depth
    assert filled[ON_BOX] == pytest.approx(exact.depth[ON_BOX], abs=0.002)


def test_what_has_changed_in_color_or_was_acted_on_is_not_filled(pipeline):
    fused = FusedDepth()
    fused.update(CAMERA.frame(BOX))
    assert np.isnan(fused.update(with_holes(CAMERA.frame())).depth[ON_BOX])
    fused.forget_objects(pipeline.perceive(fused.update(CAMERA.frame(BOX))))
    depth = fused.update(with_holes(CAMERA.frame(BOX))).depth
    assert np.isnan(depth[ON_BOX])
    assert depth[82, 102] > 0  # the table stays


def test_a_new_surface_is_not_averaged_with_the_old():
    fused, camouflaged = FusedDepth(), replace(CAMERA.frame(), depth=CAMERA.frame(BOX).depth)
    fused.update(CAMERA.frame())
    assert fused.update(camouflaged).depth[ON_BOX] == camouflaged.depth[ON_BOX]
