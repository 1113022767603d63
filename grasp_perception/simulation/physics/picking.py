"""One pick or push. A pick is to approach, take hold, lift and shake.

Only contact and friction hold an object in a hand, and `simulation.seal` says when a cup holds one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ...utils.arrays import Array
from .cup import Vacuum
from .hand import CLOSING_SPEED_M_S, GRIP_FORCE_N, HAND
from .world import World

PickStatus = Literal["lifted", "collision", "empty_grip", "slipped", "shaken_off"]

APPROACH_M, LIFT_M, SHAKE_M = 0.15, 0.2, 0.015
SHELF_LIFT_M, SHELF_RETREAT_M = 0.02, 0.35
APPROACH_SPEED_M_S, LIFT_SPEED_M_S, SHAKE_SPEED_M_S = 0.25, 0.5, 0.2
CUP_PACE = 0.5  # of those speeds, with a load
PUSH_SPEED_M_S = 0.1
MAX_SHORTFALL_M = 0.003  # a hand that is stopped this far from its pose has collided
APPROACH_STEP_M = 0.006  # between the poses at which the approach is checked for contact
CONTROL_PERIOD_S = 0.009  # between commands


class WorldGrasp(NamedTuple):
    """A grasp in the world's frame, in meters. It is the hand's, unless `tool` names a cup."""

    position: Array
    axes: Array  # columns: +Z approaches and +Y closes
    width: float
    tool: str | None = None


class PickOutcome(NamedTuple):
    """How a pick ended, and what it lifted."""

    result: PickStatus
    body: int | None = None  # the object that was lifted
    lifted_another: bool = False


def simulate_pick(
    world: World, target: WorldGrasp, watch: Callable[[], None] = lambda: None
) -> PickOutcome:
    """Execute a grasp and return its outcome. The hand is left where it ended.

    `watch` is called after each control period, for example to record an animation.
    """
    arm = _controller(world, target, watch)
    positions = world.data.xipos.copy()
    if not arm.approach():
        return PickOutcome("collision")
    arm.close()
    if not arm.held():
        return PickOutcome("empty_grip")
    up = target.axes[2]  # in the target's frame
    # A board is overhead in a shelf, so the hand lifts a little and then backs straight out.
    path = [up * LIFT_M / 4, up * LIFT_M]
    if world.layout == "shelf":
        path = [up * SHELF_LIFT_M, up * SHELF_LIFT_M - (0, 0, SHELF_RETREAT_M)]
    for goal in path:
        arm.move(goal, arm.pace * LIFT_SPEED_M_S)
        if not arm.held():
            return PickOutcome("slipped")
    for axis in (*target.axes, np.zeros(3)):
        arm.move(path[-1] + axis * SHAKE_M, arm.pace * SHAKE_SPEED_M_S)
    displacements = world.data.xipos - positions
    carried = displacements @ target.axes @ path[-1] > path[-1] @ path[-1] / 3
    body = next((body for body in arm.held() if carried[body]), None)
    if body is None:
        return PickOutcome("shaken_off")
    others = [other for other in world.objects if other != body]
    return PickOutcome("lifted", body, bool(carried[others].any()))


def simulate_push(
    world: World, start: WorldGrasp, end: Array, watch: Callable[[], None] = lambda: None
) -> bool:
    """Push with the closed hand from `start` to `end` (3,), and return whether nothing stopped it.

    The hand is stopped also by a fixture that it only grazes.
    """
    touched: list[int] = []

    def note() -> None:
        touched.extend(arm.touched())
        watch()

    arm = HandController(world, start._replace(width=0), note)
    world.data.ctrl[3:5] = -GRIP_FORCE_N
    goal = (end - start.position) @ start.axes
    if not (arm.approach() and arm.arrive(goal, PUSH_SPEED_M_S)):
        return False
    arm.move(goal - (0, 0, APPROACH_M), APPROACH_SPEED_M_S)
    return 0 not in touched


def is_collision_free(world: World, target: WorldGrasp) -> bool:
    """Return whether the open hand touches nothing at the target pose."""
    with world.restoring_state():
        return not _controller(world, target).touches_at(0.0)


def is_approach_free(world: World, target: WorldGrasp) -> bool:
    """Return whether the open hand touches nothing on its whole way in."""
    with world.restoring_state():
        return _controller(world, target).first_contact() is None


def withdraw_hand(world: World) -> None:
    """Take the hand and the cups out of the scene at once."""
    model, data = world.model, world.data
    data.mocap_pos[:], data.eq_active[:] = model.body_pos[model.body_mocapid >= 0], model.eq_active0
    data.qpos[: model.nu] = data.qvel[: model.nu] = data.ctrl[:] = 0


def _controller(
    world: World, target: WorldGrasp, watch: Callable[[], None] = lambda: None
) -> "ToolController":
    return (CupController if target.tool in world.cups else HandController)(world, target, watch)


class ToolController(ABC):
    """Drives a tool's motors. Its mount is at the target, and motions are relative to that."""

    pace = 1.0

    def __init__(
        self, world: World, target: WorldGrasp, watch: Callable[[], None], names: tuple[str, ...]
    ) -> None:
        """Take the tool whose bodies have these `names`. The first is on the slides."""
        model, data, self._world, self._watch = world.model, world.data, world, watch
        self._bodies = [model.body(name).id for name in names]
        first, mount = model.joint(f"{names[0]} x").id, model.body(f"{names[0]} mount").mocapid
        self._position, self._goal = data.qpos[first : first + 3], data.ctrl[first : first + 3]
        withdraw_hand(world)
        data.mocap_pos[mount] = target.position
        data.mocap_quat[mount] = np.roll(Rotation.from_matrix(target.axes).as_quat(), 1)

    @abstractmethod
    def close(self) -> None:
        """Take hold."""

    @abstractmethod
    def held(self) -> list[int]:
        """Return the ids of the objects that it has hold of."""

    def touched(self) -> list[int]:
        """Return the ids of the bodies that it touches, with 0 for a fixture."""
        return list(self._world.contacts_of(self._bodies).tolist())

    def touches_at(self, distance: float) -> bool:
        """Put the tool `distance` meters before the target, and return whether it touches."""
        self._position[2] = self._goal[2] = -distance
        self._world.detect_contacts()
        return bool(self.touched())

    def first_contact(self) -> float | None:
        """Return how many meters before the target the approach first touches, if it does."""
        distances = np.arange(APPROACH_M, -APPROACH_STEP_M / 2, -APPROACH_STEP_M)
        return next((distance for distance in distances if self.touches_at(distance)), None)

    def approach(self) -> bool:
        """Move in to the target, and return whether the tool arrived.

        Nothing else moves until it first touches, so the simulation starts just before that.
        """
        first = self.first_contact()
        if first is None:
            return True
        if self.touches_at(first + APPROACH_STEP_M):
            return False
        return self.arrive(np.zeros(3), APPROACH_SPEED_M_S)

    def arrive(self, goal: Array, speed: float) -> bool:
        """Move to `goal` (3,) and rest, and return whether the tool is there."""
        self.move(goal, speed)
        self._wait(0.08)
        return bool(np.linalg.norm(self._position - goal) < MAX_SHORTFALL_M)

    def move(self, goal: Array, speed: float) -> None:
        """Move to `goal` (3,) in the target's frame, starting and stopping smoothly."""
        start = self._goal.copy()
        ticks = int(np.linalg.norm(goal - start) / speed / CONTROL_PERIOD_S) + 3
        for fraction in (1 - np.cos(np.linspace(0, np.pi, ticks + 1)[1:])) / 2:
            self._goal[:] = start + (goal - start) * fraction
            self._wait(CONTROL_PERIOD_S)

    def _wait(self, seconds: float) -> None:
        self._world.step(seconds)
        self._watch()


