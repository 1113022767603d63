"""Ctrl-C handling for the nodes. It must work from the start, so it imports nothing slow."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_caught = {signal.SIGINT, signal.SIGTERM}
_received: list[int] = []
_cleanups: list[Callable[[], None]] = []


def stop_requested() -> bool:
    """Return whether Ctrl-C, or a signal that counts as Ctrl-C, has arrived."""
    return bool(_received)


@contextmanager
def exit_on_interrupt(*others: signal.Signals) -> Iterator[None]:
    """Install the signal handlers, and exit at once with status 0 on Ctrl-C inside the block.

    Use it around a program's imports. After the block, Ctrl-C only sets `stop_requested`. SIGTERM
    and `others` count as Ctrl-C.
    """
    _caught.update(others)
    for number in _caught:
        signal.signal(number, _on_signal)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _caught)  # see `block_interrupts`
    with interruptible():
        yield


@contextmanager
def interruptible(cleanup: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Call `cleanup` and exit with status 0 on Ctrl-C inside the block.

    Use it around a slow step of the startup, before there are other threads.
    """
    _cleanups.append(cleanup)
    try:
        _exit_if_interrupted()
        yield
    finally:
        _cleanups.remove(cleanup)


@contextmanager
def block_interrupts() -> Iterator[None]:
    """Hold back SIGINT inside the block.

    A node launched in the block inherits this, and gets no Ctrl-C before its `exit_on_interrupt`.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def ignore_signals() -> None:
    """Ignore further Ctrl-Cs. ros2 launch sends a second one, which must not cut shutdown short."""
    for number in _caught:
        signal.signal(number, signal.SIG_IGN)


def _on_signal(number: int, _: object) -> None:
    _received.append(number)
    _exit_if_interrupted()


def _exit_if_interrupted() -> None:
    # An exception would not do: raised inside torch's import, it may be swallowed or abort.
    if _received and _cleanups:
        _cleanups.pop()()
        os._exit(0)
