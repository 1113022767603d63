"""What one frame of a stream hands to the next one's search: its grasps and its rectangles.

That only says where to look. Every pose is scored and checked against the new frame.
"""

from collections.abc import Mapping

import cv2
import numpy as np

from ..detectors.proposals import Proposals
from ..frame import Frame
from ..geometry.poses import Poses
from ..geometry.transforms import transform_points
from ..planning.passes import MAX_NEW_FRACTION, Hints
from ..planning.results import Grasps
from ..scene.choice import Choice
from ..utils.arrays import Array, cross

# Once in so many frames the support is found anew, and in another one the detector runs.
REFRESH_FRAMES = 30


def continues(frame: Frame, last: Grasps) -> bool:
    """Return whether a frame has the last one's camera, and a mask on much the same place."""
    if last.scene is None or frame.camera != last.scene.camera:
        return False
    mask, earlier = frame.mask, last.scene.frame.mask
    if mask is None or earlier is None:
        return mask is earlier
    return bool(3 * np.count_nonzero(mask & earlier) >= np.count_nonzero(mask | earlier))


def hints_from(
    last: Grasps, choice: Choice, motion: Array, shifts: Mapping[int, Array], frame_number: int
) -> Hints | None:
    """Return the last frame's results, each moved with its object, or None to search afresh.

    `motion` (4, 4) is the camera's, and `shifts` are the objects', both as for `ObjectTracks`.
    """
    unrelated = Hints({}, None, 1, 0, frame_number)
    otherwise = unrelated if unrelated.is_short else None
    if not (last.choice and last.objects):
        return otherwise
    before, now = last.choice.scene.instances, choice.scene.instances
    chosen = choice.shares > 0
    followed = chosen & np.isin(now.ids, before.ids[last.choice.shares > 0])
    if not followed.any():
        return otherwise
    new_fraction = float(now.areas[chosen & ~followed].sum() / now.areas[chosen].sum())
    moves = {each: shifts[each] for each in now.ids[followed].tolist()}

    grasps = [grasp for each in last.objects if each.id in moves for grasp in each.grasps]
    poses = Poses.of(grasps).transformed(motion)
    offsets = np.reshape([moves[grasp.object_id] for grasp in grasps], (-1, 3))
    tilt = cv2.Rodrigues(cross(motion[:3, :3] @ before.up, now.up))[0]  # a turn that no pose told
    poses = Poses(poses.positions + offsets, tilt @ poses.rotations)
    if new_fraction > MAX_NEW_FRACTION and not poses.size:
        return otherwise
    tools = np.array([grasp.tool for grasp in grasps])
    by_tool = {name: poses.take(tools == name) for name in set(tools.tolist())}

    proposals, due = None, frame_number % REFRESH_FRAMES == REFRESH_FRAMES // 2
    if last.proposals and new_fraction <= MAX_NEW_FRACTION and not due:
        points, closing, scores = last.proposals
        nearest = np.linalg.norm(points[:, None] - before.centers[1:], axis=2).argmin(axis=1)
        offsets = np.array([moves.get(each, np.full(3, np.nan)) for each in before.ids[1:]])
        points = transform_points(motion, points) + offsets[nearest]
        proposals = Proposals(points, closing @ motion[:3, :3].T, scores)
        proposals = proposals.take(~np.isnan(points[:, 0]))
    return Hints(by_tool, proposals, new_fraction, last[0].score if last else 0, frame_number)
