"""The grasps that failed a moment ago."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Array
from .arm import Choice

NEAR, ALIKE = 0.02, math.cos(math.radians(25))


class Failures:
    """Trying to plan again harms nothing, so such a grasp only goes last. A miss is left out."""

    def __init__(self, lifetime: float, clock: Callable[[], float]) -> None:
        self._lifetime, self._clock = lifetime, clock
        self._failures: list[tuple[float, Array, bool]] = []

    def add(self, choice: Choice, tried: bool) -> None:
        self._failures.append((self._clock(), choice.tcp, tried))

    def ranked(self, choices: Sequence[Choice]) -> list[Choice]:
        now = self._clock()
        self._failures = [each for each in self._failures if now - each[0] < self._lifetime]
        kept = [choice for choice in choices if not self._count(choice.tcp, tried=True)]
        return sorted(kept, key=lambda choice: self._count(choice.tcp, tried=False))

    def _count(self, tcp: Array, tried: bool) -> int:
        """The wrist's other turn would miss as well, but may be within reach."""
        cosines = (
            pose[:3, 1] @ tcp[:3, 1]
            for _, pose, was_tried in self._failures
            if was_tried == tried and np.linalg.norm(pose[:3, 3] - tcp[:3, 3]) < NEAR
        )
        return sum(bool((abs(cosine) if tried else cosine) > ALIKE) for cosine in cosines)
