"""What is not an object, as meshes: furniture, totes, rooms, robots and people.

The objects' own surface is the plane z = 0, and cameras stand on the side of -y.
"""

import math

import numpy as np
from numpy.random import Generator

from ...utils.arrays import Array
from .. import fixtures
from ..parts import Part, box, capsule_chain, ellipsoid, rod, upright_cylinder
from ..shapes import log_uniform
from .mesh import FRONT, PLAIN, TRIM, Mesh, cuboid, revolve, turn


def slab(random: Generator, size: tuple[float, ...], center: tuple[float, ...]) -> Mesh:
    """Return a box whose texture repeats every few decimeters, however large it is."""
    mesh = cuboid(size, center)
    sides = np.repeat([np.delete(size, axis) for axis in range(3)], 4, axis=0)
    mesh.corners[..., 3:] *= sides[:, None] / random.uniform(0.12, 0.7)
    return mesh


def table(random: Generator, low: Array, high: Array, drop: float) -> Mesh:
    """Return a table between two corners (2,), on legs that are `drop` meters long."""
    thickness = random.uniform(0.015, 0.06)
    top = slab(random, (*(high - low), thickness), (*(low + high) / 2, -thickness / 2))
    xs, ys = np.transpose([low + 0.04, high - 0.04])
    legs = (cuboid((0.04, 0.04, drop), (x, y, -0.01 - drop / 2), PLAIN) for x in xs for y in ys)
    return Mesh.join([top, *legs])


def tote(random: Generator, inside: Array) -> Mesh:
    """Return a crate, or a molded tote with round corners and ribs. `inside` (3,) is its size."""
    if random.random() < 0.45:
        return Mesh.of(fixtures.random_tote(random, inside, 0))
    half, height = inside[0] / 2, inside[2]
    flare, ledge = height * random.uniform(0, 0.2), random.choice([0, random.uniform(0, 0.02)])
    rim, knee = half + flare + ledge, random.uniform(0.6, 0.9)
    lip = rim + random.uniform(0.004, 0.035)
    profile = [(0, 0.004), (half - 0.01, 0.004), (half, 0.014)]
    profile += [(half + knee * flare + step, knee * height) for step in (0, ledge)]
    profile += [(rim, height), (lip, height), (lip, height - 0.025)]
    meshes = [revolve(profile, FRONT, 40, random.uniform(0.08, 0.3))]
    for side in random.integers(4, size=random.choice([0, 1, 3])):
        width, depth = random.uniform((0.01, 0.005), (0.06, 0.025))
        for along in np.linspace(-0.55, 0.55, random.integers(2, 5)) * half:
            rib = cuboid((2 * depth, width, height), (0, along, height / 2))
            rib = rib.moved((half, 0, 0), turn(y=flare / height))
            meshes.append(rib.moved(matrix=turn(z=side * math.pi / 2)))
    for _ in range(random.choice([0, 0, 4])):  # a pattern in the floor
        size = *random.uniform(0.01, half, 2), random.uniform(0.009, 0.014)
        meshes.append(cuboid(size, (*random.uniform(-half / 2, half / 2, 2), 0)))
    return Mesh.join(meshes).moved(matrix=np.diag([1, inside[1] / inside[0], 1]))


def shelf(random: Generator, inside: Array) -> tuple[Mesh, Array]:
    """Return a unit of five by three compartments, and the steps (3,) from one to the next.

    `inside` (3,) is their size. Dividers part them, or posts, and a lip may run along each board.
    """
    (_, depth, height), board = inside, random.uniform(0.003, 0.03)
    wall = random.choice([board, random.uniform(0.002, 0.02)])
    pitch, lip = inside + (wall, 0, board), random.choice([0, 0, random.uniform(0.01, 0.04)])
    span, rise, meshes = 3 * pitch[0], 5 * pitch[2], []
    for z in pitch[2] * np.arange(-2, 4):
        meshes.append(slab(random, (span, depth, board), (0, 0, z - board / 2)))
        if lip:
            meshes.append(cuboid((span, 0.004, 2 * lip), (0, -depth / 2, z - board / 2), TRIM))
    if random.random() < 0.85:
        meshes.append(slab(random, (span, 0.01, rise), (0, depth / 2 + 0.005, pitch[2] / 2)))
    reach, post = random.choice([1, 1, random.uniform(0.5, 1)]) * depth, random.uniform(0.015, 0.06)
    panels, posts = ((True, False), (True, False), (True, True), (False, True))[random.integers(4)]
    low = random.choice([height, height, height, random.uniform(0.3, 0.9) * height]) + board
    for x in (np.arange(4) - 1.5) * pitch[0]:
        for z in pitch[2] * np.arange(-2, 3) if panels else ():
            meshes += [slab(random, (wall, reach, low), (x, (depth - reach) / 2, z + low / 2))]
        if posts:
            meshes.append(cuboid((post, post, rise), (x, -depth / 2, pitch[2] / 2), TRIM))
    return Mesh.join(meshes), pitch


