"""The pipeline: perceive a frame's scene, choose in it, and plan grasps. It keeps no state."""

import logging
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self

from .cup import Cup
from .data.images import read_mask
from .detectors.device import choose_device, resolves_to_cpu
from .detectors.loading import load_detector, warm_up_frame, weights_path
from .detectors.proposals import find_rectangles, propose
from .detectors.segmenter import Segmenter
from .detectors.weights import NEUTRAL
from .errors import GraspError
from .frame import Frame, check_frame
from .geometry.poses import NO_POSES, Poses
from .grasp import Grasp, Push
from .gripper import Gripper
from .planning.passes import Hints
from .planning.placement import select_rectangles
from .planning.planner import NO_FAILURES, GraspPlanner, PosesByTool
from .planning.pushes import plan_pushes
from .planning.reasons import explain_no_grasps, explain_no_surface
from .planning.results import Grasps
from .scene.choice import Choice, choose
from .scene.cloud import OrganizedCloud
from .scene.covering import objects_on
from .scene.keyframes import moved_logits
from .scene.limits import NO_LIMITS, WorkspaceLimits
from .scene.scene import Scene, Segment, build_scene
from .scene.views import make_view
from .settings import CheckName, Obstacle, Settings
from .tools.contract import Tool
from .tools.hand.hand import Hand
from .tools.hand.quality import load_quality_model
from .tools.query import Query
from .tools.suction.model import load_suction_model
from .tools.suction.suction import Suction
from .toolset import hands_of, load_tools
from .utils.arrays import Array
from .utils.dependencies import explain_missing_packages
from .utils.kernels import announce_compiling
from .utils.threads import in_background, limit_threads, single_threaded
from .words.matching import Matcher

log = logging.getLogger(__name__)

NO_SCORE_CALIBRATION_WARNING = (
    "%s has no calibration, so its scores rank grasps but are not the chance of a pick. "
    "`grasp_perception calibrate` adds one."
)


