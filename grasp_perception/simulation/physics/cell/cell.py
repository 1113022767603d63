"""A running cell: its controllers, its camera, and the truth about what the robot has done."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import mujoco
import numpy as np

from ....geometry.transforms import transform_points
from ....utils.arrays import Array
from ..cup import Vacuum
from ..randomization import RandomStream
from ..rendering import CameraSetup
from ..world import TIMESTEP_S
from .controllers import ArmController, GripperController
from .robot import CUP, ROBOT_GEOM_GROUP, Robot
from .scene import CellScene, obstacle_pose
from .settings import CellSettings

TOTE_CAMERA = CameraSetup(distance=0.8, tilt=10, roll=0, field_of_view=60, sensor="ideal")
ROW_CAMERA = replace(TOTE_CAMERA, distance=0.85, tilt=70, height=0.1)
CHECK_STEPS = 10  # between looks at what has come to rest or has been delivered
MAX_SETTLING_STEPS = 500  # after a goal. Something may go on rolling or rocking.
MAX_REST_SPEED = 0.02  # in meters or radians a second
MIN_FINGER_PLAY_M = 0.01  # the hand fits around an object that is this much narrower


class Cell:
    """A scene whose time passes only while a goal runs, and after that until things rest.

    Attributes:
        steps: the number of time steps so far. While it stays the same, nothing has moved.
        random: the generator for the camera's noise.
    """

    def __init__(self, robot: Robot, settings: CellSettings) -> None:
        self.robot = robot
        self.random = RandomStream.BENCHMARK.generator(settings.objects, settings.seed)
        self.scene = scene = CellScene(self.random, robot, settings)
        self.arm = ArmController(robot, scene.data)
        self.gripper = GripperController(robot, scene.model, scene.data)
        self.vacuum = robot.cup and Vacuum(scene.model, scene.data, CUP, robot.cup[0])
        mujoco.mj_forward(scene.model, scene.data)
        self.camera = replace(TOTE_CAMERA if settings.tote else ROW_CAMERA, sensor=settings.sensor)
        self.steps, self._settling_steps = 0, 2 * MAX_SETTLING_STEPS
        self._to_base = np.linalg.inv(scene.base_pose)
        self._outlets = [each for each in settings.fixtures or () if each.kind == "tote"]
        self._busy_steps: Counter[str] = Counter()
        self._delivered: set[int] = set()
        # The robot's geoms count 2 and the furniture's 1, so that only their pairs add up to 3.
        self._kinds = 2 * (scene.model.geom_group == ROBOT_GEOM_GROUP)
        self._kinds[list(scene.fixture_names)] = 1
        self._touches: dict[tuple[str, str], float] = {}
        self.settle()  # the scene has come to rest under a drag that is gone now
        self._starts = {body: self._foot(body) for body in scene.objects}
        self._widths = {body: _narrowest_width(scene.vertices(body)) for body in scene.objects}

    @property
    def busy(self) -> bool:
        """Whether a controller has a goal."""
        return not (self.arm.outcome and self.gripper.outcome)

    @property
    def at_rest(self) -> bool:
        """Whether time stands still, because there is no goal and things have settled."""
        return not (self.busy or self._settling_steps)

    def advance(self) -> float:
        """Simulate a few time steps, and return their length in seconds."""
        model, data = self.scene.model, self.scene.data
        for _ in range(CHECK_STEPS):
            if self.busy:
                self._busy_steps["gripper" if self.arm.outcome else "arm"] += 1
                self._settling_steps = MAX_SETTLING_STEPS
            self.arm.update()
            self.gripper.update()
            mujoco.mj_step(model, data)
            self._record_touches()
        self.steps += CHECK_STEPS
        if self.vacuum:
            self.vacuum.check_load()
        self._take_away_delivered()
        still = np.abs(data.qvel).max() < MAX_REST_SPEED
        self._settling_steps = 0 if still else max(self._settling_steps - CHECK_STEPS, 0)
        return CHECK_STEPS * TIMESTEP_S

    def switch_vacuum(self, on: bool) -> None:
        """Let the cup take hold of what is under it, or let go."""
        assert self.vacuum
        self.vacuum.release()
        if on:
            self.vacuum.seal()
        self._settling_steps = MAX_SETTLING_STEPS

    def settle(self) -> None:
        """Simulate until things rest, unless a goal runs."""
        while not (self.busy or self.at_rest):
            self.advance()

    def report(self) -> dict[str, Any]:
        """Return what has happened, in a form for JSON. Positions are in the base frame.

        `touches` has each link that has touched furniture, and the deepest overlap in meters.
        `seconds` has the simulated time for which the arm and the gripper have had goals.
        """
        touches = [
            {"link": link, "fixture": fixture, "depth": round(depth, 5)}
            for (link, fixture), depth in self._touches.items()
        ]
        seconds = {part: self._busy_steps[part] * TIMESTEP_S for part in ("arm", "gripper")}
        objects = [self._describe(body) for body in self._starts]
        return {"objects": objects, "touches": touches, "seconds": seconds}

    def _describe(self, body: int) -> dict[str, Any]:
        """Return an object's name and fate, and where it is and how it leans if it is there."""
        scene, widest = self.scene, self.robot.hand.stroke[1].max() - MIN_FINGER_PLAY_M
        state = {
            "name": scene.families[body],
            "fits": bool(self._widths[body] <= widest),
            "delivered": body in self._delivered,
        }
        if body not in scene.objects:
            return state
        foot = self._foot(body)
        return state | {
            "foot": foot.round(4).tolist(),
            "moved": round(math.dist(foot, self._starts[body]), 4),
            "tilt": round(math.degrees(math.acos(np.clip(scene.data.xmat[body, 8], -1, 1))), 1),
            "held": self._is_held(body),
        }

    def _foot(self, body: int) -> Array:
        """Return the point (3,) under an object's center of mass, at its lowest height."""
        foot = *self.scene.data.xipos[body, :2], self.scene.vertices(body)[:, 2].min()
        return transform_points(self._to_base, np.array(foot))

    def _is_held(self, body: int) -> bool:
        pairs = self.scene.data.contact.geom
        own = (self.scene.model.geom_bodyid[pairs] == body).any(axis=1)
        sealed = self.vacuum and self.vacuum.body == body
        return bool(sealed or (self._kinds[pairs[own]] == 2).any())

    def _record_touches(self) -> None:
        scene, contacts = self.scene, self.scene.data.contact
        for index in np.flatnonzero(self._kinds[contacts.geom].sum(axis=1) == 3):
            fixed, moving = sorted(contacts.geom[index])  # the furniture's geoms come first
            link = scene.model.body(scene.model.geom_bodyid[moving]).name.removeprefix("robot/")
            pair = link, scene.fixture_names[fixed]
            self._touches[pair] = max(self._touches.get(pair, 0), -float(contacts.dist[index]))

    def _take_away_delivered(self) -> None:
        """Remove the objects that have fallen into a receiving tote, or off the table."""
        scene = self.scene
        centers = transform_points(self._to_base, scene.data.xipos[scene.objects])
        gone = centers[:, 2] < -0.1
        delivered = np.zeros_like(gone)
        for outlet in self._outlets:
            x, y, z = transform_points(np.linalg.inv(obstacle_pose(outlet)), centers).T
            length, width, height = outlet.size
            delivered |= (abs(x) < length / 2) & (abs(y) < width / 2) & (z > 0) & (z < height)
        for body, lost, arrived in zip(list(scene.objects), gone, delivered, strict=True):
            if (lost or arrived) and not self._is_held(body):
                scene.remove(body)
                self._delivered.update([body] if arrived else [])


def _narrowest_width(points: Array) -> float:
    """Return the least width of points (N, 3), among all level directions."""
    angles = np.radians(np.arange(0, 180, 2))
    return float(np.ptp(points[:, :2] @ [np.cos(angles), np.sin(angles)], axis=0).min())
