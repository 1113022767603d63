"""The detector node's work on one frame: place it, detect, track, and apply the user's choice."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from std_msgs.msg import Header

from ..errors import GraspError
from ..frame import Frame
from ..grasp import Grasp, Grasps
from ..gripper import PANDA, Gripper
from ..pipeline import GraspPipeline
from ..scene.scene import Scene
from ..scene.transforms import transform_grasp
from ..targeting import ObjectNames, frame_for_choice
from ..tracking import GraspTracker, ObjectTracker
from ..utils.arrays import Array
from .choices import ChoiceInputs
from .detection import FrameResult
from .inputs import ReceivedFrame
from .markers import object_of_hand_at
from .settings import NodeSettings
from .tf import TfClient, TransformUnavailableError
from .views import OtherViews
from .world import WorldLocator


class Configuration(NamedTuple):
    """The settings at one moment, with the pipeline and the gripper built from them.

    It is replaced as a whole, so that no frame sees half of a parameter change.
    """

    settings: NodeSettings
    pipeline: GraspPipeline
    gripper: Gripper | None


class Processed(NamedTuple):
    """A frame's result, with what only the topics and the diagnostics need."""

    result: FrameResult
    grasp_ids: list[int]
    warning: str | None
    details: dict[str, str]  # values for /diagnostics


class FrameProcessor:
    """Turns received frames into results, and holds what lasts from one frame to the next."""

    def __init__(self, transforms: TfClient, views: OtherViews, choices: ChoiceInputs) -> None:
        self._transforms, self._views, self._choices = transforms, views, choices
        self._locator, self._names = WorldLocator(transforms), ObjectNames()
        self._objects, self._grasps = ObjectTracker(), GraspTracker()
        self._held_under: tuple[object, ...] = ()  # the configuration and choice of held grasps
        self._shown: Sequence[Grasp] = ()  # the last frame's grasps, in its optical frame
        self._detecting = threading.Lock()  # a service detects on a thread of its own

    def process(self, received: ReceivedFrame, configuration: Configuration) -> Processed:
        """Return a frame's tracked grasps and objects. Raise `GraspError` if it is unusable."""
        settings, pipeline, gripper = configuration
        frame, warning = received.capture.decode(self._transforms.lookup_fixed)
        camera = Header(stamp=received.stamp, frame_id=received.capture.frame_id)
        header = Header(stamp=received.stamp, frame_id=settings.target_frame or camera.frame_id)

        def camera_to(name: str | None) -> Array:
            query = name or header.frame_id, camera.frame_id, camera.stamp, settings.tf_timeout
            return self._transforms.lookup(*query)

        from_camera = camera_to(header.frame_id)
        if settings.workspace_frame:
            pipeline = pipeline.with_workspace_pose(camera_to(settings.workspace_frame))
        try:
            world = self._locator.locate(frame, camera, settings)
        except TransformUnavailableError as error:
            world, warning = None, f"gravity is estimated, because there is {error}"
        frame = replace(frame, pose=world.pose) if world else frame
        to_rest = world.pose if world and settings.world_frame else from_camera
        others, view_warning = self._views.collect(frame, world, settings)

        detect = partial(self._detect, pipeline, others)
        scene, found = detect(frame)
        if world:
            self._views.remember(scene.frame, received.arrival, world, settings.recent_views)
        found = self._objects.update(found, to_rest)
        assert frame.camera
        names = self._names.update(self._choices.boxes, found.objects, frame.camera)
        whole = FrameResult(header, [], scene, from_camera, gripper, None, found.objects, names)

        def detect_on(ids: Sequence[int]) -> FrameResult:
            return whole.with_grasps(detect(frame_for_choice(scene, whole.objects, ids))[1])

        chosen = None
        if target := self._choices.target:
            try:
                chosen = target.follow(
                    found.objects,
                    lambda name: np.linalg.inv(camera_to(name)),
                    lambda point: object_of_hand_at(point, self._shown, gripper or PANDA),
                )
                found = detect(frame_for_choice(scene, found.objects, [chosen]))[1]
            except GraspError as error:
                found = Grasps((), {}, str(error), found.objects)

        hold = settings.hold_grasps and self._held_under == (configuration, target)
        self._held_under = configuration, target
        tracked = self._grasps.update(scene.frame, found, to_rest, settings.max_grasps, hold)
        self._shown = list(tracked.values())
        result = replace(
            whole.with_grasps(found),
            grasps=[transform_grasp(grasp, from_camera) for grasp in tracked.values()],
            chosen=chosen,
            detect_on=detect_on,
        )
        details = {
            "gravity": world.name if world else "estimated",
            "views": str(1 + len(scene.others)),
        }
        return Processed(result, list(tracked), warning or view_warning, details)

    def _detect(
        self, pipeline: GraspPipeline, others: Sequence[Frame], frame: Frame
    ) -> tuple[Scene, Grasps]:
        with self._detecting:
            return pipeline.detect_with_scene(frame, others=others)
