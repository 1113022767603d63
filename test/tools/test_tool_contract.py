"""The planner knows only the contract, so a tool that is no hand works with it."""

import numpy as np
from perceived import perceive
from raycast import QVGA, Box, Raycaster

from grasp_perception.detectors.weights import NEUTRAL
from grasp_perception.geometry.poses import Poses
from grasp_perception.planning.planner import GraspPlanner
from grasp_perception.scene.choice import choose
from grasp_perception.scene.limits import WorkspaceLimits
from grasp_perception.settings import Obstacle, Settings
from grasp_perception.tools.contract import Candidates, Rejections


class Magnet:
    """A rod that comes straight down onto any point of an object, and likes its middle best."""

    contact_width, max_width, min_hope, calibration = 0.01, 0.01, 0, NEUTRAL
    weak_step, separations = "weak_grip", staticmethod(Poses.separations)

    def prepare(self, scene):
        pass

    def sample(self, query, count, random, rejections):
        points = random.choice(query.scene.instances.surface[0], count).astype(float)
        return Poses.from_axes(points, 0 * points + (1, 0, 0), 0 * points + query.axis)

    def improve(self, query, parents, count, random):
        return self.sample(query, count, random, None)

    def score(self, query, poses, steady=False):
        return self.score_exactly(query, poses, np.full(poses.size, 0.01))

    def score_exactly(self, query, poses, widths):
        instances, pixels = query.scene.instances, self.held_pixels(query.scene, poses)
        lever = np.linalg.norm(
            instances.centers[instances.labels.take(pixels)] - poses.positions, axis=1
        )
        one, no = np.ones(poses.size), np.zeros(poses.size, bool)
        return Candidates(
            *poses,
            widths,
            0.99 - lever,
            0 * one,
            one,
            one,
            no,
            ~no,
            pixels,
            np.zeros((poses.size, 4)),
        )

    def faults(self, query, found):
        return {}

    def sweep(self, widths, noise=0):
        return np.tile(
            [(-0.005, -0.005, -0.3), (0.005, 0.005, -0.002 - noise)], (len(widths), 1, 1, 1)
        )

    def held_pixels(self, scene, poses):
        view = scene.visibility
        return view.nearest_pixels(view.project_points(poses.positions))[:, 0]


def test_another_tool_is_searched_limited_and_selected():
    raycaster = Raycaster(0.7, 10, QVGA)
    free, covered = (Box((0.15, 0.12, 0.04), (x, 0), 0) for x in (-0.13, 0.13))
    roof = Obstacle.parse("box 0.13 0 0.2 0.2 0.2 0.02")
    limits = WorkspaceLimits(to_workspace=raycaster.pose, obstacles=(roof,))
    choice = choose(perceive(raycaster.frame(free, covered), limits))
    grasps = GraspPlanner({"magnet": Magnet()}, Settings()).plan(choice)
    assert np.linalg.norm(raycaster.to_world(grasps[0].position) - (-0.13, 0, 0.04)) < 0.02
    (reason,) = (each.reason for each in grasps.objects if not each.grasps)
    assert "blocked" in reason


def test_a_pose_is_recorded_under_the_first_test_that_it_fails():
    poses, rejections = Poses(np.eye(3), np.tile(np.eye(3), (3, 1, 1))), Rejections()
    failures = {"blocked": np.array([1, 0, 0], bool), "flat": np.array([1, 0, 1], bool)}
    assert rejections.record(poses, failures).tolist() == [1]
    assert rejections.counts() == {"blocked": 1, "flat": 1}
    assert rejections.gathered()[0].positions.tolist() == [[1, 0, 0], [0, 0, 1]]
