"""The session: the one memory of a scene, around a pipeline that keeps none.

While nothing changes, the last answer is checked and repeated. While things move, each frame goes
on from the last one's search. When they come to rest, they are detected afresh.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..errors import GraspError
from ..frame import Frame, check_frame
from ..geometry.poses import NO_POSES
from ..geometry.transforms import OrientedBox, make_pose
from ..grasp import Grasp, Push
from ..pipeline import GraspPipeline
from ..planning.planner import PosesByTool
from ..planning.results import Grasps
from ..scene.choice import Choice, Selector
from ..scene.keyframes import KeyframeSegmenter
from ..scene.limits import blank_robot
from ..scene.mirrored import MirroredSegmenter
from ..scene.scene import Segment
from ..settings import SessionSettings
from ..utils.arrays import Array
from ..words.matching import Matcher
from .classes import ClassTracks
from .failures import TriedGrasps
from .fusion import FusedDepth
from .grasp_tracks import GraspTracks
from .hints import REFRESH_FRAMES, continues, hints_from
from .job import Action, Job, Means
from .object_tracks import ObjectTracks
from .snapshot import SceneSnapshot, is_same_pose
from .views import RecentViews

MAX_FRAME_GAP_S = 0.5  # a frame that comes later than this after the last is detected afresh
MAX_ANSWER_AGE_S = 1.0  # so that a change which is too small to notice does not stay unseen
PUSHES = "+"  # their key among the avoided poses, which no tool's name can be
SETTLING_TIME_S = 0.25  # after this time at rest, a whole search replaces a short one


class Placement(NamedTuple):
    """Where a frame was taken, as 4x4 transforms from its optical frame."""

    to_fixed: Array  # to a frame in which the scene is at rest
    fixed: str = ""  # that frame's name. Across a change of it, the camera is taken to stand still.
    to_workspace: Array | None = None  # to the frame of the user's limits, if that is another


class _Answer(NamedTuple):
    """The last frame that was searched. Its grasps may be repeated until `expiry`."""

    grasps: Grasps
    request: tuple[object, ...]
    placement: Placement
    snapshot: SceneSnapshot
    expiry: float


class GraspSession:
    """Follows one scene from frame to frame, and says what to do next in it.

    Objects keep their ids, also under a moving camera if the frames have a `pose`. Earlier views
    then show what the newest cannot see. Every answer is checked against the newest frame. The
    keyword arguments are the fields of `SessionSettings`. A session is for one thread at a time.

    Attributes:
        pipeline: it may be replaced between frames, as may `settings`.
        grasp_ids: a lasting id for each grasp of the last answer.
    """

    def __init__(self, pipeline: GraspPipeline, **settings: Any) -> None:
        if not isinstance(pipeline, GraspPipeline):
            raise GraspError("a session needs a pipeline. Write GraspSession(GraspPipeline()).")
        self.pipeline, self.settings = pipeline, SessionSettings(**settings)
        self.grasp_ids: list[int] = []
        self.classes = ClassTracks()
        self._objects, self._grasps = ObjectTracks(), GraspTracks()
        self._views, self._tried, self._job = RecentViews(), TriedGrasps(), Job()
        self._depth, self._matcher = FusedDepth(), pipeline.make_matcher()
        self._keyframes = KeyframeSegmenter(pipeline.segmenter)
        self._options: Sequence[Grasp | Push] = ()  # of the last action that a job decided
        self._last: _Answer | None = None
        self._action: Action | None = None  # until it is reported
        self._time, self._searches = -math.inf, 0

    def detect(
        self,
        frame: Frame,
        *,
        at: ArrayLike | None = None,
        text: str | None = None,
        others: Sequence[Frame] = (),
    ) -> Grasps:
        """Return what `GraspPipeline.detect` does, with lasting ids and without what has failed."""
        return self.update(check_frame(frame), at, others, text=text)

    def next_action(
        self,
        frame: Frame,
        *,
        at: ArrayLike | None = None,
        text: str | None = None,
        others: Sequence[Frame] = (),
    ) -> Action:
        """Return what to do about a new frame. `report` how it went, and then call again.

        The job is to pick every object, or those that `at`, `text` or the mask chose at first. It
        ends with `done` or `stuck`, and a further call starts a new one.
        """
        if check_frame(frame).depth is None or self.pipeline.settings.gripper == "none":
            raise GraspError("an action needs depth and a gripper. Give both, or call `detect`.")
        mask = None if frame.mask is None else np.packbits(frame.mask).tobytes()
        if self._job.follows(asked := (_pixel(at), text, mask)):
            frame, at, text = replace(frame, mask=None), None, None
        select = partial(self._job.select, asked)
        return self.decide(self.look(frame, at, others, select, text=text))

    def report(self, success: bool) -> None:
        """Take the outcome of the last action, or after `detect` that of its best grasp."""
        if not isinstance(success, bool | np.bool_ | int):
            raise GraspError(f"the outcome is {success!r}. Give True or False.")
        action, self._action = self._action, None
        if action is None:
            raise GraspError(
                "there is no action to report on, or it was reported. Call `next_action` first."
            )
        if (move := action.grasp or action.push) and move.position and move.orientation:
            self._record(move, bool(success))
            # After a success too, in case the object turns out to be still there.
            tool = PUSHES if action.push else move.tool
            self._avoid(make_pose(move.position, move.orientation), tool, math.inf)

    def forget_failures(self) -> None:
        """Offer again what has failed, and start a new job. Objects keep their ids."""
        self._tried, self._job = TriedGrasps(), Job(self._job.tool)
        self._time = -math.inf  # or the last answer would be repeated
        self._grasps.forget()  # or what replaced a failed grasp would stay before it

    # The rest serves callers inside the package.

    def look(self, frame: Frame, *arguments: Any, **more: Any) -> Grasps:
        """Return `update` for a job's frame, with the depth that its earlier frames add.

        Before a job may end, doubtful things where objects have been count as objects.
        """
        arguments = self._depth.update(frame), *arguments
        more |= {"afresh": True, "segment": MirroredSegmenter(self.pipeline.segmenter)}
        grasps = self.update(*arguments, **more)
        more["places"] = self._objects.places
        return grasps or self.update(*arguments, **more)

    def decide(self, grasps: Grasps, place: OrientedBox | None = None) -> Action:
        """Return the job's action for grasps in the last frame. `place` holds its objects."""
        pipeline, failed = self.pipeline, self.avoided
        means = Means(
            lambda choice, last_resort: pipeline.plan(choice, None, failed, last_resort),
            partial(pipeline.plan_pushes, failed=failed.get(PUSHES, NO_POSES)),
            pipeline.settings.min_score,
            self.settings,
        )
        self._action = action = self._job.decide(grasps, self._objects.missing, means, place)
        self._options = action.options
        if action.kind in ("done", "stuck"):
            self._job, self._depth = Job(self._job.tool), FusedDepth()
        elif action.kind != "look" and grasps.scene:
            self._depth.forget_objects(grasps.scene)
        return action

    def decide_on(self, grasps: Grasps, place: OrientedBox | None) -> Action:
        """Return `decide` for grasps whose choice was made outside the job."""
        if choice := grasps.choice:
            self._job.select((choice.meant, grasps.scene), choice)
        return self.decide(grasps, place)

    def report_at(
        self, pose: Array, tool: str | None, success: bool | None, seconds: float
    ) -> None:
        """Take the outcome of any move, by its 4x4 pose in the last optical frame.

        With None it was not made. Unless it is a pick that worked, it is avoided for `seconds`.
        """
        options = self._options
        if options and success is not None:
            self._record(
                min(options, key=lambda o: math.dist(o.position or (), pose[:3, 3])), success
            )
            self._options = ()
        if tool == PUSHES or not success:
            self._avoid(pose, tool, seconds)

    def _record(self, move: Grasp | Push, success: bool) -> None:
        self._job.report(move, success)
        if success and isinstance(move, Grasp):
            self._objects.picked(move.object_id)

    def _avoid(self, pose: Array, tool: str | None, seconds: float) -> None:
        """Do not offer a 4x4 pose for so many seconds, or until things near it change."""
        if seconds and self._last and (scene := self._last.grasps.scene):
            tool = tool or next(iter(self.pipeline.tools), "")
            self._tried.add(tool, pose, scene, self._time + seconds)

    @property
    def matcher(self) -> Matcher:
        """The matcher of words, which remembers the objects by their lasting ids."""
        if (new := self.pipeline.make_matcher()).model_key != self._matcher.model_key:
            self._matcher = new
        return self._matcher

    @property
    def avoided(self) -> PosesByTool:
        """The poses that are not offered, in the last optical frame."""
        return self._tried.poses

    def update(
        self,
        frame: Frame,
        at: ArrayLike | None = None,
        others: Sequence[Frame] = (),
        select: Selector | None = None,
        placement: Placement | None = None,
        time: float | None = None,
        afresh: bool = False,
        robot: Array | None = None,
        places: Array | None = None,
        text: str | None = None,
        segment: Segment | None = None,
    ) -> Grasps:
        """Return a frame's grasps, and remember it.

        Args:
            frame: as for `detect`, and so are `at`, `text` and `others`.
            select: narrows the choice, once the objects have their lasting ids.
            placement: by default, the scene is at rest in the world of the frame's `pose`.
            time: when the frame came, in seconds on the monotonic clock.
            afresh: whether to search in full, whatever the last frame has found.
            robot: (H, W) the pixels that show the robot in this frame.
            places: as for `GraspPipeline.perceive`, and so is `segment`.
        """
        if frame.depth is None:
            self._action = None
            return self.pipeline.detect(frame, at=at, text=text, others=others)
        selectors = [select] if select else []
        if text is not None:
            self.matcher.check(text)
            selectors.insert(0, partial(self.matcher.select, text))
        time = monotonic() if time is None else time
        if placement is None:
            pose = frame.pose
            placement = Placement(np.eye(4)) if pose is None else Placement(pose, "world")
        snapshot = SceneSnapshot(frame, placement.to_fixed)
        request = self.pipeline, self.settings, _pixel(at), text, select
        last = self._last if self._last and self._last.request == request else None
        recent, self._time = 0 <= time - self._time < MAX_FRAME_GAP_S, time
        warm = recent and self.settings.warm_start and not afresh
        before = last.grasps if last and warm and continues(frame, last.grasps) else None
        may_repeat = before is not None and self.settings.hold_grasps and not others
        if last and may_repeat and _is_still(last, placement, snapshot):
            if time < last.expiry and self._still_holds(last.grasps, frame, robot):
                return self._offer(last.grasps)
            before = None

        self._searches += 1
        if before is None:
            self._searches, self._keyframes = 0, KeyframeSegmenter(self.pipeline.segmenter)
        earlier = before.scene if before is not None and self._searches % REFRESH_FRAMES else None
        cloud = earlier.cloud if earlier else None
        scene = self.pipeline.perceive(
            frame, others, placement.to_workspace, cloud, robot, places, segment or self._keyframes
        )
        if scene is None or scene.fault:  # such a frame teaches nothing
            self._time, self.grasp_ids = -math.inf, []
            if scene is None:
                return self._offer(self.pipeline.detect(blank_robot(frame, robot)))
            return self._offer(self.pipeline.plan(Choice.of_mask(scene)))

        motion = self._motion(placement)
        choice = self._remember(self.pipeline.choose(scene, at), motion, time)
        grasps, lifetime = self._search(choice, selectors, before, motion)
        grasps = self._track(grasps, snapshot, motion, hold=last is not None)
        self._last = _Answer(grasps, request, placement, snapshot, time + lifetime)
        return self._offer(grasps)

    def _search(
        self, choice: Choice, selectors: Sequence[Selector], before: Grasps | None, motion: Array
    ) -> tuple[Grasps, float]:
        """Return the grasps, going on from those `before`, and for how many seconds they hold."""
        try:
            for select in selectors:
                choice = select(choice)
        except GraspError as error:
            return Grasps.of_failed_choice(choice, error), SETTLING_TIME_S
        hints = None
        if before is not None:
            hints = hints_from(before, choice, motion, self._objects.shifts, self._searches)
        grasps = self.pipeline.plan(choice, hints, self.avoided)
        return grasps, SETTLING_TIME_S if hints and hints.is_short else MAX_ANSWER_AGE_S

    def _offer(self, grasps: Grasps) -> Grasps:
        """Return the grasps, of which a `report` now means the best."""
        self._action = Action("pick", "", grasps[0]) if grasps else Action("look", "")
        return grasps

    def _motion(self, placement: Placement) -> Array:
        """Return the transform (4, 4) from the last optical frame to the new one."""
        if self._last and self._last.placement.fixed == placement.fixed:
            return np.asarray(np.linalg.inv(placement.to_fixed) @ self._last.placement.to_fixed)
        self._views = RecentViews()  # their poses are in another world
        return np.eye(4)

    def _remember(self, choice: Choice, motion: Array, time: float) -> Choice:
        """Take in a new scene. Return its choice with lasting ids, and with the earlier views."""
        scene, views, count = choice.scene, [], self.settings.recent_views
        if count and (pose := scene.frame.pose) is not None:
            age = self.settings.max_view_age
            views = self._views.update(scene.visibility, pose, time, count, age)
        self._job.move(motion)
        self._tried.update(scene.visibility, motion, time)
        instances = self._objects.update(scene.instances, motion, choice.listed)
        scene = replace(scene, instances=instances, others=(*scene.others, *views))
        return replace(choice, scene=scene)

    def _still_holds(self, last: Grasps, frame: Frame, robot: Array | None) -> bool:
        """Return whether an answer holds in a frame that looks the same but for a small thing."""
        if not (last and last.choice):
            return True
        scene = last.choice.scene.seen_again(blank_robot(frame, robot))
        return scene is not None and bool(
            self.pipeline.still_valid(replace(last.choice, scene=scene), last, self.avoided).all()
        )

    def _track(self, grasps: Grasps, snapshot: SceneSnapshot, motion: Array, hold: bool) -> Grasps:
        """Return the answer with the poses that are held from earlier frames."""
        choice = grasps.choice
        assert choice
        if choice.scene.robot_mask is not None:  # the robot may move without changing a grasp
            snapshot = SceneSnapshot(choice.scene.frame, snapshot.from_camera)
        valid = partial(self.pipeline.still_valid, choice, failed=self.avoided)
        check = valid if hold and self.settings.hold_grasps else None
        most, shifts = self.pipeline.settings.max_grasps, self._objects.shifts
        tracked = self._grasps.update(snapshot, grasps, most, motion, shifts, check)
        self.grasp_ids = list(tracked)
        return grasps.with_list(list(tracked.values()))


def _is_still(last: _Answer, placement: Placement, snapshot: SceneSnapshot) -> bool:
    """Return whether a frame shows the same as the last one that was searched, but for noise."""
    same_limits = is_same_pose(placement.to_workspace, last.placement.to_workspace)
    same_world = placement.fixed == last.placement.fixed
    return same_limits and same_world and snapshot.is_unchanged(last.snapshot)


def _pixel(at: ArrayLike | None) -> str:
    """Return `at` in a form that can be compared, before it is validated."""
    return repr(at.tolist() if isinstance(at, np.ndarray) else at)
