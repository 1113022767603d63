"""The detector node's work on one frame: place it, detect, track, and apply the user's choice."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from std_msgs.msg import Header

from ...errors import GraspError
from ...frame import Frame
from ...geometry.transforms import transform_grasp
from ...grasp import Grasp, Grasps
from ...gripper import PANDA, Gripper
from ...pipeline import GraspPipeline
from ...scene.sanity import refusal
from ...scene.scene import Scene
from ...session.classes import ObjectNames, frame_for_choice
from ...session.grasp_tracks import GraspTracker
from ...session.hints import WarmStart
from ...session.object_tracks import ObjectTracker
from ...session.snapshot import MAX_CAMERA_SHIFT, SceneSnapshot
from ...utils.arrays import Array
from ..common.tf import TfClient, TransformUnavailableError
from .choices import ChoiceInputs, Target
from .detection import FrameResult
from .inputs import ReceivedFrame
from .markers import object_of_hand_at
from .settings import NodeSettings
from .views import OtherViews
from .world import World, WorldLocator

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


class _Placed(NamedTuple):
    """A decoded frame with all that TF and the other cameras say about it."""

    frame: Frame
    header: Header  # of the outputs
    camera_to: Callable[[str | None], Array]  # the transform to a TF frame, or to the outputs'
    from_camera: Array  # to the outputs' frame
    to_workspace: Array | None
    world: World | None
    others: list[Frame]
    snapshot: SceneSnapshot
    at_rest_in: str  # the TF frame that the snapshot's transform leads to
    warning: str | None

    def is_unchanged(self, earlier: "_Placed") -> bool:
        """Return whether detection would see the same as in `earlier`, but for noise."""
        pairs = (self.to_workspace, earlier.to_workspace), (self.frame.pose, earlier.frame.pose)
        return (
            not (self.others or earlier.others)  # which may have seen a change
            and all(_same_transform(*pair) for pair in pairs)
            and self.snapshot.is_unchanged(earlier.snapshot)
        )


class _Answer(NamedTuple):
    """A frame's result, which may be repeated until `expiry` on the monotonic clock."""

    placed: _Placed
    result: FrameResult
    tracked: dict[int, Grasp]  # by id, in the optical frame
    expiry: float

    def holds(self, frame: Frame, now: float, pipeline: GraspPipeline) -> bool:
        """Return whether it may answer a frame that looks the same but for a small thing."""
        grasps = list(self.tracked.values())
        return now < self.expiry and not pipeline.invalid(grasps, self.result.scene, frame).any()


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
        settings, target, last = configuration.settings, self._choices.target, self._answer
        placed = self._place(received, settings)
        pipeline = configuration.pipeline
        if placed.to_workspace is not None:
            pipeline = pipeline.with_workspace_pose(placed.to_workspace)
        detect = partial(self._detect, pipeline, placed.others)

        same_task = self._answered_under == (configuration, target)
        recent = received.arrival - self._last_arrival < MAX_FRAME_GAP_S
        warm = settings.warm_start and same_task and recent and not afresh
        still = warm and settings.hold_grasps and last and placed.is_unchanged(last.placed)
        if not (last and still and last.holds(placed.frame, received.arrival, pipeline)):
            if still or not warm:
                self._warm_starts = WarmStart(), WarmStart()
            result = self._find(placed, detect, target, configuration.gripper)
            tracked = self._track(placed, result, pipeline, settings, hold=same_task)
            unsettled = any(each.used for each in self._warm_starts) or target and not result.chosen
            lifetime = SETTLING_TIME_S if unsettled else MAX_ANSWER_AGE_S
            last = self._answer = _Answer(placed, result, tracked, received.arrival + lifetime)
        self._answered_under, self._last_arrival = (configuration, target), received.arrival

        scene, objects, world = last.result.scene, last.result.objects, placed.world
        if world:
            self._views.remember(scene.frame, received.arrival, world, settings.recent_views)
        assert scene.frame.camera
        names = self._names.update(self._choices.boxes, objects, scene.frame.camera)
        now = replace(
            last.result,
            header=placed.header,
            from_camera=placed.from_camera,
            names=names,
            unplaced=self._names.unplaced,
            others=placed.others,
        )

        def detect_on(ids: Sequence[int], by_class: bool) -> FrameResult:
            classes = names if by_class else None
            found = detect(frame_for_choice(scene, objects, ids, classes, now.unplaced))[1]
            return replace(now, chosen=None).with_grasps(found)

        grasps = [transform_grasp(grasp, placed.from_camera) for grasp in last.tracked.values()]
        result = replace(now, grasps=grasps, detect_on=detect_on)
        details = {
            "gravity": world.name if world else "estimated",
            "views": str(1 + len(scene.others)),
        }
        warning = refusal(result.found) or placed.warning
        return Processed(result, list(last.tracked), warning, details)

    def _place(self, received: ReceivedFrame, settings: NodeSettings) -> _Placed:
        frame, warning = received.capture.decode(self._transforms.lookup_fixed)
        camera = Header(stamp=received.stamp, frame_id=received.capture.frame_id)
        header = Header(stamp=received.stamp, frame_id=settings.target_frame or camera.frame_id)

        def camera_to(name: str | None) -> Array:
            query = name or header.frame_id, camera.frame_id, camera.stamp, settings.tf_timeout
            return self._transforms.lookup(*query)

        from_camera = camera_to(header.frame_id)
        to_workspace = camera_to(settings.workspace_frame) if settings.workspace_frame else None
        try:
            world = self._locator.locate(frame, camera, settings)
        except TransformUnavailableError as error:
            world, warning = None, f"gravity is estimated, because there is {error}"
        frame = replace(frame, pose=world.pose) if world else frame
        others, view_warning = self._views.collect(frame, world, settings)
        rest, to_rest = world if world and settings.world_frame else (header.frame_id, from_camera)
        snapshot, warning = SceneSnapshot(frame, to_rest), warning or view_warning
        return _Placed(
            frame,
            header,
            camera_to,
            from_camera,
            to_workspace,
            world,
            others,
            snapshot,
            rest,
            warning,
        )

    def _find(
        self,
        placed: _Placed,
        detect: Callable[[Frame, WarmStart], tuple[Scene, Grasps]],
        target: Target | None,
        gripper: Gripper | None,
    ) -> FrameResult:
        """Return a frame's objects with lasting ids, and the grasps on the `target` or on all."""
        scene, found = detect(placed.frame, self._warm_starts[0])
        pose, chosen = placed.snapshot.from_camera, None
        found = self._objects.update(found, scene.visibility, pose, placed.at_rest_in)
        objects = found.objects
        if target and not refusal(found):
            shown = list(self._answer.tracked.values()) if self._answer else []
            try:
                chosen = target.follow(
                    objects,
                    lambda name: np.linalg.inv(placed.camera_to(name)),
                    lambda point: object_of_hand_at(point, shown, gripper or PANDA),
                )
                found = detect(frame_for_choice(scene, objects, [chosen]), self._warm_starts[1])[1]
            except GraspError as error:
                found = Grasps((), {}, str(error), objects)
        empty = FrameResult(placed.header, [], scene, placed.from_camera, gripper, None, objects)
        return replace(empty.with_grasps(found), chosen=chosen)

    def _track(
        self,
        placed: _Placed,
        result: FrameResult,
        pipeline: GraspPipeline,
        settings: NodeSettings,
        hold: bool,
    ) -> dict[int, Grasp]:
        snapshot, hold = placed.snapshot, hold and settings.hold_grasps
        if result.scene.robot_mask is not None:  # the robot may move without changing a grasp
            snapshot = SceneSnapshot(result.scene.frame, snapshot.from_camera)
        grasps, shifts = result.found or (), self._objects.shifts
        invalid = partial(pipeline.invalid, scene=result.scene)
        return self._grasps.update(snapshot, grasps, settings.max_grasps, hold, shifts, invalid)

    def _detect(
        self,
        pipeline: GraspPipeline,
        others: Sequence[Frame],
        frame: Frame,
        warm_start: WarmStart | None = None,
    ) -> tuple[Scene, Grasps]:
        with self._detecting:
            return pipeline.detect_with_scene(frame, others=others, warm_start=warm_start)


def _same_transform(one: Array | None, other: Array | None) -> bool:
    if one is None or other is None:
        return one is other
    return bool(np.abs(one - other).max() <= MAX_CAMERA_SHIFT)
