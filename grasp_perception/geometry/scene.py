"""A frame together with what geometry knows about it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Array
from ..camera import Camera
from ..frame import Frame
from .cloud import back_project
from .limits import NO_LIMITS, Limits
from .normals import surface_normals
from .support import Support, backdrop, find_support

SPACING = 0.0033  # metres between the points that geometry keeps, roughly


@dataclass(frozen=True, eq=False)
class Relief:
    """The shape of the scene over its support, at every `stride`-th pixel. NaN at holes."""

    camera: Camera
    support: Support
    stride: int
    points: Array  # (3, h, w) in the support's coordinates, so the last is height
    normals: Array  # (3, h, w) in the camera's frame

    @property
    def to_grid(self) -> Array:
        """The 2x3 map from the frame's pixels to these arrays."""
        shift = -(self.stride // 2)
        return np.array([[1, 0, shift], [0, 1, shift]]) / self.stride


@dataclass(frozen=True, eq=False)
class Scene:
    frame: Frame
    relief: Relief | None  # None without depth, or where it is all holes
    hidden: Array | None = None  # the pixels that show the robot itself


def build_scene(frame: Frame, limits: Limits = NO_LIMITS) -> Scene:
    frame, hidden = limits.hide_from(frame)
    if frame.depth is None or frame.camera is None:
        return Scene(frame, None, hidden)
    support = find_support(frame.depth, frame.camera, partial(limits.wanted, frame))
    support = support or backdrop(frame.depth, frame.camera)
    if support is None:
        return Scene(frame, None, hidden)
    wanted = SPACING * frame.camera.fx / support.distance
    stride = int(np.clip(wanted + 0.75, 1, min(frame.depth.shape) // 16))
    points = back_project(frame.depth, frame.camera, stride)
    normals = surface_normals(points, stride / frame.camera.fx)
    relief = Relief(frame.camera, support, stride, support.from_camera(points), normals)
    return Scene(frame, relief, hidden)
