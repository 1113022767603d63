"""Further views of the scene: those of other cameras."""

import time
from dataclasses import replace

from rclpy.node import Node

from ...data.messages.presets import CameraSettings, parse_camera_settings, read_preset
from ...errors import GraspError, error_context
from ...frame import Frame
from ..common.tf import TfClient
from .inputs import CameraInputs
from .settings import NodeSettings, StartupSettings
from .world import World

NO_WORLD_WARNING = (
    "the node uses only one view, because TF places the camera in no world. Set world_frame."
)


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
        oldest, warning = time.monotonic() - settings.max_view_age, None
        views = []
        for entry, inputs in self._cameras.items():
            try:
                views.append(self._newest_view(inputs, world, oldest, settings.tf_timeout))
            except GraspError as error:
                warning = f"the camera {entry} is left out: {error}"
        return views, warning

    def _newest_view(
        self, inputs: CameraInputs, world: World, oldest: float, timeout: float
    ) -> Frame:
        received = inputs.newest()
        if received is None or received.arrival < oldest:
            raise GraspError(inputs.diagnose() or "it has sent no frame within max_view_age.")
        capture = received.capture
        pose = self._transforms.lookup(world.name, capture.frame_id, received.stamp, timeout)
        return replace(capture.decode(self._transforms.lookup_fixed)[0], pose=pose)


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