class GraspPipeline:
    """Finds grasps in frames. The result for one frame never depends on earlier frames.

    The keyword arguments are the fields of `Settings`, all optional, such as `detector`, `weights`,
    `gripper`, `min_score`, `workspace`, `obstacles` and `approach_from`.
    """

    def __init__(self, **settings: Any) -> None:
        chosen = Settings(**settings)
        self._device, self._detector, self._score_calibration = "cpu", None, None
        self._configure(chosen)  # a bad file is refused before the detector loads
        if chosen.detector != "none":
            self._detector, self._score_calibration = load_detector(chosen)
            self._device = self._detector.device
        elif not resolves_to_cpu(chosen.device):
            with explain_missing_packages(f"device {chosen.device}"):
                self._device = str(choose_device(chosen.device))
        self.segmenter = Segmenter(threads=chosen.threads)
        self._configure(chosen)
        if chosen.text_model:
            self.make_matcher().load()
        if hands_of(self.tools) and not self.calibrated:
            log.warning(NO_SCORE_CALIBRATION_WARNING, weights_path(chosen))
        self._warm_up()
        if chosen.threads:  # last, since the kernels load a library with a pool of its own
            limit_threads(chosen.threads)

    @property
    def device(self) -> str:
        """Where the detector and the quality model run, such as `cpu` or `cuda`."""
        return self._device

    @property
    def calibrated(self) -> bool:
        """Whether the score of a grasp with a pose is the chance that a simulated pick succeeds."""
        return bool(self._planner and (self._score_calibration or not self._detector))

    def detect(
        self,
        frame: Frame,
        *,
        at: ArrayLike | None = None,
        text: str | None = None,
        others: Sequence[Frame] = (),
    ) -> Grasps:
        """Return the frame's grasps, best first, with poses in the camera's optical frame.

        A frame that shows that its poses would be wrong is refused: it gets no grasps and no
        objects, and the only key of `rejected` is the name of the check.

        Args:
            frame: the view in which grasps are sought.
            at: a pixel (u, v). Only the object there gets grasps.
            text: words that name an object. Only it gets grasps, and none does in doubt.
            others: more views of the same scene, which show what `frame` cannot see. All frames
                then need a `pose`. A view is ignored where things have moved since it was taken.
        """
        return self.answer(check_frame(frame), at, text, others)

    # The rest serves callers inside the package.

    def answer(
        self,
        frame: Frame,
        at: ArrayLike | None,
        text: str | None,
        others: Sequence[Frame],
        to_workspace: Array | None = None,
    ) -> Grasps:
        """Return what `detect` does. `to_workspace` is as for `perceive`."""
        if frame.depth is None and self.tools and not hands_of(self.tools):
            raise GraspError("a cup needs depth, to find a surface. Give depth, or use a hand.")
        if frame.depth is None and (at is not None or text is not None):
            name = "text" if at is None else "at"
            raise GraspError(f"`{name}` needs depth, to find the object. Give depth, or a mask.")
        if text is not None:
            self.make_matcher().check(text)
        if scene := self.perceive(frame, others, to_workspace):
            choice = self.choose(scene, at)
            if text is not None and not scene.fault:
                try:
                    choice = self.make_matcher().select(text, choice)
                except GraspError as error:
                    return Grasps.of_failed_choice(choice, error)
            return self.plan(choice)
        frame, robot_mask = self._limits.mask_robot(frame)
        if reason := explain_no_surface(frame, robot_mask):
            return Grasps((), {"no_support": 1}, reason)
        return self._rectangles(frame, None, robot_mask)

    def make_matcher(self) -> Matcher:
        """Return a matcher of words that has seen no object yet."""
        return Matcher(self.settings.text_model, self._device)

    @single_threaded()
    def perceive(
        self,
        frame: Frame,
        others: Sequence[Frame] = (),
        to_workspace: Array | None = None,
        earlier: OrganizedCloud | None = None,
        robot: Array | None = None,
        places: Array | None = None,
        segment: Segment | None = None,
    ) -> Scene | None:
        """Return the frame's scene, or None if no surface shows in its depth.

        `to_workspace` (4, 4) leads from the optical frame to that of the user's limits, if they
        differ. The support of an `earlier` frame's cloud is kept if it still fits. `robot` (H, W)
        marks where this frame shows the robot, besides the `self_mask`. `places` (N, 3) are where
        objects have been. `segment` takes the place of the `segmenter`.
        """
        if frame.depth is None and (not self._detector or self._detector.needs_depth):
            raise GraspError(
                f"{frame.name or 'the frame'} has no depth, which this detector needs. "
                "Give depth and a calibration, or use resnet, which runs on color alone."
            )
        limits = replace(self._limits, to_workspace=to_workspace).with_robot(robot)
        checks = set(get_args(CheckName)) - set(self.settings.skip_checks or ())
        segment, any_view = segment or self.segmenter, self._planner is not None
        return build_scene(frame, segment, others or (), limits, checks, any_view, earlier, places)

    @single_threaded()
    def choose(self, scene: Scene, at: ArrayLike | None = None) -> Choice:
        """Return what the frame's mask and a pixel choose. With gripper `none`, a mask is exact."""
        if self._planner or at is not None:
            return choose(scene, at)
        return Choice.of_mask(scene, scene.frame.mask)

    @single_threaded()
    def plan(
        self,
        choice: Choice,
        hints: Hints | None = None,
        failed: PosesByTool = NO_FAILURES,
        last_resort: bool = False,
    ) -> Grasps:
        """Return the grasps on a choice. `hints` are tried first, and `failed` poses not at all.

        As a `last_resort` it searches much longer, and keeps doubtful grips that touch nothing.
        """
        scene = choice.scene
        if scene.fault:
            return Grasps((), {scene.fault.check: 1}, scene.fault.reason, choice=choice)
        if not self._planner:
            return self._rectangles(scene.frame, choice, scene.robot_mask)
        proposals = hints.proposals if hints else None
        if self._detector and proposals is None and hands_of(self.tools):
            proposed = in_background(partial(propose, self._detector, choice, self.settings.effort))
            self._planner.prepare(choice)
            return self._planner.plan(choice, cache(proposed), hints, failed, last_resort)
        return self._planner.plan(choice, lambda: proposals, hints, failed, last_resort)

    @single_threaded()
    def plan_pushes(self, choice: Choice, failed: Poses = NO_POSES) -> list[Push]:
        """Return the first hand's pushes of the chosen objects, best first."""
        query = Query.from_settings(choice, self.settings, failed)
        for name, hand in hands_of(self.tools).items():
            return plan_pushes(query, name, hand)
        return []

    @single_threaded()
    def still_valid(self, choice: Choice, grasps: Sequence[Grasp], failed: PosesByTool) -> Array:
        """Return which grasps of an earlier frame pass the checks for a later frame's choice."""
        if not (self._planner and grasps):
            return choice.contains(Poses.of(grasps).positions) if grasps else np.zeros(0, bool)
        return self._planner.still_valid(choice, grasps, failed)

    def with_settings(self, settings: Settings) -> Self:
        """Return a copy with the gripper, limits and thresholds of `settings`.

        The copy shares this pipeline's detector.
        """
        other = copy(self)
        other._configure(settings)
        return other

    def _rectangles(self, frame: Frame, choice: Choice | None, robot_mask: Array | None) -> Grasps:
        """Return the detector's own rectangles as grasps, for gripper `none` or for no depth."""
        assert self._detector
        scene, mask = (choice.scene, choice.mask) if choice else (None, frame.mask)
        cloud = scene.cloud if scene else None
        view = make_view(frame, cloud, self._detector.pixel_size, mask)
        allowed = {"outside_mask": np.ones(frame.color.shape[:2], bool) if mask is None else mask}
        allowed |= {} if robot_mask is None else {"on_robot": ~robot_mask}
        kept, rejected = select_rectangles(
            find_rectangles(self._detector, view),
            allowed,
            cloud,
            scene.limits if scene else NO_LIMITS,
            self.settings.min_score if self._planner else 0,
            self.settings.max_grasps,
        )
        reason = None if kept else explain_no_grasps(scene, mask, rejected)
        return Grasps(tuple(kept), rejected, reason, choice=choice)

    def _warm_up(self) -> None:
        """Compile or load the kernels, on a frame that the user's limits do not apply to."""
        unlimited = copy(self)
        unlimited._limits = NO_LIMITS
        with announce_compiling():
            scene = unlimited.perceive(warm_up_frame())
            assert scene
            if unlimited._planner or unlimited._detector:
                unlimited.plan(choice := unlimited.choose(scene, scene.camera.matrix[:2, 2]))
                unlimited.plan_pushes(choice)
            # A session asks for these too.
            view, centers = scene.visibility, scene.instances.centers
            _ = (
                view.sees_through(centers),
                view.project_points(centers),
                scene.over_support(centers),
                objects_on(scene.instances, 1),
                moved_logits(view, scene.logits, view),
            )
            NO_POSES.separations(NO_POSES)

    def _configure(self, settings: Settings) -> None:
        """Take on all settings but the detector's, and read the files that they name."""
        self.settings, self.tools = settings, load_tools(settings.gripper, settings.max_width)
        tools = {name: self._make_tool(shape) for name, shape in self.tools.items()}
        self._planner = GraspPlanner(tools, settings) if tools else None
        self._limits = WorkspaceLimits(
            np.reshape(settings.workspace, (2, 3)) if settings.workspace else None,
            read_mask(settings.self_mask) if settings.self_mask else None,
            obstacles=tuple(map(Obstacle.parse, settings.obstacles or ())),
            support_height=settings.support_height,
        )

    def _make_tool(self, shape: Gripper | Cup) -> Tool:
        if isinstance(shape, Cup):
            return Suction.of(shape, load_suction_model(self.settings.suction))
        hand = Hand.of(shape, load_quality_model(self.settings.quality, self._device))
        return replace(hand, calibration=hand.calibration.then(self._score_calibration or NEUTRAL))
