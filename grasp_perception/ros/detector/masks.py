"""The topics `~/mask` and `~/segmentation`, which say where grasps and objects are."""

import time
from dataclasses import dataclass, replace

import cv2
import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Image

from ...data.messages import Message
from ...data.messages.capture import TransformLookup
from ...data.messages.images import check_mask_encoding, decode_mask
from ...data.messages.presets import TRANSPORT_SUFFIXES
from ...data.messages.synchronizer import AnyCapture
from ...errors import GraspError
from ...frame import Frame
from ...pipeline import GraspPipeline
from ...scene.choice import Choice, choose
from ...session.snapshot import SceneSnapshot
from ..common.conversions import encode_image
from .inputs import CameraInputs, ReceivedFrame
from .subscription import AdaptiveSubscription

MAX_STREAM_GAP_S = 1.0  # masks that come this often follow their object as it moves
MARGIN = 0.02  # of the image's width: around a mask, since a small one only points at an object


@dataclass(eq=False)
class _Mask:
    message: Message
    arrival: float  # seconds on the monotonic clock
    streamed: bool  # whether it came soon after another
    seen: AnyCapture | None  # the frame that it was drawn on, as far as that is known
    is_region: bool | None = None  # whether no object fills it, once that has been asked


class MaskInput:
    """The subscription to `~/mask`, or to a topic like it. Only a message with no data ends it.

    A mask applies whatever its stamp, because segmenters lag behind the camera or publish only
    once. It gives no grasp while it may be on another object than it was drawn on.
    """

    def __init__(
        self, node: Node, camera: CameraInputs, lookup: TransformLookup, name: str = "mask"
    ) -> None:
        self._camera, self._lookup, self._name = camera, lookup, name
        self._newest: _Mask | None = None
        self.subscription = AdaptiveSubscription(
            node,
            Image,
            f"~/{name}",
            self._on_mask,
            latched=True,
            transports=TRANSPORT_SUFFIXES["color"],
        )
        camera.subscriptions.append(self.subscription)

    def has_mask(self, timeout: float | None) -> bool:
        """Return whether there is a mask that is at most `timeout` seconds old."""
        mask = self._newest
        return mask is not None and time.monotonic() - mask.arrival <= (timeout or np.inf)

    def apply(
        self, received: ReceivedFrame, pipeline: GraspPipeline, timeout: float | None
    ) -> tuple[ReceivedFrame, str | None]:
        """Return the frame with the newest mask, and why that cannot be trusted, if it cannot.

        In that case the frame's mask is all zeros, so that no object gets a grasp.
        """
        message, refusal = self.newest(received, pipeline, timeout)
        if message is None:
            return received, None
        check_mask_encoding(message)
        if refusal:
            nothing = np.zeros_like(decode_mask(message), np.uint8)
            message = encode_image(nothing, "mono8", message.header)
        return received._replace(capture=replace(received.capture, mask=message)), refusal

    def newest(
        self, received: ReceivedFrame, pipeline: GraspPipeline, timeout: float | None
    ) -> tuple[Message | None, str | None]:
        """Return the newest message, and why it cannot be trusted in a frame, if it cannot."""
        if (mask := self._newest) is None:
            return None, None
        message, age, name = mask.message, time.monotonic() - mask.arrival, self._name
        capture = replace(received.capture, mask=message)
        remedy = f"Publish a new {name}, or an empty message on the detector's ~/{name} to end it."
        if mask.seen is None or (age < MAX_STREAM_GAP_S and message.header.stamp == received.stamp):
            mask.seen = capture
        if timeout and age > timeout:
            return message, f"The last {name} is older than mask_timeout. {remedy}"
        if (mask.streamed and age < MAX_STREAM_GAP_S) or self._holds(mask, capture, pipeline):
            return message, None
        return message, f"What the {name} covers has changed since the {name} came. {remedy}"

    def _holds(self, mask: _Mask, capture: AnyCapture, pipeline: GraspPipeline) -> bool:
        """Return whether the mask covers what it did, or is a region that a publisher keeps up.

        Objects may come and go in such a region.
        """
        published = bool(self.subscription.publisher_qos)
        if mask.seen is capture or (published and mask.is_region):
            return True
        assert mask.seen
        now = capture.decode(self._lookup)[0]
        try:
            before = replace(mask.seen, mask=mask.message).decode(self._lookup)[0]
            if capture.frame_id == mask.seen.frame_id and _is_unchanged_in_mask(now, before):
                return True
            if published and mask.is_region is None:
                mask.is_region = not _is_on_an_object(before, pipeline)
        except GraspError:  # then nothing says what the mask was drawn on
            return False
        return published and bool(mask.is_region)

    def _on_mask(self, message: Message) -> None:
        now, last, frame = time.monotonic(), self._newest, self._camera.newest()
        streamed = last is not None and now - last.arrival < MAX_STREAM_GAP_S
        mask = _Mask(message, now, streamed, frame.capture if frame else None)
        self._newest = mask if len(message.data) else None


def _is_unchanged_in_mask(now: Frame, before: Frame) -> bool:
    """Return whether the camera, and the scene in and around the frames' mask, are as before."""
    if now.camera != before.camera:
        return False
    assert now.mask is not None and now.depth is not None and before.depth is not None
    side = 2 * round(MARGIN * now.mask.shape[1]) + 1
    inside = cv2.dilate(now.mask.view(np.uint8), np.ones((side, side), np.uint8)) > 0
    color = np.where(inside[..., None], now.color, before.color)
    patched = Frame(color, np.where(inside, now.depth, before.depth), now.camera, before.mask)
    return SceneSnapshot(patched, np.eye(4)).is_unchanged(SceneSnapshot(before, np.eye(4)))


def _is_on_an_object(frame: Frame, pipeline: GraspPipeline) -> bool:
    """Return whether the frame's mask is an outline of an object, a box around it, or a click."""
    scene = pipeline.perceive(frame)
    if scene is None:
        return False
    # With the mask, what is no loose object counts too: a basket, but also a region's walls.
    exact = Choice.of_mask(scene, frame.mask)
    return bool((exact if exact.shares.any() else choose(scene)).meant)
