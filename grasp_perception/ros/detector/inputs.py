"""The camera's topics, reduced to the newest complete frame."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import NamedTuple

from builtin_interfaces.msg import Time
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from ...data.messages import Message, stamp_seconds
from ...data.messages.presets import TRANSPORT_SUFFIXES, CameraSettings
from ...data.messages.synchronizer import STREAMS, AnyCapture, CameraSynchronizer, ImagePair, Stream
from ..common.runtime import create_steady_timer
from .detection import Timestamp
from .diagnostics import diagnose_silent_topic
from .settings import StartupSettings
from .subscription import AdaptiveSubscription

MAX_FRAME_PERIOD_S = 0.11  # a slower source may send no next frame, so it is not waited for
STALE_FRACTION = 0.4  # of the frame period; an older frame is worth replacing with the next
OVERDUE_FRACTION = 1.3  # of the frame period; after this, the next frame is no longer expected

PUBLISHER_POLL_PERIOD_S = 0.2
CAMERA_INFO_WAIT_S = 0.1  # how long a frame waits for its own CameraInfo
MAX_CLOCK_OFFSET_S = 3.0  # a camera whose stamps are never this close to now has another clock
DEPTH_ALONE_NOTE = " The node uses depth alone. If that is meant, set color_topic to none."


class FramePeriodEstimator:
    """An estimate of the camera's frame period, which tells when to wait for the next frame.

    A node that is a little slower than its camera would otherwise start each frame later than the
    last, until its results are a whole frame older than they need to be.
    """

    def __init__(self) -> None:
        self._last_arrival = -math.inf
        self._intervals = deque([math.inf] * 9, maxlen=9)

    def add_arrival(self, now: float) -> None:
        """Record that a frame arrived at `now`, in seconds."""
        self._intervals.append(now - self._last_arrival)
        self._last_arrival = now

    def time_to_wait(self, now: float) -> float:
        """Return the seconds to wait for the next frame before using the last one."""
        period, age = median(self._intervals), now - self._last_arrival
        worth_waiting = period < MAX_FRAME_PERIOD_S and age > STALE_FRACTION * period
        return max(OVERDUE_FRACTION * period - age, 0) if worth_waiting else 0


class ReceivedFrame(NamedTuple):
    """One frame's messages, not yet decoded, with their times."""

    capture: AnyCapture
    stamp: Time  # for the outputs
    capture_time: Timestamp  # the frame was captured no earlier than this
    arrival: float  # seconds on the monotonic clock
    segmentation: Message | None = None  # from the user's segmenter


class _StampedPair(NamedTuple):
    pair: ImagePair
    stamp: Time
    capture_time: Timestamp


