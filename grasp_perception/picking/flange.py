"""A grasp as the 4x4 pose that a robot's own SDK moves to."""

import math
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from ..errors import GraspError
from ..frame import validate_pose
from ..geometry.transforms import make_pose
from ..grasp import Grasp, Push
from ..settings import MAX_DISTANCE_M
from ..toolset import cups_of, hands_of, load_tools
from ..utils.arrays import Array
from .hands import HandSettings
from .mounts import load_mounts
from .targets import advance

MAX_BACK_OFF_M = 1.0  # a longer one is probably in millimeters


def robot_pose(
    move: Grasp | Push,
    camera_pose: ArrayLike,
    *,
    tool: str | PathLike[str] | ArrayLike | None = None,
    back_off: float = 0.0,
) -> Array:
    """Return the pose (4, 4) of a grasp, or of a push's start, in meters in the world's frame.

    Args:
        move: in the optical frame, as the pipeline and the session give it.
        camera_pose: (4, 4) from the optical frame to the world, such as `frame.pose`.
        tool: with None, the pose is that of the tool center point. It is the flange's with the
            name or the file of the gripper, or with the tool center point's (4, 4) pose in the
            flange's frame.
        back_off: meters before the grasp, along its approach.
    """
    if not (isinstance(move, Grasp | Push) and move.position and move.orientation):
        raise GraspError("this is no grasp with a pose. Give one from a frame that has depth.")
    if not (math.isfinite(back_off) and 0 <= back_off <= MAX_BACK_OFF_M):
        raise GraspError(f"back_off is {back_off}. Give 0 to {MAX_BACK_OFF_M:g} meters.")
    camera = validate_pose(camera_pose, "camera_pose")
    if np.linalg.norm(camera[:3, 3]) > MAX_DISTANCE_M:
        raise GraspError(
            f"camera_pose lies over {MAX_DISTANCE_M:g} m from its world's origin, as if in "
            "millimeters. Give it in meters, in the frame of the robot's base."
        )
    tcp = camera @ make_pose(move.position, move.orientation) @ make_pose((0, 0, -back_off))
    if tool is None:
        return tcp
    if not isinstance(tool, str | PathLike):
        offset = validate_pose(tool, "tool")
        if np.linalg.norm(offset[:3, 3]) > MAX_BACK_OFF_M:
            raise GraspError("tool lies over a meter from the flange. Give it in meters.")
        return tcp @ np.linalg.inv(offset)
    tools = load_tools(str(tool))
    if move.tool not in tools or len(tools) > 1:
        raise GraspError(
            f"the grasp is for {move.tool}, and tool is {tool}. Give that one tool, or its 4x4 "
            "pose in the flange's frame."
        )
    mounts = load_mounts(str(tool), HandSettings(hand_link=None if hands_of(tools) else "flange"))
    ahead = advance(tools[str(move.tool)], move.width or 0) if isinstance(move, Grasp) else 0
    return mounts.of(move.tool in cups_of(tools)).link_pose(tcp @ make_pose((0, 0, ahead)))
