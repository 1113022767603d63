"""The detector node's work on one frame: place it, detect, track, and apply the user's choice."""

import math
import threading
from collections.abc import Callable, Sequence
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
from ..snapshot import MAX_CAMERA_SHIFT, SceneSnapshot
from ..targeting import ObjectNames, frame_for_choice
from ..tracking import GraspTracker, ObjectTracker
from ..utils.arrays import Array
from ..warm_start import WarmStart
from .choices import ChoiceInputs, Target
from .detection import FrameResult
from .inputs import ReceivedFrame
from .markers import object_of_hand_at
from .settings import NodeSettings
from .tf import TfClient, TransformUnavailableError
from .views import OtherViews
from .world import WorldLocator

MAX_FRAME_GAP_S = 0.5  # a frame that comes later than this after the last is detected afresh
MAX_ANSWER_AGE_S = 1.0  # so that a change which is too small to notice does not stay unseen
SETTLING_TIME_S = 0.25  # after this time at rest, a whole search replaces a short one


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


class _Answer(NamedTuple):
    """A frame's tracked result, and all that it depends on besides the configuration."""

    result: FrameResult
    tracked: dict[int, Grasp]  # by id, in the optical frame
    snapshot: SceneSnapshot
    transforms: Array  # (2, 4, 4): from the optical frame to the workspace's and to the world
    expiry: float  # on the monotonic clock


class FrameProcessor:
    """Turns received frames into results, and holds what lasts from one frame to the next.

    While nothing changes, the last answer is repeated. While things move, each frame goes on from
    the last one's search. When they come to rest, they are detected afresh.
    """

    def __init__(self, transforms: TfClient, views: OtherViews, choices: ChoiceInputs) -> None:
        self._transforms, self._views, self._choices = transforms, views, choices
        self._locator, self._names = WorldLocator(transforms), ObjectNames()
        self._objects, self._grasps = ObjectTracker(), GraspTracker()
        self._warm_starts = WarmStart(), WarmStart()  # of the whole frame and of the chosen object
        self._answer: _Answer | None = None
        self._answered_under: tuple[object, ...] = ()  # the configuration and the choice
        self._last_arrival = -math.inf
        self._detecting = threading.Lock()  # a service detects on a thread of its own

    def process(
        self, received: ReceivedFrame, configuration: Configuration, afresh: bool = False
    ) -> Processed:
        """Return a frame's tracked grasps and objects. Raise `GraspError` if it is unusable.

        With `afresh`, as for a service call, no earlier frame shortens the work.
        """
        settings, pipeline, gripper = configuration
        frame, warning = received.capture.decode(self._transforms.lookup_fixed)
        camera = Header(stamp=received.stamp, frame_id=received.capture.frame_id)
        header = Header(stamp=received.stamp, frame_id=settings.target_frame or camera.frame_id)

        def camera_to(name: str | None) -> Array:
            query = name or header.frame_id, camera.frame_id, camera.stamp, settings.tf_timeout
            return self._transforms.lookup(*query)

        from_camera, to_workspace = camera_to(header.frame_id), np.eye(4)
        if settings.workspace_frame:
            to_workspace = camera_to(settings.workspace_frame)
            pipeline = pipeline.with_workspace_pose(to_workspace)
        try:
            world = self._locator.locate(frame, camera, settings)
        except TransformUnavailableError as error:
            world, warning = None, f"gravity is estimated, because there is {error}"
        frame = replace(frame, pose=world.pose) if world else frame
        others, view_warning = self._views.collect(frame, world, settings)
        to_rest = world.pose if world and settings.world_frame else from_camera
        snapshot = SceneSnapshot(frame, to_rest)
        transforms = np.array([to_workspace, world.pose if world else np.eye(4)])

        target, last = self._choices.target, self._answer
        under = configuration, target
        same_task, gap = self._answered_under == under, received.arrival - self._last_arrival
        warm = settings.warm_start and same_task and gap < MAX_FRAME_GAP_S and not afresh
        still = bool(
            warm
            and last
            and settings.hold_grasps
            and not (others or last.result.scene.others)  # which may have seen a change
            and np.allclose(transforms, last.transforms, 0, MAX_CAMERA_SHIFT)
            and snapshot.is_unchanged(last.snapshot)
        )
        if not (last and still and received.arrival < last.expiry):
            if still or not warm:
                self._warm_starts = WarmStart(), WarmStart()
            detect = partial(self._detect, pipeline, others)
            scene, found = detect(frame, self._warm_starts[0])
            found = self._objects.update(found, to_rest)
            whole = FrameResult(header, [], scene, from_camera, gripper, None, found.objects)
            result = self._apply_choice(whole.with_grasps(found), target, detect, camera_to)
            # The robot's own fingers may move without changing a grasp.
            seen = snapshot if scene.frame is frame else SceneSnapshot(scene.frame, to_rest)
            hold = settings.hold_grasps and same_task
            tracked = self._grasps.update(
                seen, result.found or (), settings.max_grasps, hold, self._objects.shifts
            )
            short = any(each.used for each in self._warm_starts)
            settled = not short and (target is None or result.chosen is not None)
            expiry = received.arrival + (MAX_ANSWER_AGE_S if settled else SETTLING_TIME_S)
            last = self._answer = _Answer(result, tracked, snapshot, transforms, expiry)
        self._answered_under, self._last_arrival = under, received.arrival

        scene = last.result.scene
        if world:
            self._views.remember(scene.frame, received.arrival, world, settings.recent_views)
        assert frame.camera
        result = replace(
            last.result,
            header=header,
            from_camera=from_camera,
            grasps=[transform_grasp(grasp, from_camera) for grasp in last.tracked.values()],
            names=self._names.update(self._choices.boxes, last.result.objects, frame.camera),
        )
        details = {
            "gravity": world.name if world else "estimated",
            "views": str(1 + len(scene.others)),
        }

        def detect_on(ids: Sequence[int]) -> FrameResult:
            chosen = frame_for_choice(scene, result.objects, ids)
            found = self._detect(pipeline, others, chosen)[1]
            return replace(result, chosen=None).with_grasps(found)

        final = replace(result, detect_on=detect_on)
        return Processed(final, list(last.tracked), warning or view_warning, details)

    def _apply_choice(
        self,
        whole: FrameResult,
        target: Target | None,
        detect: Callable[[Frame, WarmStart], tuple[Scene, Grasps]],
        camera_to: Callable[[str], Array],
    ) -> FrameResult:
        """Return the result with only the grasps on the user's `target`, if there is one."""
        if target is None:
            return whole
        shown, chosen = list(self._answer.tracked.values()) if self._answer else [], None
        try:
            chosen = target.follow(
                whole.objects,
                lambda name: np.linalg.inv(camera_to(name)),
                lambda point: object_of_hand_at(point, shown, whole.gripper or PANDA),
            )
            frame = frame_for_choice(whole.scene, whole.objects, [chosen])
            found = detect(frame, self._warm_starts[1])[1]
        except GraspError as error:
            found = Grasps((), {}, str(error), tuple(whole.objects))
        return replace(whole.with_grasps(found), chosen=chosen)

    def _detect(
        self,
        pipeline: GraspPipeline,
        others: Sequence[Frame],
        frame: Frame,
        warm_start: WarmStart | None = None,
    ) -> tuple[Scene, Grasps]:
        with self._detecting:
            return pipeline.detect_with_scene(frame, others=others, warm_start=warm_start)
