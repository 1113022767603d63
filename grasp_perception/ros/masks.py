"""The topic `~/mask`, whose newest message chooses where grasps are wanted."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Image

from ..data.messages import Message
from ..data.messages.capture import TransformLookup
from ..data.messages.images import decode_mask
from ..data.messages.presets import TRANSPORT_SUFFIXES
from ..data.messages.synchronizer import AnyCapture
from ..errors import GraspError
from ..frame import Frame
from ..snapshot import SceneSnapshot
from .conversions import encode_image
from .inputs import CameraInputs, ReceivedFrame, adapt_regularly
from .subscription import AdaptiveSubscription

REMEDY = "Publish a new mask, or an empty message on the detector's ~/mask to choose nothing."
MARGIN = 0.02  # of the image's width: around a mask, since a small one only points at an object


@dataclass(eq=False)
class _Mask:
    message: Message
    arrival: float  # seconds on the monotonic clock
    seen: AnyCapture | None  # the camera's newest frame at that time, or else its first


class MaskInput:
    """The subscription to `~/mask`. Only an empty message ends the choice that a mask makes.

    A mask applies whatever its stamp, because segmenters lag behind the camera or publish only
    once. `timeout` returns the seconds after which it is too old to give grasps, or None.
    """

    def __init__(
        self,
        node: Node,
        camera: CameraInputs,
        lookup: TransformLookup,
        timeout: Callable[[], float | None],
    ) -> None:
        self._camera, self._lookup, self._timeout = camera, lookup, timeout
        self._newest: _Mask | None = None
        self.subscription = AdaptiveSubscription(
            node,
            Image,
            "~/mask",
            self._on_mask,
            latched=True,
            transports=TRANSPORT_SUFFIXES["color"],
        )
        adapt_regularly(node, [self.subscription])

    def has_mask(self) -> bool:
        """Return whether there is a mask that has not timed out."""
        return (mask := self._newest) is not None and not self._is_late(mask)

    def apply(self, received: ReceivedFrame) -> tuple[ReceivedFrame, str | None]:
        """Return the frame with the newest mask, and why that cannot be trusted, if it cannot.

        In that case the frame's mask is all zeros, so that no object gets a grasp.
        """
        if (mask := self._newest) is None:
            return received, None
        message, capture = mask.message, replace(received.capture, mask=mask.message)
        mask.seen = mask.seen or received.capture
        refusal = None
        if self._is_late(mask):
            refusal = f"The last mask is older than mask_timeout. {REMEDY}"
        # While its publisher is there, a mask may stand for a region in which objects come and go.
        elif not self.subscription.publisher_qos and not self._shows_same(capture, mask.seen):
            refusal = (
                f"The mask's publisher is gone, and what the mask covers has changed. {REMEDY}"
            )
        if refusal:
            nothing = np.zeros_like(decode_mask(message), np.uint8)
            capture = replace(capture, mask=encode_image(nothing, "mono8", message.header))
        return received._replace(capture=capture), refusal

    def _is_late(self, mask: _Mask) -> bool:
        timeout = self._timeout()
        return timeout is not None and time.monotonic() - mask.arrival > timeout

    def _shows_same(self, capture: AnyCapture, earlier: AnyCapture) -> bool:
        now = capture.decode(self._lookup)[0]
        try:
            before = earlier.decode(self._lookup)[0]
        except GraspError:  # then nothing says what the mask was drawn on
            return False
        return capture.frame_id == earlier.frame_id and _is_unchanged_in_mask(now, before)

    def _on_mask(self, message: Message) -> None:
        newest = self._camera.newest()
        mask = _Mask(message, time.monotonic(), newest.capture if newest else None)
        self._newest = None if _is_empty(message) else mask


def _is_empty(message: Message) -> bool:
    """Return whether no field of an image is filled in. One that only lacks its data is broken."""
    described = (getattr(message, name, None) for name in ("height", "width", "encoding", "format"))
    return not (len(message.data) or any(described))


def _is_unchanged_in_mask(now: Frame, before: Frame) -> bool:
    """Return whether the camera, and the scene in and around the mask of `now`, are as before."""
    if now.camera != before.camera:
        return False
    assert now.mask is not None and now.depth is not None and before.depth is not None
    side = 2 * round(MARGIN * now.mask.shape[1]) + 1
    inside = cv2.dilate(now.mask.view(np.uint8), np.ones((side, side), np.uint8)) > 0
    color = np.where(inside[..., None], now.color, before.color)
    patched = Frame(color, np.where(inside, now.depth, before.depth), now.camera)
    return SceneSnapshot(patched, np.eye(4)).is_unchanged(SceneSnapshot(before, np.eye(4)))
