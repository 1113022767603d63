"""One pick: open, approach, close, lift and shake. Only contact and friction hold the object."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ...utils.arrays import Array
from .hand import CLOSING_SPEED_M_S, GRIP_FORCE_N
from .world import World

PickStatus = Literal["lifted", "collision", "empty_grip", "slipped", "shaken_off"]

APPROACH_M, LIFT_M, SHAKE_M = 0.15, 0.2, 0.015
SHELF_LIFT_M, SHELF_RETREAT_M = 0.02, 0.35
APPROACH_SPEED_M_S, LIFT_SPEED_M_S, SHAKE_SPEED_M_S = 0.25, 0.5, 0.2
MAX_SHORTFALL_M = 0.003  # a hand that is stopped this far from its pose has collided
APPROACH_STEP_M = 0.006  # between the poses at which the approach is checked for contact
CONTROL_PERIOD_S = 0.009  # between commands


class WorldGrasp(NamedTuple):
    """A grasp in the world's frame, in meters. Its position is midway between the pads."""

    position: Array
    axes: Array  # columns: +Z approaches and +Y closes
    width: float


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
    arm = HandController(world, target, watch)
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
        arm.move(goal, LIFT_SPEED_M_S)
        if not arm.held():
            return PickOutcome("slipped")
    for axis in (*target.axes, np.zeros(3)):
        arm.move(path[-1] + axis * SHAKE_M, SHAKE_SPEED_M_S)
    displacements = world.data.xipos - positions
    carried = displacements @ target.axes @ path[-1] > path[-1] @ path[-1] / 3
    body = next((body for body in arm.held() if carried[body]), None)
    if body is None:
        return PickOutcome("shaken_off")
    others = [other for other in world.objects if other != body]
    return PickOutcome("lifted", body, bool(carried[others].any()))


def is_collision_free(world: World, target: WorldGrasp) -> bool:
    """Return whether the open hand touches nothing at the target pose."""
    with world.restoring_state():
        return not HandController(world, target).touches_at(0.0)


def is_approach_free(world: World, target: WorldGrasp) -> bool:
    """Return whether the open hand touches nothing on its whole way in."""
    with world.restoring_state():
        return HandController(world, target).first_contact() is None


def withdraw_hand(world: World) -> None:
    """Take the hand out of the scene at once."""
    world.data.mocap_pos[0] = world.model.body("mount").pos
    world.data.qpos[: world.model.nu] = world.data.qvel[: world.model.nu] = world.data.ctrl[:] = 0


class HandController:
    """Drives the hand's motors. Its mount is at the target, and motions are relative to that."""

    def __init__(
        self, world: World, target: WorldGrasp, watch: Callable[[], None] = lambda: None
    ) -> None:
        self._world, self._data, self._watch = world, world.data, watch
        self._bodies = [world.model.body(name).id for name in ("palm", "left", "right")]
        withdraw_hand(world)
        self._data.mocap_pos[0] = target.position
        self._data.mocap_quat[0] = np.roll(Rotation.from_matrix(target.axes).as_quat(), 1)
        self._data.qpos[3:5] = target.width / 2

    def touches_at(self, distance: float) -> bool:
        """Put the hand `distance` meters before the target, and return whether it touches."""
        self._data.qpos[2] = self._data.ctrl[2] = -distance
        self._world.detect_contacts()
        return bool(self._world.contacts_of(self._bodies).size)

    def first_contact(self) -> float | None:
        """Return how many meters before the target the approach first touches, if it does."""
        distances = np.arange(APPROACH_M, -APPROACH_STEP_M / 2, -APPROACH_STEP_M)
        return next((distance for distance in distances if self.touches_at(distance)), None)

    def approach(self) -> bool:
        """Move in to the target, and return whether the hand arrived.

        Nothing else moves until the hand first touches, so the simulation starts just before that.
        """
        first = self.first_contact()
        if first is None:
            return True
        if self.touches_at(first + APPROACH_STEP_M):
            return False
        self.move(np.zeros(3), APPROACH_SPEED_M_S)
        self._wait(0.08)
        return bool(np.linalg.norm(self._data.qpos[:3]) < MAX_SHORTFALL_M)

    def close(self) -> None:
        """Close the fingers with the grip force, and wait until they stop.

        The whole hand moves forward in place of pads that advance as they close.
        """
        self._data.ctrl[3:] = -GRIP_FORCE_N
        advance = self._world.gripper.advance
        end = self._data.ctrl[2] + advance(2 * self._data.qpos[3])
        for _ in range(20):
            for _ in range(4):
                self._data.ctrl[2] = end - advance(2 * self._data.qpos[3])
                self._wait(CONTROL_PERIOD_S)
            if self._data.qvel[3] > -CLOSING_SPEED_M_S / 20:
                break

    def move(self, goal: Array, speed: float) -> None:
        """Move to `goal` (3,) in the target's frame, starting and stopping smoothly."""
        start = self._data.ctrl[:3].copy()
        ticks = int(np.linalg.norm(goal - start) / speed / CONTROL_PERIOD_S) + 3
        for fraction in (1 - np.cos(np.linspace(0, np.pi, ticks + 1)[1:])) / 2:
            self._data.ctrl[:3] = start + (goal - start) * fraction
            self._wait(CONTROL_PERIOD_S)

    def held(self) -> list[int]:
        """Return the ids of the objects that a finger touches."""
        touched = self._world.contacts_of(self._bodies[1:])
        return [body for body in self._world.objects if body in touched]

    def _wait(self, seconds: float) -> None:
        self._world.step(seconds)
        self._watch()
