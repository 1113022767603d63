"""Samples on disk: one file of named arrays for each seed, so that a run can be resumed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np

from ..utils.arrays import Array
from ..utils.files import check_writable, write_atomically
from ..utils.processes import parallel_map

ArrayMaker = Callable[[int], Mapping[str, Array]]  # from a seed to named arrays


def numbered_file(folder: Path, seed: int) -> Path:
    """Return the path of the file that holds a scene, or the samples of it."""
    return folder / f"{seed:06}.npz"


def store_by_seed(
    make: ArrayMaker, folder: Path, seeds: Sequence[int], workers: int | None, title: str
) -> list[Path]:
    """Return an .npz file of `make(seed)` for each seed. Only the missing files are made."""
    check_writable(numbered_file(folder, 0))
    missing = [seed for seed in seeds if not numbered_file(folder, seed).exists()]
    list(parallel_map(partial(_store, make, folder), missing, workers, title))
    return [numbered_file(folder, seed) for seed in seeds]


def _store(make: ArrayMaker, folder: Path, seed: int) -> None:
    np.savez(content := BytesIO(), allow_pickle=False, **make(seed))
    write_atomically(numbered_file(folder, seed), content.getvalue())


def read_field(files: Sequence[Path], name: str) -> Array:
    """Return one array of each .npz file, concatenated."""

    def parts() -> Iterator[Array]:
        for file in files:
            with np.load(file) as arrays:
                yield arrays[name]

    # The files are read twice, so that the samples are never in memory twice.
    ends, first = np.cumsum([len(part) for part in parts()]), next(parts())
    whole = np.empty((ends[-1], *first.shape[1:]), first.dtype)
    for end, part in zip(ends, parts(), strict=True):
        whole[end - len(part) : end] = part
    return whole
