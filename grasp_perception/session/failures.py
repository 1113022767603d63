"""The grasps that were tried. None is offered again while the things around it stay in place."""

from typing import NamedTuple

import numpy as np

from ..geometry.poses import Poses
from ..geometry.transforms import transform_points
from ..scene.scene import Scene
from ..scene.visibility import Visibility
from ..utils.arrays import Array

NEIGHBORHOOD_RADIUS_M = 0.06  # what is this near to a grasp may have made it fail
MAX_GONE_SHARE = 0.1  # of those things' surface; with more, the grasp is worth another try


class _Attempt(NamedTuple):
    tool: str
    poses: Poses  # one, in the newest optical frame
    around: Array  # (N, 3): points on the objects near it
    expiry: float


class TriedGrasps:
    """The attempts whose surroundings have not changed since. Times are in seconds."""

    def __init__(self) -> None:
        self._attempts: list[_Attempt] = []

    @property
    def poses(self) -> dict[str, Poses]:
        """Their poses by tool, in the newest optical frame."""
        tools = {each.tool for each in self._attempts}
        return {
            t: Poses.concatenate([a.poses for a in self._attempts if a.tool == t]) for t in tools
        }

    def add(self, tool: str, pose: Array, scene: Scene, expiry: float) -> None:
        """Keep a tool's 4x4 pose in the newest scene, at most until `expiry`."""
        points = scene.instances.surface[0]
        near = np.linalg.norm(points - pose[:3, 3], axis=1) < NEIGHBORHOOD_RADIUS_M
        poses = Poses(pose[None, :3, 3], pose[None, :3, :3])
        self._attempts.append(_Attempt(tool, poses, points[near], expiry))

    def update(self, view: Visibility, motion: Array, time: float) -> None:
        """Follow the camera's 4x4 `motion`, and forget the attempts near which a thing has gone."""
        moved = (
            _Attempt(tool, poses.transformed(motion), transform_points(motion, around), expiry)
            for tool, poses, around, expiry in self._attempts
            if time < expiry
        )
        self._attempts = [
            each
            for each in moved
            if view.sees_through(each.around).sum() <= MAX_GONE_SHARE * len(each.around)
        ]
