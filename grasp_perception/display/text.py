"""A frame's grasps as a text table, and as JSON."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ..geometry.transforms import pose_quaternion, transform_grasp
from ..grasp import Grasp
from ..planning.results import Grasps
from ..scene.objects import SceneObject
from ..utils.arrays import Array

_TABLE_HEADER = (
    "rank  score       u       v   angle  opening     jaw        x       y       z   width  object"
)


def format_json(name: str, grasps: Grasps) -> str:
    """Return one line of JSON with a frame's name, its grasps or the reason, and its objects."""
    return json.dumps({"frame": name} | as_json(grasps))


def as_json(grasps: Grasps, from_camera: Array | None = None) -> dict[str, Any]:
    """Return the grasps, the reason and the objects, moved by a 4x4 transform if one is given."""

    def listed(some: Sequence[Grasp]) -> list[dict[str, Any]]:
        return [asdict(g if from_camera is None else transform_grasp(g, from_camera)) for g in some]

    def described(each: SceneObject) -> dict[str, Any]:
        pose = each.box.pose if from_camera is None else from_camera @ each.box.pose
        return {
            "id": each.id,
            "center": pose[:3, 3].tolist(),
            "size": each.size,
            "orientation": pose_quaternion(pose),
            "reason": each.reason,
            "grasps": listed(each.grasps),
        }

    objects = list(map(described, grasps.objects))
    return {"grasps": listed(grasps), "reason": grasps.reason, "objects": objects}


def format_table(grasps: Sequence[Grasp], with_tools: bool = False) -> str:
    """Return the grasps as a text table, with rectangles in pixels and degrees, poses in meters."""
    rows = [_TABLE_HEADER + "  tool" * with_tools]
    for rank, grasp in enumerate(grasps, start=1):
        box = grasp.rectangle
        row = f"{rank:4} {grasp.score:6.2f} {box.x:7.1f} {box.y:7.1f} "
        row += f"{round(math.degrees(box.angle)):6}° {box.opening:8.1f} {box.jaw:7.1f} "
        meters = (*grasp.position, grasp.width) if grasp.position else ()
        row += "".join(f"{value:8.3f}" for value in meters)
        row += "" if grasp.object_id is None else f"{grasp.object_id:8}"
        rows.append(f"{row}  {grasp.tool}" if with_tools and grasp.tool else row)
    return "\n".join(rows)
