"""Families of generated objects to train on. Each returns the parts of one random object."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from .parts import (
    ORIGIN,
    Part,
    box,
    capsule_chain,
    circle,
    convex_hull,
    ellipsoid,
    rod,
    upright_cylinder,
    vessel,
)

ShapeFamily = Callable[[Generator], list[Part]]


def log_uniform(random: Generator, low: float, high: float) -> float:
    """Return a random size between the limits, uniform in its logarithm."""
    return math.exp(random.uniform(math.log(low), math.log(high)))


def block(random: Generator) -> list[Part]:
    """A box that a Panda can take across two of its sizes."""
    width = random.uniform(0.01, 0.068)
    return [box((log_uniform(random, width, 0.2), width, log_uniform(random, 0.01, 0.068)))]


def carton(random: Generator) -> list[Part]:
    """A tall box."""
    return [box(random.uniform((0.05, 0.025, 0.08), (0.16, 0.065, 0.22)))]


def cylinder(random: Generator) -> list[Part]:
    """A cylinder, from a coin's proportions to a stick's."""
    return [upright_cylinder(random.uniform(0.015, 0.068), 0, log_uniform(random, 0.015, 0.18))]


def bottle(random: Generator) -> list[Part]:
    """A round bottle with a shoulder and a neck."""
    diameter, height = random.uniform(0.03, 0.068), random.uniform(0.05, 0.17)
    neck, top = diameter * random.uniform(0.3, 0.6), height + diameter / 2 + 0.025
    shoulder = ellipsoid([diameter * 0.99] * 3, (0, 0, height))
    return [upright_cylinder(diameter, 0, height), shoulder, upright_cylinder(neck, height, top)]


def cup(random: Generator) -> list[Part]:
    """An open cup with no handle."""
    mouth, height = random.uniform(0.05, 0.1), random.uniform(0.04, 0.11)
    return vessel(mouth * random.uniform(0.7, 1), mouth, height, random.uniform(0.003, 0.006))


def bowl(random: Generator) -> list[Part]:
    """A wide vessel with a straight, flared wall."""
    mouth = random.uniform(0.1, 0.19)
    return vessel(mouth * random.uniform(0.6, 0.8), mouth, random.uniform(0.035, 0.07), 0.005)


def tool(random: Generator) -> list[Part]:
    """A handle with a hammer's head, a blade or a shaft."""
    length, grip = random.uniform(0.07, 0.16), random.uniform(0.012, 0.032)
    reach = random.uniform(0.04, 0.09)
    heads = (
        box((grip * 1.2, reach, grip * 1.1), (length, 0, 0)),
        box((reach, random.uniform(0.02, 0.07), 0.004), (length + reach / 2, 0, 0)),
        rod((length, 0, 0), (length + reach, 0, 0), 0.006),
    )
    return [rod(ORIGIN, (length, 0, 0), grip, "capsule"), heads[random.integers(3)]]


def thin(random: Generator) -> list[Part]:
    """A pen, or a bent cable."""
    steps = np.tile((random.uniform(0.02, 0.07), 0, 0), (3, 1))
    steps[:, 1] += random.normal(0, 0.025, 3) * random.integers(2)
    return capsule_chain(np.vstack([ORIGIN, steps.cumsum(axis=0)]), random.uniform(0.007, 0.016))


def flat(random: Generator) -> list[Part]:
    """A disc or a slab, 6 to 14 mm thick."""
    thickness, width = random.uniform(0.006, 0.014), random.uniform(0.02, 0.066)
    if random.random() < 0.3:
        return [upright_cylinder(width, 0, thickness)]
    return [box((width + random.uniform(0, 0.12), width, thickness))]


def branching(random: Generator) -> list[Part]:
    """Three to six capsules, each attached to an earlier one."""
    joints, parts = [np.zeros(3)], []
    squash = 1, 1, random.uniform(0.1, 1)
    for _ in range(random.integers(3, 7)):
        start, way = joints[random.integers(len(joints))], random.normal(size=3) * squash
        joints.append(start + way / np.linalg.norm(way) * random.uniform(0.02, 0.06))
        parts.append(rod(start, joints[-1], random.uniform(0.01, 0.028), "capsule"))
    return parts


def fruit(random: Generator) -> list[Part]:
    """An ellipsoid."""
    width = random.uniform(0.015, 0.066)
    length = width * max(1, random.uniform(0.6, 2.2))
    return [ellipsoid((length, width, width * random.uniform(0.7, 1)))]


def rock(random: Generator) -> list[Part]:
    """One to three lumps with random faces."""
    size = random.uniform((0.03, 0.025, 0.02), (0.1, 0.066, 0.055))
    count = random.integers(1, 4)
    corners = random.normal(size=(count, 18, 3))
    corners *= size / 2 / count**0.3 / np.linalg.norm(corners, axis=2, keepdims=True)
    return [convex_hull(lump + random.uniform(-0.35, 0.35, 3) * size) for lump in corners]


def bulky(random: Generator) -> list[Part]:
    """A box, a cylinder or a sphere that is too wide for most hands."""
    size = random.uniform((0.095, 0.095, 0.01), (0.25, 0.17, 0.12))
    kinds = box(size), upright_cylinder(size[1], 0, size[2]), ellipsoid([size[1]] * 3)
    return [kinds[random.integers(3)]]


def can(random: Generator) -> list[Part]:
    """A tin or a jar, up to the widest that a Panda takes and beyond."""
    return [upright_cylinder(random.uniform(0.045, 0.09), 0, random.uniform(0.03, 0.24))]


