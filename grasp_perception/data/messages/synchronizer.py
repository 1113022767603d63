"""Pairing a camera's color, depth and calibration messages, as they come from DDS or a bag."""

from collections import deque
from collections.abc import Iterable
from itertools import pairwise, product
from typing import Generic, Literal, NamedTuple, TypeVar

from . import Message, stamp_seconds
from .capture import Capture, DepthCapture
from .clouds import CloudCapture
from .presets import CameraSettings

T = TypeVar("T")
AnyCapture = Capture | DepthCapture | CloudCapture
Stream = Literal["color", "depth"]
STREAMS: tuple[Stream, Stream] = "color", "depth"
KEPT_INFOS = 30  # when a camera changes its mode, each image needs the calibration sent with it
MAX_BACKLOG = 15  # images that one stream may run ahead of the other
# Without stamps, images that arrive this close always pair, and this far apart never do.
MIN_ARRIVAL_LIMIT_S, MAX_ARRIVAL_LIMIT_S = 0.1, 1.0


class _Times(NamedTuple):
    """An image's header stamp and its time of arrival, in seconds."""

    stamp: float
    arrival: float


class ImagePairer(Generic[T]):
    """Pairs color images with depth images whose stamps are at most `max_gap` apart.

    Times are in seconds. An image with a stamp of zero is paired by its time of arrival.
    """

    def __init__(self, max_gap: float) -> None:
        self.max_gap = max_gap
        self._waiting: dict[Stream, deque[tuple[_Times, T]]] = {
            stream: deque(maxlen=MAX_BACKLOG) for stream in STREAMS
        }
        self._times: dict[Stream, deque[_Times]] = {stream: deque(maxlen=6) for stream in STREAMS}

    def add(
        self, stream: Stream, stamp: float, image: T, arrival: float = 0.0
    ) -> tuple[T, T] | None:
        """Add an image, and return the pair (color, depth) that it completes, or None.

        Images older than a completed pair are dropped.
        """
        own = self._waiting[stream]
        others = self._waiting["depth" if stream == "color" else "color"]
        if own and stamp < own[-1][0].stamp:  # a bag looped, or the camera restarted
            own.clear()
        times = _Times(stamp, arrival)
        self._times[stream].append(times)
        gaps = [self._gap(times, other) for other, _ in others]
        if not gaps or min(gaps) == float("inf"):
            own.append((times, image))
            return None
        newest_of_the_nearest = len(gaps) - gaps[::-1].index(min(gaps))
        *_, (_, partner) = [others.popleft() for _ in range(newest_of_the_nearest)]
        own.clear()
        return (image, partner) if stream == "color" else (partner, image)

    def diagnose(self) -> str:
        """Return why no pair was made, and the remedy. Both streams must have had an image."""
        color, depth = min(
            product(*(list(times)[-2:] for times in self._times.values())),
            key=lambda two: abs(two[0].arrival - two[1].arrival),
        )
        if not (color.stamp and depth.stamp):
            return (
                f"color and depth arrive {abs(color.arrival - depth.arrival):.3f} s apart, too far "
                "to pair without stamps. Raise the camera's frame rate."
            )
        return (
            "the stamps of color and depth are too far apart to pair: the gap is "
            f"{abs(color.stamp - depth.stamp):.3f} s, and max_stamp_gap is {self.max_gap:g} s. "
            "Synchronize them in the driver, raise max_stamp_gap, or set pair_by to arrival."
        )

    def _gap(self, one: _Times, other: _Times) -> float:
        """Return the seconds between two images, or infinity if they are too far apart to pair."""
        histories = self._times.values()
        if one.stamp and other.stamp:
            gap = abs(one.stamp - other.stamp)
            limit = min(_gap_limit((t.stamp for t in h), self.max_gap) for h in histories)
        else:
            gap = abs(one.arrival - other.arrival)
            limit = min(_gap_limit((t.arrival for t in h), MAX_ARRIVAL_LIMIT_S) for h in histories)
            limit = max(limit, MIN_ARRIVAL_LIMIT_S)
        return gap if gap <= limit else float("inf")


def _gap_limit(times: Iterable[float], max_gap: float) -> float:
    """Return the largest gap at which images pair: 0.6 of a frame period, up to `max_gap`.

    With a longer limit, one lost image would put every later pair out of step.
    """
    return min([max_gap, *(0.6 * (b - a) for a, b in pairwise(times) if b > a)])


class ImagePair(NamedTuple):
    """A color message and a depth message that belong together, with arrival times in seconds."""

    color: Message | None  # None for depth alone, and for a cloud
    depth: Message  # an image, or a cloud
    first_arrival: float  # when the first of them arrived
    arrival: float  # and the second


class CameraSynchronizer:
    """Collects one camera's images and calibrations, and assembles them into captures."""

    def __init__(self, settings: CameraSettings) -> None:
        self.settings = settings
        self.pairer: ImagePairer[tuple[Message, float]] = ImagePairer(settings.max_stamp_gap)
        self.camera_infos = {s: deque[Message](maxlen=KEPT_INFOS) for s in ("info", "depth_info")}
        self.has_depth_info_topic = False
        self.alone = "color" not in settings.topic_settings  # whether depth needs no partner

    def add_image(self, stream: Stream, image: Message, arrival: float) -> ImagePair | None:
        """Add an image that came at `arrival` seconds. Return the pair it completes, or None."""
        if self.alone:
            return ImagePair(None, image, arrival, arrival)
        stamp = stamp_seconds(image) if self.settings.pair_by == "stamp" else 0.0
        if not (both := self.pairer.add(stream, stamp, (image, arrival), arrival)):
            return None
        (color, one), (depth, other) = both
        return ImagePair(color, depth, min(one, other), arrival)

    def is_calibrated(self, alone: bool) -> bool:
        """Return whether a calibration has come for color with depth, or for depth `alone`."""
        infos = self.camera_infos
        return bool(self.settings.cloud_topic or infos["info"] or (alone and infos["depth_info"]))

    def has_camera_infos(self, pair: ImagePair) -> bool:
        """Return whether the calibrations with the pair's stamps have come. They may lag it."""
        needed = {"depth_info": pair.depth} if self.has_depth_info_topic else {}
        if pair.color or not needed:
            needed["info"] = pair.color or pair.depth
        return all(self._infos_with_stamp(stream, image) for stream, image in needed.items())

    def capture(self, pair: ImagePair) -> AnyCapture:
        """Return the pair with its calibrations, ready to decode."""
        if self.settings.cloud_topic:
            return CloudCapture(self.settings, pair.depth)
        info = self._info_for("info", pair.color or pair.depth)
        depth_info = self._info_for("depth_info", pair.depth)
        if pair.color is None:
            return DepthCapture(self.settings, pair.depth, info, depth_info)
        return Capture(
            self.settings, pair.color, pair.depth, info, depth_info, self.has_depth_info_topic
        )

    def _infos_with_stamp(self, stream: str, image: Message) -> list[Message]:
        return [it for it in self.camera_infos[stream] if stamp_seconds(it) == stamp_seconds(image)]

    def _info_for(self, stream: str, image: Message) -> Message | None:
        """Return the calibration with the image's stamp, or else the newest, if there is any."""
        infos = self._infos_with_stamp(stream, image) or self.camera_infos[stream]
        return infos[-1] if infos else None
