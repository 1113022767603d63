"""The keys of a gripper file, measured on cross sections of a hand's collision geometry."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from trimesh.transformations import euler_from_matrix

from ....geometry.transforms import make_pose, transform_points
from ....gripper import MAX_CLOSED_GAP_M, GripperFile
from ....utils.arrays import Array
from .motion import TOLERANCE_M, Motion, find_motion, foremost_y
from .reading import UnmeasurableHandError, UrdfHand

SLICE_M = 0.00025  # between cross sections
STROKE_POSITIONS = 9  # at which the hand is measured, from open to closed
TAPER_STEPS = 5  # each one adds two boxes to the collision check


class Posture(NamedTuple):
    """A hand at one joint position, in the frame of the TCP as it is at that position."""

    position: float
    opening: float
    advance: float  # of the pads, from where they are when fully open
    links: dict[str, Array]  # triangles (N, 3, 3)
    fingers: Array  # those of all moving links, with one finger mirrored onto the other at +y


def measure_hand(hand: UrdfHand) -> tuple[GripperFile, list[Posture]]:
    """Return a hand's gripper file, and the postures that it covers, from open to closed."""
    motion = find_motion(hand)
    (tip_link, _), _, opened, closed = motion
    tcp, sides = _find_middle(hand, motion)
    tcp, pad_length = _find_pad(hand, motion, tcp, sides)

    def posture(position: float) -> Posture:
        moved = hand.poses(position)[tip_link] - hand.poses(opened)[tip_link]
        advance = float(moved[:3, 3] @ tcp[:3, 2])
        links = _in_frame(hand.triangles(position), tcp @ make_pose((0, 0, advance)))
        fingers = _folded(links, sides)
        return Posture(position, 2 * _outline(fingers, np.zeros(1))[2, 0], advance, links, fingers)

    if posture(closed).opening < 0 < posture(opened).opening:  # a limit is beyond the contact
        closed = brentq(lambda position: posture(position).opening, opened, closed, xtol=1e-6)
    postures = [posture(each) for each in np.linspace(opened, closed, STROKE_POSITIONS)]
    keys = _measure_shape(hand, postures, pad_length) | _measure_motion(hand, postures, tcp)
    return GripperFile.model_validate(_rounded(keys)), postures


def _find_middle(hand: UrdfHand, motion: Motion) -> tuple[Array, dict[str, float]]:
    """Return the pose (4, 4) midway between the open fingertips, and each moving link's side.

    The fingers may differ, so it lies between their inner faces, as far forward as both reach.
    """
    pose = np.eye(4)
    pose[:3, :3] = motion.axes
    links = _in_frame(hand.triangles(motion.opened), pose)
    between = np.mean([foremost_y(links[name]) for name in motion.tips])
    sides = {name: np.copysign(1, foremost_y(links[name]) - between) for name in hand.moving}
    front = min(links[name][..., 2].max() for name in motion.tips)
    tips = [
        _section(np.vstack([links[n] for n in sides if sides[n] == side]), front - 2 * TOLERANCE_M)
        for side in (-1, 1)
    ]
    # Along x, these are the ends of what both tips cover. Along y, they are the inner faces.
    low = np.max([each.min(axis=0, initial=np.inf) for each in tips], axis=0)
    high = np.min([each.max(axis=0, initial=-np.inf) for each in tips], axis=0)
    if low[0] >= high[0]:
        raise UnmeasurableHandError("a hand whose fingertips do not face each other")
    middle = (low + high) / 2
    pose[:3, 3] = motion.axes @ (*np.where(np.abs(middle) < TOLERANCE_M, 0, middle), front)
    return pose, sides


