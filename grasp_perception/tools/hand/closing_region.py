"""What lies between a hand's pads: a grasp must close on its own object, and on no other.

A camera sees only surfaces, so a hidden point belongs to the object whose surface is nearest to it
in 3D. The line of sight would give it to whatever stands in front.
"""

from functools import lru_cache
from itertools import product

import numpy as np

from ...geometry.poses import Poses, to_tool, unit
from ...gripper import Gripper
from ...scene.choice import Choice
from ...scene.scene import Scene
from ...scene.visibility import image_map, nearest_pixel, project_point
from ...utils.arrays import Array
from ...utils.kernels import as_float32, kernel

SPACING_M = 0.005  # of the points that fill the closing region
MIN_FOREIGN_POINTS = 2  # fewer are noise at an outline
TIP_MARGIN_M = 0.001  # an outline is no more exact
MAX_THICKNESS_M = 0.03  # hidden space further than this from all surfaces is no object's
MAX_RISE_M = 0.006  # of hidden space above the nearest surface, whose points lie some way apart

_ASKEW = unit(np.array([*product(np.linspace(-0.7, 0.7, 9), [1], np.linspace(-0.4, 0.4, 5))])).T


def held_pixels(scene: Scene, poses: Poses, gripper: Gripper) -> Array:
    """Return the flat index (N,) of the pixel of `visibility` that shows what each hand holds.

    Of some points between the fingers, it takes a central one that lies just behind an object.
    """
    view, labels = scene.visibility, scene.instances.labels
    grid = _between_fingers(gripper)
    return _held_pixels(view.filled, labels, view.to_image, *poses.for_kernels(), grid)


@kernel
def _held_pixels(
    depth: Array, labels: Array, to_image: Array, positions: Array, rotations: Array, grid: Array
) -> Array:
    (rows, columns), held = depth.shape, np.zeros(len(positions), np.intp)
    depths, owners = depth.ravel(), labels.ravel()
    pixels, distances = np.empty(grid.shape[1], np.uint32), np.empty(grid.shape[1], np.float32)
    for n in range(len(held)):
        own, least = image_map(to_image, positions[n], rotations[n]), np.float32(np.inf)
        for m in range(len(pixels)):
            u, v, distances[m] = project_point(own, grid[0, m], grid[1, m], grid[2, m])
            pixels[m] = nearest_pixel(u, v, columns, rows)
        best, limit = pixels[0], np.float32(0.03)
        for m in range(len(pixels)):
            gap = depths[pixels[m]] - distances[m]
            cost = abs(grid[1, m]) + min(max(gap, np.float32(-0.2) * gap), limit)
            cost += limit * (owners[pixels[m]] == 0)
            best, least = (pixels[m] if cost < least else best), min(cost, least)
        held[n] = best
    return held


def closes_on_other(choice: Choice, poses: Poses, gripper: Gripper, variants: Array) -> Array:
    """Return which variants (N, V) close on another object than the one at their `held_pixels`.

    `variants` (V, 3) are rows as in `VARIANTS`.
    """
    scene = choice.scene
    if scene.instances.count < 2 or not poses.size:
        return np.zeros((poses.size, len(variants)), bool)
    grid, inside = _closing_regions(gripper, tuple(map(tuple, variants.tolist())))
    hidden = scene.visibility.depths_behind(scene.visibility.filled, poses, grid) > -SPACING_M / 2
    held = scene.instances.labels.take(held_pixels(scene, poses, gripper))
    (points, labels), owners = scene.instances.surface, np.zeros(hidden.shape, np.int32)
    bounds = np.array([grid.min(axis=0) - MAX_THICKNESS_M, grid.max(axis=0) + MAX_THICKNESS_M])
    arrays = map(as_float32, (*poses, scene.up @ poses.rotations, grid, bounds, points.T))
    _find_owners(*arrays, labels, held, hidden, owners)
    own = owners == held[:, None]
    foreign = (choice.distinct.take(owners) & ~own) @ inside
    return np.asarray((foreign >= MIN_FOREIGN_POINTS) | (foreign > own @ inside))


@kernel
def _find_owners(
    positions: Array, rotations: Array, ups: Array, grid: Array, bounds: Array, points: Array,
    labels: Array, held: Array, hidden: Array, owners: Array,
) -> None:  # fmt: skip
    """Fill `owners` (N, M) with the label of the surface nearest to each `hidden` point of `grid`.

    It stays 0 if that surface is far or lower, as a thing ends at the top that is seen. A hand that
    has only its `held` object near it is skipped.
    """
    local, near = np.empty_like(points), np.empty(points.shape[1], np.bool_)
    for n in range(len(positions)):
        to_tool(points, positions[n], rotations[n], bounds, local, near)
        some = np.flatnonzero(near)
        if (labels[some] == held[n]).all():
            continue
        xs, ys, zs = local[0][some], local[1][some], local[2][some]
        squares = np.empty_like(xs)
        for m in np.flatnonzero(hidden[n]):
            x, y, z = grid[m, 0], grid[m, 1], grid[m, 2]
            for p in range(len(some)):
                squares[p] = (xs[p] - x) ** 2 + (ys[p] - y) ** 2 + (zs[p] - z) ** 2
            bits, least = squares.view(np.int32), np.int32(2**31 - 1)  # integers compare faster
            for p in range(len(some)):
                least = min(least, bits[p])
            p = 0
            while bits[p] != least:
                p += 1
            rise = (x - xs[p]) * ups[n, 0] + (y - ys[p]) * ups[n, 1] + (z - zs[p]) * ups[n, 2]
            if squares[p] < MAX_THICKNESS_M**2 and rise < MAX_RISE_M:
                owners[n, m] = labels[some[p]]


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
    tips = gripper.tip_reach + depths + gripper.advance(widths) + TIP_MARGIN_M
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
    return as_float32(np.transpose(list(product([0], np.linspace(-0.012, 0.012, 7), depths))))
