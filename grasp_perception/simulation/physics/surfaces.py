"""The true geometry of a simulated scene, as convex hulls and as points on their surfaces."""

from itertools import product
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.random import Generator
from scipy.spatial import ConvexHull

from ...utils.arrays import Array
from ..surface import Surface, sample_triangles

MAX_REACH_M = 0.6  # from the origin; boxes are cut off there, since a floor is 12 m wide
BOUNDS_M = np.array([(-0.55, -0.55, -0.02), (0.55, 0.55, 0.55)])  # of where a hand may be

_TURNS = np.arange(300) * np.pi * (3 - np.sqrt(5))
_LEVELS = np.linspace(-1, 1, 300)
_RINGS = np.sqrt(1 - _LEVELS**2) * [np.cos(_TURNS), np.sin(_TURNS)]
_SPHERE = np.column_stack([*_RINGS, _LEVELS])  # a Fibonacci lattice
_ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)
_CYLINDER = np.array([(np.cos(angle), np.sin(angle), z) for angle in _ANGLES for z in (-1, 1)])
_CUBE = np.array(list(product((-1, 1), repeat=3)))


class Solids(NamedTuple):
    """Convex hulls in the world's frame, and the bodies that they belong to. Body 0 is fixed."""

    vertices: Array  # (V, 3): of all hulls, one after the other
    counts: Array  # (G,): how many vertices each hull has
    bodies: Array  # (G,)
    centres: Array  # (B, 3): each body's center of mass; stored scenes have this spelling
    masses: Array  # (B,) in kilograms
    loads: Array  # (B,): the weight of other objects that rests on each, in kilograms


def geom_vertices(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> Array:
    """Return points (N, 3) in the world whose convex hull is the geom."""
    size, position = model.geom_size[geom], data.geom_xpos[geom]
    rotation = data.geom_xmat[geom].reshape(3, 3)
    match mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_"):
        case "BOX":
            local = _CUBE * size
            if not model.geom_bodyid[geom]:
                origin = -position @ rotation
                local = local.clip(origin - MAX_REACH_M, origin + MAX_REACH_M).clip(-size, size)
        case "CYLINDER":
            local = _CYLINDER * size[[0, 0, 1]]
        case "CAPSULE":
            ends = _SPHERE[::2] * size[0] + np.sign(_SPHERE[::2]) * (0, 0, size[1])
            local = np.vstack([ends, _CYLINDER * size[[0, 0, 1]]])
        case "ELLIPSOID":
            local = _SPHERE * size
        case _:
            mesh = model.geom_dataid[geom]
            local = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    return local @ rotation.T + position


def scene_solids(model: mujoco.MjModel, data: mujoco.MjData) -> Solids:
    """Return the fixtures and objects of a scene at rest, without the hand."""
    mujoco.mj_forward(model, data)
    hulls = {
        geom: vertices
        for geom in np.flatnonzero(model.geom_group == 0).tolist()
        if np.ptp(vertices := geom_vertices(model, data, geom), axis=0).min() > 1e-4
    }
    loads, force = np.zeros(model.nbody), np.zeros(6)
    for index, contact in enumerate(data.contact):
        mujoco.mj_contactForce(model, data, index, force)
        upward = force[0] * contact.frame[2]  # on the second geom
        lower, upper = model.geom_bodyid[contact.geom][:: 1 if upward > 0 else -1]
        loads[lower] += abs(upward) / 9.81 * (upper > 0)
    return Solids(
        np.concatenate(list(hulls.values()), dtype=np.float32),
        np.array([len(vertices) for vertices in hulls.values()]),
        model.geom_bodyid[list(hulls)],
        data.xipos.copy(),
        model.body_mass.copy(),
        loads,
    )


def sample_surface(solids: Solids, random: Generator) -> Surface:
    """Return random points that cover every hull evenly."""
    return sample_triangles(*hull_triangles(solids), BOUNDS_M, random)


def hull_triangles(solids: Solids) -> tuple[Array, Array]:
    """Return the triangles (T, 3, 3) of all hulls, and their bodies (T,)."""
    parts = np.split(solids.vertices, solids.counts.cumsum()[:-1])
    # A far fixture may have been cut down to a flat piece, which has no hull.
    hulls = [ConvexHull(each, qhull_options="QJ" if _is_flat(each) else None) for each in parts]
    triangles = np.concatenate([hull.points[hull.simplices] for hull in hulls], dtype=np.float32)
    return triangles, solids.bodies.repeat([hull.nsimplex for hull in hulls])


def _is_flat(points: Array) -> bool:
    return bool(np.linalg.matrix_rank(points - points[0], tol=1e-5) < 3)
