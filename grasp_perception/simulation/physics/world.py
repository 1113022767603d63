"""A MuJoCo scene with fixtures, a hand, and objects that have come to rest."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal

import mujoco
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ...cup import Cup
from ...gripper import Gripper
from ...utils.arrays import Array
from ..conditions import USUAL_CONDITIONS, Conditions
from ..fixtures import random_distractor, random_fixtures, random_shelf, random_stand, random_tote
from ..parts import Part
from ..shapes import ShapeFamily
from .appearance import add_lights, add_material
from .cup import add_cup
from .hand import add_hand
from .surfaces import geom_vertices

Layout = Literal["apart", "pile", "bin", "packed", "row", "shelf", "stack", "stand"]
UPRIGHT_LAYOUTS = "packed", "row", "shelf"  # whose objects are stood up, not dropped

TIMESTEP_S = 0.003
MASS_RANGE_KG = 0.01, 0.5

# Otherwise MuJoCo writes its warnings to a file in the working directory.
mujoco.set_mju_user_warning(logging.getLogger(__name__).warning)


class World:
    """A random scene, with one object for each entry of `families`.

    `objects` holds the body ids of the objects that are still in the scene, and `families` maps
    each id to the name of its shape family. An object that finds no room or falls off is removed.
    `distractors` is the number of rails, cables and arms among the objects. `scale` multiplies the
    length, width and height of a bin or a shelf's compartment.
    """

    conditions = USUAL_CONDITIONS
    cups: Mapping[str, Cup] = {}  # by name, each on a mount of its own
    leaky = frozenset[int]()  # the objects on which no cup seals
    objects: list[int]

    def __init__(
        self,
        random: Generator,
        families: Sequence[ShapeFamily],
        layout: Layout,
        gripper: Gripper,
        distractors: int = 0,
        scale: Array | float = 1,
        conditions: Conditions = USUAL_CONDITIONS,
        cups: Mapping[str, Cup] = {},
    ) -> None:
        self.cups = cups
        self.gripper, self.layout, self.conditions = gripper, layout, conditions
        spec = empty_spec()
        inside, yaw = random.uniform((0.36, 0.28, 0.06), (0.5, 0.38, 0.16)), random.uniform(0, 3.2)
        inside *= scale
        clear_radius = math.hypot(*inside[:2]) / 2 + 0.08 if layout == "bin" else 0.27
        if layout == "shelf":
            inside = scale * random.uniform((0.4, 0.25, 0.22), (0.9, 0.4, 0.4))
            yaw = random.uniform(-0.35, 0.35)
            fixtures = random_shelf(random, inside, yaw)
        elif layout == "stand":
            fixtures = random_stand(random)
        else:
            fixtures = random_fixtures(random, clear_radius)
            fixtures += [random_tote(random, inside, yaw)] if layout == "bin" else []
        fixtures += [random_distractor(random) for _ in range(distractors)]
        for fixture in fixtures:
            add_parts(spec, spec.worldbody, fixture, [add_material(spec, random, fixed=True)])
        add_lights(spec)
        add_hand(spec, gripper, conditions.friction)
        for name, cup in cups.items():
            add_cup(spec, f"cup {name}", cup)
        self._compile(spec, families, random)
        reach = {
            "apart": np.full(2, 0.05 if len(families) == 1 else 0.19),
            "pile": np.full(2, 0.025 * math.sqrt(len(families))),
            "bin": inside[:2] / 2 - 0.05,
            "packed": np.full(2, 0.045 * math.sqrt(len(families))),
            "row": np.full(2, 0.2),
            "shelf": np.minimum(inside[:2] / 2 - 0.05, 0.2),
            "stack": np.full(2, 0.015),
            "stand": np.full(2, 0.04),
        }[layout]
        for body in list(self.objects):
            if layout in UPRIGHT_LAYOUTS:
                self._stand_upright(body, reach, yaw, random)
            else:
                self._drop(body, reach, yaw, inside[:2] / 2 if layout == "bin" else None, random)
        self.settle(1.5)

    def settle(self, seconds: float) -> None:
        """Simulate until the objects rest, for at most `seconds`. Remove any that has fallen."""
        object_dofs = slice(self.model.nu, None)
        # Without drag, round things would roll for ever.
        self.model.dof_damping[object_dofs] = self.model.dof_M0[object_dofs] * 8
        for _ in range(math.ceil(seconds / 0.15)):
            self.step(0.15)
            if np.abs(self.data.qvel[object_dofs]).max(initial=0) < 0.1:
                break
        self.model.dof_damping[object_dofs] = self.model.dof_M0[object_dofs] * 0.5
        self.data.qvel[:] = 0
        for body in [body for body in self.objects if self.data.xipos[body, 2] < -0.02]:
            self.remove(body)
        mujoco.mj_forward(self.model, self.data)

    def tip(self, direction: float, seconds: float) -> None:
        """Tip the scene toward a direction in radians for a while, so that the objects slide."""
        gravity = self.model.opt.gravity
        gravity[:2] = gravity[2] * np.array([math.cos(direction), math.sin(direction)])
        self.step(seconds)
        gravity[:2] = 0
        self.settle(1)

    def all_upright(self) -> bool:
        """Return whether every object's own z axis is within 10° of vertical."""
        return bool((self.data.xmat[self.objects, 8] > math.cos(math.radians(10))).all())

    def step(self, seconds: float) -> None:
        """Advance the simulation by the given time."""
        mujoco.mj_step(self.model, self.data, round(seconds / TIMESTEP_S))

    def remove(self, body: int) -> None:
        """Take an object out of the scene. MuJoCo cannot delete it, so it is hidden far away."""
        self.objects.remove(body)
        self._pose(body)[:3] = 20 + body, 0, -20
        self.model.geom_group[self.model.geom_bodyid == body] = 5

    @contextmanager
    def restoring_state(self) -> Iterator[None]:
        """Put everything back at the end of the block, also the objects that were removed."""
        positions, groups = self.data.qpos.copy(), self.model.geom_group.copy()
        objects = self.objects.copy()
        yield
        self.objects, self.model.geom_group[:] = objects, groups
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[:] = positions
        mujoco.mj_kinematics(self.model, self.data)

    def vertices(self, body: int) -> Array:
        """Return points (N, 3) in the world whose convex hull is that of a body."""
        geoms = np.flatnonzero(self.model.geom_bodyid == body).tolist()
        return np.concatenate([geom_vertices(self.model, self.data, geom) for geom in geoms])

    def contacts_of(self, bodies: Sequence[int]) -> Array:
        """Return the id of the other body in each contact of one of these bodies."""
        pairs = self.model.geom_bodyid[self.data.contact.geom]
        return np.asarray(pairs[:, ::-1][(pairs[..., None] == bodies).any(axis=2)])

    def detect_contacts(self) -> None:
        """Find the contacts of the present pose, without time passing."""
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_collision(self.model, self.data)

    def _pose(self, body: int) -> Array:
        """Return a writable view (7,) of an object's position and its quaternion (w, x, y, z)."""
        return np.asarray(self.data.joint(self.model.body_jntadr[body]).qpos)

    def _compile(
        self, spec: mujoco.MjSpec, families: Sequence[ShapeFamily], random: Generator
    ) -> None:
        """Add the objects and make the model. Unless a density is given, masses are bounded."""
        density = self.conditions.density
        bodies = [_add_object(spec, family(random), random, density) for family in families]
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self.families = {body.id: f.__name__ for body, f in zip(bodies, families, strict=True)}
        self.objects = list(self.families)
        if not density:
            masses = self.model.body_mass[self.objects]
            self.model.body_inertia[self.objects] *= (masses.clip(*MASS_RANGE_KG) / masses)[:, None]
            self.model.body_mass[self.objects] = masses.clip(*MASS_RANGE_KG)
            mujoco.mj_setConst(self.model, self.data)

    def _stand_upright(self, body: int, reach: Array, yaw: float, random: Generator) -> None:
        """Stand an object on the plane z = 0 where it touches nothing, or else remove it."""
        pose = self._pose(body)
        pose[:] = 0, 0, 0, 1, 0, 0, 0
        mujoco.mj_kinematics(self.model, self.data)
        bottom = self.vertices(body)[:, 2].min()
        places = random.uniform((*-reach, 0), (*reach, 6.3), (40, 3))
        if self.layout == "row":  # from the middle outward, so that it ends beside another object
            way = np.roll([random.choice([-1, 1]), random.normal(0, 0.05)], random.random() < 0.25)
            places = np.outer(np.arange(0, reach[0], 0.0015), [*way, 0])
            places[:, 2] = yaw + math.pi / 2 * random.integers(2)
        for x, y, own_yaw in places:
            pose[:3] = Rotation.from_rotvec([0, 0, yaw]).apply([x, y, 0.001 - bottom])
            pose[3:] = np.roll(Rotation.from_rotvec([0, 0, own_yaw]).as_quat(), 1)
            self.detect_contacts()
            if not self.contacts_of([body]).size:
                return
        self.remove(body)

    def _drop(
        self, body: int, reach: Array, yaw: float, walls: Array | None, random: Generator
    ) -> None:
        """Put an object at the lowest free height over a random spot.

        The spot is within `reach` (2,) of the origin, along axes rotated by `yaw`. `walls` (2,) is
        half the inner size of the bin, if there is one.
        """
        pose = self._pose(body)
        stands = random.random() < {"apart": 0.5, "stand": 0.5, "stack": 1}.get(self.layout, 0.15)
        rotation = Rotation.from_rotvec([0, 0, random.uniform(0, 2 * math.pi)])
        rotation = rotation if stands else Rotation.from_quat(random.normal(size=4))
        pose[3:] = np.roll(rotation.as_quat(), 1)
        if walls is not None:  # or long things would bridge the rim
            geoms = self.model.geom_bodyid == body
            radius = np.linalg.norm(self.model.geom_pos[geoms] - self.model.body_ipos[body], axis=1)
            extent = (radius + self.model.geom_rbound[geoms]).max()
            reach = np.minimum(reach, walls - extent).clip(0)
        spot = Rotation.from_rotvec([0, 0, yaw]).apply([*random.uniform(-reach, reach), 0])
        pose[:3] = spot - rotation.apply(self.model.body_ipos[body])
        self.detect_contacts()
        while self.contacts_of([body]).size:
            pose[2] += 0.006
            self.detect_contacts()