def robot(random: Generator) -> Mesh:
    """Return an arm with its base at the origin, which reaches toward -y, and its hand."""
    girth, joint = random.uniform(0.07, 0.15), np.array([0, 0, random.uniform(0.08, 0.33)])
    foot = girth * random.uniform(1.1, 1.8)
    parts = [upright_cylinder(foot, 0, random.uniform(0.02, 0.12)), rod((0, 0, 0), joint, girth)]
    bends = random.uniform((-0.6, 0.9, 0.4), (0.5, 1.7, 1.2)).cumsum()
    for bend, length in zip(
        bends, random.uniform((0.25, 0.2, 0.08), (0.45, 0.4, 0.2)), strict=True
    ):
        across = np.array([girth * random.uniform(0.5, 0.9), 0, 0])
        hub = rod(joint - across, joint + across, 1.1 * girth), ellipsoid([1.25 * girth] * 3, joint)
        start = joint + across * random.choice([-1, 0, 0, 1])
        joint = start + length * np.array([0, -math.sin(bend), math.cos(bend)])
        joint[2] = max(joint[2], 0.2)
        link = rod(start, joint, girth, "capsule" if random.random() < 0.6 else "cylinder")
        parts, girth = [*parts, hub[random.integers(2)], link], girth * random.uniform(0.75, 0.95)
    # Cameras, brackets and plugs
    extras = random.uniform((0.02, 0.02, 0.01), (0.2, 0.06, 0.05), (random.integers(4), 3))
    fittings = [box(size, random.normal((0, 0, -0.04), 0.035)) for size in extras]
    hand = Mesh.of(_hand(random) + fittings, random.choice([PLAIN, TRIM], 3).tolist())
    hand = hand.moved(joint, turn(z=random.uniform(0, 7)) @ turn(x=random.normal(math.pi, 0.3)))
    arm = Mesh.of(parts, random.choice([PLAIN, PLAIN, PLAIN, TRIM], 4).tolist())
    return Mesh.join([arm, hand.moved((0, 0, -0.05))])


def side_arm(random: Generator) -> Mesh:
    """Return an arm on a post, which keeps to the side of +y."""
    return Mesh.of(fixtures.random_arm(random, 0), [random.choice([FRONT, PLAIN])], 12).moved(
        matrix=turn(z=math.pi / 2)
    )


def own_hand(random: Generator) -> Mesh:
    """Return the hand that carries a camera, in its optical frame. It enters from below."""
    parts = _hand(random)
    reach = parts[-1].center[2] + parts[-1].size.max()
    hand = Mesh.of(parts, [PLAIN, *[random.choice([PLAIN, TRIM])] * (len(parts) - 1)])
    hand = hand.moved((0, 0, -reach), turn(z=random.choice([0, 0, 0, math.pi / 2])))
    distance, drop = random.uniform(0.12, 0.3), random.uniform(0.06, 0.33)
    tips = distance * np.array([random.normal(0, 0.12), drop, 1])
    return hand.moved(tips, turn(x=random.uniform(0.45 - drop, 1)))


def _hand(random: Generator) -> list[Part]:
    """Return a palm at the origin, with two fingers or a suction cup along z."""
    palm = box(random.uniform((0.07, 0.04, 0.05), (0.21, 0.08, 0.1)))
    thickness, width, length = random.uniform((0.006, 0.012, 0.07), (0.025, 0.03, 0.16))
    if random.random() < 0.15:
        return [palm, upright_cylinder(width, 0, length), upright_cylinder(2 * width, length, 0.17)]
    gap, splay = random.uniform(0.008, 0.06), random.choice([0, random.uniform(0, 0.3)])
    size = thickness, width, length
    return [palm, *(box(size, (s * gap, 0, length / 2 + 0.02), -s * splay) for s in (-1, 1))]


