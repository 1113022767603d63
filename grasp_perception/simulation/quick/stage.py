"""Random scenes to learn objects from: a place, the things in it, a room, and a camera."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from ...camera import Camera
from ...utils.arrays import Array
from ..shapes import log_uniform
from . import goods, surroundings
from .goods import GOODS, MeshFamily
from .layouts import Arrangement, Item, Shape
from .materials import Materials
from .mesh import FRONT, PLAIN, SIDE, SLOTS, TRIM, Mesh, cuboid, turn
from .raster import Body
from .surroundings import slab

SHAPES, BRANDS, PROPS = 300, 120, 30  # in one stock: objects, prints, and each other kind of mesh
SCENES_PER_STOCK = 300
OBJECTS_PER_VIEW, MAX_VIEWS = 6, 4
MAX_PIXEL_M = 0.005
PRINTED: dict[MeshFamily, float] = {goods.solid: 0.5, goods.toy_block: 0.1}  # against packaging
CLEAR: dict[MeshFamily, float] = {goods.bottle: 1, goods.vessel: 1, goods.wire: 0}  # likewise


class Stage(NamedTuple):
    """A scene that is ready to render."""

    bodies: list[Body]
    camera: Camera
    pose: Array  # (4, 4): from the optical frame to the world
    textures: Array  # which `Body.materials` index

    @property
    def numbers(self) -> Array:
        """(bodies + 1,) uint8: the number of each loose body, and else 0, as for the index -1."""
        loose = np.array([*(body.loose for body in self.bodies), False])
        return np.asarray(loose * (loose.cumsum() % 255 + 1), np.uint8)


def endless_stages(random: Generator, width: int, height: int) -> Iterator[Stage]:
    """Yield new scenes for images of this size."""
    while True:
        stock = Stock(random)
        for _ in range(SCENES_PER_STOCK):
            yield from stock.stages(width, height)


class Stock:
    """Shapes and materials, which take longer to make than a scene, and the scenes made of them."""

    def __init__(self, random: Generator) -> None:
        self._random, self.materials = random, Materials(random, BRANDS)
        self._shapes = {
            family: [Shape.of(family(random), random) for _ in range(round(share * SHAPES))]
            for family, share in GOODS.items()
        }
        self._props: dict[MeshFamily, list[Mesh]] = {}

    def stages(self, width: int, height: int) -> Iterator[Stage]:
        """Yield views of a new scene, for images of this size. A crowded one has more to teach."""
        random = self._random
        place = (self._table, self._tote, self._shelf)[random.choice(3, p=[0.6, 0.29, 0.11])]
        bodies, aim, *angles = place()
        for _ in range(min(1 + sum(body.loose for body in bodies) // OBJECTS_PER_VIEW, MAX_VIEWS)):
            tilt, yaw = random.normal(angles, (0.06, 0.2))
            yield self._view(bodies, aim, abs(tilt), yaw, width, height)

    def _view(
        self, bodies: list[Body], aim: Array, tilt: float, yaw: float, width: int, height: int
    ) -> Stage:
        random = self._random
        focal = log_uniform(random, *((170, 350), (230, 330), (230, 580))[random.integers(3)])
        distance = random.uniform(*((0.5, 1.0), (0.5, 1.0), (0.3, 1.6))[random.integers(3)])
        distance = min(distance, MAX_PIXEL_M * focal)
        upright = random.random() < (0.88 if tilt > 0.6 else 0.5)
        roll = random.normal(0, 0.08) if upright else random.uniform(0, 2 * math.pi)
        pose = np.eye(4)
        pose[:3, :3] = turn(z=yaw) @ turn(x=math.pi + tilt) @ turn(z=roll)
        aim = aim + pose[:3, :2] @ random.normal(
            0, random.choice([0.1, 0.1, 0.25]) * height * distance / focal, 2
        )
        pose[:3, 3] = aim - distance * pose[:3, 2]
        pose[2, 3] = max(pose[2, 3], 0.04)
        if random.random() < 0.1:
            edge = turn(z=math.pi / 2 * random.choice([0, 0, 0, 1, 2, 3]))
            hand = self._prop(surroundings.own_hand).moved(pose[:3, 3], pose[:3, :3] @ edge)
            bodies = [*bodies, self._decoy(hand)]
        center = np.array([width, height]) / 2 + random.normal(0, 12, 2)
        return Stage(
            bodies, Camera(width, height, focal, focal, *center), pose, self.materials.textures
        )

    # Each place returns its bodies, a point to look at, and the camera's tilt and yaw.

    def _table(self) -> tuple[list[Body], Array, float, float]:
        random = self._random
        room = np.r_[random.uniform(0.1, 0.33) * random.uniform(0.8, 1.2, 2), 0.42]
        props = [self._prop(surroundings.distractor) for _ in range(random.poisson(0.4))]
        things = self._arrange(room, (0.27, 0.27, 0.35, 0.04, 0.07), *props)
        bodies = [*things.bodies, *map(self._decoy, props), *self._room(room)]
        tilt = random.uniform(*((0, 45), (30, 65), (30, 65), (55, 92))[random.integers(4)])
        return bodies, self._aim(things), math.radians(tilt), random.normal(0, 0.5)

    def _tote(self) -> tuple[list[Body], Array, float, float]:
        random = self._random
        length = random.uniform(0.26, 0.65)
        inside = np.array(
            [length, length * random.uniform(0.6, 0.9), log_uniform(random, 0.04, 0.3)]
        )
        tote, room = (
            self._fixed(surroundings.tote(random, inside)),
            inside * (0.5, 0.5, 0) + (0, 0, 0.3),
        )
        things = self._arrange(room, (0.17, 0.04, 0.38, 0.29, 0.12), tote.mesh)
        bodies = [tote, *things.bodies, *self._room(room + 0.05)]
        if random.random() < 0.1:
            arm = self._prop(surroundings.distractor).moved((0, 0, inside[2]))
            bodies.append(self._decoy(arm))
        if random.random() < 0.3:
            beside = 0, random.choice([-1, 1]) * (inside[1] + random.uniform(0.08, 0.2)), 0
            more = self._arrange(room, (0.3, 0, 0.2, 0, 0.5), tote.mesh).bodies
            bodies += _shifted([tote, *more], beside)
        return bodies, self._aim(things), random.uniform(0, 0.7), random.uniform(-1.7, 1.7)

    def _shelf(self) -> tuple[list[Body], Array, float, float]:
        random = self._random
        inside = np.array([log_uniform(random, 0.22, 0.9), *random.uniform(0.22, 0.45, 2)])
        unit, pitch = surroundings.shelf(random, inside)
        room, chances = inside * (0.5, 0.5, 0.95), (0.55, 0.1, 0.05, 0.18, 0.12)
        things, floor = self._arrange(room, chances), slab(random, (14, 14, 0.1), (0, 0, -1.1))
        for _ in range(random.poisson(0.7)):
            things.lean(self._assortment(room, "packed")())
        bodies = [self._fixed(unit), self._fixed(floor), *things.bodies]
        for step in ((-1, 0, 0), (1, 0, 0), (0, 0, -1), (0, 0, 1)):
            if random.random() < 0.35:
                bodies += _shifted(self._arrange(room, chances).bodies, pitch * step)
        aim = self._aim(things) - (0, random.uniform(0, inside[1] / 2), 0)
        return bodies, aim, random.uniform(0.95, 1.65), random.normal(0, 0.3)

    def _arrange(self, room: Array, chances: tuple[float, ...], *fixed: Mesh) -> Arrangement:
        """Return objects that are apart, stacked, heaped, packed or absent, by these chances."""
        random, things = self._random, Arrangement(self._random, room, *fixed)
        layout = ("apart", "stacked", "heaped", "packed", "none")[random.choice(5, p=chances)]
        draw = self._assortment(room, layout)
        crowd = int(np.clip(room[0] * room[1] / 0.0018, 6, 26))
        if layout == "packed":
            things.pack(draw)
        ways: dict[str, tuple[Any, float, float, float]] = {
            "apart": (random.integers(1, random.choice([3, 5 + crowd // 2])), 1, 0, 0),
            "stacked": (random.integers(0, 5 + crowd // 2), 0.4, 0.55, 0.05),
            "heaped": (random.integers(3, 3 + crowd), 0.1, 0.1, 0.8),
            "packed": (random.poisson(0.6), 0.3, 0, 0.7),
            "none": (0, 1, 0, 0),
        }
        if layout == "stacked" and room[:2].min() > 0.15 and random.random() < 0.15:
            boxes = self._shapes[goods.shipping_box]
            base = boxes[random.integers(len(boxes))]
            things.stand(Item(base, Body(base.mesh, self.materials.packaging(0.3), True)))
        for _ in range(random.poisson(1.2) * (layout == "stacked")):
            things.line_up(draw)
        for way in random.choice(3, int(ways[layout][0]), p=ways[layout][1:]):
            (things.stand, things.stack, things.throw)[way](draw())
        return things

    def _assortment(self, room: Array, layout: str) -> Callable[[], Item]:
        """Return a source of objects that fit a room. Its mix differs from scene to scene."""
        random, families = self._random, list(GOODS)
        mix = np.array(list(GOODS.values())) * random.lognormal(0, 0.8, len(GOODS))
        if layout in ("packed", "stacked"):
            mix[families.index(goods.solid)] *= 0.02 if layout == "packed" else 0.2
            mix[families.index(goods.carton)] *= 8 if layout == "packed" else 1.5
        elif random.random() < 0.5:  # small things only
            mix[families.index(goods.solid)] *= 15
        printed, glass = random.choice([0.15, 0.6, 0.9, 0.9]), random.choice([0, 0, 0.05, 0.2, 0.8])
        if layout in ("packed", "stacked") and random.random() < 0.3:
            mix[families.index(goods.toy_block)] *= 100
        mix[families.index(goods.bottle)] *= 1 + 4 * glass
        longest, earlier = max(0.2, 1.9 * room[:2].min()), list[Item]()
        repeats = random.choice([0, 0, 0.2, 0.9]) * (layout != "packed")

        def draw() -> Item:
            if earlier and random.random() < repeats:
                return earlier[0]
            family = families[random.choice(len(mix), p=mix / mix.sum())]
            shape = self._shapes[family][random.integers(len(self._shapes[family]))]
            if shape.size.max() > longest and random.random() < 0.9 * (layout != "apart"):
                return draw()
            materials = self.materials.packaging(printed * PRINTED.get(family, 1))
            clear: tuple[int, ...] = ()
            if random.random() < glass * CLEAR.get(family, 0.08):
                clear = (tuple(SLOTS), (FRONT, SIDE, PLAIN), (PLAIN,))[random.integers(3)]
            weak = random.random() < (0.7 if family is goods.wire else 0.1)
            if weak and not clear and random.random() < 0.6:  # the rest is shiny
                materials[:, 1:4] *= random.uniform(0.05, 0.3)
            body = Body(shape.mesh, materials, True, clear, weak)
            earlier.append(Item(shape, body))
            return earlier[-1]

        return draw

    def _room(self, clear: Array) -> list[Body]:
        """Return a table that holds the area `clear` (3,), and all that is around it."""
        random, drop = self._random, self._random.uniform(0.3, 0.9)
        margins = random.uniform(0.02, random.choice([0.12, 0.5, 1]), (2, 2))
        low, high = -clear[:2] - margins[0], clear[:2] + margins[1]
        meshes = [surroundings.table(random, low, high, drop)]
        meshes.append(slab(random, (14, 14, 0.1), (0, 0, -drop - 0.05)))
        bodies, behind = [], np.array([random.normal(0, 0.2), high[1], 0])
        if random.random() < 0.35:  # a second table, behind or beside
            half = np.r_[random.uniform(0.25, 0.6, 2), 0.4]
            level = random.choice([0, random.uniform(-0.25, 0.15)])
            beside = random.choice([low[0] - half[0], high[0] + half[0]]), 0, level
            at = behind + (0, half[1], level) if random.random() < 0.6 else np.array(beside)
            meshes.append(surroundings.table(random, -half[:2], half[:2], drop).moved(at))
            things = self._arrange(half * (0.8, 0.8, 1), (0.45, 0.05, 0, 0, 0.5))
            bodies += _shifted(things.bodies, at)
        for _ in range(random.integers(1, 7) * (random.random() < 0.25)):  # paper, mats and markers
            paper = cuboid((*random.uniform(0.05, 0.3, 2), random.uniform(0.0004, 0.002)))
            paper = paper.moved((*random.uniform(low, high) * 0.7, 0), turn(z=random.uniform(0, 7)))
            bodies.append(Body(paper, self.materials.packaging(0.7)))
        for yaw, distance in ((0, high[1]), (math.pi / 2, -low[0]), (-math.pi / 2, high[0])):
            if random.random() < 0.3:
                y = distance + random.choice([0, random.uniform(0, 2)])
                wall = [slab(random, (6, 0.1, 4), (0, y + 0.05, 0))]
                size = 6, *random.uniform(0.02, 0.15, 2)
                wall += [cuboid(size, (0, y, random.uniform(0, 0.4)), TRIM)] * random.integers(2)
                meshes.append(Mesh.join(wall).moved(matrix=turn(z=yaw)))

        def around(family: MeshFamily, count: int, near: Array, gaps: tuple[float, float]) -> None:
            """Add props that face the middle from outside a box (2, 3), level with its base."""
            for yaw in random.uniform(-2, 2, count):
                way = np.array([-math.sin(yaw), math.cos(yaw)])
                reach = (np.where(way < 0, near[0, :2], near[1, :2]) / way).min()
                at = *way * (reach + random.uniform(*gaps)), near[0, 2]
                prop = self._prop(family).moved(at, turn(z=yaw + random.normal(0, 0.5)))
                bodies.append(self._decoy(prop))

        on_table, on_floor = np.array([-clear, clear]) * (1, 1, 0), np.c_[[low, high], [-drop] * 2]
        around(surroundings.robot, random.poisson(0.4), on_table, (0.25, 0.7))
        around(surroundings.side_arm, random.poisson(0.25), on_table, (0, 0.1))
        around(surroundings.monitor, random.poisson(0.15), on_table, (0.2, 0.4))
        around(surroundings.person, random.poisson(0.15), on_floor, (0.15, 0.8))
        around(surroundings.furniture, random.choice([0, 2, 6, 12]), on_floor, (0.45, 2))
        return bodies + [self._fixed(mesh) for mesh in meshes]

    def _aim(self, things: Arrangement) -> Array:
        """Return a point (3,) among the objects."""
        centers = np.array(things.centers or [np.array([0, 0, 0.03])])
        return np.asarray((self._random.choice(centers) + 2 * centers.mean(axis=0)) / 3)

    def _fixed(self, mesh: Mesh) -> Body:
        return Body(mesh, self.materials.furnishing(), weak=self._random.random() < 0.1)

    def _decoy(self, mesh: Mesh) -> Body:
        return self._fixed(mesh)._replace(decoy=True)

    def _prop(self, family: MeshFamily) -> Mesh:
        """Return a new mesh of a family until there are enough, and from then on one of those."""
        made = self._props.setdefault(family, [])
        if len(made) < PROPS:
            made.append(family(self._random))
            return made[-1]
        return made[self._random.integers(PROPS)]


def _shifted(bodies: list[Body], shift: Array | tuple[float, ...]) -> list[Body]:
    return [body._replace(mesh=body.mesh.moved(shift)) for body in bodies]
