"""The detector node's work on one frame: place it by TF, and give it to the session."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from std_msgs.msg import Header

from ...data.messages.images import decode_segmentation
from ...errors import GraspError
from ...geometry.transforms import OrientedBox, make_pose
from ...pipeline import GraspPipeline
from ...session.classes import Classes
from ...session.job import Action
from ...session.session import PUSHES, GraspSession, Placement
from ...utils.arrays import Array
from ..common.tf import TfClient, TransformUnavailableError
from .choices import ChoiceInputs, Target
from .detection import FrameResult
from .inputs import ReceivedFrame
from .markers import object_of_hand_at
from .outcomes import Outcome
from .robot import RobotFilter
from .settings import NodeSettings
from .words import NamedObject
from .world import OtherCameras, WorldLocator


class Configuration(NamedTuple):
    """The settings at one moment, with the pipeline built from them.

    It is replaced as a whole, so that no frame sees half of a parameter change.
    """

    settings: NodeSettings
    pipeline: GraspPipeline


class FrameProcessor:
    """Turns received frames into results. Several threads may call it, and take turns."""

    def __init__(
        self,
        pipeline: GraspPipeline,
        transforms: TfClient,
        cameras: OtherCameras,
        choices: ChoiceInputs,
        robot: RobotFilter,
    ) -> None:
        self._robot = robot
        self._named: NamedObject | None = None
        self._transforms, self._cameras, self._choices = transforms, cameras, choices
        self._locator, self._session = WorldLocator(transforms), GraspSession(pipeline)
        self._last: FrameResult | None = None
        self._job_calls: list[None] = []
        self._lock = threading.Lock()

    def process(
        self, frame: ReceivedFrame, configuration: Configuration, refusal: str | None, afresh: bool
    ) -> FrameResult:
        """Return a frame's grasps and objects. Raise `GraspError` if it is unusable.

        A `refusal` becomes its reason for having no grasp. With `afresh`, as for a service call, no
        earlier frame shortens the work.
        """
        with self._lock:
            if (target := self._choices.target) and (seen := target.seen):
                target.seen = None
                try:  # another object may have taken the place since
                    self._process(seen, configuration, target, afresh=True)
                except GraspError:
                    target.point[:] = np.nan
            result = self._process(frame, configuration, target, afresh)
        return result.without_grasps(refusal) if refusal else result

    @contextmanager
    def for_job(self) -> Iterator[None]:
        """Treat the frames that answer a call during the block as a job's."""
        self._job_calls.append(None)
        try:
            yield
        finally:
            self._job_calls.pop()

    def decide(self, result: FrameResult, place: OrientedBox | None) -> Action:
        """Return the session's next action, for a result's choice and a place in its scene."""
        if not (result.plan or result.found):  # a refusal holds for every further search too
            return Action("stuck", result.found.reason or "")
        with self._lock:
            return self._session.decide_on(result.found, place)

    def report(self, outcome: Outcome) -> None:
        """Give the session an outcome, whose pose is in the frame of the node's poses."""
        with self._lock:
            if self._last:
                pose = make_pose(outcome.position, outcome.orientation)
                self._session.report_at(
                    np.linalg.inv(self._last.from_camera) @ pose,
                    PUSHES if outcome.kind == "push" else outcome.tool,
                    outcome.success if outcome.executed else None,
                    outcome.avoid_for,
                )

    def forget_failures(self) -> None:
        """Offer again what has failed."""
        with self._lock:
            self._session.forget_failures()

    def _process(
        self,
        received: ReceivedFrame,
        configuration: Configuration,
        target: Target | None,
        afresh: bool,
    ) -> FrameResult:
        (settings, pipeline), session = configuration, self._session
        frame, warning = received.capture.decode(self._transforms.lookup_fixed)
        if received.segmentation is not None:
            frame = replace(frame, instances=decode_segmentation(received.segmentation))
        camera = Header(stamp=received.stamp, frame_id=received.capture.frame_id)
        header = Header(stamp=received.stamp, frame_id=settings.target_frame or camera.frame_id)

        def camera_to(name: str) -> Array:
            query = name or header.frame_id, camera.frame_id, camera.stamp, settings.tf_timeout
            return self._transforms.lookup(*query)

        from_camera = camera_to(header.frame_id)
        to_workspace = camera_to(settings.workspace_frame) if settings.workspace_frame else None
        # This may wait for the arm's transforms, which then also place a wrist camera in the world.
        robot = self._robot.mask(frame, camera, settings)
        try:
            world = self._locator.locate(frame, camera, settings)
        except TransformUnavailableError as error:
            world, warning = None, f"gravity is estimated, because there is {error}"
        frame = replace(frame, pose=world.pose) if world else frame
        others, view_warning = self._cameras.collect(world, settings)
        fixed, to_fixed = world or (header.frame_id, from_camera)

        if target:
            shown = self._last.found if self._last else ()
            target.to_camera = lambda name: np.linalg.inv(camera_to(name))
            target.object_of_hand = partial(object_of_hand_at, grasps=shown, tools=pipeline.tools)
        session.pipeline, session.settings = pipeline, settings
        placement = Placement(to_fixed, fixed, to_workspace)
        update = (
            session.look if afresh and self._job_calls else partial(session.update, afresh=afresh)
        )
        waits = afresh or settings.max_frame_age > 0
        select = self._words(settings.text, target, waits) if settings.text else target
        found = update(frame, None, others, select, placement, received.arrival, robot=robot)

        scene, classes = found.scene, Classes()
        if scene:
            classes = session.classes.update(self._choices.boxes, found.objects, scene.camera)
        in_view = target and any(each.id == target.object_id for each in found.objects)
        self._last = FrameResult(
            header,
            scene.frame if scene else frame,
            found,
            from_camera,
            pipeline.tools,
            classes,
            chosen=target.object_id if target and in_view else None,
            plan=partial(pipeline.plan, failed=session.avoided),
            grasp_ids=session.grasp_ids,
            warning=scene.fault.reason if scene and scene.fault else warning or view_warning,
            gravity=world.name if world else "estimated",
            robot=robot,
            matcher=session.matcher,
        )
        return self._last

    def _words(self, text: str, target: Target | None, waits: bool) -> NamedObject:
        """Return the selector for the parameter `text`. It stays the same while its inputs do."""
        named, inputs = self._named, (text, target, self._session.matcher)
        if not named or (named.text, named.within, named.matcher) != inputs:
            self._named = named = NamedObject(*inputs)
        named.waits = waits
        return named
