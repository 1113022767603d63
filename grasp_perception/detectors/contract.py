"""What every detector is."""

from typing import NamedTuple, Protocol

from ..geometry.view import View
from ..rectangle import Rectangle


class Candidate(NamedTuple):
    score: float  # 0 to 1
    rectangle: Rectangle


class Detector(Protocol):
    @property
    def pixel_size(self) -> float:
        """The scale of the views that it reads, in metres a pixel."""

    @property
    def device(self) -> str:
        """Where it computes, such as `cpu` or `cuda`."""

    def detect(self, view: View) -> list[Candidate]:
        """Rectangles in the view's pixels, best first."""
