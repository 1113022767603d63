"""Shape families for the benchmark alone. Nothing is trained or tuned on them."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ..parts import (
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
from ..shapes import ShapeFamily, log_uniform


def mug(random: Generator) -> list[Part]:
    """A cup with a handle."""
    mouth, height = random.uniform(0.06, 0.095), random.uniform(0.06, 0.1)
    loop = circle(0.3 * height, 4, arc=math.pi)[:, [1, 2, 0]] + (mouth / 2, 0, height / 2)
    return vessel(mouth, mouth, height, 0.005) + capsule_chain(loop, 0.009)


def dumbbell(random: Generator) -> list[Part]:
    """A bar with a sphere at each end."""
    length, ends = random.uniform(0.05, 0.16), random.uniform(0.025, 0.06, 2)
    bar = rod(ORIGIN, (length, 0, 0), random.uniform(0.012, 0.024))
    return [bar, ellipsoid([ends[0]] * 3), ellipsoid([ends[1]] * 3, (length, 0, 0))]


def ring(random: Generator) -> list[Part]:
    """A ring of ten capsules."""
    return capsule_chain(circle(random.uniform(0.015, 0.065), 10), random.uniform(0.01, 0.024))


def banana(random: Generator) -> list[Part]:
    """An arc of four capsules."""
    spine = circle(random.uniform(0.06, 0.12), 4, arc=random.uniform(0.9, 1.7))
    return capsule_chain(spine, random.uniform(0.02, 0.04))


def bracket(random: Generator) -> list[Part]:
    """A bracket in the form of an L or a U."""
    length, arm, depth, wall = random.uniform((0.04, 0.03, 0.015, 0.005), (0.13, 0.08, 0.05, 0.02))
    ends = (-1, 1)[: random.integers(1, 3)]
    arms = [box((wall, arm, depth), (end * length / 2, (arm - wall) / 2, 0)) for end in ends]
    return [box((length, wall, depth)), *arms]


def prism(random: Generator) -> list[Part]:
    """A nut or a pencil, with five to eight sides."""
    face = circle(random.uniform(0.006, 0.033), int(random.integers(5, 9)))[1:]
    return [convex_hull(np.vstack([face, face + (0, 0, log_uniform(random, 0.012, 0.15))]))]


def animal(random: Generator) -> list[Part]:
    """A toy with a body, a head and four legs."""
    length, girth = random.uniform(0.04, 0.12), random.uniform(0.02, 0.05)
    hips = [np.array([x * length / 3.5, y * girth / 4, 0]) for x in (-1, 1) for y in (-1, 1)]
    legs = [rod(hip, hip * 1.3 - (0, 0, 0.8 * girth), girth / 3.5, "capsule") for hip in hips]
    head = ellipsoid([0.7 * girth] * 3, (length / 2, 0, girth / 3))
    return [ellipsoid((length, girth, girth)), head, *legs]


def pliers(random: Generator) -> list[Part]:
    """A head with two handles that spread apart."""
    length, gap, grip = random.uniform((0.06, 0.015, 0.009), (0.13, 0.04, 0.016))
    arms = [rod(ORIGIN, (length, side * gap, 0), grip, "capsule") for side in (-1, 1)]
    return [box((0.05, 0.02, grip), (-0.015, 0, 0)), *arms]


def drill(random: Generator) -> list[Part]:
    """A motor on an upright handle, with a battery as its foot."""
    length, height, girth = random.uniform((0.09, 0.07, 0.035), (0.18, 0.14, 0.055))
    motor = rod((-0.3 * length, 0, height), (0.7 * length, 0, height), girth)
    return [motor, upright_cylinder(0.7 * girth, 0, height), box((1.7 * girth, 1.2 * girth, 0.03))]


def sprayer(random: Generator) -> list[Part]:
    """A bottle that tapers to a neck, with a nozzle across it."""
    width, height = random.uniform((0.04, 0.09), (0.066, 0.15))
    base = circle(width / 2, 10)[1:] * (random.uniform(1, 1.5), 1, 1)
    neck = circle(0.013, 10, height)[1:]
    body = convex_hull(np.vstack([base, base + (0, 0, 0.5 * height), neck]))
    return [body, box((0.07, 0.024, 0.026), (0.012, 0, height + 0.012))]


def goblet(random: Generator) -> list[Part]:
    """A solid oval head on a stem and a foot."""
    width, stem = random.uniform((0.045, 0.03), (0.066, 0.08))
    head = ellipsoid((width, width, 1.2 * width), (0, 0, stem + 0.5 * width))
    foot = upright_cylinder(1.05 * width, 0, 0.012)
    return [foot, upright_cylinder(random.uniform(0.012, 0.02), 0, stem), head]


def column(random: Generator) -> list[Part]:
    """A tapered post with six or eight sides."""
    face = circle(random.uniform(0.02, 0.034), int(random.choice([6, 8])))[1:]
    top = face * random.uniform(0.7, 1) + (0, 0, random.uniform(0.07, 0.17))
    return [convex_hull(np.vstack([face, top]))]


def parcel(random: Generator) -> list[Part]:
    """A light carton that no Panda can take across any side."""
    return [replace(box(random.uniform(0.085, (0.14, 0.11, 0.1))), fill=0.25)]


def paperback(random: Generator) -> list[Part]:
    """A book, which lies too flat for a finger to get under it."""
    return [replace(box(random.uniform((0.12, 0.09, 0.012), (0.18, 0.12, 0.03))), fill=0.8)]


def tub(random: Generator) -> list[Part]:
    """A tapered pot with a lid, wider than a Panda's hand."""
    radius, height = random.uniform((0.05, 0.045), (0.062, 0.09))
    rings = circle(0.88 * radius, 24)[1:], circle(radius, 24, height)[1:]
    return [convex_hull(np.vstack(rings), fill=0.4)]


HELD_OUT_WIDE: tuple[ShapeFamily, ...] = (parcel, paperback, tub)  # which only a cup takes
HELD_OUT_FAMILIES: tuple[ShapeFamily, ...] = (
    *(mug, dumbbell, ring, banana, bracket),
    *(prism, animal, pliers, drill),
)
# Those that stay upright, for shelves and packed scenes.
HELD_OUT_UPRIGHT: tuple[ShapeFamily, ...] = (mug, drill, sprayer, goblet, column)