def person(random: Generator) -> Mesh:
    """Return someone who stands or sits at the origin and faces -y. Their arms reach forward."""
    hips, size = random.uniform(0.5, 0.95), random.uniform(0.85, 1.1)
    neck = np.array([0, random.uniform(-0.2, 0.05), hips + 0.5])
    parts = [ellipsoid((0.42, 0.26, 0.75), (neck + (0, 0, hips)) / 2)]
    parts.append(ellipsoid((0.16, 0.2, 0.23), neck + (0, 0, 0.17)))
    for side in (-1, 1):
        knee = side * random.uniform(0.08, 0.2), -math.sqrt(0.95 - hips) * 0.65, 0.48
        leg = np.array([(side * 0.09, 0, hips), knee, (*knee[:2], 0.05)])
        elbow = neck + (side * 0.26, random.uniform(-0.2, 0), -0.3)
        wrist = elbow + turn(*random.normal(0, 0.5, 3)) @ (0, -0.27, -0.05)
        parts += capsule_chain(leg, 0.14)
        parts += capsule_chain(np.array([neck + (side * 0.19, 0, -0.04), elbow, wrist]), 0.08)
        parts.append(ellipsoid((0.09, 0.17, 0.04), wrist - (0, 0.06, 0)))
    slots = [FRONT, TRIM, *[PLAIN, PLAIN, FRONT, FRONT, TRIM] * 2]
    return Mesh.of(parts, slots, 12).moved(matrix=size * np.eye(3))


def furniture(random: Generator) -> Mesh:
    """Return a chair, a cabinet, a frame of struts or a machine, which stands on the origin."""
    kind, size = random.integers(4), random.uniform((0.3, 0.3, 0.4), (0.9, 0.6, 1.8))
    if kind == 0:
        parts = [box((0.45, 0.45, 0.06), (0, 0, 0.45)), box((0.42, 0.05, 0.4), (0, 0.22, 0.75))]
        feet = (turn(z=0.4 * math.pi * n) @ (0.3, 0, 0.04) for n in range(5))
        parts += [upright_cylinder(0.05, 0.1, 0.45), *(rod((0, 0, 0.1), f, 0.035) for f in feet)]
    elif kind == 1:
        parts = [box(size, (0, 0, size[2] / 2))]
        knobs = random.uniform((-0.4, -0.5, 0.1), (0.4, -0.5, 0.9), (4, 3)) * size
        parts += [box(random.uniform(0.015, (0.2, 0.06, 0.1)), at) for at in knobs]
    else:
        parts, at = [], np.zeros(3)
        for _ in range(random.integers(4, 14)):
            sides = np.array([log_uniform(random, 0.015, 0.06 if kind == 2 else 0.35)] * 3)
            sides[random.integers(3)] = random.uniform(0.2, 1.1)
            parts.append(box(sides, at + (0, 0, sides[2] / 2)))
            at = np.abs(
                parts[random.integers(len(parts))].center + sides * random.uniform(-0.5, 0.5)
            )
    return Mesh.of(parts, random.choice([FRONT, FRONT, PLAIN, TRIM], 3).tolist(), 8)


def monitor(random: Generator) -> Mesh:
    """Return a screen on its foot at the origin, with a cable."""
    width, neck = random.uniform((0.4, 0.05), (0.65, 0.2))
    parts = [box((0.22, 0.16, 0.015), (0, 0, 0.007)), box((0.06, 0.03, 0.3), (0, 0.04, 0.15))]
    parts.append(box((width, 0.035, 0.58 * width), (0, 0, neck + 0.29 * width)))
    bends = np.c_[random.normal(0, 0.07, (8, 2)).cumsum(axis=0), np.full(8, 0.004)]
    return Mesh.of(parts + capsule_chain(np.vstack([(0, 0.05, 0.1), bends]), 0.007), [PLAIN], 8)


def distractor(random: Generator) -> Mesh:
    """Return a rail, a cable, a person's arm or a robot's hand, which crosses the work area."""
    return Mesh.of(fixtures.random_distractor(random), [random.choice([FRONT, PLAIN])], 12)
