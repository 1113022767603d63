"""Compiled kernels: functions on arrays whose loops would be too slow in Python."""

import logging
import zlib
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.core.dispatcher import Dispatcher
from numba.extending import register_jitable

from .arrays import Array

log = logging.getLogger(__name__)

Result = TypeVar("Result")

BYTE_ZERO, BYTE_SCALE = 128, 127

# All of `fastmath`, but for the flags that assume that there is no NaN or infinity.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_CONSTANTS = int, float, np.ndarray


def kernel(function: Callable[..., Result], **options: Any) -> Callable[..., Result]:
    """Return the function as Numba compiles it at its first call. The result is kept on disk."""
    # Numba's cache notices only changes to the kernel's own file, so the name stands for the rest.
    function.__qualname__ += f"_{_digest(function.__globals__.values()):08x}"
    options |= {"fastmath": _FAST_MATH, "error_model": "numpy", "nogil": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder can be written, as in some containers
        return numba.njit(**options)(function)


def inlined(function: Callable[..., Result]) -> Callable[..., Result]:
    """Return a kernel for the loops of other kernels. It cannot allocate or return an array.

    It counts no references to its arrays, which would take longer than its work.
    """
    return kernel(function, forceinline=True, _nrt=False, no_cfunc_wrapper=True)


def also_in_kernels(function: Callable[..., Result]) -> Callable[..., Result]:
    """Return the function unchanged. The kernels of its own module may then call it too."""
    register_jitable(function)
    return function


def _digest(values: Collection[object]) -> int:
    """Return a checksum of the constants and the kernels among a module's values."""
    parts = [np.asarray(each).tobytes() for each in values if isinstance(each, _CONSTANTS)]
    for function in (each.py_func for each in values if isinstance(each, Dispatcher)):
        parts += [function.__qualname__.encode(), Path(function.__code__.co_filename).read_bytes()]
    return zlib.crc32(b"".join(parts))


@inlined
def squashed(value: np.float32, scale: float) -> np.float32:
    """Return a value from -1 to 1, which is half of that at plus or minus `scale`."""
    return value / (abs(value) + np.float32(scale))


@inlined
def to_byte(value: np.float32) -> np.uint8:
    """Return a value from -1 to 1 as the input of a quantized network."""
    return np.uint8(np.int32(value * np.float32(BYTE_SCALE) + np.float32(BYTE_ZERO + 0.5)))


def as_float32(array: Array) -> Array:
    """Return the array as contiguous float32. A kernel is compiled anew for every other layout."""
    return np.ascontiguousarray(array, np.float32)


def announce_compiling() -> AbstractContextManager[None]:
    """Return a context that warns once if a kernel is not on disk, and must be compiled."""
    return event.install_listener("numba:compile", _Notice())


class _Notice(event.Listener):
    _given = False

    def on_start(self, _: event.Event) -> None:
        if not self._given:
            log.warning(
                "compiling kernels, which takes up to a minute. Later starts are fast, "
                "if the install, your home or NUMBA_CACHE_DIR can be written."
            )
        self._given = True

    def on_end(self, _: event.Event) -> None:
        pass
