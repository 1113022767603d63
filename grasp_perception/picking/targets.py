"""Grasps and the support surface in the form that an arm needs, and a record of failed grasps."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from ..cup import Cup
from ..geometry.poses import Poses
from ..geometry.transforms import OrientedBox, make_pose, transform_points, yaw_rotation
from ..grasp import Grasp, Push
from ..gripper import Gripper
from ..scene.scene import Scene
from ..scene.support import SupportPlane
from ..utils.arrays import Array
from .arm import GraspTarget

CUP_PRESS_M = 0.003
HAND_TURNS = {"": 0.0, "_turned": math.pi}
CUP_TURNS = HAND_TURNS | {"_left": math.pi / 2, "_right": -math.pi / 2}
SUPPORT_THICKNESS_M = 0.05  # of the box under the support surface
SUPPORT_BORDER_M = 0.05  # how far that box extends beyond the visible surface


def symmetric_targets(
    grasp: Grasp, support: OrientedBox | None, tool: Gripper | Cup | None = None
) -> dict[str, GraspTarget]:
    """Return the grasp, and its turns about the approach that do the same, by a suffix for each.

    `grasp` and `support` are in the same frame. The lift follows the support's normal. With no
    support, it reverses the approach. A target lies ahead of its grasp by the tool's `advance`.
    """
    assert grasp.position and grasp.orientation and grasp.width
    tcp = make_pose(grasp.position, grasp.orientation) @ make_pose(
        (0, 0, advance(tool, grasp.width))
    )
    up, suction = support.pose[:3, 2] if support else -tcp[:3, 2], isinstance(tool, Cup)
    name = "" if grasp.object_id is None else object_name(grasp.object_id)
    return {
        suffix: GraspTarget(tcp @ yaw_rotation(yaw), grasp.width, grasp.score, up, name, suction)
        for suffix, yaw in (CUP_TURNS if suction else HAND_TURNS).items()
    }


def push_targets(push: Push, rank: int) -> dict[str, GraspTarget]:
    """Return a push as `symmetric_targets` does a grasp. Its score only follows its rank."""
    tcp, move = make_pose(push.position, push.orientation), np.subtract(push.end, push.position)
    target = GraspTarget(tcp, 0.0, 0.98**rank, -tcp[:3, 2], object_name(push.object_id), push=move)
    return {suffix: target._replace(tcp=tcp @ yaw_rotation(a)) for suffix, a in HAND_TURNS.items()}


def advance(tool: Gripper | Cup | None, width: float) -> float:
    """Return the meters from a grasp's pose forward to its target's.

    A grasp places the open pads and a target the closed ones. A cup is pressed on a little.
    """
    if isinstance(tool, Cup):
        return CUP_PRESS_M
    return tool.advance(width) if tool else 0.0


def object_name(object_id: int) -> str:
    """Return the name that a detected object has as an obstacle."""
    return f"object_{object_id}"


def support_box(scene: Scene | None, from_camera: Array) -> OrientedBox | None:
    """Return a box whose top face covers the visible support surface, or None if none was seen.

    `from_camera` is the (4, 4) transform from the optical frame to the frame of the result.
    """
    if scene is None or not scene.cloud.support.observed:
        return None
    support = scene.cloud.support
    center, (length, width), degrees = cv2.minAreaRect(support.outline)
    plane = np.eye(4)
    plane[:3, :3] = support.axes.T
    plane[:3, 3] = support.to_camera(np.array([*center, -SUPPORT_THICKNESS_M / 2]))
    size = length + 2 * SUPPORT_BORDER_M, width + 2 * SUPPORT_BORDER_M, SUPPORT_THICKNESS_M
    return OrientedBox(from_camera @ plane @ yaw_rotation(math.radians(degrees)), size)


def aligned_support_box(support: SupportPlane, from_camera: Array) -> OrientedBox:
    """Return a box under a support's outline, whose sides follow the axes of the result's frame.

    Clients of simple_grasping widen a table along those axes.
    """
    up = from_camera[:3, :3] @ support.axes[2]
    along = np.eye(3)[int(abs(up[0]) > 0.9)]  # x, or y if x is the vertical
    across = np.cross(up, along) / np.linalg.norm(np.cross(up, along))
    pose = np.eye(4)
    pose[:3, :3] = np.column_stack([np.cross(across, up), across, up])
    corners = transform_points(from_camera, support.corners()) @ pose[:3, :3]
    low, high = corners.min(axis=0) - (0, 0, SUPPORT_THICKNESS_M), corners.max(axis=0)
    pose[:3, 3] = pose[:3, :3] @ (low + high) / 2
    length, width, height = (high - low).tolist()
    return OrientedBox(pose, (length, width, height))


class FailedGrasps:
    """The grasps that failed in the last `lifetime` seconds."""

    def __init__(self, lifetime: float, clock: Callable[[], float]) -> None:
        self._lifetime, self._clock = lifetime, clock
        self._failures: list[tuple[float, Array, bool]] = []

    def add(self, target: GraspTarget, tried: bool) -> None:
        """Record a failure. `tried` is true if the arm missed, and false if planning failed."""
        self._failures.append((self._clock(), target.tcp, tried))

    def clear(self) -> None:
        """Forget all failures."""
        self._failures = []

    def rank(self, targets: Sequence[GraspTarget]) -> list[tuple[float, GraspTarget]]:
        """Return the targets that were not missed, best first, each after its merit.

        The merit is the score, less one for each time that the target had no plan. Planning again
        does no harm, so such a target is kept.
        """
        now = self._clock()
        self._failures = [each for each in self._failures if now - each[0] < self._lifetime]
        ranked = [
            (target.score - self._count_similar(target.tcp, tried=False), target)
            for target in targets
            if not self._count_similar(target.tcp, tried=True)
        ]
        return sorted(ranked, key=lambda each: -each[0])

    def _count_similar(self, tcp: Array, tried: bool) -> int:
        """Return the number of misses (`tried`) or planning failures near a TCP pose.

        A miss counts for both wrist orientations. A planning failure counts only for its own,
        because the other may be within reach.
        """
        poses = [pose for _, pose, was_tried in self._failures if was_tried == tried]
        earlier, own = (
            Poses(m[:, :3, 3], m[:, :3, :3]) for m in (np.reshape(poses, (-1, 4, 4)), tcp[None])
        )
        same = earlier.separations(own)[:, 0] < 1
        return int(np.count_nonzero(same & (tried | (earlier.closing @ tcp[:3, 1] > 0))))
