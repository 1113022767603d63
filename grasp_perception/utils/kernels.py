"""Compiled kernels: functions on arrays whose loops would be too slow in Python."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

import numba
import numpy as np
from numba.core import event

from .arrays import Array

log = logging.getLogger(__name__)

Result = TypeVar("Result")

# All of `fastmath`, but for the flags that assume that there is no NaN or infinity.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(function: Callable[..., Result]) -> Callable[..., Result]:
    """Return the function as Numba compiles it at its first call. The result is kept on disk."""
    compiler = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    return compiler(function)


def as_float32(array: Array) -> Array:
    """Return the array as contiguous float32. A kernel is compiled anew for every other layout."""
    return np.require(array, np.float32, ["C", "W"])


def announce_compiling() -> AbstractContextManager[None]:
    """Return a context that warns once if a kernel is not on disk, and must be compiled."""
    return event.install_listener("numba:compile", _Notice())


class _Notice(event.Listener):
    _given = False

    def on_start(self, _: event.Event) -> None:
        if not self._given:
            log.warning("compiling kernels, which takes up to a minute. Later starts are fast.")
        self._given = True

    def on_end(self, _: event.Event) -> None:
        pass
