"""Results that outlive an interrupted study."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ..errors import GraspError, blaming
from ..training.provenance import fingerprint

T = TypeVar("T")


def remembered(folder: Path, question: object, answer: Callable[[], T]) -> T:
    """The stored answer to a question, or else a new one. Both must suit JSON."""
    path = folder / f"result-{fingerprint(question)}.json"
    if not path.exists():
        text, partial = json.dumps(answer()), path.with_suffix(".partial")
        with blaming(path):
            folder.mkdir(parents=True, exist_ok=True)
            partial.write_text(text)
            partial.replace(path)
    with blaming(path):
        try:
            stored: T = json.loads(path.read_bytes())
        except ValueError as error:
            raise GraspError("this result is damaged. Delete it to compute it again.") from error
    return stored
