"""A camera's pose in a world whose +z is up, from TF. It gives gravity, and joins several views."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from std_msgs.msg import Header

from ...frame import Frame
from ...scene.levels import find_support
from ...scene.sanity import MAX_WALL_COSINE, wrong_gravity
from ...utils.arrays import Array
from ..common.tf import TfClient
from .settings import NodeSettings

USUAL_WORLD_FRAMES = "world", "odom", "map", "base_link"
MIN_WORLD_DISTANCE_M = 0.25  # a nearer frame may be part of the camera or of its wrist
CHECK_PERIOD_S = 1.0  # how long a comparison of TF with the depth holds


class World(NamedTuple):
    """A TF frame whose +z is up, and the (4, 4) transform from the optical frame to it."""

    name: str
    pose: Array


class WorldLocator:
    """Finds the world of each frame: `world_frame`, or a likely frame that depth agrees with."""

    def __init__(self, transforms: TfClient) -> None:
        self._transforms = transforms
        self._verdicts: dict[tuple[float, ...], bool] = {}  # by the direction of up
        self._verdicts_expire = 0.0

    def locate(self, frame: Frame, camera: Header, settings: NodeSettings) -> World | None:
        """Return the world at the stamp of `camera`, or None if TF has no likely one.

        If depth contradicts a usual world, TF is wrong. That world is returned if the poses depend
        on TF, so that the pipeline refuses the frame. It raises `TransformUnavailableError` only if
        `world_frame` is set.
        """
        if settings.world_frame == "none":
            return None
        if name := settings.world_frame:
            query = name, camera.frame_id, camera.stamp, settings.tf_timeout
            return World(name, self._transforms.lookup(*query))
        contradicted = None
        for name in (*USUAL_WORLD_FRAMES, settings.target_frame, settings.workspace_frame):
            if not name:
                continue
            pose = self._transforms.lookup_now(name, camera.frame_id, camera.stamp)
            if pose is None or np.linalg.norm(pose[:3, 3]) < MIN_WORLD_DISTANCE_M:
                continue
            if self._agrees(frame, pose[2, :3]):
                return World(name, pose)
            if name in USUAL_WORLD_FRAMES:
                contradicted = contradicted or World(name, pose)
        uses_tf = settings.target_frame or settings.workspace_frame
        if not (contradicted and uses_tf) or "gravity" in (settings.skip_checks or ()):
            return None
        fault = wrong_gravity(replace(frame, pose=contradicted.pose), sees_level=False)
        return contradicted if fault else None

    def _agrees(self, frame: Frame, up: Array) -> bool:
        if (now := time.monotonic()) > self._verdicts_expire:
            self._verdicts, self._verdicts_expire = {}, now + CHECK_PERIOD_S
        if (key := tuple(up.round(1).tolist())) not in self._verdicts:
            self._verdicts[key] = may_be_up(frame, up)
        return self._verdicts[key]


def may_be_up(frame: Frame, up: Array) -> bool:
    """Return whether a unit vector (3,) in the optical frame may point against gravity.

    It may not if nothing in the depth is level, and what looks like a table is no wall either.
    """
    assert frame.depth is not None and frame.camera
    level = find_support(frame.depth, frame.camera, up=up)
    if level is None or level.observed:
        return True
    table = find_support(frame.depth, frame.camera)
    return not (table and table.observed) or abs(float(table.axes[2] @ up)) < MAX_WALL_COSINE
