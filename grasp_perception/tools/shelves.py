"""The rule for any tool that reaches into a shelf."""

import numpy as np

from ..geometry.poses import Poses
from ..scene.holes import OUT_OF_VIEW
from ..scene.scene import Scene
from ..scene.visibility import look_up
from ..utils.arrays import Array


def leaves_view_in_shelf(scene: Scene, poses: Poses, radius: float, behind: Array) -> Array:
    """Return which wrists go out of view before they are out of a shelf, on their way back.

    A wrist has this `radius`, and passes the distances `behind` (M,) its pose. Out of view, a shelf
    has a roof and sides. The result is all false if the scene shows no shelf.
    """
    view, opening, r = scene.visibility, scene.shelf_opening, radius
    if opening is None:
        return np.zeros(poses.size, bool)
    wrist = np.array([(x, y, -z) for x, y in ((r, 0), (-r, 0), (0, r), (0, -r)) for z in behind])
    seen = view.project(poses, wrist)
    hidden = (look_up(view.unseen, seen, OUT_OF_VIEW) == OUT_OF_VIEW) | (seen[2] < 0)
    inward, front = opening
    inside = inward @ poses.rotations @ wrist.T + (poses.positions @ inward)[:, None] > front
    return np.asarray((hidden & inside).any(axis=1))
