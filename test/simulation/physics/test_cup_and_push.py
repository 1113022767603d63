"""The cup and the pushing hand in physics, held to what statics predicts."""

import numpy as np
import pytest

from grasp_perception.cup import CUP_20
from grasp_perception.gripper import PANDA
from grasp_perception.simulation.parts import box
from grasp_perception.simulation.physics.picking import WorldGrasp, simulate_pick, simulate_push
from grasp_perception.simulation.physics.world import World

FROM_ABOVE = np.diag([-1.0, 1, -1])


def world_with(mass, size=(0.2, 0.12, 0.04)):
    shapes = [lambda _: [box(size)]]
    world = World(np.random.default_rng(0), shapes, "apart", PANDA, cups={"cup_20": CUP_20})
    world.data.qpos[-7:] = 0, 0, size[2] / 2, 1, 0, 0, 0
    world.model.body_mass[-1] = mass
    world.settle(0.2)
    return world


def cup_at(x, z=0.04):
    return WorldGrasp(np.array([x, 0, z]), FROM_ABOVE, 0.02, "cup_20")


@pytest.mark.parametrize(
    ("mass", "x", "result"),
    [
        (1, 0, "lifted"),
        (2.2, 0, "slipped"),
        (0.1, 0.05, "lifted"),
        (0.5, 0.05, "slipped"),
        (0.1, 0.095, "empty_grip"),
    ],
)
def test_a_cup_holds_what_its_force_and_lever_allow(mass, x, result):
    assert simulate_pick(world_with(mass), cup_at(x)).result == result


def test_a_cup_fails_on_a_leaky_thing_in_the_air_and_deep_in_a_thing():
    world, results = world_with(0.2), []
    for leaky, z in ((world.objects, 0.04), ((), 0.06), ((), 0.02), ((), 0.04)):
        world.leaky = frozenset(leaky)
        with world.restoring_state():
            results.append(simulate_pick(world, cup_at(0, z)).result)
    assert results == ["empty_grip", "empty_grip", "collision", "lifted"]


@pytest.mark.parametrize(("mass", "arrives"), [(0.3, True), (40, False)])
def test_a_push_moves_a_box_unless_that_stops_the_hand(mass, arrives):
    world = world_with(mass, (0.06, 0.1, 0.03))
    start = WorldGrasp(np.array([-0.05, 0, 0.016]), FROM_ABOVE, 0)
    assert simulate_push(world, start, np.array([0, 0, 0.016])) == arrives
    assert world.data.xipos[-1, 0] == pytest.approx(0.04 * arrives, abs=0.005)
