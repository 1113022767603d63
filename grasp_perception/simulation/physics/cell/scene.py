"""A cell's MuJoCo scene: a robot on a table, its furniture, and objects in a tote or in a row."""

import math
from collections.abc import Iterator

import mujoco
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ....errors import GraspError
from ....geometry.transforms import OrientedBox, make_pose, yaw_rotation
from ....scene.limits import TOTE_WALL_M, tote_boxes
from ....settings import Obstacle
from ....utils.arrays import Array
from ...parts import Part
from ...shapes import TRAINING_FAMILIES, UPRIGHT, ShapeFamily
from ..appearance import add_lights, add_material, randomize_appearance
from ..held_out import HELD_OUT_FAMILIES, HELD_OUT_UPRIGHT, HELD_OUT_WIDE
from ..world import World, add_parts, empty_spec
from .robot import Robot
from .settings import CellSettings

TABLE = Obstacle("box", (0.3, 0.0, -0.02), (1.8, 2.0, 0.04))  # the robot stands on it
ROW_SPACING_M, ROW_SCATTER_M = 0.19, (0.015, 0.04)  # the scatter is along the row and across it
TOTE_MARGIN_M = 0.05  # objects are dropped at least this far from the walls

_FAMILIES = {
    ("held_out", "bin"): HELD_OUT_FAMILIES,
    ("held_out", "shelf"): HELD_OUT_UPRIGHT,
    ("training", "bin"): TRAINING_FAMILIES,
    ("training", "shelf"): tuple(dict.fromkeys(UPRIGHT)),
}


class CellScene(World):
    """A world with a whole robot in place of the floating hand.

    As in any world, the origin is under the objects, and the camera stands toward -y from there.

    Attributes:
        base_pose: (4, 4) the pose of the robot's base in the world.
        fixture_names: the name of the furniture that each fixed geom belongs to, by its id.
    """

    def __init__(self, random: Generator, robot: Robot, settings: CellSettings) -> None:
        tote = settings.source
        *center, yaw = (*tote.position, tote.yaw) if tote else settings.row or ()
        self.base_pose = np.linalg.inv(make_pose(center) @ yaw_rotation(yaw))
        self.layout = "bin" if tote else "shelf"
        spec = empty_spec()
        # Most objects lie still most of the time, and then cost nothing.
        spec.option.enableflags |= mujoco.mjtEnableBit.mjENBL_SLEEP
        # An arm carries for seconds, in which soft friction would let an object turn in the hand.
        spec.option.noslip_iterations = 2
        furniture = {"table": TABLE} | ({"tote": tote} if tote else {})
        furniture |= {f"fixture {n}": each for n, each in enumerate(settings.fixtures or (), 1)}
        names = []
        materials = {kind: add_material(spec, random, fixed=True) for kind in ("box", "tote")}
        for name, obstacle in furniture.items():
            parts = list(self._parts(obstacle))
            add_parts(spec, spec.worldbody, parts, [materials[obstacle.kind]])
            names += [name] * len(parts)
        self.fixture_names = dict(enumerate(names))
        add_lights(spec)
        robot.add_to(spec, self.base_pose)
        families = self._choose_families(random, settings)
        self._compile(spec, families, random)
        self._pose_arm(robot, settings.start_joints)
        for index, body in enumerate(list(self.objects)):
            if tote:
                walls = np.divide(tote.size[:2], 2)
                self._drop(body, (walls - TOTE_MARGIN_M).clip(0), 0, walls, random)
            else:
                self._stand_at(body, (index - (len(families) - 1) / 2) * ROW_SPACING_M, random)
        self.settle(1.5)
        randomize_appearance(self.model, random)
        self.model.material("robot").rgba = 0.92, 0.92, 0.94, 1

    def remove(self, body: int) -> None:
        """Take an object out of the scene, and let it float, so that it falls asleep."""
        super().remove(body)
        self.model.body_gravcomp[body] = 1
        self.data.joint(self.model.body_jntadr[body]).qvel = 0

    def _choose_families(self, random: Generator, settings: CellSettings) -> list[ShapeFamily]:
        """Return a shape family for each object. Those in a row differ, so that each has a name."""
        known = _FAMILIES[settings.shapes, self.layout]
        if settings.row and settings.objects > len(known):
            raise GraspError(f"a row has at most {len(known)} objects. Lower objects.")
        families = [known[i] for i in random.choice(len(known), settings.objects, not settings.row)]
        for index in random.permutation(len(families))[: settings.wide] if settings.wide else ():
            families[index] = HELD_OUT_WIDE[random.integers(len(HELD_OUT_WIDE))]
        return families

    def _parts(self, obstacle: Obstacle) -> Iterator[Part]:
        """Yield a box itself, or a tote's walls and floor."""
        whole = OrientedBox(obstacle_pose(obstacle), obstacle.size)
        for box in [whole] if obstacle.kind == "box" else tote_boxes(*whole, TOTE_WALL_M, 0):
            pose = self.base_pose @ box.pose
            yield Part(
                "box", np.divide(box.size, 2), pose[:3, 3], Rotation.from_matrix(pose[:3, :3])
            )

    def _pose_arm(self, robot: Robot, positions: tuple[float, ...] | None) -> None:
        """Put the arm at these joint positions, or else in the middle of each joint's range."""
        joints = [robot.joints.index(name) for name in robot.arm_joints]
        if positions and len(positions) != len(joints):
            raise GraspError(f"give start_joints a position for {', '.join(robot.arm_joints)}.")
        self.data.qpos[joints] = positions or self.model.jnt_range[joints].mean(axis=1)
        self.data.ctrl[joints] = self.data.qpos[joints]

    def _stand_at(self, body: int, x: float, random: Generator) -> None:
        """Stand an object near the point (x, 0) of the plane z = 0, with a random yaw."""
        pose, rotation = self._pose(body), Rotation.from_rotvec([0, 0, random.uniform(0, math.tau)])
        pose[:] = 0, 0, 0, *np.roll(rotation.as_quat(), 1)
        mujoco.mj_kinematics(self.model, self.data)
        points = self.vertices(body)
        low, high = points.min(axis=0), points.max(axis=0)
        spot = (x, 0) + random.uniform(-1, 1, 2) * ROW_SCATTER_M
        pose[:3] = *(spot - (low + high)[:2] / 2), 0.001 - low[2]


def obstacle_pose(obstacle: Obstacle) -> Array:
    """Return the pose (4, 4) of a box's center, or of the middle of a tote's floor."""
    return make_pose(obstacle.position) @ yaw_rotation(obstacle.yaw)
