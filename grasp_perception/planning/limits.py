"""Which candidates break one of the user's limits. These steer every round of the search."""

from functools import lru_cache

import numpy as np

from ..camera import Camera
from ..geometry.poses import Poses, pose_at
from ..geometry.vectors import plus
from ..tools.contract import Candidates, Tool
from ..tools.query import Cone, Query, is_in_cone, is_on_axis
from ..utils.arrays import Array
from ..utils.kernels import kernel
from .collision import hits_boxes


def with_limits(query: Query, tool: Tool, found: Candidates) -> Candidates:
    """Return the candidates, `blocked` also by the user's obstacles, and with `allowed` set."""
    blocked = found.blocked
    if obstacles := query.scene.obstacles:
        blocked = blocked | hits_boxes(found.poses, tool.sweep(found.widths), obstacles)
    failed = np.array([blocked, *violations(query, tool, found).values()])
    return found._replace(blocked=blocked, allowed=~np.logical_or.reduce(failed))


def violations(query: Query, tool: Tool, found: Candidates) -> dict[str, Array]:
    """Return for each key of `Grasps.rejected` which candidates are not wanted."""
    poses, choice = found.poses, query.choice
    scene = query.scene
    images = choice.region, scene.instances.labels, scene.unmeasured, _field_of_view(scene.camera)
    unchosen, *more = _violations(
        poses, found.widths, found.pixels, float(tool.contact_width), query.cone, *images
    )
    failed = choice.misplaced(poses.positions)
    failed["outside_mask"] = unchosen | failed.get("outside_mask", False)
    failed["not_loose"], failed["outside_image"], failed["wrong_side"] = more
    if query.failed.size:
        failed["failed_before"] = tool.separations(query.failed, poses).min(axis=0) < 1
    return failed


@lru_cache(maxsize=4)
def _field_of_view(camera: Camera) -> Array:
    """Return the least and the greatest x and y (2, 2) of the rays that are all in the image."""
    columns, rows = np.linspace(1, camera.width - 1, 9), np.linspace(1, camera.height - 1, 9)
    x, y, _ = camera.rays(np.dstack(np.meshgrid(columns, rows))).transpose(2, 0, 1)
    return np.array([(x[:, 0].max(), y[0].max()), (x[:, -1].min(), y[-1].min())])


@kernel
def _violations(
    poses: Poses, widths: Array, pixels: Array, contact_width: float, cone: Cone, chosen: Array,
    labels: Array, unmeasured: Array, view: Array,
) -> Array:  # fmt: skip
    """Return which tools (4, N) hold nothing chosen, no object, leave the view, leave the cone."""
    failed = np.zeros((4, len(widths)), np.bool_)
    for n, pixel in enumerate(pixels):
        pose, cell = pose_at(poses, n), divmod(pixel, labels.shape[1])
        failed[0, n], failed[1, n] = not chosen[cell], not labels[cell]
        margin = contact_width / 2 / pose.position[2]
        for side in (-0.5, 0.5):
            end = plus(pose.position, side * widths[n], pose.closing)
            for k in range(2):
                failed[2, n] |= not view[0, k] + margin < end[k] / end[2] < view[1, k] - margin
        # Only from above does the outline of a thing with no depth say where its sides are.
        blind = unmeasured[labels[cell]] and not is_on_axis(cone, pose.approach)
        failed[3, n] = blind or not is_in_cone(cone, pose.approach)
    return failed
