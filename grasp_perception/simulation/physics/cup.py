"""A suction cup in MuJoCo: a body on three slides, and a soft weld that stands for the vacuum."""

import mujoco
import numpy as np

from ...cup import Cup
from ...utils.arrays import Array
from ..seal import load_share, probes, seal_strain
from .hand import add_mount, add_tool_geom

BELLOWS_S = 0.02  # the weld's time constant
MAX_OVERLOADS = 3  # checks in a row; the bellows absorb a shorter jolt
_SOLID_GROUPS = np.array([1, 0, 0, 0, 0, 0], np.uint8)  # of objects and fixtures


def add_cup(spec: mujoco.MjSpec, name: str, cup: Cup) -> None:
    """Add a cup on a mount of its own, as `add_mount` names it."""
    body = add_mount(spec, name)
    for radius, back, front in cup.cylinders:
        shape = {"size": (radius, (front - back) / 2, 0), "pos": (0, 0, (front + back) / 2)}
        add_tool_geom(body, type=mujoco.mjtGeom.mjGEOM_CYLINDER, mass=0.2, **shape)
    add_lip(spec, body, name)


def add_lip(spec: mujoco.MjSpec, body: mujoco.MjsBody, name: str, **pose: object) -> None:
    """Add what a `Vacuum` of this name needs to a body, with the lip at a `pos` and a `quat`."""
    lip = body.add_body(name=f"{name} lip", gravcomp=1, **pose)
    lip.mass, lip.inertia, lip.explicitinertial = 0.001, [1e-7] * 3, True
    lip.add_site(name=f"{name} lip", group=5)
    for kind in (mujoco.mjtSensor.mjSENS_FORCE, mujoco.mjtSensor.mjSENS_TORQUE):
        site = {"objtype": mujoco.mjtObj.mjOBJ_SITE, "objname": lip.name}
        spec.add_sensor(name=f"{name} {kind.name}", type=kind, **site)
    spec.add_equality(
        name=f"{name} vacuum",
        type=mujoco.mjtEq.mjEQ_WELD,
        objtype=mujoco.mjtObj.mjOBJ_BODY,
        name1=lip.name,
        name2="world",
        active=False,
        solref=(BELLOWS_S, 1),
    )


class Vacuum:
    """Holds the body that a lip has sealed on, until the load is too much.

    Attributes:
        body: the one that it holds, if any. It is 0 for a fixture.
    """

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, name: str, cup: Cup) -> None:
        self._model, self._data, self._cup, self._name = model, data, cup, name
        self._lip, self._weld = data.body(f"{name} lip"), model.equality(f"{name} vacuum").id
        self.body: int | None = None
        self._overloads = 0

    def seal(self, leaky: frozenset[int] = frozenset()) -> None:
        """Take hold of what is under the lip, if that seals and is not among the `leaky` bodies."""
        model, data = self._model, self._data
        mujoco.mj_kinematics(model, data)
        axes, geom, hits = self._lip.xmat.reshape(3, 3), np.zeros(1, np.int32), []
        for start in probes(self._cup) @ axes.T + self._lip.xpos:
            distance = mujoco.mj_ray(
                model, data, start, axes[:, 2].copy(), _SOLID_GROUPS, True, -1, geom
            )
            hits.append((distance, model.geom_bodyid[geom[0]]) if distance >= 0 else (np.inf, -1))
        distances, bodies = np.transpose(hits)[:, None]
        if seal_strain(self._cup, distances, bodies)[0] <= 1 and bodies[0, 0] not in leaky:
            self._hold(int(bodies[0, 0]))

    def check_load(self) -> None:
        """Let go if the load has been too much for a while. Call it every few steps."""
        if self.body is not None:
            force, torque = (-self._reading(kind) for kind in ("FORCE", "TORQUE"))
            self._overloads = (self._overloads + 1) * int(load_share(self._cup, force, torque) > 1)
            if self._overloads >= MAX_OVERLOADS:
                self.release()

    def release(self) -> None:
        """Let go."""
        self._data.eq_active[self._weld], self.body, self._overloads = False, None, 0

    def _hold(self, body: int) -> None:
        held = self._data.body(body)
        inverse, relative = self._lip.xquat * (1, -1, -1, -1), np.empty(4)
        mujoco.mju_mulQuat(relative, inverse, held.xquat)
        anchor = (self._lip.xpos - held.xpos) @ held.xmat.reshape(3, 3)
        self._model.eq_obj2id[self._weld] = self.body = body
        self._model.eq_data[self._weld, :11] = *anchor, 0, 0, 0, *relative, 1
        self._data.eq_active[self._weld] = True

    def _reading(self, kind: str) -> Array:
        return np.asarray(self._data.sensor(f"{self._name} mjSENS_{kind}").data)
