"""What the parts of a run share: its size, the code to measure, and the saved measurements."""

import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from grasp_perception import GraspError
from grasp_perception.utils.files import write_atomically

ROOT = Path(__file__).resolve().parents[1]

Size = Literal["full", "quick", "tiny"]


class UnavailableError(Exception):
    """A part cannot be measured on this machine. The message says what is missing."""


class Store:
    """Measurements in a folder of JSON files, which is named after the code that made them."""

    def __init__(self, output: Path, sources: Sequence[Path]) -> None:
        self._sources, digest = sources, hashlib.sha256()
        self._state = self._stat()
        for path in self._files():
            digest.update(path.name.encode() + path.read_bytes())
        self.folder = output / digest.hexdigest()[:12]
        self.folder.mkdir(parents=True, exist_ok=True)

    def load(self, name: str) -> Any:
        """Return a saved measurement, or None."""
        path = self.folder / f"{name}.json"
        return json.loads(path.read_text()) if path.exists() else None

    def save(self, name: str, measurement: Any) -> None:
        """Save a measurement, unless the code has changed under it."""
        self.check()
        write_atomically(self.folder / f"{name}.json", json.dumps(measurement).encode())

    def once(self, name: str, measure: Callable[[], Any]) -> Any:
        """Return a saved measurement, which is first made if it is missing."""
        if self.load(name) is None:
            self.save(name, measure())
        return self.load(name)

    def check(self, discard: Path | None = None) -> None:
        """If the code is no longer what it was, delete `discard` and raise `GraspError`."""
        if self._stat() != self._state:
            if discard:
                discard.unlink(missing_ok=True)
            raise GraspError("the code changed while it was measured. Run the command again.")

    def _stat(self) -> list[tuple[Path, int]]:
        return [(path, path.stat().st_mtime_ns) for path in self._files()]

    def _files(self) -> Iterator[Path]:
        for source in self._sources:
            paths = sorted([source, *source.rglob("*")])
            yield from (p for p in paths if p.is_file() and "__pycache__" not in p.parts)


@dataclass(frozen=True)
class Run:
    """One run of the command."""

    size: Size
    output: Path
    data: Path
    release: str  # its commit
    workers: int | None

    def count(self, full: int, quick: int, tiny: int) -> int:
        """Return the one of three counts that is meant for this run's size."""
        return {"full": full, "quick": quick, "tiny": tiny}[self.size]

    def store(self, *modules: str) -> Store:
        """Return the store for the product's present code, and for these modules of this folder."""
        product = [ROOT / name for name in ("grasp_perception", "config", "launch")]
        return Store(self.output, product + [ROOT / "results" / f"{name}.py" for name in modules])

    def folder(self, name: str) -> Path:
        """Return a folder of the public frames."""
        if not (self.data / name).is_dir():
            raise UnavailableError(f"the public frames `{name}` are not in `../shared/data`")
        return self.data / name

    def trees(self) -> dict[str, Path]:
        """Return the root of the code `now`, and of the `release`, which is unpacked once."""
        tree = self.output / f"release-{self.release}"
        if not tree.exists():
            archive = git("archive", self.release, "grasp_perception", "config")
            with tempfile.TemporaryDirectory(dir=self.output) as partial:
                subprocess.run(["tar", "-x", "-C", partial], input=archive, check=True)
                Path(partial).rename(tree)
        return {"now": ROOT, "release": tree}


def git(*arguments: str) -> bytes:
    """Return the output of a git command in this repository."""
    ended = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)
    if ended.returncode:
        raise GraspError(f"git: {ended.stderr.decode().strip()}. Use a clone with all its history.")
    return ended.stdout


def commit() -> str:
    """Return the commit that is checked out."""
    return git("rev-parse", "--short", "HEAD").decode().strip()


def provenance() -> str:
    """Return which code is measured, and on which processor."""
    info = dict(re.findall(r"(.+?)\s*: (.+)", Path("/proc/cpuinfo").read_text()))
    family = f" (family {info['cpu family']})" if "cpu family" in info else ""
    changed = git("status", "--porcelain", "grasp_perception", "config", "launch")
    return (
        f"{commit()}{' with changes' if changed else ''}, on {len(os.sched_getaffinity(0))} cores "
        f"of {info.get('model name', os.uname().machine)}{family}"
    )
