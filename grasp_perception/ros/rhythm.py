"""When the camera's next frame is worth waiting for.

A node that is a little slower than its camera would otherwise start each frame later than the last,
until its answers are a whole frame older than they need be.
"""

import math
from collections import deque
from statistics import median

SLOWEST = 0.11  # seconds between frames; a slower source may have no next one
STALE, OVERDUE = 0.4, 1.3  # shares of that time


class Rhythm:
    def __init__(self) -> None:
        self._last = -math.inf
        self._gaps = deque([math.inf] * 9, maxlen=9)

    def beat(self, now: float) -> None:
        self._gaps.append(now - self._last)
        self._last = now

    def wait(self, now: float) -> float:
        """Seconds to wait for the next frame, before settling for the last."""
        period, age = median(self._gaps), now - self._last
        return max(OVERDUE * period - age, 0) if period < SLOWEST and age > STALE * period else 0
