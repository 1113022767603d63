"""The model of a cup, held to analytic surfaces and to statics."""

import numpy as np
import pytest

from grasp_perception.cup import CUP_20
from grasp_perception.geometry.poses import Poses
from grasp_perception.simulation.seal import cast_probes, load_share, probes, seal_strain

X, Y, START = probes(CUP_20).T
SURFACES = {
    "a plane": (0 * X, True),
    "a plane at 20 degrees": (0.36 * X, True),
    "a plane at 30 degrees": (0.58 * X, False),
    "a plane out of reach": (0 * X + 0.012, False),
    "a ball of 40 mm": (0.02 - np.sqrt(0.02**2 - X**2 - Y**2), True),
    "a can of 50 mm": (0.025 - np.sqrt(0.025**2 - X**2), True),
    "a rod of 25 mm": (0.0125 - np.sqrt(0.0125**2 - X**2), False),
    "a ridge of 25 degrees": (0.22 * np.abs(X), False),
    "a step of 1 mm": (0.001 * (X > 0.001), False),
    "a hole in the middle": (0.02 * (np.hypot(X, Y) < 0.003), False),
    "an edge": (np.where(X > 0.009, np.inf, 0), False),
}


@pytest.mark.parametrize("name", SURFACES)
def test_the_lip_seals_on_what_is_smooth(name):
    depths, seals = SURFACES[name]
    assert (seal_strain(CUP_20, (depths - START)[None], np.ones((1, len(X))))[0] <= 1) == seals


def test_the_lip_does_not_seal_across_two_flush_bodies():
    assert seal_strain(CUP_20, -START[None], (X > 0)[None] * 1) == np.inf


def test_rays_meet_the_nearest_triangle():
    triangle = np.array([(-1, -1, 0), (1, -1, 0), (0, 1, 0)]) * 0.1
    triangles = np.array([triangle + (0, 0, 0.504), triangle + (0, 0, 0.502)])
    poses = Poses(np.array([(0, 0, 0.5), (1, 0, 0.5)]), np.array([np.eye(3)] * 2))
    distances, bodies = cast_probes(CUP_20, poses, triangles, np.array([4, 7]))
    assert distances[0] == pytest.approx(0.002 - START, abs=1e-6)
    assert (set(bodies[0]), set(bodies[1])) == ({7}, {-1})


def test_a_cup_holds_its_force_in_a_pull_and_less_with_a_lever():
    pull, none = np.array([0, 0, CUP_20.force]), np.zeros(3)
    assert load_share(CUP_20, pull, none) == pytest.approx(1)
    # Half the force, at a lever of one radius, tips the lip about its edge.
    assert load_share(CUP_20, pull / 2, np.cross((0.01, 0, 0), pull / 2)) == pytest.approx(1)
