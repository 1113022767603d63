"""The hand and its physics, held to what statics predicts."""

import numpy as np
import pytest

from grasp_perception.gripper import GRIPPER_PRESETS, PANDA
from grasp_perception.simulation import shapes
from grasp_perception.simulation.parts import box
from grasp_perception.simulation.physics import hand, held_out
from grasp_perception.simulation.physics.antipodal import find_antipodal_grasps
from grasp_perception.simulation.physics.picking import WorldGrasp, is_approach_free, simulate_pick
from grasp_perception.simulation.physics.world import World

FROM_ABOVE = np.diag([-1.0, 1, -1])


def box_world(size=(0.1, 0.04, 0.04), gripper=PANDA, mass=None):
    """A box at the origin, square to the axes."""
    world = World(np.random.default_rng(0), [lambda _: [box(size)]], "apart", gripper)
    world.data.qpos[-7:] = 0, 0, size[2] / 2, 1, 0, 0, 0
    if mass:
        world.model.body_mass[-1] = mass
    world.settle(0.2)
    return world


def attempt(world, position=(0, 0, 0.02), width=0.06):
    with world.restoring_state():
        return simulate_pick(world, WorldGrasp(np.array(position), FROM_ABOVE, width))


@pytest.mark.parametrize("name", ["panda", "robotiq_2f85", "robotiq_2f140"])
def test_a_box_is_lifted_cleanly_by_its_middle(name):
    world = box_world(gripper=GRIPPER_PRESETS[name])
    grasp, (body,) = WorldGrasp(np.array([0, 0, 0.036]), FROM_ABOVE, 0.06), world.objects
    assert is_approach_free(world, grasp)
    before = world.data.xquat[body].copy()
    with world.restoring_state():
        outcome = simulate_pick(world, grasp)
        assert abs(before @ world.data.xquat[body]) > np.cos(0.05 / 2)  # it has hardly turned
    assert (outcome.result, outcome.body) == ("lifted", body)
    assert world.data.xipos[outcome.body] == pytest.approx([0, 0, 0.02], abs=1e-3)


def test_a_light_sliver_does_not_creep_out_of_the_pads():
    assert attempt(box_world((0.05, 0.03, 0.006)), (0, 0, 0.012)).result == "lifted"


@pytest.mark.parametrize(
    ("position", "width", "result"),
    [
        ((0, 0, 0.02), 0.03, "collision"),  # the fingers land on it
        ((0, 0.1, 0.0), 0.06, "collision"),  # the table
        ((0, 0.1, 0.02), 0.06, "empty_grip"),
        ((0, 0, 0.06), 0.06, "empty_grip"),
    ],
)
def test_a_failed_pick_reports_its_cause(position, width, result):
    assert attempt(box_world(), position, width).result == result


def test_the_palm_stops_a_grasp_that_is_too_deep():
    assert attempt(box_world((0.1, 0.04, 0.12)), (0, 0, 0.06)).result == "collision"


def test_a_weak_grip_drops_a_heavy_box(monkeypatch):
    """Two pads hold 2 x friction x grip, and half a kilogram weighs 4.9 N."""
    assert attempt(box_world(mass=0.5)).result == "lifted"
    monkeypatch.setattr("grasp_perception.simulation.physics.picking.GRIP_FORCE_N", 2.0)
    assert 2 * hand.PAD_FRICTION[0] * 2.0 < 4.9
    assert attempt(box_world(mass=0.5)).result in ("slipped", "empty_grip")


def test_antipodal_grasps_span_a_box_unless_it_is_too_wide():
    world, random = box_world(), np.random.default_rng(0)
    grasps = list(find_antipodal_grasps(world, world.objects[0], random, 60))
    assert len(grasps) > 2
    for grasp in grasps:
        assert grasp.span == pytest.approx(0.04, abs=5e-4)
        assert abs(grasp.grasp.axes[1, 1]) > 0.99
    wide = box_world((0.12, 0.1, 0.04))
    assert not list(find_antipodal_grasps(wide, wide.objects[0], random, 60))


def test_every_family_comes_to_rest_on_the_table_and_none_is_both_trained_on_and_held_out():
    assert not set(shapes.TRAINING_FAMILIES) & set(held_out.HELD_OUT_FAMILIES)
    families = [*dict.fromkeys(shapes.TRAINING_FAMILIES), shapes.bulky, *held_out.HELD_OUT_FAMILIES]
    world = World(np.random.default_rng(1), families, "bin", PANDA)
    assert len(world.objects) == len(families)
    assert (world.data.xipos[world.objects, 2] > 0).all()
    assert world.data.contact.dist.min() > -0.002
