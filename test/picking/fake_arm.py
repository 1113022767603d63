"""A fake arm and detector, which behave as a test tells them to."""

import math
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from grasp_perception.geometry.boxes import clear_distance
from grasp_perception.geometry.transforms import (
    OrientedBox,
    make_pose,
    pose_from_xyz_rpy,
    yaw_rotation,
)
from grasp_perception.picking.arm import Detection, GraspTarget, Situation, Trajectory
from grasp_perception.picking.cycle import PickCycle
from grasp_perception.picking.hands import HAND_PRESETS
from grasp_perception.picking.motions import swing
from grasp_perception.picking.mounts import Mounts
from grasp_perception.picking.settings import PickSettings

HAND, DOWN, UP = HAND_PRESETS["panda"], (1, 0, 0, 0), np.array([0, 0, 1.0])
VIEW, DROP = (0.3, 0, 0.7034, *DOWN), (0, 0.5, 0.5034, *DOWN)  # the pads are 0.1034 lower
FLIP = make_pose(0, DOWN)
TOTE = 0.5, 0, 0, 0.4, 0.3, 0.2, 0
TABLE = OrientedBox(make_pose((0.5, 0, -0.025)), (1, 1, 0.05))


def box(x, y, height, length=0.04, width=0.04, foot=0.0):
    """Return an upright box whose foot is at this height."""
    return OrientedBox(make_pose((x, y, foot + height / 2)), (length, width, height))


def grasp(x=0.5, yaw=0.0):
    """Return a top-down grasp target at `x` meters in the base frame."""
    return GraspTarget(make_pose((x, 0, 0.02), DOWN) @ yaw_rotation(yaw), 0.06, 0.9, UP)


def leaning_grasp(degrees, up=UP):
    """Return a grasp target that leans from straight down toward an approach along +x."""
    pose = pose_from_xyz_rpy((0.5, 0, 0.1, 0, np.radians(180 - degrees), 0))
    return GraspTarget(pose, 0.06, 0.9, np.array(up))


class Move(NamedTuple):
    """A path that was asked for."""

    start: tuple  # as `place` gives it
    goal: tuple
    situation: Situation
    straight: bool


def place(joints):
    """Return a posture as a rounded TCP position, or else as pairs of joint and position."""
    if "x" not in joints:
        return tuple(joints.items())
    return tuple(round(joints[axis], 4) + 0.0 for axis in "xyz")


def posture(pose, seed):
    """Return the posture for a pose of the link, with the wrist at the turn nearest to `seed`."""
    tcp = HAND.tcp_pose(pose)
    wrist = math.remainder(math.atan2(tcp[0, 1], -tcp[1, 1]) - seed["wrist"], math.tau)
    return dict(zip("xyz", tcp[:3, 3].tolist(), strict=True)) | {"wrist": seed["wrist"] + wrist}


class FakeArm:
    """A fake arm and detector. The arm's joints are the TCP's position and a wrist.

    `actions` lists its motions. `before` is called with the name of every call, and `alter_plan`
    may change or reject each planned path.
    """

    def __init__(self, *targets):
        self.targets, self.support, self.object_width = list(targets or [grasp()]), TABLE, 0.03
        self.actions, self.moves, self.scene, self.reason = [], [], {}, ""
        self.objects, self.load, self.at = {}, None, {"x": 0.3, "y": 0.0, "z": 0.6, "wrist": 0.0}
        self.others, self.wanted = [], None  # the user's own obstacles, and the target
        self.gap, self.now, self.lag = 0.0, 1000.0, 0.0
        self.before, self.alter_plan = lambda call: None, lambda move, path: path
        self.mounts, self.seals, self.sealed = Mounts(HAND), True, False
        self.confirms_stop, self.stopped, self.cancelled = True, False, False

    def cycle(self, **settings):
        """Return a pick cycle on this arm, which executes unless the settings say otherwise."""
        validated = PickSettings(**{"execute": True} | settings)
        hooks = {name: partial(getattr, self, name) for name in ("cancelled", "wanted")}
        return PickCycle(self, self.mounts, self.detect, validated, lambda: self.now, **hooks)

    def detect(self, region):
        self.before("detect")
        self.region = region
        return Detection(self.targets, self.support, self.now - self.lag, self.reason, self.objects)

    def prepare(self, moving):
        self.before("prepare")

    def set_scene(self, obstacles, load):
        self.before("set_scene")
        self.scene, self.load = {name: boxes for name, boxes in obstacles.items() if boxes}, load

    def contacts(self):
        self.before("contacts")
        return []

    def is_occupied(self, probe, situation):
        solids = self.scene | {"others": self.others, situation.gone: []}
        return clear_distance([probe], UP, list(chain(*solids.values())), 0) > 0

    def joints(self):
        self.before("joints")
        return self.at

    def pose(self, joints):
        return HAND.link_pose(make_pose(place(joints)) @ yaw_rotation(joints["wrist"]) @ FLIP)

    def solve(self, pose, seed, situation):
        self.before("solve")
        return posture(pose, seed)

    def plan(self, start, goal, situation, straight=False):
        self.before("plan")
        self.moves.append(move := Move(place(start), place(goal), situation, straight))
        return self.alter_plan(move, Trajectory(move, goal, 1.0, 1.0, swing(start, goal)))

    def plan_cartesian(self, start, goal, situation):
        return FakeArm.plan(self, start, posture(goal, start), situation, straight=True)

    def execute(self, path):
        self.before("execute")
        self.actions.append(("to", *path.motion.goal))
        self.at = path.end if "x" in path.end else self.at

    def open(self, width):
        self.before("open")
        self.gap = width
        self.actions.append(("open", width))

    def close(self):
        self.before("close")
        self.gap = self.object_width
        self.actions.append(("close",))

    def opening(self):
        self.before("opening")
        return self.gap

    def switch_vacuum(self, on):
        self.before("switch_vacuum")
        self.sealed = on and self.seals
        self.actions.append(("vacuum", on))

    def is_sealed(self):
        return self.sealed

    def stop(self):
        self.stopped = True
        return self.confirms_stop
