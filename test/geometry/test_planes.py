"""RANSAC's planes, against exact ones."""

import numpy as np
import pytest

from grasp_perception.geometry.planes import find_planes


@pytest.mark.parametrize("seed", range(5))
def test_two_noisy_planes_are_found_with_the_larger_first(seed):
    random = np.random.default_rng(seed)
    rays = np.array([*np.meshgrid(*[np.linspace(-0.4, 0.4, 60)] * 2), np.ones((60, 60))])
    normals = random.normal((0, 0, -1), 0.2, (2, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    large, small = -np.array([0.8, 0.4])[:, None, None] / np.tensordot(normals, rays, 1)
    depth = np.where(rays[0] < 0.15, large, small) + random.normal(0, 0.001, (60, 60))
    depth[random.random(depth.shape) < 0.02] = np.nan
    planes = list(find_planes((rays * depth).astype("f4")))
    assert np.array([each.normal for each in planes]) == pytest.approx(normals, abs=0.004)
    assert [each.offset for each in planes] == pytest.approx([0.8, 0.4], abs=0.002)
