"""The way of a frame: scene, view, rectangles, grasps."""

from typing import Any

from .detectors.contract import Candidate
from .detectors.loading import load_detector
from .errors import GraspError
from .frame import Frame
from .geometry.scene import Scene, build_scene
from .geometry.view import make_view
from .grasp import Grasps
from .selection import select_grasps
from .settings import Settings
from .stopwatch import Stopwatch


class GraspPipeline:
    """Finds grasps in frames. It keeps no state between them.

    The keyword arguments are the settings, all optional: `detector`, `weights`, `device`,
    `search`, `gripper`, `max_width`, `min_score` and `max_grasps`.
    """

    def __init__(self, **settings: Any) -> None:
        self._settings = Settings(**settings)
        self._detector = load_detector(self._settings)

    @property
    def device(self) -> str:
        """Where the detector runs, such as `cpu` or `cuda`."""
        return self._detector.device

    def detect(self, frame: Frame) -> Grasps:
        """The frame's grasps, best first."""
        return trace(self, frame, Stopwatch())[1]


def trace(pipeline: GraspPipeline, frame: Frame, watch: Stopwatch) -> tuple[Scene, Grasps]:
    """`detect`, for callers in this package that also need the scene or the time by stage."""
    detector = pipeline._detector
    if detector.needs_depth and frame.depth is None:
        raise GraspError(
            f"{frame.name or 'the frame'} has no depth, which this detector needs. "
            "Give depth and a calibration, or use resnet, which runs on color alone."
        )
    scene = build_scene(frame)
    watch.lap("plane and normals")
    view = make_view(scene, detector.pixel_size)
    watch.lap("view")
    found = detector.detect(view)
    watch.lap("detector")
    candidates = [Candidate(score, drawn.transformed(view.to_frame)) for score, drawn in found]
    grasps = select_grasps(candidates, scene, pipeline._settings)
    watch.lap("poses and checks")
    return scene, grasps
