"""The pick cycle with the MuJoCo hand, the shipped detector and a rendered camera."""

import math
import time

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from grasp_perception.geometry.boxes import moved
from grasp_perception.geometry.transforms import make_pose, transform_points
from grasp_perception.gripper import PANDA
from grasp_perception.picking.arm import Detection, GraspTarget
from grasp_perception.picking.cycle import PickCycle
from grasp_perception.picking.hands import HAND_PRESETS
from grasp_perception.picking.mounts import Mounts
from grasp_perception.picking.settings import PickSettings
from grasp_perception.picking.targets import support_box, symmetric_targets
from grasp_perception.session.emptiness import EMPTY, what_remains
from grasp_perception.simulation import fixtures
from grasp_perception.simulation.parts import box, upright_cylinder
from grasp_perception.simulation.physics import world
from grasp_perception.simulation.physics.floating_hand import FloatingHand
from grasp_perception.simulation.physics.rendering import CameraSetup, Renderer

HAND, DOWN, UP = HAND_PRESETS["panda"], (1, 0, 0, 0), np.array([0, 0, 1.0])
TOTE = 0, 0, 0.005, 0.44, 0.34, 0.08, 0.3
DROP = 0, -1.4, 0.6, *DOWN  # over the floor
PARTS = [box((0.07, 0.03, 0.03))], [box((0.05, 0.04, 0.025))], [upright_cylinder(0.035, 0, 0.07)]


@pytest.fixture
def make_world(monkeypatch):
    def make(parts, seed=0):
        known = np.array(TOTE[3:6]), TOTE[6]
        monkeypatch.setattr(
            world, "random_tote", lambda random, *_: fixtures.random_tote(random, *known)
        )
        families = [lambda _, each=each: each for each in parts]
        return world.World(np.random.default_rng(seed), families, "bin", PANDA)

    return make


def cycle(arm, detect, **options):
    return PickCycle(
        arm, Mounts(HAND), detect, PickSettings(execute=True, tote=TOTE, drop_pose=DROP), **options
    )


def rendered_detector(scene, renderer, pipeline):
    """Return a `detect` function that renders the scene and runs the pipeline on it."""
    random = np.random.default_rng(0)

    def detect(region):
        scene.settle(0.9)
        rendering = renderer.render(CameraSetup(0.7, 8, 20, 60, "structured"), random)
        grasps = pipeline.detect(rendering.frame)
        camera_pose = make_pose(
            rendering.camera_position, Rotation.from_matrix(rendering.viewpoint.rotation).as_quat()
        )
        support, inward = support_box(grasps.scene, camera_pose), np.linalg.inv(region.pose)
        in_camera = [
            target for grasp in grasps for target in symmetric_targets(grasp, support).values()
        ]
        targets = [target._replace(tcp=camera_pose @ target.tcp) for target in in_camera]
        half = np.divide(region.size, 2)
        inside = [
            each
            for each in targets
            if (abs(transform_points(inward, each.tcp[:3, 3])) < half).all()
        ]
        place = moved(np.linalg.inv(camera_pose), region)
        reason = (
            "" if inside else what_remains(grasps.scene, grasps.objects, place, str(grasps.reason))
        )
        return Detection(inside, support, time.time(), "" if reason.startswith(EMPTY) else reason)

    return detect


def in_tote(scene):
    """Return the number of objects inside the tote."""
    places = Rotation.from_euler("z", -TOTE[6]).apply(scene.data.xipos)[scene.objects, :2]
    return (abs(places) < np.divide(TOTE[3:5], 2)).all(axis=1).sum()


def test_the_cycle_clears_a_bin(make_world, pipeline):
    scene, answers = make_world([*PARTS, *PARTS]), []
    assert in_tote(scene) == 6
    with Renderer(scene) as renderer:
        detect = rendered_detector(scene, renderer, pipeline)
        last = cycle(FloatingHand(scene, HAND), detect).clear(answers.append)
    assert last.status == "empty", last
    assert in_tote(scene) == 0
    assert 4 <= sum(answer.status == "picked" for answer in answers) <= 6  # two may come at once


def test_a_bin_with_an_object_that_is_too_wide_is_stuck(make_world, pipeline):
    scene = make_world([[box((0.13, 0.12, 0.11))]])
    with Renderer(scene) as renderer:
        last = cycle(
            FloatingHand(scene, HAND), rendered_detector(scene, renderer, pipeline)
        ).clear()
    assert str(last).startswith("stuck: after 0 picks, objects remain")


@pytest.fixture
def one_box(make_world):
    """A world with one box in the middle of the tote, with its length along x."""
    scene = make_world(PARTS[:1])
    scene.data.qpos[-7:] = 0, 0, 0.024, 1, 0, 0, 0
    scene.settle(0.3)
    return scene


def fixed_detector(*places):
    """Return a `detect` function that always gives top-down grasps at these positions."""
    targets = [GraspTarget(make_pose(place, DOWN), 0.06, 0.9, UP) for place in places]
    return lambda _: Detection(targets, None, time.time())


def test_a_grasp_at_the_wall_is_skipped_for_the_next(one_box):
    at_wall = 0.22 * math.cos(0.3), 0.22 * math.sin(0.3), 0.03
    arm, before = FloatingHand(one_box, HAND), one_box.data.qpos.copy()
    answer = cycle(arm, fixed_detector(at_wall)).run()
    assert answer.status == "unreachable"
    assert "% of the approach is possible" in answer.detail
    assert one_box.data.qpos[5:] == pytest.approx(before[5:])

    assert cycle(arm, fixed_detector(at_wall, (0, 0, 0.025))).run().status == "picked"
    one_box.settle(0.9)
    assert not one_box.objects


def test_fingers_that_close_on_air_are_a_miss(one_box):
    arm = FloatingHand(one_box, HAND)
    assert cycle(arm, fixed_detector((0.1, 0, 0.025))).run().status == "missed"
    assert arm.opening() == pytest.approx(0.06, abs=0.001)
    assert one_box.data.xipos[one_box.objects[0], :2] == pytest.approx((0, 0), abs=0.001)


def test_a_cancelled_lift_keeps_its_object_for_the_next_cycle(one_box):
    arm, body, confirms_stop = FloatingHand(one_box, HAND), one_box.objects[0], [True]

    def lifted():
        return one_box.data.xipos[body, 2] > 0.1

    picker = cycle(
        arm, fixed_detector((0, 0, 0.025)), cancelled=lambda: lifted() and any(confirms_stop)
    )
    assert picker.run().status == "cancelled"
    one_box.step(0.5)
    assert lifted()
    assert arm.opening() == pytest.approx(0.03, abs=0.001)

    confirms_stop.clear()
    assert picker.run().status == "picked"
    one_box.settle(0.9)
    assert not one_box.objects
