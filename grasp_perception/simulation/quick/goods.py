"""What shops, kitchens and warehouses hold, as meshes that stand upright."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from .. import shapes
from ..parts import capsule_chain, ellipsoid
from ..shapes import log_uniform
from ..textures import smooth_noise
from .mesh import FRONT, PALE, PLAIN, SIDE, TRIM, Mesh, cuboid, revolve, sheet, turn

MeshFamily = Callable[[Generator], Mesh]
# The simulator's training shapes that are no packaging. Most have several parts.
_SOLIDS = (
    *(shapes.tool, shapes.thin, shapes.flat, shapes.rock, shapes.fruit, shapes.small, shapes.bar),
    *(shapes.block, shapes.cylinder, shapes.pot, shapes.tool, shapes.thin, shapes.bar, shapes.flat),
    *(shapes.branching, shapes.compound, shapes.assembly) * 3,
)


def carton(random: Generator) -> Mesh:
    """A box that lies on its largest face."""
    length = log_uniform(random, 0.05, 0.32)
    width = max(0.018, length * log_uniform(random, 0.17, 1))
    height = min(width, log_uniform(random, 0.018, 0.13))
    ends, sides = random.choice([FRONT, SIDE, SIDE, PLAIN, PALE], 2, p=[0.2, 0.3, 0.3, 0.15, 0.05])
    return cuboid((length, width, height), slots=(ends, ends, sides, sides, FRONT, FRONT))


def shipping_box(random: Generator) -> Mesh:
    """A box so large that it might be taken for furniture."""
    length = random.uniform(0.25, 0.45)
    size = length, length * random.uniform(0.6, 1), log_uniform(random, 0.04, 0.25)
    return cuboid(size, slots=random.choice([FRONT, PLAIN, PLAIN]))


def book(random: Generator) -> Mesh:
    """A block of pages, with or without covers that jut out."""
    length = random.uniform(0.13, 0.3)
    size = np.array([length, length * random.uniform(0.6, 0.8), log_uniform(random, 0.008, 0.055)])
    jut = random.choice([0, 0.003])
    pages = cuboid(size - (2 * jut, jut, 0.002), (0, -jut / 2, 0), [PALE, PALE, SIDE, *[PALE] * 3])
    covers = (cuboid((*size[:2], 0.002), (0, 0, side * size[2] / 2)) for side in (-1, 1))
    return Mesh.join([pages, *covers])


def milk_carton(random: Generator) -> Mesh:
    """A tall box under a gable."""
    length, width, height = random.uniform((0.05, 0.05, 0.07), (0.1, 0.1, 0.2))
    rise = width * random.uniform(0.25, 0.5)
    roof = cuboid((0.98 * length, 1, 1), slots=SIDE).moved(matrix=turn(x=np.pi / 4))
    roof = roof.moved((0, 0, height / 2), np.diag([1, width / 2**0.5, rise * 2**0.5]))
    ridge = cuboid((length, 0.003, 0.03), (0, 0, height / 2 + rise), PLAIN)
    return Mesh.join([cuboid((length, width, height), slots=[SIDE] * 2 + [FRONT] * 4), roof, ridge])


def tin(random: Generator) -> Mesh:
    """A can, a tube of crisps or a biscuit tin, with a rim or a lid."""
    r, height = random.uniform(0.018, 0.055), log_uniform(random, 0.03, 0.26)
    if random.random() < 0.25:
        r, height = random.uniform((0.05, 0.025), (0.12, 0.12))
    lid, rim = height - min(height / 3, random.uniform(0.003, 0.025)), r + random.uniform(0, 0.003)
    top = height - random.choice([0, random.uniform(0.002, 0.007)])
    profile = [(0, 0), (r, 0), (r, lid), (rim, lid), (rim, height), (r - 0.003, height)]
    end = random.choice([FRONT, SIDE, PLAIN, TRIM, PALE, PALE])
    band = random.choice([FRONT, end])
    return revolve([*profile, (r - 0.004, top), (0, top)], [end, FRONT, band, band, end, end, end])


def bottle(random: Generator) -> Mesh:
    """A round, oval or oblong bottle or jar, with a label and a cap."""
    r, body, shoulder, cap = random.uniform((0.02, 0.05, 0.005, 0.01), (0.055, 0.2, 0.08, 0.035))
    neck, top = min(0.9 * r, log_uniform(random, 0.011, 0.045)), body + shoulder
    low, high = body * random.uniform((0.05, 0.6), (0.4, 0.95))
    waist, wall = r * random.uniform(0.85, 1.03), random.choice([FRONT, PLAIN, PLAIN])
    profile = [(0, 0), (0.9 * r, 0), (r, 0.005), (r, low), (waist, high), (r, body)]
    profile += [((2 * r + neck) / 3, body + shoulder / 2), (neck, top), (neck + 0.002, top)]
    profile += [(neck + 0.002, top + cap), (0, top + cap)]
    slots = [PLAIN, PLAIN, wall, FRONT, wall, wall, PLAIN, TRIM, TRIM, TRIM]
    mesh = revolve(profile, slots, roundness=random.choice([1, 1, random.uniform(0.35, 1)]))
    return mesh.moved(matrix=np.diag([1, random.choice([1, random.uniform(0.5, 1)]), 1]))


def vessel(random: Generator) -> Mesh:
    """A beaker, a mug, a jug, a bowl or a plate."""
    if tall := random.random() < 0.65:
        r = log_uniform(random, 0.028, 0.075)
        height, foot, bulge = r * random.uniform(1.5, 3.2), random.uniform(0.65, 1), 1.0
    else:
        r, height = random.uniform(0.05, 0.125), log_uniform(random, 0.02, 0.11)
        foot, bulge = random.uniform((0.35, 0.4), (0.75, 0.9))
    rises, wall = np.array([0, 0.12, 0.35, 0.65, 1]), random.uniform(0.002, 0.007)
    outside = np.c_[r * (foot + (1 - foot) * rises**bulge), height * rises]
    inside = np.maximum(outside[::-1] - (wall, 0), wall)
    outside[-1, 0] += random.choice([0, 0, 0.006])
    outer, inner = random.choice([FRONT, PLAIN]), random.choice([FRONT, PLAIN, PLAIN, PALE])
    profile, slots = [(0, 0), *outside, *inside, (0, wall)], [outer] * 6 + [inner] * 5
    mesh = revolve(profile, slots, roundness=random.choice([1, 1, 1, 1, 0.4]))
    if not tall or random.random() < 0.25:
        return mesh
    angles, (low, high, reach) = np.linspace(0, np.pi, 6), random.uniform(0.1, (0.4, 0.2, 0.9), 3)
    z = height * (low + (1.05 - high - low) * (1 - np.cos(angles)) / 2)
    x = np.interp(z, *outside.T[::-1]) + (0.015 + reach * r) * np.sin(angles) ** 0.6
    handle = capsule_chain(np.c_[x, 0 * x, z], r * random.uniform(0.15, 0.35))
    return Mesh.join([mesh, Mesh.of(handle, [PLAIN], 8)])


def bag(random: Generator) -> Mesh:
    """A pouch, a cushion or a folded cloth, with wrinkles."""
    length = log_uniform(random, 0.07, 0.26)
    half = np.array([length, length * random.uniform(0.35, 0.95), random.uniform(0.015, 0.08)]) / 2
    x, y = np.meshgrid(*[np.sin(np.linspace(-np.pi / 2, np.pi / 2, 13))] * 2)
    swell = ((1 - x * x) * (1 - y * y)).clip(0) ** random.uniform(0.25, 0.7)
    cells = int(random.integers(3, 10))
    wrinkles = random.uniform(0.03, 0.25) * smooth_noise(random, (cells, cells), x.shape)
    sides = (np.dstack([x, y, side * swell + wrinkles]) * half for side in (-1, 1))
    return Mesh.join(sheet(np.dstack([each, x / 2 + 0.5, y / 2 + 0.5])) for each in sides)


def keypad(random: Generator) -> Mesh:
    """A keyboard, a remote control or a blister pack: a slab with rows of bumps."""
    pitch, (rows, columns) = log_uniform(random, 0.012, 0.035), random.integers((2, 3), (7, 14))
    columns, margins = min(columns, int(0.35 / pitch)), random.uniform(0.004, 0.04, 2)
    height, share, rise = random.uniform((0.002, 0.55, 0.003), (0.025, 0.9, 0.012))
    size, slot = (share * pitch, share * pitch, rise), random.choice([PLAIN, TRIM, PALE])
    places = (np.indices((columns, rows)).reshape(2, -1).T - (columns / 2, rows / 2) + 0.5) * pitch
    keys = (cuboid(size, (*at, (height + rise) / 2), slot) for at in places)
    return Mesh.join([cuboid((*pitch * np.r_[columns, rows] + margins, height)), *keys])


def wire(random: Generator) -> Mesh:
    """A cord, a clip or a frame: one or two thin strands that bend, with a few lumps on them."""
    thickness, step, parts = random.uniform(0.003, 0.009), random.uniform(0.012, 0.028), []
    for _ in range(random.integers(1, 3)):
        turns = random.normal(random.normal(0, 0.45), 0.35, random.integers(6, 14)).cumsum()
        angles = turns + random.uniform(0, 7)
        points = step * np.c_[np.cos(angles), np.sin(angles), random.normal(0, 0.15, len(angles))]
        points = np.vstack([np.zeros(3), points.cumsum(axis=0)])
        parts += capsule_chain(points, thickness)
        for at in points[: 2 * random.integers(3) : 2]:
            parts.append(ellipsoid(random.uniform((0.015, 0.012, 0.006), (0.055, 0.04, 0.03)), at))
    return Mesh.of(parts, [PLAIN] * 5 + [random.choice([PLAIN, TRIM])], 8)


def toy_block(random: Generator) -> Mesh:
    """A small box or drum."""
    size = log_uniform(random, 0.01, 0.06) * random.choice([1, 1, 1.5, 2, 3], 3)
    if random.random() < 0.85:
        return cuboid(np.sort(size.clip(max=0.1))[::-1])
    return revolve([(0, 0), (size[0] / 2, 0), (size[0] / 2, size[2]), (0, size[2])], FRONT)


def solid(random: Generator) -> Mesh:
    """A tool, a toy or a machine part, in one material or several."""
    parts = _SOLIDS[random.integers(len(_SOLIDS))](random)
    slots = [FRONT] if random.random() < 0.7 else random.choice([FRONT, PLAIN, TRIM], 3).tolist()
    scale = random.choice([1, 1, random.uniform(0.8, 1.6)])
    return Mesh.of(parts, slots, sides=12).moved(matrix=scale * np.eye(3))


# Each family's share of all objects.
GOODS: dict[MeshFamily, float] = {
    carton: 0.2,
    shipping_box: 0.015,
    book: 0.055,
    milk_carton: 0.02,
    tin: 0.11,
    bottle: 0.09,
    vessel: 0.14,
    bag: 0.06,
    keypad: 0.02,
    toy_block: 0.05,
    wire: 0.03,
    solid: 0.21,
}
