"""The fixed things around the objects: table, floor, walls, arms, rails, bin, shelf and stand."""

import math

import numpy as np
from numpy.random import Generator

from ..utils.arrays import Array
from .parts import Part, box, capsule_chain, ellipsoid, rod, upright_cylinder

Fixture = list[Part]  # of one material


def random_fixtures(random: Generator, clear: float) -> list[Fixture]:
    """Return a table and its surroundings. Nothing else is within `clear` meters of the origin."""
    low, high = (clear + random.uniform(0, random.choice([0.15, 0.7]), 2) for _ in range(2))
    (length, width), (x, y), drop = low + high, (high - low) / 2, random.uniform(0.3, 0.8)
    leg, dx, dy = upright_cylinder(0.05, -drop, -0.04), length / 2 - 0.05, width / 2 - 0.05
    legs = [leg.moved((x + i * dx, y + j * dy, 0)) for i in (-1, 1) for j in (-1, 1)]
    fixtures = [[box((length, width, 0.04), (x, y, -0.02)), *legs], _floor(drop)]
    if random.random() < 0.45:  # cameras stand on the side of -y
        fixtures.append([box((random.uniform(0.6, 4), 0.05, 3), (x, high[1] + 0.025, 0))])
    for _ in range(random.integers(4)):
        size = random.uniform(0.05, (0.4, 0.4, drop))
        beside = high[0] + size[0], random.uniform(-0.6, 0.6), size[2] / 2 - drop
        fixtures.append([box(size, beside).moved(yaw=math.pi * random.integers(2))])
    if random.random() < 0.35:
        for _ in range(random.integers(1, 3)):
            arm = random_arm(random, clear)
            yaw = math.pi * random.integers(2) + random.uniform(-0.6, 0.6)
            fixtures.append([part.moved(yaw=yaw) for part in arm])
    return fixtures


def random_arm(random: Generator, clear: float) -> Fixture:
    """Return a robot arm beyond x = `clear`: a shoulder, an elbow, a forearm and perhaps a hand."""
    girth = random.uniform(0.07, 0.14)
    near = clear + girth / 2 + random.uniform(0, 0.12)
    shoulder = np.array([near + random.uniform(0.1, 0.3), random.uniform(-0.3, 0.3), 0.1])
    elbow = np.array([near + random.uniform(0, 0.2), *random.uniform((-0.3, 0.1), (0.3, 0.35))])
    wrist = np.array([near, *random.uniform((-0.3, 0.12), (0.3, 0.3))])
    parts = [
        rod(shoulder - (0, 0, 0.9), shoulder, girth * 1.2),
        rod(shoulder, elbow, girth, "capsule"),
        ellipsoid([girth * 1.15] * 3, elbow),
        rod(elbow, wrist, girth * random.uniform(0.55, 0.9), "capsule"),
    ]
    if random.random() < 0.5:
        parts.append(box((0.05, 0.14, 0.06), wrist - (0, 0, 0.04)))
        parts += [box((0.02, 0.015, 0.05), wrist - (0, side, 0.09)) for side in (-0.04, 0.04)]
    return parts


def random_distractor(random: Generator) -> Fixture:
    """Return something in the work area that a hand could close on, but must not take.

    It is a rail, a cable, a person's arm or a robot's hand, and it runs out of the work area.
    """
    kind = (_rail, _cable, _human_arm, _human_arm, _robot_hand)[random.integers(5)]
    shift, yaw = (*random.uniform(-0.17, 0.17, 2), 0), random.uniform(0, 2 * math.pi)
    return [part.moved(shift, yaw) for part in kind(random)]


def _rail(random: Generator) -> Fixture:
    """Return a beam or a pipe along x that is 3 m long."""
    width, height = random.uniform(0.012, 0.06, 2)
    lift = random.choice([0, 0, random.uniform(0, 0.1)])
    if random.random() < 0.65:
        return [box((3, width, height), (0, 0, lift + height / 2))]
    return [rod((-1.5, 0, lift + width / 2), (1.5, 0, lift + width / 2), width)]


def _cable(random: Generator) -> Fixture:
    """Return a cable that winds over the table, and leaves it at one end or at both."""
    diameter, x = random.uniform(0.005, 0.016), np.arange(random.choice([0, -1.2]), 1.2, 0.1)
    y = random.uniform(0, 0.06) * np.sin(x * random.uniform(4, 12) + random.uniform(0, 6))
    return capsule_chain(np.column_stack([x, y, 0 * x + diameter / 2]), diameter)


