"""The true geometry of a quick scene, with a guess at what physics would add: mass and load."""

import numpy as np

from ...utils.arrays import Array
from ..surface import OBJECT_SPACING_M, Surface
from .mesh import Mesh
from .stage import Stage

DENSITY_KG_M3, MASSES_KG = 300, (0.02, 0.5)
CONTACT_M = 0.008  # things that are this near touch


def stage_triangles(stage: Stage) -> tuple[Array, Array]:
    """Return all triangles (T, 3, 3), and their bodies (T,) as in `Stage.numbers`."""
    meshes = [body.mesh for body in stage.bodies]
    bodies = stage.numbers[:-1].repeat([len(mesh.slots) for mesh in meshes])
    return Mesh.join(meshes).corners[..., :3], bodies


def estimate_weights(surface: Surface, step: int = 4) -> tuple[Array, Array, Array]:
    """Return each body's center (B, 3), its mass (B,), and the kilograms (B,) that rest on it.

    They are estimated from one in `step` points. A body puts half its weight on each one under it.
    """
    some = np.flatnonzero(surface.bodies)[::step]
    points, bodies, count = surface.points[some], surface.bodies[some], surface.bodies.max() + 1
    sizes = np.bincount(bodies, minlength=count)
    centers = (
        np.transpose([np.bincount(bodies, x, count) for x in points.T]) / sizes.clip(1)[:, None]
    )
    masses = (DENSITY_KG_M3 * (step * sizes * OBJECT_SPACING_M**2 / 6) ** 1.5).clip(*MASSES_KG)
    keys = np.floor(points / CONTACT_M).astype(int) @ (1 << 24, 1 << 12, 1)
    keys, bodies = np.divmod(np.unique(keys * count + bodies), count)
    touching = np.zeros((count, count), bool)
    for apart in (1, 2):  # in this order, the next entries lie in the same cube or the one above
        near = keys[apart:] - keys[:-apart] <= 1
        touching[bodies[:-apart][near], bodies[apart:][near]] = True
    return centers, masses, (touching & (centers[:, 2] > centers[:, 2:] + CONTACT_M)) @ masses / 2
