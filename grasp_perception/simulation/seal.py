"""The model of a suction cup: whether its lip seals on a surface, and what load it then holds.

The lip is a ring that can tilt as a whole and bend a little, but cannot follow a crease.
"""

import math

import numpy as np

from ..cup import Cup
from ..geometry.poses import Poses
from ..utils.arrays import Array
from ..utils.kernels import as_float32, kernel

RING = 24  # points on the lip
STROKE_M = 0.01  # the surface may be so much nearer or farther than was measured
MAX_TILT_RAD = math.radians(25)  # of the lip against the cup's axis
MAX_CREASE = 0.25  # of the compliance: the second difference between neighbors on the ring
MAX_DOME = 0.7  # of the radius: how far the surface inside the lip may rise or fall
FRICTION = 0.6  # of the lip

_ANGLES = np.linspace(0, math.tau, RING, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_PROBES = np.vstack([_CIRCLE, 0.55 * _CIRCLE[::3], [0, 0]])


def probes(cup: Cup) -> Array:
    """Return where rays start (M, 3), in the cup's frame: around its lip, and then inside it."""
    return np.column_stack([_PROBES * cup.diameter / 2, np.full(len(_PROBES), -2 * STROKE_M)])


def seal_strain(cup: Cup, distances: Array, bodies: Array) -> Array:
    """Return how far each of N cups is from leaking: it seals up to 1.

    The rays from the `probes`, along +Z, have met `bodies` (N, M) after `distances` (N, M).
    """
    radius, depths = cup.diameter / 2, distances.clip(0, 1) - 2 * STROKE_M
    middle = depths[:, :RING].mean(axis=1)
    slopes = depths[:, :RING] @ _CIRCLE / (RING / 2)
    uneven = depths - middle[:, None] - slopes @ _PROBES.T
    ring = uneven[:, :RING]
    creases = np.roll(ring, 1, axis=1) - 2 * ring + np.roll(ring, -1, axis=1)
    strains = [
        np.abs(middle) / STROKE_M,
        np.hypot(*slopes.T) / radius / math.tan(MAX_TILT_RAD),
        np.ptp(ring, axis=1) / cup.compliance,
        np.abs(creases).max(axis=1) / (MAX_CREASE * cup.compliance),
        np.abs(uneven[:, RING:]).max(axis=1) / (MAX_DOME * radius),
    ]
    return np.where(np.ptp(bodies, axis=1) == 0, np.max(strains, axis=0), np.inf)


def load_share(cup: Cup, forces: Array, torques: Array) -> Array:
    """Return the share of its strength that a sealed cup needs: above 1 it lets go.

    `forces` and `torques` (..., 3) are the object's on the cup, in its frame. What a pull leaves of
    the suction must keep the lip from sliding, peeling off at its edge, and turning.
    """
    radius = cup.diameter / 2
    needed = [
        np.linalg.norm(forces[..., :2], axis=-1) / FRICTION,
        np.linalg.norm(torques[..., :2], axis=-1) / radius,
        np.abs(torques[..., 2]) / (FRICTION * radius),
    ]
    return np.asarray((forces[..., 2] + np.max(needed, axis=0)) / cup.force)


def cast_probes(cup: Cup, poses: Poses, triangles: Array, bodies: Array) -> tuple[Array, Array]:
    """Return the arguments of `seal_strain`, for triangles (T, 3, 3) of `bodies` (T,)."""
    starts, triangles = as_float32(probes(cup)), as_float32(triangles)
    distances = np.full((poses.size, len(starts)), np.inf)
    met = np.full(distances.shape, -1)
    bounds = np.stack([triangles.min(axis=1), triangles.max(axis=1)], axis=1)
    _cast(*map(as_float32, poses), starts, triangles, bounds, bodies.astype(int), distances, met)
    return distances, met


@kernel
def _cast(
    positions: Array, rotations: Array, starts: Array, triangles: Array, bounds: Array,
    bodies: Array, distances: Array, met: Array,
) -> None:  # fmt: skip
    reach, c = np.abs(starts[:, :2]).max() + 2 * STROKE_M, np.empty((3, 3))
    for n, at in enumerate(positions):
        for t in range(len(triangles)):
            near = True
            for k in range(3):
                near &= bounds[t, 0, k] - reach < at[k] < bounds[t, 1, k] + reach
            if not near:
                continue
            c.fill(0)
            for i, j, k in np.ndindex(3, 3, 3):
                c[i, j] += (triangles[t, i, k] - at[k]) * rotations[n, k, j]
            ax, ay, bx, by = (
                c[1, 0] - c[0, 0],
                c[1, 1] - c[0, 1],
                c[2, 0] - c[0, 0],
                c[2, 1] - c[0, 1],
            )
            for m in range(len(starts)):
                x, y, area = starts[m, 0] - c[0, 0], starts[m, 1] - c[0, 1], ax * by - ay * bx
                a, b = (x * by - y * bx) / area, (ax * y - ay * x) / area
                if a >= -1e-6 and b >= -1e-6 and a + b <= 1 + 1e-6:
                    distance = (1 - a - b) * c[0, 2] + a * c[1, 2] + b * c[2, 2] - starts[m, 2]
                    if 0 < distance < distances[n, m]:
                        distances[n, m], met[n, m] = distance, bodies[t]
