"""RGB pictures of a frame with its grasps, objects or labels."""

import colorsys
from collections.abc import Collection, Sequence

import cv2
import numpy as np

from ..camera import Camera
from ..frame import NO_COLOR_GRAY, Frame
from ..geometry.clouds import back_project, surface_normals
from ..grasp import Grasp, Push, Rectangle
from ..planning.results import Grasps
from ..scene.objects import SceneObject
from ..utils.arrays import Array

GOOD_LABEL_COLOR, BAD_LABEL_COLOR, PREDICTION_COLOR = (0, 200, 0), (255, 40, 40), (255, 0, 255)
PUSH_COLOR = 0.1, 0.5, 1.0
_CIRCLE = np.array([np.cos(_TURNS := np.linspace(0, 2 * np.pi, 25)), np.sin(_TURNS)]).T
NORMALS_FOCAL_LENGTH_PX = 260  # with finer pixels, depth steps hide the slope
_SUBPIXEL_BITS = 4  # OpenCV's fractional bits, for lines between pixels


def score_color(score: float) -> tuple[float, float, float]:
    """Return a score's RGB color, from 0 to 1: red for 0, through yellow, to green for 1."""
    return colorsys.hsv_to_rgb(score / 3, 1, 1)


def draw_frame(frame: Frame) -> Array:
    """Return the (H, W, 3) RGB picture of a frame: its color, or without color its shaded depth."""
    if frame.depth is None or frame.camera is None or (frame.color != NO_COLOR_GRAY).any():
        return frame.color
    # Inverse depth is linear on a plane, so each plane gets one shade, lit from the upper left.
    inverse = cv2.GaussianBlur(1 / frame.depth, (3, 3), 0)
    down, across = np.gradient(inverse) / inverse * frame.camera.fx
    shade = 0.45 + 0.4 * (1 + across + 0.5 * down) / np.sqrt(2.25 * (1 + across**2 + down**2))
    gray = np.where(np.isnan(frame.depth), 0, np.nan_to_num(shade, nan=0.3))
    return cv2.cvtColor((255 * gray).astype(np.uint8), cv2.COLOR_GRAY2RGB)


def draw_overlay(color: Array, grasps: Sequence[Grasp], cups: Collection[str] = ()) -> Array:
    """Return a copy of the (H, W, 3) RGB image with the grasps drawn on it, colored by score.

    A hand's is a rectangle with thick jaws, and that of one of the `cups` is a ring. The first has
    a white edge and shows its score.
    """
    picture = color.copy()
    line_width = max(1, round(picture.shape[1] / 640))
    for rank, grasp in reversed(list(enumerate(grasps))):
        tint = [255 * part for part in score_color(grasp.score)]
        corners = np.rint(grasp.rectangle.corners() * 2**_SUBPIXEL_BITS).astype(np.int32)
        jaws = [corners[[1, 2]], corners[[3, 0]]]
        if grasp.tool in cups:
            ring = corners.mean(axis=0) + _CIRCLE @ (corners[[1, 3]] - corners[0]) / 2
            jaws = [corners := np.rint(ring).astype(np.int32)]
        if rank == 0:
            cv2.polylines(
                picture, jaws, False, (255, 255, 255), 6 * line_width, cv2.LINE_AA, _SUBPIXEL_BITS
            )
        cv2.polylines(picture, [corners], True, tint, line_width, cv2.LINE_AA, _SUBPIXEL_BITS)
        cv2.polylines(picture, jaws, False, tint, 2 * line_width, cv2.LINE_AA, _SUBPIXEL_BITS)
    if grasps:
        _draw_score(picture, grasps[0], line_width)
    return picture


def draw_push(picture: Array, push: Push, camera: Camera) -> None:
    """Draw a push in the optical frame as an arrow on an (H, W, 3) RGB picture, in place."""
    start, end = np.rint(camera.project(np.array([push.position, push.end]))).astype(int).tolist()
    scale, tint = max(1, round(picture.shape[1] / 640)), [255 * part for part in PUSH_COLOR]
    for color, width in (((255, 255, 255), 6), (tint, 3)):
        cv2.arrowedLine(picture, start, end, color, width * scale, cv2.LINE_AA, tipLength=0.3)


