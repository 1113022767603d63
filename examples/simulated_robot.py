"""A stand-in for a robot: a simulated Panda hand over a pile, and a camera that moves."""

from contextlib import ExitStack
from dataclasses import replace
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from grasp_perception import Action, Frame
from grasp_perception.evaluation.picks.jobs import perform
from grasp_perception.evaluation.picks.suites import PickBenchmark
from grasp_perception.gripper import PANDA
from grasp_perception.picking.arm import Situation
from grasp_perception.picking.hands import HAND_PRESETS
from grasp_perception.settings import Settings
from grasp_perception.simulation.physics.floating_hand import FloatingHand
from grasp_perception.simulation.physics.rendering import CameraSetup, Renderer

TILTS_DEGREES = 15, 35, 15, -10


class SimulatedRobot(ExitStack):
    """Use it in a `with` statement, which frees the renderer."""

    def __init__(self, objects: int, seed: int) -> None:
        super().__init__()
        self._world, self._random = PickBenchmark(Settings(), PANDA).make_scene(
            "pile", objects, seed
        )
        self._renderer, self._tilts = (
            self.enter_context(Renderer(self._world)),
            cycle(TILTS_DEGREES),
        )

    @property
    def objects_left(self) -> int:
        """How many objects are really left."""
        return len(self._world.objects)

    def read_camera(self) -> Frame:
        """Move the camera on, and return its frame with its pose."""
        setup = CameraSetup(0.7, next(self._tilts), 0, 60, "structured")
        self._view = self._renderer.render(setup, self._random)
        return replace(self._view.frame, pose=self._renderer.camera_pose(setup))

    def perform(self, action: Action) -> bool:
        """Carry out an action for the last frame, and return whether it succeeded."""
        return perform(self._world, self._view, action)[0] in ("lifted", "pushed", "look")


class SimulatedArm(SimulatedRobot):
    """The same robot with the few calls that every maker's SDK has. Poses are the flange's."""

    def __init__(self, objects: int, seed: int) -> None:
        super().__init__(objects, seed)
        self._hand = FloatingHand(self._world, HAND_PRESETS["panda"])

    def move(self, pose: NDArray[np.float64]) -> None:
        """Move to a 4x4 pose, by way of a height that is above the objects."""
        goal = self._hand.solve(pose, self._hand.joints(), Situation())
        self._hand.execute(self._hand.plan(self._hand.joints(), goal, Situation()))

    def move_straight(self, pose: NDArray[np.float64]) -> None:
        """Move to a 4x4 pose along a line."""
        self._hand.execute(self._hand.plan_cartesian(self._hand.joints(), pose, Situation()))

    def open_gripper(self, width: float) -> None:
        """Open the fingers to so many meters. What falls off the table is taken away."""
        self._hand.open(width)
        self._world.settle(0.9)

    def close_gripper(self) -> None:
        """Close the fingers."""
        self._hand.close()

    def is_holding(self) -> bool:
        """Return whether something is between the closed fingers."""
        return self._hand.opening() > 0.002