def package(random: Generator) -> list[Part]:
    """A book or a cereal box."""
    return [box(random.uniform((0.09, 0.015, 0.12), (0.22, 0.078, 0.28)))]


def flask(random: Generator) -> list[Part]:
    """A bottle with an oval or oblong section, and a cap."""
    length, width, height = random.uniform((0.055, 0.035, 0.1), (0.11, 0.068, 0.22))
    outline = circle(1, 16)[1:]
    outline = np.sign(outline) * np.abs(outline) ** random.uniform(0.4, 1) * (length, width, 0) / 2
    shoulder = outline * random.uniform(0.4, 0.9) + (0, 0, height)
    body = convex_hull(np.vstack([outline, outline + (0, 0, 0.8 * height), shoulder]))
    cap, top = random.uniform(0.018, 0.034), height + random.uniform(0.01, 0.04)
    return [body, upright_cylinder(cap, height, top)]


def pot(random: Generator) -> list[Part]:
    """A pitcher, a bucket or a pan, with or without a handle."""
    mouth, height = random.uniform((0.09, 0.05), (0.19, 0.24))
    parts = vessel(mouth * random.uniform(0.75, 1.1), mouth, height, random.uniform(0.003, 0.007))
    handle = rod((mouth / 2, 0, 0.8 * height), (mouth / 2 + 0.07, 0, 0.7 * height), 0.02)
    return parts + [handle] * int(random.integers(2))


def dish(random: Generator) -> list[Part]:
    """From a flat plate to a bowl whose wall curves up."""
    mouth, height = random.uniform((0.11, 0.015), (0.24, 0.08))
    bend, waist = height * random.uniform(0.3, 0.6), mouth * random.uniform(0.75, 0.93)
    upper = vessel(waist, mouth, height - bend, 0.005)[1:]
    return vessel(0.45 * mouth, waist, bend, 0.005) + [part.moved((0, 0, bend)) for part in upper]


def brick(random: Generator) -> list[Part]:
    """A box that lies on a large face, as in a stack."""
    return [box(np.sort(random.uniform((0.05, 0.025, 0.02), (0.24, 0.16, 0.07)))[::-1])]


def small(random: Generator) -> list[Part]:
    """A die, a bead or a nut."""
    size = random.uniform(0.008, 0.022) * random.uniform(1, 1.4, 3)
    return [(box(size), ellipsoid(size), upright_cylinder(size[0], 0, size[2]))[random.integers(3)]]


def bar(random: Generator) -> list[Part]:
    """A long rod or batten."""
    length, width, height = random.uniform((0.18, 0.01, 0.01), (0.48, 0.05, 0.04))
    return [(rod(ORIGIN, (length, 0, 0), width), box((length, width, height)))[random.integers(2)]]


def compound(random: Generator) -> list[Part]:
    """Two to four boxes, rods and eggs, each attached to an earlier one."""
    parts, joints = [], [np.zeros(3)]
    for _ in range(random.integers(2, 5)):
        size = random.uniform((0.03, 0.008, 0.008), (0.13, 0.055, 0.055))
        start, yaw = joints[random.integers(len(joints))], random.choice([0, 1.57, 0.8, 3.14])
        end = np.array([size[0], 0, 0])
        kinds = (
            box(size, end / 2),
            rod(ORIGIN, end, size[1]),
            ellipsoid(size * (1.3, 1, 1), end / 2),
        )
        parts.append(kinds[random.integers(3)].moved(start, yaw))
        joints.append(start + (parts[-1].center - start) * random.uniform(0.5, 1.9))
    return parts


def assembly(random: Generator) -> list[Part]:
    """Two to six boxes, rods and eggs, thick or thin, that point in any direction."""
    parts, joints = [], [np.zeros(3)]
    for _ in range(random.integers(2, 7)):
        start, way = joints[random.integers(len(joints))], random.normal(size=3)
        if random.random() < 0.6:  # made things are mostly square
            way *= np.abs(way) == np.abs(way).max()
        width, height = log_uniform(random, 0.006, 0.06), log_uniform(random, 0.005, 0.05)
        length = random.uniform(0.02, 0.09)
        joints.append(start + way / np.linalg.norm(way) * length)
        bar, size = rod(start, joints[-1], width), (width, height, length)
        others = box(size), ellipsoid(np.add(size, 0.015))
        kinds = bar, *(replace(each, center=bar.center, rotation=bar.rotation) for each in others)
        parts.append(kinds[random.integers(3)])
    return parts


TRAINING_FAMILIES: tuple[ShapeFamily, ...] = (
    *(block, block, carton, cylinder, bottle, cup, bowl, tool),
    *(thin, flat, branching, branching, fruit, rock),
)

# Sizes and forms that only the quality model learns from.
UNUSUAL: tuple[ShapeFamily, ...] = (
    bulky,
    can,
    package,
    flask,
    pot,
    dish,
    small,
    bar,
    *[compound, assembly] * 3,
)
# What a shop or a warehouse holds.
GROCERIES: tuple[ShapeFamily, ...] = (
    brick,
    brick,
    block,
    carton,
    package,
    can,
    can,
    flask,
    cup,
    bowl,
)
# Those that stay upright, for shelves and packed scenes.
UPRIGHT: tuple[ShapeFamily, ...] = (
    block,
    carton,
    cylinder,
    bottle,
    bottle,
    cup,
    can,
    package,
    flask,
)
