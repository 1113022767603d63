"""Labels for a cup's poses, from a scene's true geometry and the model of its seal."""

from typing import NamedTuple

import numpy as np

from ...cup import Cup
from ...geometry.poses import Poses
from ...simulation.seal import cast_probes, load_share, seal_strain
from ...tools.suction.model import Prediction
from ...tools.suction.suction import APPROACH_M
from ...utils.arrays import Array
from ...utils.kernels import as_float32, kernel

GRAVITY = 9.81


class Solid(NamedTuple):
    """What is true of a scene's B bodies, in the world's frame. Body 0 is fixed."""

    triangles: Array  # (T, 3, 3)
    bodies: Array  # (T,)
    points: Array  # (P, 3), on all surfaces
    centers: Array  # (B, 3) of mass
    masses: Array  # (B,) in kilograms
    loads: Array  # (B,): the kilograms of other objects that rest on each


def label_poses(solid: Solid, poses: Poses, cup: Cup) -> Prediction:
    """Return the true answer for poses in the world's frame, whose z is up."""
    distances, met = cast_probes(cup, poses, solid.triangles, solid.bodies)
    strain = seal_strain(cup, distances, met).clip(max=9)
    body = met[:, -1].clip(0, len(solid.masses) - 1)
    cylinders = np.array(cup.cylinders, np.float32)
    clearance = _clearances(*map(as_float32, poses), as_float32(solid.points), cylinders)

    # What rests on an object slides off it, so only a part of that weight is carried.
    weight = GRAVITY * (solid.masses[body] + 0.6 * solid.loads[body]) * (body > 0)
    forces = -weight[:, None] * poses.rotations[:, 2]
    arms = np.einsum("nij,ni->nj", poses.rotations, solid.centers[body] - poses.positions)
    share = load_share(cup, forces, np.cross(arms, forces))
    lever = np.hypot(*(solid.centers[body] - poses.positions)[:, :2].T) * (body > 0)
    tilt = np.degrees(np.arccos((-poses.approach[:, 2]).clip(-1, 1)))
    preference = [
        np.interp(strain, (0.25, 1), (1, 0.6)),
        np.interp(lever, (0, 0.02, 0.08), (1, 0.85, 0.5)),
        np.interp(solid.loads[body] * (body > 0), (0.002, 0.05), (1, 0.5)),
        np.interp(clearance, (0, 0.008), (0.5, 1)),
        np.interp(tilt, (5, 30, 90), (1, 0.85, 0.65)),
    ]
    return Prediction(
        free=(clearance > 0.0005) * 1.0,
        seal=np.interp(strain, (0.85, 1.1), (1, 0)),
        hold=np.interp(share, (0.45, 0.65, 0.9, 1.2), (1, 0.85, 0.1, 0)),  # the arm accelerates
        preference=np.prod(preference, axis=0),
        loose=(body > 0) * 1.0,
    )


@kernel
def _clearances(positions: Array, rotations: Array, points: Array, cylinders: Array) -> Array:
    """Return the least distance (N,) of points from the side of each cup's body on its way in."""
    least, back = np.ones(len(positions)), cylinders[-1, 1] - np.float32(APPROACH_M)
    xs, ys, zs = points[:, 0].copy(), points[:, 1].copy(), points[:, 2].copy()
    for n, at in enumerate(positions):
        (a, b, c), (x0, y0, z0) = rotations[n, :, 2], at
        for radius, _, front in cylinders:
            nearest = np.int32(1e8)  # in units of 0.1 mm squared, since integers vectorize
            for p in range(len(xs)):
                x, y, z = xs[p] - x0, ys[p] - y0, zs[p] - z0
                along = x * a + y * b + z * c
                square = x * x + y * y + z * z - along * along
                square = min(square, np.float32(1)) if back < along < front else np.float32(1)
                nearest = min(nearest, np.int32(square * np.float32(1e8)))
            least[n] = min(least[n], np.sqrt(abs(nearest) / 1e8) - radius)
    return least