def _find_pad(
    hand: UrdfHand, motion: Motion, middle: Array, sides: dict[str, float]
) -> tuple[Array, float]:
    """Return the open hand's TCP (4, 4) in the frame of its link, and the length of a pad.

    The pad is the foremost stretch along which the closed fingers are nearest to each other. It
    begins in the front half of the gap, which ends where the open hand fills the middle.
    """
    opened, closed = (
        _in_frame(hand.triangles(each), middle) for each in (motion.opened, motion.closed)
    )
    behind = np.arange(SLICE_M / 2, -max(opened[name][..., 2].max() for name in hand.palm), SLICE_M)
    depth = np.append(_outline(_folded(opened, sides), -behind)[2] > 0, False).argmin()
    front = min(closed[name][..., 2].max() for name in motion.tips)
    gaps = _outline(_folded(closed, sides), front - behind)[2]
    touching = np.append(np.abs(gaps - gaps[: depth // 2 + 1].min()) < TOLERANCE_M / 2, False)
    first = touching.argmax()
    pad_length = touching[first:].argmin() * SLICE_M
    return middle @ make_pose((0, 0, -first * SLICE_M - pad_length / 2)), float(pad_length)


def _measure_shape(hand: UrdfHand, postures: list[Posture], pad_length: float) -> dict[str, Any]:
    """Return the keys of a `Gripper` that covers the hand in each posture."""
    opened, closed = postures[0], postures[-1]
    tip = opened.fingers[..., 2].max()
    front = max(each.links[name][..., 2].max() for each in postures for name in hand.palm)
    behind = np.arange(SLICE_M / 2, tip - front, SLICE_M)
    # What reaches past the closed pads, as a rack does, is in an object's way like the palm.
    racks = _outline(closed.fingers, tip - behind)[2] < closed.opening / 2 - TOLERANCE_M
    if (racks := racks & (tip - behind < -pad_length / 2)).any():
        behind = behind[: racks.argmax()]
        front = tip - len(behind) * SLICE_M
    widths, outer, inner = np.stack([_outline(each.fingers, tip - behind) for each in postures], 1)
    thickness = (outer - [[each.opening / 2] for each in postures]).clip(0)
    on_pad = np.abs(tip - behind) < pad_length / 2
    pad_thickness = thickness[0, on_pad].mean()

    # The palm's box spans the open fingers too, since a linkage stays wide as it closes.
    body = [*hand.palm, *hand.moving]
    points = np.vstack([each.links[name] for each in postures for name in body])
    spread = np.abs(points).max(axis=(0, 1))

    bounds = [np.quantile(opened.links[name], (0, 1), axis=(0, 1)) for name in hand.attached]
    # A linkage may cross the space between the open pads. Its twin is this box after half a turn.
    if (between := inner[0] < opened.opening / 2 - TOLERANCE_M).any():
        x, y, z = widths[0, between].max() / 2, inner[0].min(), tip - behind[between].min()
        bounds.append(np.array([(-x, y, front), (x, opened.opening / 2, z)]))
    return {
        "max_opening": opened.opening,
        "min_opening": _least_opening(postures),
        "finger_width": widths[0, on_pad].mean(),
        "finger_thickness": pad_thickness,
        "knuckle_thickness": max(thickness[:, -1].mean(), pad_thickness),
        "tip_reach": tip,
        "palm_distance": -front,
        "palm_length": 2 * spread[1],
        "palm_width": 2 * spread[0],
        "taper": _steps(behind - SLICE_M / 2, widths.max(axis=0), thickness.max(axis=0)),
        "pad_advance": max(each.advance for each in postures),
        "boxes": [
            {"center": list((low + high) / 2), "size": list((high - low).clip(TOLERANCE_M))}
            for low, high in bounds
        ],
    }


def _least_opening(postures: list[Posture]) -> float:
    """Return the gap between the closed pads, or 0 if they all but touch."""
    return postures[-1].opening if postures[-1].opening > MAX_CLOSED_GAP_M else 0.0


def _steps(behind: Array, widths: Array, thickness: Array) -> list[list[float]]:
    """Return a few rows of distance, width and thickness that cover a finger's outline.

    It starts with a step for each cross section, and merges the two that add the least volume.
    """
    sizes = np.maximum.accumulate([widths, thickness], axis=1)
    rows = np.column_stack([behind, *sizes])
    while len(rows) > 1:
        added = np.diff(rows[:, 0]) * np.diff(rows[:, 1] * rows[:, 2])
        if len(rows) <= TAPER_STEPS and added.min() > (3 * TOLERANCE_M) ** 3:
            break
        merged = added.argmin()
        rows[merged, 1:] = rows[merged + 1, 1:]
        rows = np.delete(rows, merged + 1, axis=0)
    return rows.tolist()


def _measure_motion(hand: UrdfHand, postures: list[Posture], tcp: Array) -> dict[str, Any]:
    """Return the link and joint keys. `tcp` is the open hand's, in the frame of the link."""
    positions, openings = np.array([(each.position, each.opening) for each in postures[::-1]]).T
    tcp = tcp @ make_pose((0, 0, max(each.advance for each in postures)))
    angles = euler_from_matrix(tcp)
    keys = {
        "hand_link": hand.link,
        "hand_joint": hand.joint,
        "touch_links": [*hand.palm, *hand.moving],
        "joint_open": positions[-1],
        "joint_closed": positions[0],
        "tcp_offset": tcp[2, 3],
        "tcp_yaw": angles[2],
    }
    if not np.allclose([*tcp[:2, 3], *angles[:2]], 0, atol=1e-4) or tcp[2, 3] < 0:
        keys |= {"tcp_origin": [*tcp[:3, 3], *angles], "tcp_offset": 0.0, "tcp_yaw": 0.0}
    line = np.linspace(_least_opening(postures), openings[-1], len(openings))
    if not np.allclose(openings, line, atol=1e-4):
        keys["stroke"] = np.column_stack([positions, openings]).tolist()
    return keys


def _folded(links: dict[str, Array], sides: dict[str, float]) -> Array:
    """Return the moving links' triangles (N, 3, 3), with those of the finger at -y mirrored."""
    return np.vstack([links[name] * (1, side, 1) for name, side in sides.items()])


def _outline(fingers: Array, levels: Array) -> Array:
    """Return (3, N) for these heights: the fingers' width, and their outer and inner half span.

    `fingers` are folded, in the hand's axes. The inner span is negative past the middle.
    """
    sections = [_section(fingers, level) for level in levels]
    rows = [
        (2 * np.abs(x).max(initial=0), y.max(initial=0), y.min(initial=1))
        for x, y in map(np.transpose, sections)
    ]
    return np.transpose(rows)


def _section(triangles: Array, level: float) -> Array:
    """Return x and y (N, 2) of the points where the triangles' edges cross z = `level`."""
    above = triangles[..., 2] > level
    rows, corners = np.nonzero(above != np.roll(above, -1, axis=1))
    start, end = triangles[rows, corners], triangles[rows, (corners + 1) % 3]
    fraction = (level - start[:, 2:]) / (end[:, 2:] - start[:, 2:])
    return np.asarray(start + fraction * (end - start))[:, :2]


def _in_frame(links: dict[str, Array], pose: Array) -> dict[str, Array]:
    return {name: transform_points(np.linalg.inv(pose), each) for name, each in links.items()}


def _rounded(value: Any) -> Any:
    """Return nested keys with each number as a plain float of four decimals."""
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return value if isinstance(value, str) else round(float(value), 4) + 0.0
