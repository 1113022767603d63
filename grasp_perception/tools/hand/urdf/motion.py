"""How a hand's fingers move: its axes, its fingertips, and the stroke from open to closed."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ....errors import GraspError
from ....utils.arrays import Array
from .reading import ONE_JAW, UnmeasurableHandError, UrdfHand

TOLERANCE_M = 0.001  # a smaller step or offset is taken for the roughness of a mesh
MAX_OVERLAP_M = 0.02  # by which fingers may have passed each other at a limit of zero
STEPS = 64  # from the joint's rest position to each of its limits
TURNING = "an angular hand, whose fingertips turn as they close"


class Motion(NamedTuple):
    """The motion of two parallel pads toward their middle."""

    tips: tuple[str, str]  # the foremost link of each finger
    axes: Array  # (3, 3) in the frame of the hand's link: the columns are across, closing, approach
    opened: float  # the joint's position
    closed: float  # the pads may overlap here, but the fingers have not passed each other


def find_motion(hand: UrdfHand) -> Motion:
    """Return the motion of a parallel hand. The error for any other hand names its kind."""
    rest = float(np.clip(0, *hand.limits))
    nearby = rest + (max(hand.limits[::-1], key=lambda end: abs(end - rest)) - rest) / 4
    start, *others = map(hand.poses, (rest, nearby, *hand.limits))
    parallel = [
        name
        for name in hand.moving
        if all(np.allclose(start[name][:3, :3], each[name][:3, :3], atol=0.05) for each in others)
    ]
    if len(parallel) < 2:
        raise UnmeasurableHandError(TURNING)
    links, moved = hand.triangles(rest), hand.triangles(nearby)
    travel = {name: (moved[name] - links[name]).mean(axis=(0, 1)) for name in hand.moving}
    one, other = max(combinations(parallel, 2), key=lambda p: math.dist(travel[p[0]], travel[p[1]]))
    closing = travel[one] - travel[other]
    stroke = float(np.linalg.norm(closing))
    if not abs((travel[one] + travel[other]) @ closing) < 0.02 * stroke**2 or stroke < 1e-6:
        raise UnmeasurableHandError(
            f"{ONE_JAW}, or with jaws that move unequally",
            f"{one} and {other} do not close toward their middle. If they should, check the axes "
            "of their joints and the multiplier of <mimic>.",
        )
    axes = _find_axes(hand, rest, closing / stroke)

    front = {name: (links[name] @ axes[:, 2]).max() for name in hand.moving}
    one, other = (
        max((name for name in front if side * travel[name] @ closing > 0), key=front.__getitem__)
        for side in (1, -1)
    )
    if not {one, other} <= set(parallel):
        raise UnmeasurableHandError(TURNING)
    palm = max((links[name] @ axes[:, 2]).max() for name in hand.palm)
    jaws = [name for name in front if front[name] > (palm + front[one]) / 2]
    if any(abs(travel[name] @ axes[:, 0]) > 0.1 * stroke for name in jaws):
        raise UnmeasurableHandError("a centric hand, with three or more jaws")
    return Motion((one, other), axes, *_find_stroke(hand, rest, (one, other), axes))


def foremost_y(triangles: Array) -> float:
    """Return the middle, along the closing axis, of the front of a link in the hand's axes.

    It tells a finger's side, which its center does not: a rack may reach far past the middle.
    """
    y, z = triangles[..., 1], triangles[..., 2]
    front = y[z > z.max() - TOLERANCE_M]
    return float(front.min() + front.max()) / 2


def _find_axes(hand: UrdfHand, position: float, closing: Array) -> Array:
    """Return the hand's axes (3, 3). It approaches where the fingers stand out most."""
    links = hand.triangles(position)
    palm, fingers = (np.vstack([links[name] for name in part]) for part in (hand.palm, hand.moving))
    axes = hand.poses(position)[hand.palm[0]][:3, :3].T
    axes = np.vstack([axes, -axes])
    axes = axes[np.abs(axes @ closing) < 0.1]
    lengths = (fingers @ axes.T).max(axis=(0, 1)) - (palm @ axes.T).max(axis=(0, 1))
    if not lengths.max(initial=0) > 4 * TOLERANCE_M:
        raise GraspError("the fingers do not stand out from the palm. Check their <collision>.")
    approach = axes[lengths.argmax()]
    # Of the two directions of the closing axis, take the one nearer the link's +y, or else +x.
    across = np.cross(closing * np.sign(closing @ (1e-3, 1, 1e-6)), approach)
    across /= np.linalg.norm(across)
    return np.column_stack([across, np.cross(approach, across), approach])


def _find_stroke(
    hand: UrdfHand, rest: float, tips: tuple[str, str], axes: Array
) -> tuple[float, float]:
    """Return the open and the closed position, between which the fingers only come nearer.

    Limits may allow more, such as fingers that pass through each other and part again.
    """
    low, high = hand.limits
    positions = np.union1d(np.linspace(low, rest, STEPS), np.linspace(rest, high, STEPS))
    at_rest = int(positions.searchsorted(rest))
    links, poses = hand.triangles(rest), list(map(hand.poses, positions))
    apart = np.array([(each[tips[0]] - each[tips[1]])[:3, 3] @ axes[:, 1] for each in poses])
    one, other = (foremost_y(links[name] @ axes) for name in tips)
    apart += one - other - apart[at_rest]
    # The fingers are on their own sides at zero. If they coincide there, or zero is a limit that
    # may lie beyond their contact, they are so where they are farthest apart.
    known = abs(apart[at_rest]) > (TOLERANCE_M if low < rest < high else MAX_OVERLAP_M)
    start = at_rest if known else int(np.abs(apart).argmax())
    apart *= np.sign(apart[start])
    if np.gradient(apart)[start] < 0:
        positions, apart, start = positions[::-1], apart[::-1], len(apart) - 1 - start
    opened = closed = start
    while opened + 1 < len(apart) and apart[opened + 1] > apart[opened]:
        opened += 1
    while closed > 0 and apart[closed] > max(apart[closed - 1], 0):
        closed -= 1
    return float(positions[opened]), float(positions[closed])
