"""Files that are either old or new, never half written."""

import os
from pathlib import Path

from .errors import blaming


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old one whole."""
    partial = path.with_name(f".{path.name}.partial")
    with blaming(path):
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
