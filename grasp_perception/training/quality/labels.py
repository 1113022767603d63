"""Labels for hand poses, from a scene's true geometry."""

from typing import NamedTuple

import numba
import numpy as np

from ...geometry.poses import Poses
from ...gripper import WRIST_RADIUS_M, WRIST_SETBACK_M, Gripper
from ...simulation.surface import CELL_M, Surface
from ...tools.hand.prediction import VARIANTS, Prediction
from ...tools.hand.sweep import SWEEP_M
from ...utils.arrays import Array
from ...utils.kernels import kernel

MIN_CLEARANCE_M = 0.0005
BIN_M = 0.001  # along the closing axis
MAX_GAP_M = 0.012  # clearances are measured up to this
AXIAL_GAIN = 2.0  # depth errors are about half as large as sideways ones


class Truth(NamedTuple):
    """What is true of a scene's B bodies, in the world's frame. Body 0 is fixed."""

    surface: Surface
    centers: Array  # (B, 3) of mass
    loads: Array  # (B,): the kilograms of other objects that rest on each


class Contacts(NamedTuple):
    """For N poses and their V variants, in the hand's frame. Lengths are meters."""

    clearance: Array  # (N, V): between the open hand, on its whole way in, and anything
    bite: Array  # (N, V): how far the object reaches in past the fingertips
    bodies: Array  # (N, V, 2): what each finger meets as it closes; 0 is a fixture or nothing
    sides: Array  # (N, V, 2): where along the closing axis it does
    normals: Array  # (N, V, 2, 3): the mean normal there


def find_contacts(surface: Surface, poses: Poses, gripper: Gripper) -> Contacts:
    """Return what the hand meets at poses in the world's frame."""
    shape = poses.size, len(VARIANTS)
    contacts = Contacts(
        np.full(shape, MAX_GAP_M),
        np.zeros(shape),
        np.zeros((*shape, 2), int),
        np.zeros((*shape, 2)),
        np.zeros((*shape, 2, 3)),
    )
    dimensions = tuple(map(float, gripper.dimensions.values()))
    variants = VARIANTS * (1, 1, gripper.max_opening)
    arrays = (np.ascontiguousarray(each, np.float32) for each in poses)
    steps = np.array(sorted(gripper.finger_steps), float)
    _find_contacts(*surface, *arrays, variants, dimensions, steps, *contacts)
    return contacts


