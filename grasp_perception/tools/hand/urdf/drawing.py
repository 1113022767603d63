"""A picture of the boxes that the collision check uses, over the hand that they stand for."""

from collections.abc import Sequence

import cv2
import numpy as np

from ....gripper import Gripper
from ....utils.arrays import Array
from ..sweep import hand_boxes
from .measuring import Posture

PANEL_PX, MARGIN_PX = 560, 36
HAND_RGB, MODEL_RGB, TCP_RGB = (110, 110, 110), (0, 110, 230), (220, 30, 30)


def draw_hand(gripper: Gripper, postures: Sequence[Posture]) -> Array:
    """Return an RGB picture: the hand open and nearly closed from the front, and from the side."""
    opened, narrow = postures[0], postures[len(postures) * 3 // 4]
    boxes = hand_boxes(np.array([opened.opening]), gripper)[0]
    points = np.vstack(list(opened.links.values())).reshape(-1, 3)
    front = boxes[..., 2].max()
    extent = max(2 * np.abs(boxes[..., :2]).max(), front - points[:, 2].min())
    scale = (PANEL_PX - 2 * MARGIN_PX) / extent
    views = (opened, 1, "front"), (narrow, 1, "front"), (opened, 0, "side")
    return np.hstack([_panel(gripper, *view, scale, front) for view in views])


def _panel(
    gripper: Gripper, posture: Posture, axis: int, title: str, scale: float, front: float
) -> Array:
    """Return one view, with `axis` to the right and `front` meters ahead of the TCP at its foot."""

    def pixels(points: Array) -> Array:
        places = (points[..., [axis, 2]] - (0, front)) * scale
        return np.rint(places + (PANEL_PX / 2, PANEL_PX - MARGIN_PX)).astype(np.int32)

    image = np.full((PANEL_PX, PANEL_PX, 3), 255, np.uint8)
    for triangle in pixels(np.vstack(list(posture.links.values()))):
        cv2.fillConvexPoly(image, triangle, HAND_RGB)
    model = np.zeros(image.shape[:2], np.uint8)
    for low, high in pixels(hand_boxes(np.array([posture.opening]), gripper)[0]).tolist():
        cv2.rectangle(model, low, high, (1,), cv2.FILLED)
    image[model > 0] = 0.75 * image[model > 0] + 0.25 * np.array(MODEL_RGB)
    outlines, _ = cv2.findContours(model, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(image, outlines, -1, MODEL_RGB)
    cv2.drawMarker(image, pixels(np.zeros(3)).tolist(), TCP_RGB, markerSize=12, thickness=2)
    caption = f"From the {title}, {posture.opening * 1000:.0f} mm open"
    font = cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(image, caption, (MARGIN_PX, PANEL_PX - 10), font, 0.55, (0, 0, 0), 1, cv2.LINE_AA)
    return image
