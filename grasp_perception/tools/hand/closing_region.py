"""What lies between a hand's pads: a grasp must close on its own object, and on no other.

A camera sees only surfaces, so a hidden point belongs to the object whose surface is nearest to it
in 3D. The line of sight would give it to whatever stands in front.
"""

from functools import lru_cache
from itertools import product

import cv2
import numpy as np

from ...geometry.poses import Poses, unit
from ...gripper import Gripper
from ...planning.results import held_pixels
from ...scene.scene import Scene
from ...scene.support import plane_axes
from ...scene.visibility import look_up
from ...utils.arrays import Array
from ..query import MIN_OBJECT_AREA_M2

SPACING_M = 0.005  # of the points that fill the closing region
MIN_FOREIGN_POINTS = 2  # fewer are noise at an outline
MIN_CARRIED_SHARE = 0.7  # of a thing, inside another's outline as seen from above

_ASKEW = unit(np.array([*product(np.linspace(-0.7, 0.7, 9), [1], np.linspace(-0.4, 0.4, 5))])).T


def closes_on_other(scene: Scene, poses: Poses, gripper: Gripper, variants: Array) -> Array:
    """Return which variants (N, V) close on another object than the one at their `held_pixels`.

    `variants` (V, 3) are rows as in `VARIANTS`.
    """
    assert scene.visibility and scene.instances
    if scene.instances.count < 2 or not poses.size:
        return np.zeros((poses.size, len(variants)), bool)
    grid, inside = _closing_regions(gripper, tuple(map(tuple, variants.tolist())))
    seen = scene.visibility.project(poses.rotations, poses.positions, grid)
    rows, hands = np.nonzero(look_up(scene.visibility.filled, seen) < seen[2] + SPACING_M / 2)
    points = (poses.rotations @ grid.T)[hands, :, rows] + poses.positions[hands]
    owners = np.zeros((poses.size, len(grid)), np.int32)
    owners[hands, rows] = scene.instances.nearest_labels(points, scene.up)
    own = owners == scene.instances.labels.take(held_pixels(scene, poses, gripper))[:, None]
    foreign = ((owners > 0) & ~own) @ inside
    return np.asarray((foreign >= MIN_FOREIGN_POINTS) | (foreign > own @ inside))


def carries_other(scene: Scene, labels: Array) -> Array:
    """Return which chosen objects (N,) hold one that is not chosen, as a bowl holds a spoon."""
    assert scene.instances and scene.target is not None
    instances, (points, owners) = scene.instances, scene.instances.surface
    points = (points @ plane_axes(scene.up).T).astype("f4")
    others = set(np.flatnonzero(instances.areas > MIN_OBJECT_AREA_M2)) & set(owners)
    others -= set(instances.labels[scene.target])

    def carries(own: Array) -> bool:
        hull, (floor, rim) = cv2.convexHull(own[:, :2].copy()), np.quantile(own[:, 2], [0.1, 0.95])
        for other in (points[owners == each] for each in others):
            low, middle = np.quantile(other[:, 2], [0.1, 0.5])
            sample = other[:: len(other) // 16 + 1, :2].tolist()
            inside = [cv2.pointPolygonTest(hull, point, False) > 0 for point in sample]
            if floor < middle and low < rim and np.mean(inside) > MIN_CARRIED_SHARE:
                return True
        return False

    return np.isin(labels, [n for n in set(labels) & set(owners) if carries(points[owners == n])])


def too_thin(scene: Scene, poses: Poses, widths: Array, gripper: Gripper) -> Array:
    """Return which hands (N,) have less between their pads than they can close down to."""
    assert scene.instances
    if not gripper.min_opening:
        return np.zeros(poses.size, bool)
    points = scene.instances.surface[0]
    local = (points - poses.positions[:, None]) @ poses.rotations
    x, y, z = local.transpose(2, 0, 1)
    between = (np.abs(x) < gripper.finger_width / 2) & (np.abs(y) < widths[:, None] / 2)
    between &= (-gripper.palm_distance < z) & (z < gripper.tip_reach + gripper.pad_advance)
    # Pads turn a thing that lies askew, until its narrowest width is between them.
    spans = [
        np.ptp(a[b] @ _ASKEW, axis=0).min() if b.any() else 0
        for a, b in zip(local, between, strict=True)
    ]
    return np.array(spans) + scene.instances.view.pixel_size < gripper.min_opening  # no outline


@lru_cache(maxsize=8)
def _closing_regions(
    gripper: Gripper, variants: tuple[tuple[float, ...], ...]
) -> tuple[Array, Array]:
    """Return points (M, 3) in the hand's frame, and which each variant closes on (M, V)."""
    depths, shifts, openings = np.transpose(variants)
    widths = openings * gripper.max_opening
    tips = gripper.tip_reach + depths + gripper.advance(widths)
    steps = np.ceil((np.abs(shifts) + widths / 2).max() / SPACING_M)
    along = SPACING_M * np.arange(1 - steps, steps)
    near_tips = np.arange(tips.max(), tips.min() - 0.0051, -SPACING_M)
    behind = gripper.tip_reach - gripper.finger_length * np.array([0.45, 0.7])
    grid = np.array(
        [*product(np.array([-0.4, 0.4]) * gripper.finger_width, along, [*near_tips, *behind])]
    )
    inside = (np.abs(grid[:, 1:2] - shifts) < widths / 2) & (grid[:, 2:] < tips + 1e-6)
    return grid, inside.astype("f4")