def label_poses(truth: Truth, target: int, poses: Poses, gripper: Gripper, up: Array) -> Prediction:
    """Return the true answer for poses in the world's frame. A correction may be NaN.

    `target` is the only body that may be held, or 0 for any. `up` is the direction that the
    pipeline takes for up, along which grasps are preferred. The curve of `grip` follows the
    outcomes of simulated picks, a little on the safe side.
    """
    contacts = find_contacts(truth.surface, poses, gripper)
    free = contacts.clearance > MIN_CLEARANCE_M
    flatness = np.linalg.norm(contacts.normals, axis=3)
    one_body = np.ptp(contacts.bodies, axis=2) == 0
    if target:
        one_body &= contacts.bodies[..., 0] == target
    gripping = rows, variants = np.nonzero(free & one_body & flatness.all(axis=2))

    body, bite = contacts.bodies[gripping][:, 0], contacts.bite[gripping]
    rotations, (depth, shift, opening) = poses.rotations[rows], VARIANTS[variants].T
    left, right = (contacts.normals[gripping] / flatness[gripping][..., None]).transpose(1, 2, 0)
    # Faces that converge squeeze the object out, unless they press it toward the palm.
    wedge = np.hypot(left[0] + right[0], (left[2] + right[2]).clip(max=0)) / 2
    yaw, roll = (np.arctan2(right[axis] - left[axis], left[1] - right[1]) for axis in (0, 2))
    center = np.einsum("nij,ni->jn", rotations, truth.centers[body] - poses.positions[rows])
    center[2] -= depth
    center[:, body == 0] = [[0], [0], [gripper.finger_length]]  # a fixture has none
    load = truth.loads[body] * (body > 0)
    lever = np.abs(center[0] * rotations[:, 2, 2] - center[2] * rotations[:, 2, 0])
    high, low = contacts.sides[gripping].T
    middle, spare = (high + low) / 2, opening * gripper.max_opening - (high - low)
    deep_enough = np.clip(center[2] + bite + 0.004, 0.006, 0.7 * gripper.finger_length)
    tilt = np.degrees(np.arccos((-rotations[..., 2] @ up).clip(-1, 1)))

    grip, preference = np.zeros((2, *free.shape))
    grip[gripping] = np.prod(
        [
            np.interp(wedge, (0.1, 0.25, 0.35, 0.45, 0.6), (1, 0.95, 0.8, 0.4, 0)),
            np.interp(np.hypot(yaw, roll), (0.2, 0.45, 0.6, 0.9), (1, 0.9, 0.6, 0)),
            np.interp(bite, (0.001, 0.003, 0.005), (0, 0.85, 1)),
            np.interp(lever, (0.04, 0.1, 0.25), (1, 0.85, 0.4)),
            np.interp(load, (0.03, 0.4), (1, 0.6)),
        ],
        axis=0,
    )
    preference[gripping] = np.prod(
        [
            np.interp(wedge, (0.05, 0.5), (1, 0.6)),
            np.interp(np.abs(yaw), (0, 0.3, 0.6), (1, 0.75, 0.4)),
            np.interp(np.abs(roll), (0.05, 0.3, 0.6), (1, 0.8, 0.3)),
            np.interp(flatness[gripping].min(axis=1), (0.65, 0.9), (0.7, 1)),
            np.interp(bite / deep_enough, (0, 1), (0.55, 1)),
            np.interp(np.abs(center[0]), (0, 0.03, 0.15), (1, 0.85, 0.5)),
            np.interp(lever, (0.02, 0.15), (1, 0.6)),
            np.interp(load, (0.002, 0.05), (1, 0.6)),
            np.interp(np.abs(middle - shift), (0, 0.02), (1, 0.6)),
            np.interp(contacts.clearance[gripping], (0, 0.004, 0.008), (0.4, 0.85, 1)),
            np.interp(spare, (0.024, 0.08), (1, 0.75)),
            np.interp(tilt, (0, 8, 30, 90), (1, 0.88, 0.78, 0.72)),
        ],
        axis=0,
    )
    corrections = np.full((*free.shape, 3), np.nan)
    corrections[gripping] = np.column_stack(
        [center[0].clip(-0.04, 0.04), middle, yaw.clip(-0.7, 0.7)]
    )
    best = np.arange(poses.size), ((grip + 0.01) * preference).argmax(axis=1)
    loose = (contacts.bodies[..., 0][best] > 0) | (preference[best] == 0)
    return Prediction(free * 1.0, grip, preference, loose * 1.0, corrections[best])