def empty_spec() -> mujoco.MjSpec:
    """Return a model with no bodies, and solver options that hold a gripped object firmly."""
    spec = mujoco.MjSpec()
    spec.memory = 64 << 20
    spec.option.timestep = TIMESTEP_S
    # An implicit integrator damps the servos after friction is solved, and the grip slides.
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_EULER
    # MuJoCo's default contacts are soft, and a gripped object would creep out of them.
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 5
    spec.option.tolerance, spec.option.iterations = 1e-6, 20
    spec.default.geom.solref = 2.5 * TIMESTEP_S, 1
    spec.default.geom.solimp = 0.97, 0.995, 0.001, 0.5, 2
    spec.default.geom.friction = 0.4, 0, 0
    return spec


def _add_object(
    spec: mujoco.MjSpec, parts: list[Part], random: Generator, density: float | None
) -> mujoco.MjsBody:
    """Add a free body of this density or a random one, far from the scene until it is placed."""
    body = spec.worldbody.add_body(pos=(20 + len(spec.bodies), 0, 0))
    body.add_freejoint()
    materials = [add_material(spec, random, fixed=False) for _ in range(1 + (len(parts) < 7))]
    add_parts(spec, body, parts, materials)
    drawn = random.uniform(300, 1500)
    for geom, part in zip(body.geoms, parts, strict=True):
        geom.density = part.fill * (density or drawn)
    return body


def add_parts(
    spec: mujoco.MjSpec, body: mujoco.MjsBody, parts: list[Part], materials: list[str]
) -> None:
    for index, part in enumerate(parts):
        geom = body.add_geom(
            type=getattr(mujoco.mjtGeom, f"mjGEOM_{part.kind.upper()}"),
            pos=part.center,
            quat=np.roll(part.rotation.as_quat(), 1),
            material=materials[index % len(materials)],
        )
        if part.kind == "mesh":
            geom.meshname = f"mesh{len(spec.meshes)}"
            spec.add_mesh(name=geom.meshname, uservert=part.size.ravel())
        else:
            geom.size = part.size
