"""What lies between a hand's pads: a grasp must close on its own object, and on no other.

A camera sees only surfaces, so a hidden point belongs to the object whose surface is nearest to it
in 3D. The line of sight would give it to whatever stands in front.
"""

from functools import lru_cache
from itertools import product

import numpy as np

from ...geometry.poses import Poses, unit
from ...gripper import Gripper
from ...scene.choice import Choice
from ...scene.scene import Scene
from ...scene.visibility import look_up
from ...utils.arrays import Array

SPACING_M = 0.005  # of the points that fill the closing region
MIN_FOREIGN_POINTS = 2  # fewer are noise at an outline

_ASKEW = unit(np.array([*product(np.linspace(-0.7, 0.7, 9), [1], np.linspace(-0.4, 0.4, 5))])).T


def held_pixels(scene: Scene, poses: Poses, gripper: Gripper) -> Array:
    """Return the flat index (N,) of the pixel of `visibility` that shows what each hand holds.

    Of some points between the fingers, it takes a central one that lies just behind an object.
    """
    view, grid = scene.visibility, _between_fingers(gripper)
    seen = view.project(poses.rotations, poses.positions, grid)
    pixels = view.nearest_pixels(seen)
    gaps = view.filled.take(pixels) - seen[2]
    costs = np.abs(grid[:, 1:2]) + np.maximum(gaps, -0.2 * gaps).clip(max=0.03)
    costs += 0.03 * (scene.instances.labels.take(pixels) == 0)
    return np.asarray(pixels[costs.argmin(axis=0), np.arange(poses.size)])


def closes_on_other(choice: Choice, poses: Poses, gripper: Gripper, variants: Array) -> Array:
    """Return which variants (N, V) close on another object than the one at their `held_pixels`.

    `variants` (V, 3) are rows as in `VARIANTS`.
    """
    scene = choice.scene
    if scene.instances.count < 2 or not poses.size:
        return np.zeros((poses.size, len(variants)), bool)
    grid, inside = _closing_regions(gripper, tuple(map(tuple, variants.tolist())))
    seen = scene.visibility.project(poses.rotations, poses.positions, grid)
    rows, hands = np.nonzero(look_up(scene.visibility.filled, seen) < seen[2] + SPACING_M / 2)
    points = (poses.rotations @ grid.T)[hands, :, rows] + poses.positions[hands]
    owners = np.zeros((poses.size, len(grid)), np.int32)
    owners[hands, rows] = scene.instances.nearest_labels(points)
    own = owners == scene.instances.labels.take(held_pixels(scene, poses, gripper))[:, None]
    foreign = (choice.distinct.take(owners) & ~own) @ inside
    return np.asarray((foreign >= MIN_FOREIGN_POINTS) | (foreign > own @ inside))


def too_thin(scene: Scene, poses: Poses, widths: Array, gripper: Gripper) -> Array:
    """Return which hands (N,) have less between their pads than they can close down to."""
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


@lru_cache(maxsize=8)
def _between_fingers(gripper: Gripper) -> Array:
    depths = gripper.tip_reach - gripper.finger_length * np.array([0, 0.15, 0.4])
    return np.array(list(product([0], np.linspace(-0.012, 0.012, 7), depths)))