def _human_arm(random: Generator) -> Fixture:
    """Return a hand with five fingers near the origin, and its arm along x."""
    size, curl = random.uniform(0.8, 1.15), random.uniform(0, 0.025)
    wrist = np.array([0.06, 0, random.uniform(0.025, 0.13)])
    elbow = wrist + (0.27, random.normal(0, 0.04), random.uniform(0, 0.14))
    shoulder = elbow + (0.5, random.normal(0, 0.15), random.uniform(0, 0.3))
    palm = (box, ellipsoid)[random.integers(2)]
    parts = [
        palm(size * np.array([0.1, 0.085, 0.028]), wrist - (0.05 * size, 0, 0)),
        rod(wrist, elbow, size * random.uniform(0.05, 0.075), "capsule"),
        rod((wrist + elbow) / 2, shoulder, size * random.uniform(0.07, 0.09), "capsule"),
    ]
    spread = random.uniform(1, 2)
    fingers = [((-0.09, y, 0), (-0.17, spread * y, -curl)) for y in (-0.03, -0.01, 0.01, 0.03)]
    side = random.choice([-1, 1])
    fingers.append(((-0.03, 0.035 * side, 0), (-0.09, random.uniform(0.055, 0.1) * side, -curl)))
    ends = wrist + size * np.array(fingers)
    return parts + [rod(knuckle, tip, 0.018 * size, "capsule") for knuckle, tip in ends]


def _robot_hand(random: Generator) -> Fixture:
    """Return a two-finger hand that hangs over the origin, and its forearm along x."""
    wrist, girth = np.array([0, 0, random.uniform(0.14, 0.25)]), random.uniform(0.05, 0.11)
    elbow = wrist + (0.9, 0, random.uniform(0, 0.5))
    palm = box(random.uniform((0.04, 0.08, 0.05), (0.07, 0.2, 0.08)), wrist - (0, 0, 0.05))
    fingers = [box((0.02, 0.015, 0.06), wrist - (0, side, 0.1)) for side in (-0.03, 0.03)]
    return [rod(wrist, elbow, girth, "capsule"), palm, *fingers]


def random_tote(random: Generator, inside: Array, yaw: float) -> Fixture:
    """Return a bin with upright or flared walls, and perhaps a flat rim.

    `inside` is its inner length, width and depth in meters, and `yaw` is in radians.
    """
    length, width, depth = inside
    wall, flare = random.uniform(0.004, 0.015), random.choice([0, random.uniform(0, 0.25)])
    rim = random.choice([0, random.uniform(0.01, 0.05)])
    lean = depth * math.tan(flare)
    parts = [box((length + wall, width + wall, 0.02), (0, 0, random.uniform(0.002, 0.008) - 0.01))]
    for side in range(4):
        reach, span = ((length, width), (width, length))[side % 2]
        span += 2 * (wall + lean)
        size = wall, span, depth / math.cos(flare)
        pieces = [box(size, ((reach + wall + lean) / 2, 0, depth / 2), flare)]
        if rim:
            pieces.append(box((rim, span + rim, 0.005), ((reach + rim) / 2 + lean, 0, depth)))
        parts += [piece.moved(yaw=side * math.pi / 2) for piece in pieces]
    return [part.moved(yaw=yaw) for part in parts]


def random_shelf(random: Generator, inside: Array, yaw: float) -> list[Fixture]:
    """Return a shelf unit that opens toward -y, and the floor. One board's top is at z = 0.

    `inside` is the width, depth and height of a compartment in meters, and `yaw` is in radians.
    """
    width, depth, height = inside
    board = random.uniform(0.01, 0.03)
    pitch, columns = height + board, 3 if width < 0.4 else 1  # narrow ones stand side by side
    span = columns * (width + board) - board
    parts = [box((span, depth, board), (0, 0, level * pitch - board / 2)) for level in range(-2, 3)]
    if random.random() < 0.85:
        parts.append(box((span, board, 4 * pitch), (0, (depth + board) / 2, 0)))
    panel = random.choice([depth, depth, 0.03])  # or only a post at the front
    for side in range(-columns, columns + 1, 2):
        center = side * (width + board) / 2, (panel - depth) / 2, 0
        parts.append(box((board, panel, 4 * pitch), center))
    floor = box((12, 12, 0.1), (0, 0, -2 * pitch - 0.1))
    return [[part.moved(yaw=yaw) for part in parts], [floor]]


def random_stand(random: Generator) -> list[Fixture]:
    """Return a small platform whose top is the plane z = 0, and the floor or table under it."""
    length, width, drop = random.uniform((0.16, 0.16, 0.05), (0.35, 0.35, 0.8))
    thickness = random.choice([0.02, drop])
    top = box((length, width, thickness), (0, 0, -thickness / 2))
    return [[top, upright_cylinder(0.05, -drop, -0.01)], _floor(drop)]


def _floor(drop: float) -> Fixture:
    return [box((12, 12, 0.1), (0, 0, -drop - 0.05))]
