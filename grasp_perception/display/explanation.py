"""A picture that says why a frame has the grasps that it has, and no others."""

import textwrap

import cv2
import numpy as np

from ..frame import Frame
from ..planning.reasons import REMEDIES
from ..planning.results import Grasps
from ..scene.holes import MEASURED
from ..scene.scene import Scene
from ..tools.contract import STEPS
from ..utils.arrays import Array
from .overlay import draw_frame, draw_objects, draw_overlay

MIN_WIDTH_PX, PANEL_PX, LINE_PX = 640, 430, 17
MAX_SUPPORT_HEIGHT_M = 0.006
MAX_MARKS = 150  # for each reason
MARK_M = 0.008  # half the length of a candidate's closing line

_SUPPORT, _UNSEEN, _TEXT = (60, 120, 255), (200, 60, 220), (235, 235, 235)
_REASON_COLORS = {
    "weak_grip": (110, 110, 110),
    "flat": (150, 150, 150),
    "too_wide": (255, 150, 0),
    "blocked": (255, 40, 40),
    "low_score": (255, 240, 0),
    "not_loose": (150, 90, 40),
    "wrong_side": (0, 230, 230),
}
_LIMIT_COLOR = 255, 170, 200  # of the reasons that only say where a grasp may not lie


def draw_explanation(frame: Frame, grasps: Grasps) -> Array:
    """Return an RGB picture of the support, unseen space, objects, rejected candidates and grasps.

    A panel on the right has the key, and the reason for each object that has no grasp.
    """
    picture, scene = draw_frame(frame).copy(), grasps.scene
    key: list[tuple[tuple[int, int, int] | None, str]] = []
    if scene:
        picture = _tinted(picture, scene)
        key += [(_SUPPORT, "support"), (_UNSEEN, "no depth: the space before it is unseen")]
    if scene and grasps.rejections:
        _draw_candidates(picture, scene, grasps)
    draw_objects(picture, grasps.objects)
    picture = draw_overlay(picture, grasps)
    if picture.shape[1] < MIN_WIDTH_PX:
        scale = MIN_WIDTH_PX / picture.shape[1]
        picture = cv2.resize(picture, None, fx=scale, fy=scale)

    for reason, count in grasps.rejected.items():
        if reason in REMEDIES:
            key.append((_REASON_COLORS.get(reason, _LIMIT_COLOR), f"{count} rejected: {reason}"))
    notes = [grasps.reason or f"{len(grasps)} grasps, drawn as rectangles."]
    for reason in dict.fromkeys(each.reason for each in grasps.objects if each.reason):
        ids = ", ".join(str(each.id) for each in grasps.objects if each.reason == reason)
        notes.append(f"Object {ids}: {reason}")
    lines = key + [(None, line) for note in notes for line in ["", *textwrap.wrap(note, 56)]]
    rows = max(len(picture), LINE_PX * (len(lines) + 1))
    picture = np.pad(picture, ((0, rows - len(picture)), (0, PANEL_PX), (0, 0)), constant_values=25)
    for index, (color, text) in enumerate(lines, start=1):
        left, bottom = picture.shape[1] - PANEL_PX + 8, LINE_PX * index
        if color:
            picture[bottom - 11 : bottom + 1, left : left + 12] = color
        corner = left + 18 * bool(color), bottom
        cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.42, _TEXT, 1, cv2.LINE_AA)
    return picture


def _tinted(picture: Array, scene: Scene) -> Array:
    """Return the picture in gray, with the support and the holes in depth tinted."""
    view = scene.visibility
    heights = scene.height_above_support(view.points.reshape(3, -1).T).reshape(view.unseen.shape)
    support = np.abs(heights) < MAX_SUPPORT_HEIGHT_M
    gray = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    for region, tint in ((support, _SUPPORT), (view.unseen != MEASURED, _UNSEEN)):
        region = view.to_frame(region.view(np.uint8)) > 0
        gray[region] = 0.65 * gray[region] + 0.35 * np.array(tint)
    return gray


def _draw_candidates(picture: Array, scene: Scene, grasps: Grasps) -> None:
    """Draw rejected candidates in place, as short closing lines. The nearest misses come on top."""
    assert grasps.rejections
    rejected, steps = grasps.rejections.gathered()
    for reason in (each for each in reversed(REMEDIES) if each in STEPS):
        (own,) = np.nonzero(steps == STEPS.index(reason))
        poses = rejected.take(own[:: len(own) // MAX_MARKS + 1])
        ends = poses.positions[:, None] + [[-MARK_M], [MARK_M]] * poses.closing[:, None]
        pixels = scene.camera.project(ends.reshape(-1, 3)).clip(-1e4, 1e4)
        lines = list(np.rint(pixels).astype(np.int32).reshape(-1, 2, 2))
        color = _REASON_COLORS.get(reason, _LIMIT_COLOR)
        cv2.polylines(picture, lines, False, color, 1, cv2.LINE_AA)
