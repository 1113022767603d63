"""Pairs color images with depth images by their stamps."""

from collections import deque
from itertools import pairwise
from typing import Generic, Literal, TypeVar

T = TypeVar("T")
Stream = Literal["color", "depth"]
BACKLOG = 15  # images that one stream may run ahead of the other


class Pairing(Generic[T]):
    """Stamps are seconds. A stamp of zero says nothing, so that image pairs by arrival."""

    def __init__(self, max_gap: float) -> None:
        self._max_gap = max_gap
        self._waiting: dict[Stream, deque[tuple[float, T]]] = {
            "color": deque(maxlen=BACKLOG),
            "depth": deque(maxlen=BACKLOG),
        }
        self._stamps: dict[Stream, deque[float]] = {name: deque(maxlen=6) for name in self._waiting}

    def add(self, stream: Stream, stamp: float, image: T) -> tuple[T, T] | None:
        """The pair (color, depth) that this image completes. Older images are then dropped."""
        self._stamps[stream].append(stamp)
        own, others = (
            self._waiting[stream],
            self._waiting["depth" if stream == "color" else "color"],
        )
        gaps = [abs(stamp - other) if stamp and other else 0 for other, _ in others]
        if not gaps or min(gaps) > self._tolerance():
            own.append((stamp, image))
            return None
        newest_of_the_nearest = len(gaps) - gaps[::-1].index(min(gaps))
        *_, (_, partner) = [others.popleft() for _ in range(newest_of_the_nearest)]
        own.clear()
        return (image, partner) if stream == "color" else (partner, image)

    def _tolerance(self) -> float:
        """Well under a frame period, or one lost image would put every later pair out of step."""
        periods = [b - a for stamps in self._stamps.values() for a, b in pairwise(stamps) if b > a]
        return min([self._max_gap, *(0.6 * period for period in periods)])
