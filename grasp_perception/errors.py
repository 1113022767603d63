"""`GraspError`, which all bad input raises, and the helpers that turn it into a clear message.

Programs import this module first, so it loads no third-party library.
"""

import errno
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

_DISK_FULL_REMEDY = "Free some space on that disk, or write to another."
_REMEDIES = {
    errno.ENOSPC: _DISK_FULL_REMEDY,
    errno.EDQUOT: _DISK_FULL_REMEDY,
    errno.EFBIG: "Raise the limit on a file's size, or write to another disk.",
    errno.EROFS: "Write to another disk.",
    errno.EIO: "Check the disk.",
    errno.EACCES: "Check the path and its permissions.",
    errno.EPERM: "Check the path and its permissions.",
}


class GraspError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


@contextmanager
def error_context(source: object) -> Iterator[None]:
    """Raise the block's input, file and validation errors as a `GraspError` that names `source`."""
    from pydantic import ValidationError

    try:
        yield
    except ValidationError as error:
        problems = "; ".join(map(_describe_validation_error, error.errors()))
        raise GraspError(f"{source}: {problems}") from error
    except OSError as error:
        raise GraspError(f"{source}: {_describe_os_error(error)}") from error
    except GraspError as error:
        raise GraspError(f"{source}: {error}") from error


def run_with_exit_status(program: Callable[[], int | None]) -> int:
    """Run `program` and return its exit status: 2 for bad input, and 130 for Ctrl-C.

    Both print one line on standard error in place of a traceback.
    """
    try:
        return program() or 0
    except GraspError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        if not error.filename and error.errno not in _REMEDIES:
            raise  # no file is at fault
        source = f"{error.filename}: " if error.filename else ""
        print(f"error: {source}{_describe_os_error(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130


def _describe_os_error(error: OSError) -> str:
    """Return the cause of a file error, followed by its remedy."""
    return f"{error.strerror or error}. {_REMEDIES.get(error.errno or 0, 'Check the path.')}"


def _describe_validation_error(problem: Mapping[str, Any]) -> str:
    """Return one of pydantic's errors as text: the key, the problem and the value given."""
    key, value = ".".join(map(str, problem["loc"])), problem["input"]
    given = f" (given: {value!r})" if isinstance(value, str | int | float) else ""
    return f"{key}: {problem['msg']}{given}".removeprefix(": ")
