"""What runs a network. Only the runners import torch or an inference runtime."""

from typing import Protocol

from ...arrays import Array


class Runner(Protocol):
    @property
    def device(self) -> str: ...

    def __call__(self, images: Array) -> Array:
        """The maps of a batch (N, h, w, channels)."""