class HandController(ToolController):
    """The two-finger hand, opened to the target's width."""

    def __init__(
        self, world: World, target: WorldGrasp, watch: Callable[[], None] = lambda: None
    ) -> None:
        super().__init__(world, target, watch, (HAND, "left", "right"))
        world.data.qpos[3:5] = target.width / 2

    def close(self) -> None:
        """Close the fingers with the grip force, and wait until they stop.

        The whole hand moves forward in place of pads that advance as they close.
        """
        data, advance = self._world.data, self._world.gripper.advance
        data.ctrl[3:5] = -GRIP_FORCE_N
        end = self._goal[2] + advance(2 * data.qpos[3])
        for _ in range(20):
            for _ in range(4):
                self._goal[2] = end - advance(2 * data.qpos[3])
                self._wait(CONTROL_PERIOD_S)
            if data.qvel[3] > -CLOSING_SPEED_M_S / 20:
                break

    def held(self) -> list[int]:
        """Return the ids of the objects that a finger touches."""
        touched = self._world.contacts_of(self._bodies[1:])
        return [body for body in self._world.objects if body in touched]


class CupController(ToolController):
    """The cup that the target names."""

    pace = CUP_PACE

    def __init__(self, world: World, target: WorldGrasp, watch: Callable[[], None]) -> None:
        name, cup = f"cup {target.tool}", world.cups[str(target.tool)]
        super().__init__(world, target, watch, (name,))
        self._vacuum = Vacuum(world.model, world.data, name, cup)

    def close(self) -> None:
        """Switch the vacuum on."""
        self._vacuum.seal(self._world.leaky)

    def held(self) -> list[int]:
        """Return the id of the object that the cup has sealed on, if any."""
        return [body for body in self._world.objects if body == self._vacuum.body]

    def _wait(self, seconds: float) -> None:
        super()._wait(seconds)
        self._vacuum.check_load()
