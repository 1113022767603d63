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
from .detectors.loading import load_detector, warm_up, weights_path
from .detectors.segmenter import Segmenter
from .errors import GraspError
from .frame import Frame
from .grasp import Grasp, Grasps
from .grasping.placement import place_rectangles
from .grasping.planner import GraspPlanner
from .grasping.quality import load_quality_model
from .grasping.reasons import explain_no_grasps
from .grasping.selection import select_rectangles
from .gripper import load_gripper
from .scene.choice import with_choice
from .scene.roi import find_roi
from .scene.sanity import SanityChecks
from .scene.scene import Scene, WorkspaceLimits, build_scene
from .scene.views import make_view
from .settings import Obstacle, Settings
from .utils.arrays import Array
from .utils.threads import limit_threads, single_threaded_blas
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
        self._configure(chosen)  # a bad file is refused before the detector loads
        self._detector, self._score_calibration = None, None
        if chosen.detector != "none":
            self._detector, self._score_calibration = load_detector(chosen)
        if chosen.threads:
            limit_threads(chosen.threads)
        self._segmenter = Segmenter(threads=chosen.threads)
        self._sanity_checks = SanityChecks()
        if self._planner and not self.calibrated:
            log.warning(NO_SCORE_CALIBRATION_WARNING, weights_path(chosen))
        if self._detector and self.device != "cpu":
            warm_up(self._detector)

    @property
    def device(self) -> str:
        """Where the detector runs, such as `cpu` or `cuda`."""
        return self._detector.device if self._detector else "cpu"

    @property
    def calibrated(self) -> bool:
        """Whether the score of a grasp with a pose is the chance that a simulated pick succeeds."""
        return bool(self._planner and (self._score_calibration or not self._detector))

    def detect(
        self, frame: Frame, *, at: ArrayLike | None = None, others: Sequence[Frame] = ()
    ) -> Grasps:
        """Return the frame's grasps, best first, with poses in the camera's optical frame.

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

    def detect_with_scene(
        self,
        frame: Frame,
        stopwatch: Stopwatch | None = None,
        *,
        at: ArrayLike | None = None,
        others: Sequence[Frame] = (),
    ) -> tuple[Scene, Grasps]:
        """Return the frame's scene and grasps, and record each stage's time in `stopwatch`.

        This is `detect` for callers inside the package.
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
        scene = build_scene(frame, self._limits, estimate_up=planner is not None)
        scene = scene.with_views(list(others or ()))
        self._sanity_checks(scene)
        stopwatch.lap("support")
        if (planner or at is not None) and scene.visibility:
            scene = with_choice(scene.with_instances(self._segmenter(scene)), at)
        stopwatch.lap("objects")
        rectangles = None
        if self._detector:
            effort = self._settings.effort if planner else None
            rectangles = find_rectangles(self._detector, scene, effort, stopwatch)
        if planner and scene.instances:
            with single_threaded_blas():
                grasps = planner.plan(scene, self._limits, rectangles, self._score_calibration)
        else:
            grasps = self._without_hand(scene, rectangles or [])
        stopwatch.lap("poses and checks")
        return scene, grasps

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

    def _configure(self, settings: Settings) -> None:
        """Take on all settings but the detector's, and read the files that they name."""
        gripper = load_gripper(settings.gripper, settings.max_width)
        self._settings = settings
        self._planner = gripper and GraspPlanner(
            gripper, load_quality_model(settings.quality, settings.threads), settings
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