def _draw_score(picture: Array, grasp: Grasp, scale: int) -> None:
    """Write the grasp's score beside its rectangle, in place."""
    text, font = f"{grasp.score:.2f}", cv2.FONT_HERSHEY_SIMPLEX
    (width, height), _ = cv2.getTextSize(text, font, 0.5 * scale, scale)
    corners = grasp.rectangle.corners()
    x = int(np.clip(corners[:, 0].max() + 8, 0, picture.shape[1] - width))
    y = int(max(corners[:, 1].min(), height))
    cv2.rectangle(picture, (x - 2, y - height - 2), (x + width + 2, y + 3), (30, 30, 30), -1)
    cv2.putText(picture, text, (x, y), font, 0.5 * scale, (255, 255, 255), scale, cv2.LINE_AA)


def object_color(object_id: int) -> tuple[float, float, float]:
    """Return an object's RGB color, from 0 to 1. Successive ids are far apart in hue."""
    return colorsys.hsv_to_rgb(object_id * 0.618 % 1, 0.55, 1)


def draw_objects(picture: Array, objects: Sequence[SceneObject]) -> None:
    """Draw each object's outline and id on an (H, W, 3) RGB picture, in place."""
    scale, font = max(1, round(picture.shape[1] / 640)), cv2.FONT_HERSHEY_SIMPLEX
    for each in objects:
        mask, tint = each.mask.view(np.uint8), [255 * part for part in object_color(each.id)]
        outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if not outlines:
            continue
        cv2.drawContours(picture, outlines, -1, tint, scale, cv2.LINE_AA)
        u, v = max(outlines, key=len)[0, 0].tolist()  # its topmost pixel
        corner = u, max(v - 2 * scale, 12 * scale)
        for color, width in (((0, 0, 0), 3), (tint, 1)):
            cv2.putText(picture, str(each.id), corner, font, 0.45 * scale, color, width * scale)


def draw_labels(color: Array, good: Sequence[Rectangle], bad: Sequence[Rectangle]) -> Array:
    """Return a copy of the RGB image with good rectangles in green and bad ones in red."""
    picture = color.copy()
    draw_rectangles(picture, bad, BAD_LABEL_COLOR)
    draw_rectangles(picture, good, GOOD_LABEL_COLOR)
    return picture


def draw_rectangles(
    picture: Array, rectangles: Sequence[Rectangle], tint: tuple[int, int, int]
) -> None:
    """Draw rectangles on an RGB picture in place, in the color `tint`.

    Outlines are thin. Jaws are thick, with a dark edge that shows on any background.
    """
    line_width = max(1, round(picture.shape[1] / 640))
    outlines = [np.rint(it.corners() * 2**_SUBPIXEL_BITS).astype(np.int32) for it in rectangles]
    jaws = [outline[side] for outline in outlines for side in ([1, 2], [3, 0])]
    cv2.polylines(picture, outlines, True, tint, line_width, cv2.LINE_AA, _SUBPIXEL_BITS)
    for jaw in jaws:
        cv2.polylines(picture, [jaw], False, (0, 0, 0), 4 * line_width, cv2.LINE_AA, _SUBPIXEL_BITS)
        cv2.polylines(picture, [jaw], False, tint, 2 * line_width, cv2.LINE_AA, _SUBPIXEL_BITS)


def draw_normals(frame: Frame) -> Array:
    """Return the surface normals of a frame's depth as an (H, W, 3) RGB picture.

    Red grows to the right, green downward and blue toward the camera. Black is unknown.
    """
    assert frame.depth is not None and frame.camera
    stride = max(1, round(frame.camera.fx / NORMALS_FOCAL_LENGTH_PX))
    points = back_project(frame.depth, frame.camera, stride)
    normals = surface_normals(points, stride / frame.camera.fx).transpose(1, 2, 0)
    picture = np.nan_to_num((normals * (1, 1, -1) + 1) * 127.5).astype(np.uint8)
    return cv2.resize(picture, frame.depth.shape[::-1], interpolation=cv2.INTER_NEAREST)


def instance_image(frame: Frame, grasps: Grasps) -> Array:
    """Return the uint16 image (H, W) of the objects' ids, with 0 for the background."""
    if grasps.scene is None:
        return np.zeros(frame.color.shape[:2], np.uint16)
    ids = np.zeros(grasps.scene.instances.labels.shape, np.uint16)
    for each in grasps.objects:
        ids.put(each.pixels, each.id)
    return grasps.scene.visibility.to_frame(ids)