@kernel
def _find_contacts(  # type: ignore[no-untyped-def]
    points, normals, bodies, cells, starts, positions, rotations, variants, dimensions, steps,
    clearance, bite, touched, sides, contact_normals,
):  # fmt: skip
    """Fill the last five arguments, which are the fields of `Contacts`."""
    opening, width, thickness, knuckle, tip, palm, palm_length, palm_width = dimensions
    depths = np.unique(variants[:, 0])
    layers, per_layer = len(depths), len(variants) // len(depths)
    half_span = opening / 2 + knuckle + 0.015
    bins, radius = int(2 * half_span / BIN_M) + 1, 0.87 * CELL_M
    palm_front, tip_front = depths[-1] - palm + MAX_GAP_M / 2, depths[-1] + tip + MAX_GAP_M / 2
    tips, outer = np.empty((layers, bins)), np.empty((layers, bins))
    for n in range(len(positions)):
        # Tuples of scalars, since a slice of an array costs more than all the arithmetic here.
        r, origin = rotations[n], (positions[n, 0], positions[n, 1], positions[n, 2])
        axes = (r[0, 0], r[1, 0], r[2, 0], r[0, 1], r[1, 1], r[2, 1], r[0, 2], r[1, 2], r[2, 2])
        # Along the closing axis: the nearest point to the palm, and sums for each depth.
        top, owner = np.full(bins, 1.0), np.full((layers, bins), -1)
        sums, palm_gaps = np.zeros((layers, bins, 4)), np.full(layers, MAX_GAP_M)
        for cell in range(len(cells)):
            x, y, z = _in_hand(cells[cell, 0], cells[cell, 1], cells[cell, 2], origin, axes)
            x, y, z = abs(x) - radius, abs(y) - radius, z - radius
            by_fingers = x < width / 2 and y < half_span and z < tip_front
            by_palm = x < max(palm_width / 2, WRIST_RADIUS_M) + MAX_GAP_M and z < palm_front
            if z < -palm - SWEEP_M or not (
                by_fingers or by_palm and y < palm_length / 2 + MAX_GAP_M
            ):
                continue
            if palm_gaps[0] < 0:  # every variant collides
                break
            for i in range(starts[cell], starts[cell + 1]):
                x, y, z = _in_hand(points[i, 0], points[i, 1], points[i, 2], origin, axes)
                if z < palm_front:
                    beside = max(abs(x) - palm_width / 2, abs(y) - palm_length / 2 - 0.002)
                    wrist = np.sqrt(x * x + y * y) - WRIST_RADIUS_M
                    for layer in range(layers):
                        ahead = AXIAL_GAIN * (z - depths[layer] + palm)
                        gap = min(
                            max(beside, ahead), max(wrist, ahead + AXIAL_GAIN * WRIST_SETBACK_M)
                        )
                        palm_gaps[layer] = min(palm_gaps[layer], gap)
                if abs(x) > width / 2 + 0.001 or abs(y) >= half_span or z > tip_front:
                    continue
                b = int((y + half_span) / BIN_M)
                top[b] = min(top[b], z)
                if z > depths[-1] + tip:
                    continue
                nx, ny, nz = _in_hand(normals[i, 0], normals[i, 1], normals[i, 2], (0, 0, 0), axes)
                nx, ny, nz = nx * np.sign(ny), abs(ny), nz * np.sign(ny)
                for layer in range(layers):
                    if z < tip + depths[layer]:
                        owner[layer, b] = bodies[i]
                        if ny > 0.3:  # or it is the face that the hand looks at
                            sums[layer, b, 0] += nx
                            sums[layer, b, 1] += ny
                            sums[layer, b, 2] += nz
                            sums[layer, b, 3] += 1
        for layer in range(layers):
            for b in range(bins):
                ahead = top[b] - depths[layer] - tip
                tips[layer, b], outer[layer, b] = ahead, thickness
                for step in range(1, len(steps)):
                    if -ahead > steps[step, 0]:
                        outer[layer, b] = steps[step, 2]
        for v in range(len(variants)):
            shift, half_open = variants[v, 1], variants[v, 2] / 2
            layer = v // per_layer
            gap, low, high = palm_gaps[layer], -1, -1
            for b in range(bins if gap > 0 else 0):
                out = abs((b + 0.5) * BIN_M - half_span - shift) - half_open
                gap = min(gap, max(-out, out - outer[layer, b], AXIAL_GAIN * tips[layer, b]))
            clearance[n, v] = gap
            first = int((half_span + shift - half_open) / BIN_M)
            for b in range(first, first + int(2 * half_open / BIN_M) if gap > 0 else 0):
                if owner[layer, b] >= 0:
                    low, high = b if low < 0 else low, b
                    bite[n, v] = max(bite[n, v], -tips[layer, b])
            for side in range(2 if low >= 0 else 0):
                b, inner = (low, low + 1) if side else (high, high - 1)
                touched[n, v, side] = owner[layer, b]
                sides[n, v, side] = (b + 0.5) * BIN_M - half_span
                count = sums[layer, b, 3] + sums[layer, inner, 3]
                for axis in range(3):
                    total = sums[layer, b, axis] + sums[layer, inner, axis]
                    contact_normals[n, v, side, axis] = (1 - 2 * side) * total / max(count, 1)


@numba.njit(inline="always")
def _in_hand(x, y, z, origin, axes):  # type: ignore[no-untyped-def]
    """Return a point of the world in the hand's frame."""
    x, y, z = x - np.float32(origin[0]), y - np.float32(origin[1]), z - np.float32(origin[2])
    a, b, c, d, e, f, g, h, i = axes
    return x * a + y * b + z * c, x * d + y * e + z * f, x * g + y * h + z * i
