"""Results as text."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from .geometry.scene import Scene
from .grasp import Grasp, Grasps

_HEADER = "rank  score       u       v   angle  opening     jaw        x       y       z   width"


def as_json(name: str, grasps: Sequence[Grasp]) -> str:
    return json.dumps({"frame": name, "grasps": [asdict(grasp) for grasp in grasps]})


def as_table(grasps: Sequence[Grasp]) -> str:
    """Pixels, degrees and metres."""
    rows = [_HEADER]
    for rank, grasp in enumerate(grasps, start=1):
        box = grasp.rectangle
        row = f"{rank:4} {grasp.score:6.2f} {box.x:7.1f} {box.y:7.1f} "
        row += f"{round(math.degrees(box.angle)):6}° {box.opening:8.1f} {box.jaw:7.1f} "
        metres = (*grasp.position, grasp.width) if grasp.position else ()
        rows.append(row + "".join(f"{value:8.3f}" for value in metres))
    return "\n".join(rows)


def why_none(scene: Scene, grasps: Grasps) -> str:
    """One phrase that explains an empty answer."""
    if scene.hidden is not None and scene.hidden.all():
        return "no grasp: self_mask hides the whole image. Make it nonzero only on the robot."
    if scene.frame.depth is not None and scene.relief is None:
        return (
            f"no grasp: depth shows no surface, and {np.isnan(scene.frame.depth).mean():.0%} of "
            "it is holes. Aim the camera at the table, from within its range."
        )
    if not grasps.rejected:
        return "no grasp: the detector saw nothing to grasp"
    counts = (f"{count} {step.replace('_', ' ')}" for step, count in grasps.rejected.items())
    return f"no grasp: every candidate was rejected ({', '.join(counts)})"
