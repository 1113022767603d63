"""The one error that bad input raises."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError


class GraspError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Name `source` in any complaint about input that the block raises."""
    try:
        yield
    except ValidationError as error:
        problems = "; ".join(
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
            for problem in error.errors()
        )
        raise GraspError(f"{source}: {problems}") from error
    except OSError as error:
        reason = error.strerror or error
        raise GraspError(f"{source}: {reason}. Check the path and its permissions.") from error
    except GraspError as error:
        raise GraspError(f"{source}: {error}") from error
