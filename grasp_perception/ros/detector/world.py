"""The cameras' poses in a world whose +z is up, from TF. They give gravity and join the views."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Header

from ...data.messages.presets import CameraSettings, parse_camera_settings, read_preset
from ...errors import GraspError, error_context
from ...frame import Frame
from ...scene.levels import find_support
from ...scene.sanity import MAX_WALL_COSINE, wrong_gravity
from ...utils.arrays import Array
from ..common.tf import TfClient
from .inputs import CameraInputs
from .settings import NodeSettings, StartupSettings

USUAL_WORLD_FRAMES = "world", "odom", "map", "base_link"
MIN_WORLD_DISTANCE_M = 0.25  # a nearer frame may be part of the camera or of its wrist
CHECK_PERIOD_S = 1.0  # how long a comparison of TF with the depth holds
NO_VIEW_WARNING = "it has sent no frame within max_view_age."
NO_WORLD_WARNING = (
    "the node uses only one view, because TF places the camera in no world. Set world_frame."
)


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


class OtherCameras:
    """The frames that go to the pipeline as `others`. A view that fails gives only a warning."""

    def __init__(
        self, node: Node, transforms: TfClient, camera: CameraSettings, startup: StartupSettings
    ) -> None:
        self._transforms = transforms
        self._cameras = {
            entry: CameraInputs(node, _other_camera(entry, camera), startup)
            for entry in startup.other_cameras or ()
        }
        if self._cameras:
            transforms.listen()

    def collect(
        self, world: World | None, settings: NodeSettings
    ) -> tuple[list[Frame], str | None]:
        """Return the other cameras' frames, with poses in a world, and a warning or None."""
        if world is None:
            return [], NO_WORLD_WARNING if self._cameras or settings.recent_views else None
        views, warning, tf = [], None, self._transforms
        for entry, inputs in self._cameras.items():
            try:
                received = inputs.newest()
                if not received or time.monotonic() - received.arrival > settings.max_view_age:
                    raise GraspError(inputs.diagnose() or NO_VIEW_WARNING)
                capture = received.capture
                pose = tf.lookup(world.name, capture.frame_id, received.stamp, settings.tf_timeout)
                views.append(replace(capture.decode(tf.lookup_fixed)[0], pose=pose))
            except GraspError as error:
                warning = f"the camera {entry} is left out: {error}"
        return views, warning


def _other_camera(entry: str, first: CameraSettings) -> CameraSettings:
    """Return the settings for an entry of `other_cameras`: a namespace, and optionally a camera."""
    namespace, _, name = entry.strip().partition(" ")
    with error_context(f"other_cameras: {entry!r}"):
        camera = first.model_copy(update={"optical_frame": None})
        if name:
            camera = parse_camera_settings(read_preset(name.strip()))
        camera = camera.in_namespace(namespace)
        depth = camera.topic_settings["depth"]
        if getattr(camera, depth) == getattr(first, depth):
            raise GraspError(
                f"its {depth} is the first camera's, {getattr(first, depth)}. Give another "
                "namespace, or after it a parameter file with this camera's topics."
            )
    return camera
