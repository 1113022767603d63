"""Why candidates were rejected, and why a frame or an object has no grasp, with a remedy."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from ..frame import Frame
from ..geometry.poses import Poses
from ..scene.choice import Choice
from ..scene.covering import objects_on
from ..scene.scene import Scene
from ..tools.contract import STEPS, Rejections, Tool
from ..utils.arrays import Array
from .collision import MAX_STRAY_POINTS, count_points

NOT_CHOSEN = "It was not chosen. Choose it by a mask or a pixel, or choose nothing."
OUTSIDE_THE_MASK = "What was asked for is not inside the mask. Choose again, or end the mask."
# For each key of `Grasps.rejected`, the steps that come last first: a candidate that failed late
# was nearest to being a grasp, while most early failures were never on an object. `unmeasured`
# stands for any step on an object with almost no depth.
REMEDIES = {
    "unmeasured": "The object shows mostly as holes in depth, as black, shiny and clear things do. "
    "Raise the depth camera's exposure, or view it from another angle.",
    "failed_before": "Those grasps were tried in vain. Move the object, or grip it harder.",
    "low_score": "Move the camera closer to the object, raise effort, or lower min_score to see "
    "doubtful grasps.",
    "other_object": "The hand would take another object too. Take that one away first. If "
    "both are one thing, give your own instances.",
    "too_thin": "The fingers stop before they reach it. Use a gripper with a smaller min_opening.",
    "blocked": "Move the objects apart and away from walls and obstacles, and make sure that "
    "depth shows the room around them. A higher effort may find a narrow gap.",
    "wrong_side": "Allow more directions with approach_from or approach_cone.",
    "outside_image": "Aim the camera so that the object and the room around it are in view.",
    "outside_workspace": "Move the object into the workspace, or check the box and its frame.",
    "on_robot": "Move the hand out of the way, or make self_mask or robot_padding smaller.",
    "not_loose": "What is in view looks fixed, like a bin, a rail or an arm. If it can be taken, "
    "ask for it with a mask.",
    "too_wide": "Turn a narrower side of the object up, move it clear of walls and other things, "
    "or use a gripper that opens wider.",
    "outside_mask": "Make the mask nonzero on the whole object.",
    "off_support": "Put the object on the table, or mark its surface with a mask or a workspace.",
    "no_seal": "No smooth place was found, as large as the cup and near enough to the object's "
    "middle, or the load may be too much for it. Use a smaller cup for a small thing, a larger cup "
    "or more vacuum for a heavy one, or a hand.",
    "weak_grip": "No two opposite sides were found that the pads would hold. Turn the object, "
    "view it from another side, or raise effort.",
    "flat": "The object must rise above the surface in depth: raise it, or move the camera closer.",
}
_BLOCKING = "other_object", "blocked"
_MAY_BE_BLOCKED = np.isin(STEPS, (*_BLOCKING, "weak_grip"))
_HAS_REMEDY = np.isin(STEPS, list(REMEDIES))
_LATE_STEPS = list(REMEDIES)[: list(REMEDIES).index("no_seal")]
UNSEARCHED = "The search's budget ran out before this object. Choose it, or raise effort."
MIN_POSES = 12  # on an object, for it to count as searched
MIN_WHOLE_SHARE = 0.8  # of an object, for it to count as wholly chosen
MAX_FLAT_HEIGHT_M = 0.01
MAX_EASY_WIDTH = 0.8  # of the opening; a wider object leaves the fingers little room
POINT_STEP = 3  # so few of an object's points show that it is in the way
BLOCKED_POSES, MIN_BLOCKED_SHARE = 12, 0.3  # that are examined, and that one object must be in


class Causes:
    """The rejected poses of a frame, sorted by the object that each was on."""

    def __init__(self, rejections: Rejections, choice: Choice, tool: Tool) -> None:
        self._scene, self._tool, self._blockers = choice.scene, tool, dict[int, int]()
        self._rejections, self._choice = rejections, choice

    @cached_property
    def _rejected(self) -> tuple[Poses, Array, Array]:
        """The poses, the index (N,) in `STEPS` of what rejected each, and its label or else -1."""
        poses, steps = self._rejections.gathered()
        if not poses.size:
            return poses, steps, steps
        labels = self._scene.instances.labels.take(self._tool.held_pixels(self._scene, poses))
        return poses, steps, np.where(_HAS_REMEDY[steps], labels, -1)

    @cached_property
    def _counts(self) -> Array:
        """(K + 1, steps): how many poses each step rejected on each object."""
        (_, steps, labels), size = self._rejected, len(self._scene.instances.loose) + 1
        counts = np.bincount((labels + 1) * len(STEPS) + steps, minlength=size * len(STEPS))
        return counts.reshape(size, -1)[1:]

    def main_step(self, labels: Array) -> str | None:
        """Return the step that explains why these objects (N,) have no grasp, if any was tried."""
        totals = self._counts[labels].sum(axis=0).tolist()
        if not (counts := {step: n for step, n in zip(STEPS, totals, strict=True) if n}):
            return None
        if self._scene.unmeasured[labels].all():
            return "unmeasured"
        width = self._scene.instances.widths[labels].max()
        tight = "too_wide" in counts and width > MAX_EASY_WIDTH * self._tool.max_width
        if width < self._tool.max_width:  # only its long way is
            counts.pop("too_wide", 0)
        if self._choice.shares[labels].min() > MIN_WHOLE_SHARE:  # those poses only lay beside it
            counts.pop("outside_mask", 0)
        step = main_step(counts)
        if step == "blocked" and tight and not any(map(self.blocker, labels)):
            return "too_wide"  # the fingers meet the object itself
        if step != "flat":
            return step
        if counts.get("no_seal"):  # a cup takes flat things too
            return "no_seal"
        if self._heights[labels].max() < MAX_FLAT_HEIGHT_M:
            return "flat"
        # The quality model does not tell why a hand that is blocked would hold nothing.
        return "blocked" if any(map(self.blocker, labels)) else "weak_grip"

    def explain(self, label: int) -> str:
        """Return the reason why a chosen object has no grasp."""
        step = self.main_step(np.array([label])) or "flat"
        step = "unmeasured" if self._scene.unmeasured[label] else step
        plain = step in ("unmeasured", "no_seal") or self._heights[label] < MAX_FLAT_HEIGHT_M
        if not plain and self._counts[label].sum() < MIN_POSES:
            if not self._choice.explicit:
                return UNSEARCHED
            if self.blocker(label) or objects_on(self._scene.instances, label):
                step = "other_object"  # too little of it shows to start from
        remedy = REMEDIES[step]
        other = self.blocker(label) if step in _BLOCKING else 0
        if not other and step in ("low_score", "other_object"):  # a load lowers the score too
            other = next(iter(objects_on(self._scene.instances, label)), 0)
        if other:
            listed, ids = self._choice.listed[other], self._scene.instances.ids
            name = f"Object {ids[other]}" if listed else "A thing that is not listed"
            remedy = f"{name} is in the way. {remedy}"
        elif step == "blocked":
            given = "one of the given obstacles, " if self._scene.limits.obstacles else ""
            remedy = (
                f"The cause may be {given}a wall, or space that the camera cannot see. {remedy}"
            )
        return f"Its candidates were rejected, mainly as {step.replace('_', ' ')}. {remedy}"

    @cached_property
    def _heights(self) -> Array:
        """(K + 1,): about how far each object rises above what it rests on."""
        instances = self._scene.instances
        return np.fmax(instances.reliefs, self._scene.height_above_support(instances.centers))

    def blocker(self, label: int) -> int:
        """Return the label of the object that most of an object's blocked poses meet, or 0."""
        if label not in self._blockers:
            self._blockers[label] = self._find_blocker(label)
        return self._blockers[label]

    @cached_property
    def _obstruction(self) -> tuple[Array, Array, Array]:
        """The boxes of `BLOCKED_POSES` tools, and some of the objects' points with their labels."""
        # At several widths, the boxes also cover what the tool would close on.
        boxes = np.concatenate(self._tool.sweep(self._tool.max_width * np.array([0.3, 0.6, 0.9])))
        points, labels = (each[::POINT_STEP].T.copy() for each in self._scene.instances.surface)
        return boxes[None].repeat(BLOCKED_POSES, axis=0).astype("f4"), points, labels

    def _find_blocker(self, label: int) -> int:
        poses, steps, labels = self._rejected
        (indices,) = np.nonzero(_MAY_BE_BLOCKED[steps] & (labels == label))
        if not len(indices):
            return 0
        poses = poses.take(indices[:: len(indices) // BLOCKED_POSES + 1])
        sweeps, points, labels = self._obstruction
        counts = count_points(poses, sweeps[: poses.size], points, labels)
        shares = (POINT_STEP * counts > 2 * MAX_STRAY_POINTS).mean(axis=0)
        shares[np.arange(len(shares)) == label] = 0
        return int(shares.argmax()) if shares.max() > MIN_BLOCKED_SHARE else 0


def main_step(rejected: Mapping[str, int]) -> str:
    """Return the latest step that rejected a good part of the candidates which were on a thing."""
    # Any table has candidates that hold nothing.
    counts = {step: rejected.get(step, 0) for step in _LATE_STEPS}
    return next((step for step, n in counts.items() if n > sum(counts.values()) / 5), "flat")


def explain_no_surface(frame: Frame, robot_mask: Array | None) -> str | None:
    """Return why a frame that gave no scene shows nothing, or None if it is color alone."""
    if robot_mask is not None and robot_mask.all():
        return "The self_mask hides the whole image. Make it nonzero only on the robot."
    if frame.depth is None:
        return None
    return (
        f"The depth shows no surface, and {np.isnan(frame.depth).mean():.0%} of it is holes. "
        "Aim the camera at the table, from within its range."
    )


def explain_no_grasps(
    scene: Scene | None,
    mask: Array | None,
    rejected: Mapping[str, int],
    step: str = "",
    no_objects: bool = False,
) -> str:
    """Return the reason for an empty answer, with the remedy for `step`, or else `main_step`."""
    if mask is not None and not mask.any():
        if scene and scene.frame.mask is not None and scene.frame.mask.any():
            return OUTSIDE_THE_MASK
        return "Nothing is chosen: the mask is empty, or no object is at the pixel. Choose again."
    if scene and scene.frame.instances is not None and not scene.frame.instances.any():
        return "The given instances hold no object. Check the segmenter, or leave them out."

    if rejected:
        counts = ", ".join(f"{n} {step.replace('_', ' ')}" for step, n in rejected.items())
        cause = f"every candidate was rejected ({counts})"
        remedy = REMEDIES[step or main_step(rejected)]
    else:
        cause = "the camera saw nothing to grasp"
        remedy = "Check that the object is in view and shows in depth."
        if mask is not None:
            remedy = REMEDIES["outside_mask"]
    if scene and not scene.cloud.support.observed and scene.frame.up is None:
        return (
            f"No surface that objects rest on is in view, and {cause}. Give the direction "
            "of up, or tilt the camera down so that it sees the table around the object."
        )
    if scene and not scene.cloud.support.observed:
        remedy += " No level surface is in view, so check that up or pose points against gravity."
    if rejected and no_objects:
        cause = f"no object was found, and {cause}"
        if (step or main_step(rejected)) == "too_wide":  # those were on furniture
            remedy = REMEDIES["not_loose"]
        remedy = f"If there is one, this may help. {remedy}"
    return f"{cause.capitalize()}. {remedy}"
