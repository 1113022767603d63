"""Further views of a scene, which show what its own frame cannot see.

Things may have moved since a view was taken, or its pose may be off. So it counts only where it
agrees with the scene's own frame.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..errors import GraspError
from ..frame import Frame
from ..geometry.transforms import transform_points
from ..utils.arrays import Array
from .holes import OUT_OF_VIEW
from .visibility import Visibility, build_visibility

MAX_COMPARED_DEPTH_M = 1.5
MIN_CHANGED_AREA_M2 = 0.0002  # a smaller patch is noise
MARGIN_M = 0.04  # around a change, since neither view shows all of the thing that has moved


def check_views(frame: Frame, others: Sequence[Frame]) -> None:
    """Raise `GraspError` if there are `others`, and any of the frames lacks depth or a pose."""
    if isinstance(others, Frame):
        raise GraspError("`others` is one Frame. Give a list of frames, even for one.")
    for index, each in enumerate([frame, *others] if others else []):
        if not isinstance(each, Frame) or each.pose is None or each.depth is None:
            name = f"others[{index - 1}]" if index else "the frame"
            raise GraspError(
                f"{name} is no Frame with depth and a pose, which every one of several views "
                "needs. Give Frame(..., pose=...), from its optical frame to one world."
            )


def other_views(
    frame: Frame,
    own: Visibility,
    others: Sequence[Frame],
    correct: Callable[[Visibility], Visibility],
) -> tuple[Visibility, ...]:
    """Return what further frames add to a frame's `own` view. They have passed `check_views`.

    `correct` makes a view true to scale.
    """
    views = []
    for other in others:
        pose = np.linalg.inv(np.asarray(other.pose)) @ frame.pose
        view = build_visibility(other, pose[:3, :3] @ own.up)
        views.append(view and without_changes(correct(replace(view, pose=pose)), own))
    return tuple(filter(None, views))


def without_changes(view: Visibility, newest: Visibility) -> Visibility | None:
    """Return a view that is blind where a thing has come or gone, or None if that is everywhere."""
    changed = np.concatenate([_contradicted(view, newest), _contradicted(newest, view)])
    if not len(changed):
        return view
    marks = np.zeros(view.filled.shape, np.uint8)
    marks.put(view.nearest_pixels(view.project_points(changed)), 1)
    side = 2 * round(MARGIN_M / view.pixel_size) + 1
    void = cv2.dilate(marks, np.ones((side, side), np.uint8)) > 0
    measured = np.where(void, np.nan, view.measured)
    unseen = np.where(void, OUT_OF_VIEW, view.unseen)
    return None if np.isnan(measured).all() else replace(view, measured=measured, unseen=unseen)


def _contradicted(source: Visibility, viewer: Visibility) -> Array:
    """Return the points (N, 3) of one view's surfaces where another saw free space."""
    own = source.points[:, ::2, ::2].transpose(1, 2, 0)
    near = own[..., 2] < MAX_COMPARED_DEPTH_M
    points, free = transform_points(np.linalg.inv(source.pose), own[near]), np.zeros_like(near)
    free[near] = viewer.sees_through(points, coarse=True)
    patches = cv2.connectedComponents(free.view(np.uint8))[1].astype(np.intp)[near]
    areas = np.bincount(patches, (2 * own[near][:, 2] / source.camera.fx) ** 2)
    return points[(patches > 0) & (areas[patches] > MIN_CHANGED_AREA_M2)]


def as_frame(view: Visibility, own: Frame) -> Frame:
    """Return a further view of a frame's scene as a frame, with its pose in the same world."""
    pose = np.asarray(own.pose) @ np.linalg.inv(view.pose)
    return Frame(view.color, view.measured, view.camera, pose=pose)
