"""A frame's grasps as a text table, and as JSON."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict

from ..grasp import Grasp
from ..planning.results import Grasps

_TABLE_HEADER = (
    "rank  score       u       v   angle  opening     jaw        x       y       z   width  object"
)


def format_json(name: str, grasps: Grasps) -> str:
    """Return one line of JSON with a frame's name, its grasps or the reason, and its objects."""
    objects = [
        {key: getattr(each, key) for key in ("id", "center", "size", "orientation", "reason")}
        | {"grasps": list(map(asdict, each.grasps))}
        for each in grasps.objects
    ]
    listed = list(map(asdict, grasps))
    return json.dumps(
        {"frame": name, "grasps": listed, "reason": grasps.reason, "objects": objects}
    )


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
