"""The one error that bad input raises."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pydantic import ValidationError
from pydantic_core import ErrorDetails


class GraspError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Name `source` in any complaint about input that the block raises."""
    try:
        yield
    except ValidationError as error:
        raise GraspError(f"{source}: {'; '.join(map(_describe, error.errors()))}") from error
    except OSError as error:
        reason = error.strerror or error
        raise GraspError(f"{source}: {reason}. Check the path and its permissions.") from error
    except GraspError as error:
        raise GraspError(f"{source}: {error}") from error


def exit_status(program: Callable[[], int | None]) -> int:
    """Run it. A user's mistake or a Ctrl-C ends in one line, not in a traceback."""
    try:
        return program() or 0
    except GraspError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130


def _describe(problem: ErrorDetails) -> str:
    key, value = ".".join(map(str, problem["loc"])), problem["input"]
    given = f" (given: {value!r})" if isinstance(value, str | int | float) else ""
    return f"{key}: {problem['msg']}{given}".removeprefix(": ")
