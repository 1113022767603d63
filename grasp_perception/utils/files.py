"""Atomic writing of files, and paths as users type them where no shell expands them."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ..errors import GraspError, error_context


def check_writable(path: Path, *suffixes: str) -> None:
    """Create the file's folder, and raise `GraspError` if the file cannot be saved there.

    Call it before a long run, so that the run does not fail at its end. If there are `suffixes`,
    the name must end in one of them.
    """
    with error_context(path):
        if suffixes and path.suffix.lower() not in suffixes:
            kind = suffixes[0][1:].upper()
            raise GraspError(f"the result is written as {kind}. End the name with {suffixes[0]}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            raise GraspError("the result cannot be saved there. Name a file in a writable folder.")


def write_to_disk(path: Path, content: bytes) -> None:
    """Write a file, and wait until the disk has it."""
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old one whole."""
    partial = path.with_name(f".{path.name}.partial")
    with error_context(path):
        try:
            write_to_disk(partial, content)
            with suppress(OSError):  # there may be no old file, or a disk without modes
                shutil.copymode(path, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def expand_home(path: Path | str) -> Path:
    """Return the path with a leading `~` or `~user` expanded, unless a file has that very name."""
    try:
        return Path(path) if os.path.exists(path) else Path(path).expanduser()
    except RuntimeError as error:
        raise GraspError(
            f"{path} starts with {Path(path).parts[0]}, which is no user's home folder. "
            "Start it with ~/ for your own, or give the full path."
        ) from error
