"""Why candidates were rejected, and why a frame or an object has no grasp, with a remedy."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from ..frame import Frame
from ..geometry.poses import Poses
from ..scene.scene import Scene
from ..tools.contract import Rejections, Tool
from ..utils.arrays import Array

NOT_CHOSEN = "It was not chosen. Choose it by a mask or a pixel, or choose nothing."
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
    "flat": "The object must rise above the surface in depth: raise it, or move the camera closer.",
}


def rejected_by_object(rejections: Rejections, scene: Scene, tool: Tool) -> dict[int, Counter[str]]:
    """Return for each label of the scene's instances how many poses on it each step rejected."""
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    if batches := [(reason, poses) for reason, poses in rejections.batches if reason in REMEDIES]:
        reasons = (reason for reason, poses in batches for _ in range(poses.size))
        pixels = tool.held_pixels(scene, Poses.concatenate([poses for _, poses in batches]))
        labels = scene.instances.labels.take(pixels).tolist()
        for (label, reason), count in Counter(zip(labels, reasons, strict=True)).items():
            counts[label]["unmeasured" if scene.unmeasured[label] else reason] += count
    return counts


def explain_object(rejected: Mapping[str, int]) -> str:
    """Return the reason why a chosen object has no grasp, from the candidates that were on it."""
    step = main_step(rejected)
    return f"Its candidates were rejected, mainly as {step.replace('_', ' ')}. {REMEDIES[step]}"


def main_step(rejected: Mapping[str, int]) -> str:
    """Return the latest step that rejected a good part of the candidates which were on a thing."""
    # Any table has flat candidates.
    counts = {step: rejected.get(step, 0) for step in REMEDIES if step != "flat"}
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
        return "Nothing is chosen: the mask is empty, or no object is at the pixel. Choose again."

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
        remedy = f"If there is one, this may help. {remedy}"
    return f"{cause.capitalize()}. {remedy}"
