"""A frame's cloud, objects and grasps in a viser scene, in the camera's optical frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import viser

from ..display.overlay import draw_frame, score_color
from ..display.solids import tool_triangles
from ..frame import Frame
from ..geometry.transforms import make_pose, transform_points
from ..grasp import Grasp
from ..scene.objects import SceneObject
from ..toolset import Toolset
from ..utils.arrays import Array

MAX_POINTS, MAX_DISTANCE_M = 320_000, 4.0
CLICK_SLACK = 2.0  # in spacings of the points
BOX_COLOR, CHOSEN_COLOR = (40, 110, 230), (255, 0, 200)
# The ends (12, 2, 3) of the edges of a unit cube around the origin.
_EDGES = 0.5 * np.array(
    [
        [np.roll((end, a, b), axis) for end in (-1, 1)]
        for axis in range(3)
        for a in (-1, 1)
        for b in (-1, 1)
    ]
)


class Cloud(NamedTuple):
    """A frame's N measured points, with their pixels (N, 2) and the meters between neighbors."""

    points: Array
    colors: Array
    pixels: Array
    spacing: float

    @classmethod
    def of(cls, frame: Frame) -> "Cloud":
        """Return the cloud of a frame, which is empty without depth."""
        if frame.depth is None or frame.camera is None:
            return cls(np.zeros((0, 3)), np.zeros((0, 3), np.uint8), np.zeros((0, 2)), 0.001)
        stride = int(np.ceil(np.sqrt(frame.depth.size / MAX_POINTS)))
        rows, columns = stride * np.argwhere(frame.depth[::stride, ::stride] < MAX_DISTANCE_M).T
        pixels, depths = np.column_stack([columns, rows]), frame.depth[rows, columns]
        points = frame.camera.rays(pixels) * depths[:, None] if len(rows) else np.zeros((0, 3))
        spacing = stride * float(np.median(depths) if len(rows) else 1) / frame.camera.fx
        return cls(points, draw_frame(frame)[rows, columns], pixels, spacing)

    def pixel_on(self, origin: Sequence[float], direction: Sequence[float]) -> Array | None:
        """Return the pixel (u, v) of the first point that a ray meets, if it meets any."""
        offsets = self.points - origin
        along = offsets @ direction
        across = np.linalg.norm(offsets - np.outer(along, direction), axis=1)
        met = np.flatnonzero((across < CLICK_SLACK * self.spacing) & (along > 0))
        return self.pixels[met[along[met].argmin()]] if len(met) else None


def draw_cloud(scene: viser.SceneApi, cloud: Cloud) -> None:
    """Replace the cloud."""
    size = 1.6 * cloud.spacing
    scene.add_point_cloud(
        "/cloud",
        cloud.points,
        cloud.colors,
        point_size=size,
        precision="float32",
        point_shading="flat",
    )


def draw_answer(
    scene: viser.SceneApi,
    objects: Sequence[SceneObject],
    chosen: Sequence[int],
    grasps: Sequence[Grasp],
    tools: Toolset,
) -> None:
    """Replace the objects' boxes and the grasps. The best has its whole tool, and others a part."""
    scene.remove_by_name("/answer")
    scene.add_frame("/answer", show_axes=False)
    for each in objects:
        edges = transform_points(each.box.pose, _EDGES * each.size)
        color = CHOSEN_COLOR if each.id in chosen else BOX_COLOR
        scene.add_line_segments(f"/answer/box{each.id}", edges, color, thickness=0.001)
        corner = transform_points(each.box.pose, np.array(each.size) / 2)
        scene.add_label(f"/answer/id{each.id}", str(each.id), position=corner)
    for rank, grasp in enumerate(grasps):
        if grasp.position and grasp.orientation and grasp.width and grasp.tool in tools:
            corners = tool_triangles(tools[str(grasp.tool)], grasp.width, whole=rank == 0)
            scene.add_mesh_simple(
                f"/answer/grasp{rank}",
                transform_points(make_pose(grasp.position, grasp.orientation), corners),
                np.arange(len(corners)).reshape(-1, 3),
                color=np.array(score_color(grasp.score)),
                flat_shading=True,
            )
