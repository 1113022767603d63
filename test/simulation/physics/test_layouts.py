"""Where each layout puts its objects, and picks out of a shelf."""

import numpy as np
import pytest

from grasp_perception.gripper import PANDA
from grasp_perception.simulation import shapes
from grasp_perception.simulation.parts import box, upright_cylinder
from grasp_perception.simulation.physics import held_out
from grasp_perception.simulation.physics.antipodal import find_front_grasps
from grasp_perception.simulation.physics.picking import WorldGrasp, simulate_pick
from grasp_perception.simulation.physics.randomization import (
    random_quality_camera_setup,
    random_quality_world,
)
from grasp_perception.simulation.physics.surfaces import scene_solids
from grasp_perception.simulation.physics.world import World

CAN = upright_cylinder(0.05, 0, 0.14)


def make_world(layout, part=CAN, count=1):
    return World(np.random.default_rng(0), [lambda _: [part]] * count, layout, PANDA)


@pytest.mark.parametrize("layout", ["packed", "shelf"])
def test_objects_stand_upright_and_apart(layout):
    world = make_world(layout, count=4)
    centers = world.data.xipos[world.objects]
    assert centers[:, 2] == pytest.approx([0.07] * 4, abs=1e-3)
    assert world.all_upright()
    assert not set(world.contacts_of(world.objects)) & set(world.objects)
    world.data.qpos[-4:] = np.sqrt([0.5, 0.5, 0, 0])
    world.detect_contacts()
    assert not world.all_upright()


def test_an_object_too_tall_for_the_shelf_is_left_out():
    assert make_world("shelf", upright_cylinder(0.05, 0, 0.45)).objects == []


def test_a_stack_rests_each_object_on_the_one_before():
    world = make_world("stack", box((0.12, 0.1, 0.03)), 3)
    assert world.data.xipos[world.objects, 2] == pytest.approx([0.015, 0.045, 0.075], abs=2e-3)
    solids = scene_solids(world.model, world.data)
    masses = solids.masses[world.objects]
    assert solids.loads[world.objects] == pytest.approx([masses[1:].sum(), masses[2], 0], rel=0.1)


def test_a_stand_is_small_and_holds_its_object():
    world = make_world("stand", box((0.04, 0.04, 0.04)))
    assert world.data.xipos[world.objects, 2] == pytest.approx([0.02], abs=1e-3)
    assert world.model.geom_size[0, :2].max() < 0.18


def test_a_side_grasp_carries_an_object_out_of_a_shelf_where_a_top_grasp_collides():
    world = make_world("shelf")
    (body,) = world.objects
    start = world.data.xipos[body].copy()
    with world.restoring_state():
        from_above = WorldGrasp(start + (0, 0, 0.05), np.diag([-1.0, 1, -1]), 0.07)
        assert simulate_pick(world, from_above).result == "collision"
    grasp = next(find_front_grasps(world, body, np.random.default_rng(0), 50))
    assert np.linalg.det(grasp.axes) == pytest.approx(1)
    assert simulate_pick(world, grasp).body == body
    expected = start + 0.02 * np.array([0, 0, 1]) - 0.35 * grasp.axes[:, 2]
    assert world.data.xipos[body] == pytest.approx(expected, abs=0.01)


def test_an_object_wider_than_the_hand_has_no_front_grasp():
    world = make_world("shelf", upright_cylinder(0.1, 0, 0.14))
    assert not any(find_front_grasps(world, world.objects[0], np.random.default_rng(0), 100))


def test_the_larger_and_the_upright_families_come_to_rest_and_none_is_in_both_sets():
    trained = {*shapes.TRAINING_FAMILIES, *shapes.UNUSUAL, *shapes.UPRIGHT}
    assert not trained & {*held_out.HELD_OUT_FAMILIES, *held_out.HELD_OUT_UPRIGHT}
    for family in dict.fromkeys([*shapes.UNUSUAL, *held_out.HELD_OUT_UPRIGHT]):
        world = World(np.random.default_rng(0), [family], "apart", PANDA)
        assert len(world.objects) == 1, family.__name__
        assert world.data.contact.dist.min() > -0.002, family.__name__


def test_training_scenes_repeat_with_their_seed_and_cameras_reach_level():
    first, second = (random_quality_world(np.random.default_rng(3), PANDA) for _ in range(2))
    assert np.array_equal(first.data.qpos, second.data.qpos)
    random = np.random.default_rng(0)
    setups = [random_quality_camera_setup(random, "apart") for _ in range(300)]
    assert {0, 90} <= {setup.tilt for setup in setups}
    assert all(setup.height > 0.05 for setup in setups if setup.tilt > 65)
