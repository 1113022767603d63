"""A stand-in for a robot: a simulated Panda hand over a pile, and a camera that moves."""

from contextlib import ExitStack
from dataclasses import replace
from itertools import cycle

from grasp_perception import Action, Frame
from grasp_perception.evaluation.picks.jobs import perform
from grasp_perception.evaluation.picks.suites import PickBenchmark
from grasp_perception.gripper import PANDA
from grasp_perception.settings import Settings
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
