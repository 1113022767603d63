"""From a detector's candidates to the grasps that are worth publishing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from .detectors.contract import Candidate
from .geometry.fitting import fit_hand
from .geometry.placement import place
from .geometry.scene import Scene
from .geometry.suppression import repeats
from .grasp import Grasp, Grasps, Rejected
from .gripper import Gripper, load_gripper
from .settings import Settings


def select_grasps(candidates: Sequence[Candidate], scene: Scene, settings: Settings) -> Grasps:
    """Candidates come best first, in the frame's pixels. Each is kept, or counted as rejected."""
    gripper = load_gripper(settings.gripper, settings.max_width)
    kept: list[Grasp] = []
    rejected: Counter[str] = Counter()
    for candidate in candidates:
        try:
            if gripper and candidate.score < settings.min_score:
                raise Rejected("low_score")
            if len(kept) == settings.max_grasps:
                raise Rejected("surplus")
            grasp = _new(Grasp(*candidate), kept)
            _check_wanted(grasp, scene)
            kept.append(
                grasp if scene.frame.depth is None else _new(_posed(grasp, scene, gripper), kept)
            )
        except Rejected as reason:
            rejected[str(reason)] += 1
    return Grasps(tuple(kept), dict(rejected))


def _new(grasp: Grasp, kept: Sequence[Grasp]) -> Grasp:
    if any(repeats(grasp, better) for better in kept):
        raise Rejected("duplicate")
    return grasp


def _check_wanted(grasp: Grasp, scene: Scene) -> None:
    frame = scene.frame
    row, column = round(grasp.rectangle.y), round(grasp.rectangle.x)
    if not (0 <= row < frame.color.shape[0] and 0 <= column < frame.color.shape[1]):
        raise Rejected("outside_image")
    if frame.mask is not None and not frame.mask[row, column]:
        raise Rejected("outside_mask")


def _posed(grasp: Grasp, scene: Scene, gripper: Gripper | None) -> Grasp:
    if scene.relief is None:
        raise Rejected("no_support")
    placement = place(grasp.rectangle, scene.relief)
    if gripper:
        placement = fit_hand(placement, grasp.score, scene.relief, gripper)
    position, orientation = placement.pose(scene.relief.support)
    return replace(
        grasp,
        position=tuple(position.tolist()),
        orientation=tuple(orientation.tolist()),
        width=placement.width,
    )
