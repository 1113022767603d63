"""The detector's parameters that follow from a pick's.

`ros2 launch` imports this outside the virtual environment, so it needs no third-party library.
"""

import re
from collections.abc import Mapping
from typing import Any

from ..utils.text import split_obstacles

IN_WORKSPACE_FRAME = "workspace", "approach_direction", "support_height"


def shared_obstacles(pick: Mapping[str, Any], detector: Mapping[str, Any]) -> dict[str, str]:
    """Return the parameters that make the detector avoid the pick node's tote and fixtures.

    It returns none if they would replace the user's own obstacles in `detector`, or move something
    that is given there in another frame.
    """
    obstacles = list(split_obstacles(pick.get("fixtures") or ""))
    if tote := pick.get("tote"):
        obstacles.append(" ".join(["tote", *re.findall(r"[^\s,\[\]()']+", str(tote))]))
    frame, base = detector.get("workspace_frame"), pick["base_frame"]
    given = (detector.get(name) or detector.get(name) == 0 for name in IN_WORKSPACE_FRAME)
    frame_is_free = not frame and not any(given)
    if not obstacles or detector.get("obstacles") or not (frame_is_free or frame == base):
        return {}
    return {"obstacles": "; ".join(map(str, obstacles)), "workspace_frame": base}
