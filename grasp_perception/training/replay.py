"""A replay buffer: workers simulate new samples all the time, and each is learned from often."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from ..utils.arrays import Array
from ..utils.processes import count_workers, one_thread_each

Source = Callable[[Generator], Iterator[Sequence[Array]]]  # endless; fields share their first axis
MEMORY_SHARE = {"cuda": 0.7, "cpu": 0.25}  # of the device's, for the buffer


@dataclass(frozen=True)
class Replay:
    """Draws batches among the latest samples of a source, so many as fit on the device."""

    source: Source
    seed: int  # runs with different seeds learn from different scenes
    total: int  # new samples in the whole run
    reuse: float  # how often each is drawn, on average
    batch_size: int
    device: torch.device
    workers: int | None  # processes; by default one for each core

    @property
    def steps(self) -> int:
        """The number of batches in the whole run."""
        return max(1, round(self.total * self.reuse / self.batch_size))

    def batches(self, first: int = 0) -> Iterator[list[Tensor]]:
        """Yield the fields of each batch, from step `first` on, for which new samples are made."""
        chunks, buffers, added, drawn = self._chunks(first), list[Tensor](), 0, 0
        while True:
            while added * self.reuse <= drawn:
                chunk = [each.to(self.device, non_blocking=True) for each in next(chunks)]
                if not len(chunk[0]):
                    continue
                buffers = buffers or self._buffers(chunk)
                rows = torch.arange(added, added + len(chunk[0]), device=self.device)
                for buffer, field in zip(buffers, chunk, strict=True):
                    buffer[rows % len(buffer)] = field
                added += len(rows)
            rows = torch.randint(min(added, len(buffers[0])), [self.batch_size], device=self.device)
            drawn += self.batch_size
            yield [buffer[rows] for buffer in buffers]

    def _chunks(self, first: int) -> Iterator[list[Tensor]]:
        workers = count_workers(self.workers)
        options = {"multiprocessing_context": "spawn", "prefetch_factor": 8}
        loader = DataLoader(
            _Stream(self.source, (self.seed, first)),
            batch_size=None,
            pin_memory=self.device.type == "cuda",
            **({"num_workers": workers, **options} if workers > 1 else {}),  # type: ignore[arg-type]
        )
        with one_thread_each():
            return iter(loader)

    def _buffers(self, chunk: list[Tensor]) -> list[Tensor]:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if self.device.type == "cuda":
            memory = torch.cuda.mem_get_info(self.device)[0]
        fitting = MEMORY_SHARE[self.device.type] * memory / sum(each[0].nbytes for each in chunk)
        size = max(len(chunk[0]), min(self.total, int(fitting)))
        return [each.new_empty(size, *each.shape[1:]) for each in chunk]


class _Stream(IterableDataset[Sequence[Array]]):
    def __init__(self, source: Source, seed: tuple[int, ...]) -> None:
        self._source, self._seed = source, seed

    def __iter__(self) -> Iterator[Sequence[Array]]:
        worker = get_worker_info()
        return self._source(np.random.default_rng([99, *self._seed, worker.id if worker else 0]))
