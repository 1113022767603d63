"""The three camera topics, reduced to the newest complete frame."""

import threading
import time
from functools import partial
from typing import NamedTuple

from builtin_interfaces.msg import Time
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from ..frame import Frame
from .camera_info import decode_camera
from .images import decode_color, decode_depth
from .pairing import Pairing, Stream
from .subscription import MatchingSubscription
from .topics import CAMERA_INFO, COLOR, DEPTH, OPTICAL_FRAME

SILENCE = 3.0  # seconds without a message before a topic counts as stopped
_IMAGE_TOPICS: dict[Stream, str] = {"color": COLOR, "depth": DEPTH}


class Capture(NamedTuple):
    """The messages of one frame, still undecoded: most are replaced before their turn comes."""

    color: Image
    depth: Image
    info: CameraInfo
    stamp: Time
    arrival: float  # on the monotonic clock

    def frame(self) -> Frame:
        return Frame(decode_color(self.color), decode_depth(self.depth), decode_camera(self.info))

    def header(self) -> Header:
        names = (message.header.frame_id for message in (self.color, self.info, self.depth))
        return Header(stamp=self.stamp, frame_id=next(filter(None, names), OPTICAL_FRAME))


class Inputs:
    """The executor's thread fills it, and the worker's thread calls `take`."""

    def __init__(self, node: Node, max_stamp_gap: float) -> None:
        self._clock = node.get_clock()
        self._pairing: Pairing[Image] = Pairing(max_stamp_gap)
        self._changed = threading.Condition()
        self._pair: tuple[Image, Image, Time, float] | None = None
        self._info: CameraInfo | None = None
        self._closed = False
        self._heard = dict.fromkeys(("color", "depth", "pair"), time.monotonic())
        self._started = time.monotonic()
        self._images = {
            stream: MatchingSubscription(node, Image, topic, partial(self._on_image, stream))
            for stream, topic in _IMAGE_TOPICS.items()
        }
        self._calibration = MatchingSubscription(
            node, CameraInfo, CAMERA_INFO, self._on_info, latched=True
        )

    def take(self) -> Capture | None:
        """Wait for a frame that has not been taken yet. None once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or (self._pair and self._info))
            if self._closed or not self._pair:
                return None
            (color, depth, stamp, arrival), self._pair = self._pair, None
            return Capture(color, depth, self._info, stamp, arrival)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def trouble(self) -> str | None:
        """Why no frames come, if they have not for a while."""
        long_ago = time.monotonic() - SILENCE
        silent = [s.topic for stream, s in self._images.items() if self._heard[stream] < long_ago]
        if silent:
            return (
                f"no images on {' or '.join(silent)}. "
                "Start the camera driver, or launch with its color_topic and depth_topic."
            )
        if self._info is None and self._started < long_ago:
            return (
                f"no calibration on {self._calibration.topic}. "
                "Launch with the color camera's camera_info_topic."
            )
        if self._heard["pair"] < long_ago:
            return (
                "color and depth arrive, but their stamps are too far apart to pair. "
                "Synchronize them in the driver, or raise max_stamp_gap."
            )
        return None

    def _on_image(self, stream: Stream, message: Image) -> None:
        now = time.monotonic()
        if self._heard[stream] < now - SILENCE:  # a stream that resumes gets time to pair
            self._heard["pair"] = now
        self._heard[stream] = now
        stamp = message.header.stamp
        if pair := self._pairing.add(stream, stamp.sec + stamp.nanosec * 1e-9, message):
            color, depth = pair
            stamp = (
                depth.header.stamp if depth.header.stamp != Time() else self._clock.now().to_msg()
            )
            self._heard["pair"] = now
            with self._changed:
                self._pair = color, depth, stamp, now
                self._changed.notify()

    def _on_info(self, message: CameraInfo) -> None:
        with self._changed:
            self._info = message
            self._changed.notify()
