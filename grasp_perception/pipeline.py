"""The detection pipeline: from a frame to a scene, its objects, rectangles and ranked grasps."""

import logging
from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .data.images import read_mask
from .detectors.contract import MAX_CANDIDATES, Detector, ScoredRectangle
from .detectors.device import choose_device, resolves_to_cpu
from .detectors.loading import load_detector, warm_up_frame, weights_path
from .detectors.segmenter import Segmenter
from .errors import GraspError
from .frame import Frame
from .grasp import Grasp, Grasps
from .gripper import load_gripper
from .planning.placement import place_rectangles
from .planning.planner import GraspPlanner
from .planning.reasons import explain_no_grasps
from .planning.selection import select_rectangles
from .scene.choice import with_choice
from .scene.roi import find_roi
from .scene.sanity import find_fault
from .scene.scene import Scene, WorkspaceLimits, build_scene
from .scene.views import make_view
from .session.hints import WarmStart
from .settings import Obstacle, Settings
from .tools.hand.quality import load_quality_model
from .tools.hand.sampling import lift_rectangles
from .utils.arrays import Array
from .utils.dependencies import explain_missing_packages
from .utils.threads import limit_threads, single_threaded
from .utils.timing import Stopwatch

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
        self._device = "cpu"
        self._configure(chosen)  # a bad file is refused before the detector loads
        self._detector, self._score_calibration = None, None
        if chosen.detector != "none":
            self._detector, self._score_calibration = load_detector(chosen)
            self._device = self._detector.device
        elif not resolves_to_cpu(chosen.device):
            with explain_missing_packages(f"device {chosen.device}"):
                self._device = str(choose_device(chosen.device))
        if chosen.threads:
            limit_threads(chosen.threads)
        self._segmenter = Segmenter(threads=chosen.threads)
        if self._planner and not self.calibrated:
            log.warning(NO_SCORE_CALIBRATION_WARNING, weights_path(chosen))
        if self._device != "cpu":
            self._configure(chosen)
            self._warm_up()

    @property
    def device(self) -> str:
        """Where the detector and the search run, such as `cpu` or `cuda`."""
        return self._device

    @property
    def calibrated(self) -> bool:
        """Whether the score of a grasp with a pose is the chance that a simulated pick succeeds."""
        return bool(self._planner and (self._score_calibration or not self._detector))

    def detect(
        self, frame: Frame, *, at: ArrayLike | None = None, others: Sequence[Frame] = ()
    ) -> Grasps:
        """Return the frame's grasps, best first, with poses in the camera's optical frame.

        A frame that shows that its poses would be wrong is refused: it gets no grasps and no
        objects, and the only key of `rejected` is the name of the check.

        Args:
            frame: the view in which grasps are sought.
            at: a pixel (u, v). Only the object there gets grasps.
            others: more views of the same scene, which show what `frame` cannot see. All frames
                then need a `pose`. A view is ignored if things have moved since it was taken.
        """
        return self.detect_with_scene(frame, at=at, others=others)[1]

    def with_settings(self, settings: Settings) -> Self:
        """Return a copy with the gripper, limits and thresholds of `settings`.

        The copy shares this pipeline's detector.
        """
        other = copy(self)
        other._configure(settings)
        return other

    def with_workspace_pose(self, to_workspace: Array) -> Self:
        """Return a copy whose workspace box lies in another coordinate frame.

        `to_workspace` is the 4x4 transform from the camera's optical frame to that frame.
        """
        other = copy(self)
        other._limits = replace(self._limits, to_workspace=to_workspace)
        return other

    @single_threaded()
    def detect_with_scene(
        self,
        frame: Frame,
        stopwatch: Stopwatch | None = None,
        *,
        at: ArrayLike | None = None,
        others: Sequence[Frame] = (),
        warm_start: WarmStart | None = None,
    ) -> tuple[Scene, Grasps]:
        """Return the frame's scene and grasps, and record each stage's time in `stopwatch`.

        This is `detect` for callers inside the package. With a `warm_start`, the work goes on from
        the last frame that was given the same one.
        """
        stopwatch = stopwatch or Stopwatch()
        if frame.depth is None and (not self._detector or self._detector.needs_depth):
            raise GraspError(
                f"{frame.name or 'the frame'} has no depth, which this detector needs. "
                "Give depth and a calibration, or use resnet, which runs on color alone."
            )
        if frame.depth is None and at is not None:
            raise GraspError("`at` needs depth, to find the object. Give depth, or a mask.")
        if isinstance(others, Frame):
            raise GraspError("`others` is one Frame. Give a list of frames, even for one.")
        planner = self._planner
        earlier = warm_start.cloud(frame) if warm_start else None
        scene = build_scene(frame, self._limits, planner is not None, earlier)
        scene = scene.with_views(list(others or ()))
        fault = find_fault(scene, self._limits, self._settings.skip_checks or ())
        stopwatch.lap("support")
        if fault:
            return scene, Grasps((), {fault.check: 1}, fault.reason)
        if (planner or at is not None) and scene.visibility:
            scene = with_choice(scene.with_instances(self._segmenter(scene)), at)
        stopwatch.lap("objects")
        if planner and scene.instances:
            grasps = self._with_hand(planner, scene, warm_start, stopwatch)
        else:
            found = self._detector and find_rectangles(self._detector, scene, None, stopwatch)
            grasps = self._without_hand(scene, found or [])
        stopwatch.lap("poses and checks")
        return scene, grasps

    @single_threaded()
    def invalid(self, grasps: Sequence[Grasp], scene: Scene, later: Frame | None = None) -> Array:
        """Return which earlier grasps fail the checks in a scene, for callers in the package.

        `later` is a frame that shows the same objects as the scene, and takes its place.
        """
        if not (self._planner and grasps and scene.instances):
            return np.zeros(len(grasps), bool)
        if later:
            instances, scene = scene.instances, build_scene(later, self._limits, True, scene.cloud)
            view = scene.visibility
            if view is None or view.camera != instances.view.camera:
                return np.ones(len(grasps), bool)
            scene = scene.with_instances(replace(instances, view=view))
        return self._planner.invalid(scene, self._limits, grasps)

    def _with_hand(
        self,
        planner: GraspPlanner,
        scene: Scene,
        warm_start: WarmStart | None,
        stopwatch: Stopwatch,
    ) -> Grasps:
        """Return the planner's grasps, from the detector's rectangles and the last frame's."""
        prior = warm_start.prior(scene) if warm_start else None
        proposals = prior.proposals if prior else None
        if self._detector and proposals is None:
            rectangles = find_rectangles(self._detector, scene, self._settings.effort, stopwatch)
            proposals = lift_rectangles(rectangles, scene)
        grasps = planner.plan(scene, self._limits, proposals, self._score_calibration, prior)
        if warm_start:
            warm_start.remember(scene, grasps, proposals)
        return grasps

    def _without_hand(self, scene: Scene, rectangles: list[ScoredRectangle]) -> Grasps:
        """Return the detector's own rectangles as grasps, for gripper `none` or for no depth."""
        rejected: Counter[str] = Counter()
        if scene.frame.depth is None:
            grasps = [Grasp(*each) for each in rectangles]
        elif scene.cloud is None or self._planner:
            grasps, rejected["no_support"] = [], len(rectangles)
        else:
            grasps = place_rectangles(rectangles, scene, rejected)
        min_score = self._settings.min_score if self._planner else 0
        likely = [grasp for grasp in grasps if grasp.score >= min_score]
        rejected["low_score"] += len(grasps) - len(likely)
        kept = select_rectangles(likely, scene, self._limits, self._settings.max_grasps, rejected)
        counts = dict(+rejected)
        return Grasps(tuple(kept), counts, None if kept else explain_no_grasps(scene, counts))

    def _warm_up(self) -> None:
        """Make a GPU load its kernels, on a frame that the user's limits do not apply to."""
        unlimited = copy(self)
        unlimited._limits = WorkspaceLimits()
        unlimited.detect(warm_up_frame())

    def _configure(self, settings: Settings) -> None:
        """Take on all settings but the detector's, and read the files that they name."""
        gripper = load_gripper(settings.gripper, settings.max_width)
        self._settings = settings
        self._planner = gripper and GraspPlanner(
            gripper, load_quality_model(settings.quality, self._device), settings
        )
        self._limits = WorkspaceLimits(
            np.reshape(settings.workspace, (2, 3)) if settings.workspace else None,
            read_mask(settings.self_mask) if settings.self_mask else None,
            obstacles=tuple(map(Obstacle.parse, settings.obstacles or ())),
        )


def find_rectangles(
    detector: Detector, scene: Scene, effort: float | None = 1, stopwatch: Stopwatch | None = None
) -> list[ScoredRectangle]:
    """Return the detector's rectangles, best first, in the frame's pixels.

    With an `effort`, a detector that can do so looks only at the scene's instances.
    """
    stopwatch = stopwatch or Stopwatch()
    if effort and scene.instances and detector.accepts_roi:
        region = find_roi(scene, detector.pixel_size, effort)
        view = region and make_view(scene, *region)
    else:
        view = make_view(scene, detector.pixel_size)
    stopwatch.lap("view")
    found = []
    if view:
        drawn = detector.detect(view)
        found = [ScoredRectangle(s, rectangle.transformed(view.to_frame)) for s, rectangle in drawn]
    stopwatch.lap("detector")
    return sorted(found, key=lambda candidate: -candidate.score)[:MAX_CANDIDATES]