class CameraInputs:
    """The camera's subscriptions, which keep only the newest synchronized frame.

    The executor's thread adds messages, and the worker's thread calls `wait_for_frame`.
    One timer adapts all `subscriptions` to their publishers, and the node may add its others.
    """

    def __init__(self, node: Node, camera: CameraSettings, startup: StartupSettings) -> None:
        self._node, self._silence_timeout = node, startup.silence_timeout
        self._changed = threading.Condition()
        self._newest: _StampedPair | None = None
        self._fresh = self._closed = self._late = False
        self._info_per_image = True  # whether this camera sends a CameraInfo with each image
        self._lags: deque[float] = deque(maxlen=30)
        self._frame_period = FramePeriodEstimator()
        self._start_time = self._last_pair_time = self._resume_time = time.monotonic()
        self._last_image_time = {s: -math.inf for s in STREAMS if s in camera.topic_settings}

        names = camera.topic_settings

        def subscribe(stream: str) -> AdaptiveSubscription:
            image = stream in STREAMS
            callback: Callable[..., None] = self._on_image if image else self._on_info
            return AdaptiveSubscription(
                node,
                PointCloud2 if camera.cloud_topic else Image if image else CameraInfo,
                getattr(camera, names[stream]),
                partial(callback, stream),
                latched=not image,
                transports=() if camera.cloud_topic else TRANSPORT_SUFFIXES.get(stream, ()),
                reliability=startup.reliability,
            )

        self._streams = {stream: subscribe(stream) for stream in names}
        self.subscriptions = list(self._streams.values())
        resolved = {names[stream]: each.topic for stream, each in self._streams.items()}
        self._synchronizer = CameraSynchronizer(camera.model_copy(update=resolved))
        create_steady_timer(node, PUBLISHER_POLL_PERIOD_S, self._poll_publishers)

    def wait_for_frame(self, wanted: Callable[[Timestamp], bool]) -> ReceivedFrame | None:
        """Wait for a new frame whose capture time `wanted` accepts. Return None after `close`."""

        def ready() -> bool:
            newest = self._complete()
            return bool(self._fresh and newest and wanted(newest.capture_time))

        def has_own_info() -> bool:
            return bool(self._newest and self._synchronizer.has_camera_infos(self._newest.pair))

        with self._changed:
            self._changed.wait_for(lambda: self._closed or ready())
            stale, wait_s = self._newest, self._frame_period.time_to_wait(time.monotonic())
            # After one slow frame the node may catch up, so only a second late start waits.
            self._changed.wait_for(lambda: self._newest is not stale, wait_s * self._late)
            self._late = wait_s > 0 and not self._late
            if self._closed:
                return None
            self._info_per_image = self._changed.wait_for(
                has_own_info, CAMERA_INFO_WAIT_S * self._info_per_image
            )
            self._fresh = False
            return self.newest()

    def newest(self) -> ReceivedFrame | None:
        """Return the newest complete frame, even if it was processed already, or None."""
        with self._changed:
            if not (newest := self._complete()):
                return None
            pair, stamp, capture_time = newest
            capture = self._synchronizer.capture(pair)
            return ReceivedFrame(capture, stamp, capture_time, pair.arrival)

    def offer_again(self, max_age: float) -> None:
        """Let `wait_for_frame` return the newest frame again, if it is under `max_age` s old."""
        with self._changed:
            if self._newest and time.monotonic() - self._newest.pair.arrival < max_age:
                self._fresh = True
                self._changed.notify()

    def close(self) -> None:
        """Make `wait_for_frame` return None."""
        with self._changed:
            self._closed = True
            self._changed.notify()

    def diagnose(self) -> str | None:
        """Return why no frame has come for `silence_timeout` seconds, or None if frames come."""
        cutoff = time.monotonic() - self._silence_timeout
        if self._start_time > cutoff:
            return None
        if silent := [stream for stream, last in self._last_image_time.items() if last < cutoff]:
            problem = self._diagnose_missing_images(silent)
            return problem + DEPTH_ALONE_NOTE * (silent == ["color"] and self._synchronizer.alone)
        if self._resume_time > cutoff:  # a stream that resumes gets time to pair
            return None
        alone = self._synchronizer.alone
        if not self._synchronizer.is_calibrated(alone):
            stream = "depth_info" if alone else "info"
            topic = self._streams[stream].topic
            return f"no calibration on {topic}: {self._diagnose_stream(stream)}"
        return self._synchronizer.pairer.diagnose() if self._last_pair_time < cutoff else None

    def _complete(self) -> _StampedPair | None:
        """Return the newest pair, or None if there is none or it has no calibration yet."""
        newest = self._newest
        calibrated = newest and self._synchronizer.is_calibrated(newest.pair.color is None)
        return newest if calibrated else None

    def _lacks_color(self, now: float) -> bool:
        """Return whether the color topic has never had a publisher, after time for discovery."""
        color = self._streams["color"]
        unheard = color.last_message_time is None and color.last_publisher_time == -math.inf
        waited = now - self._start_time > self._silence_timeout
        return unheard and waited and not (color.find_publishers() or color.wrong_type())

    def _diagnose_missing_images(self, silent: Sequence[str]) -> str:
        """Return why one silent stream has no images, naming each topic with the same cause.

        A wrong message type is reported before any other cause.
        """
        states = {
            stream: (each.wrong_type(), bool(each.publisher_qos), each.last_message_time is None)
            for stream, each in self._streams.items()
        }
        first = min(silent, key=lambda stream: states[stream][0] is None)
        topics = (self._streams[s].topic for s in silent if states[s] == states[first])
        what = "clouds" if self._synchronizer.settings.cloud_topic else "images"
        return f"no {what} on {' or '.join(topics)}: {self._diagnose_stream(first)}"

    def _diagnose_stream(self, stream: str) -> str:
        parameter = self._synchronizer.settings.topic_settings[stream]
        return diagnose_silent_topic(self._node, self._streams[stream], parameter)

    def _poll_publishers(self) -> None:
        """Adapt every subscription to its current publishers."""
        for subscription in self.subscriptions:
            subscription.adapt()
        with self._changed:
            depth_info = self._streams.get("depth_info")
            self._synchronizer.has_depth_info_topic = bool(depth_info and depth_info.publisher_qos)
            self._changed.notify()  # a mask or a parameter may have made the frame wanted

    def _on_image(self, stream: Stream, message: Message) -> None:
        now = time.monotonic()
        if self._last_image_time[stream] < now - self._silence_timeout:
            self._resume_time = now
        self._last_image_time[stream] = now
        if "color" in self._streams:
            self._synchronizer.alone = self._lacks_color(now)
        if not (pair := self._synchronizer.add_image(stream, message, now)):
            return
        clock = self._node.get_clock().now()
        stamp = pair.depth.header.stamp if stamp_seconds(pair.depth) else clock.to_msg()
        arrival = clock.nanoseconds * 1e-9
        capture_time = Timestamp(
            pair.first_arrival, self._estimate_capture_time(pair, arrival), arrival
        )
        with self._changed:
            self._newest = _StampedPair(pair, stamp, capture_time)
            self._fresh, self._last_pair_time = True, now
            self._frame_period.add_arrival(now)
            self._changed.notify()

    def _estimate_capture_time(self, pair: ImagePair, now: float) -> float | None:
        """Return the pair's capture time in seconds on the node's clock, or None if unknown."""
        stamps = [s for s in map(stamp_seconds, filter(None, (pair.color, pair.depth))) if s]
        if self._synchronizer.settings.pair_by == "arrival":  # one of them may be on any clock
            stamps = sorted(stamps, key=lambda stamp: abs(now - stamp))[:1]
        if not (stamps and now):
            return None
        self._lags.append(abs(now - min(stamps)))
        return min(stamps) if min(self._lags) < MAX_CLOCK_OFFSET_S else None

    def _on_info(self, stream: str, message: CameraInfo) -> None:
        with self._changed:
            self._synchronizer.camera_infos[stream].append(message)
            self._changed.notify()
