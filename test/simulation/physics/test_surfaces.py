"""Surface points, compared with the analytic shapes that they are sampled from."""

import numpy as np
import pytest

from grasp_perception.gripper import PANDA
from grasp_perception.simulation import parts
from grasp_perception.simulation.physics import surfaces
from grasp_perception.simulation.physics.world import World
from grasp_perception.simulation.surface import CELL_M, FIXTURE_SPACING_M, OBJECT_SPACING_M

RADIUS, HALF = 0.03, 0.04  # HALF is half the length along z
CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]) * HALF
ENDS = (0, 0, -HALF), (0, 0, HALF)


def cube(points):
    return np.abs(points).max(axis=1) - HALF


def sphere(points):
    return np.linalg.norm(points, axis=1) - RADIUS


def cylinder(points):
    return np.maximum(np.hypot(*points[:, :2].T) - RADIUS, np.abs(points[:, 2]) - HALF)


def capsule(points):
    return sphere(points - points.clip(-HALF, HALF) * (0, 0, 1))


def sampled(part):
    random = np.random.default_rng(0)
    world = World(random, [lambda _: [part]], "apart", PANDA)
    return world, surfaces.sample_surface(surfaces.scene_solids(world.model, world.data), random)


@pytest.mark.parametrize(
    ("part", "signed_distance", "area"),
    [
        (parts.box([2 * HALF] * 3), cube, 24 * HALF**2),
        (parts.convex_hull(CORNERS), cube, 24 * HALF**2),
        (parts.ellipsoid([2 * RADIUS] * 3), sphere, 4 * np.pi * RADIUS**2),
        (parts.rod(*ENDS, 2 * RADIUS), cylinder, 2 * np.pi * RADIUS * (RADIUS + 2 * HALF)),
        (parts.rod(*ENDS, 2 * RADIUS, "capsule"), capsule, 4 * np.pi * RADIUS * (RADIUS + HALF)),
    ],
)
def test_points_cover_the_shape_and_normals_are_perpendicular(part, signed_distance, area):
    world, surface = sampled(part)
    body = world.data.body(world.objects[0])
    own, rotation = surface.bodies == body.id, body.xmat.reshape(3, 3)
    points, normals = (surface.points[own] - body.xpos) @ rotation, surface.normals[own] @ rotation
    assert np.abs(signed_distance(points)).max() < 0.001
    outward = np.maximum(*(signed_distance(points + step * normals) for step in (-0.01, 0.01)))
    assert outward == pytest.approx(0.01, abs=0.001)
    assert len(points) == pytest.approx(area / OBJECT_SPACING_M**2, rel=0.07)


def test_the_table_is_sampled_and_each_point_lies_in_its_cell():
    _, surface = sampled(parts.box([0.04] * 3))
    table = (surface.bodies == 0) & (np.hypot(*surface.points[:, :2].T) < 0.2)
    top = surface.points[
        table & (np.abs(surface.normals[:, 2]) > 0.99) & (surface.points[:, 2] > -0.01)
    ]
    assert np.abs(top[:, 2]).max() < 1e-6
    assert len(top) == pytest.approx(np.pi * 0.2**2 / FIXTURE_SPACING_M**2, rel=0.05)
    centers = surface.cells.repeat(np.diff(surface.starts), axis=0)
    assert np.abs(surface.points - centers).max() <= CELL_M / 2 + 1e-6
