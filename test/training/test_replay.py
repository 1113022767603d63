"""The replay buffer, on a source that counts."""

from itertools import count, islice

import numpy as np
import pytest
import torch

from grasp_perception.training import replay


def numbers(random):
    for first in count(0, 10):
        own = np.arange(first, first + 10)
        yield own, -own


def drawn(device):
    run = replay.Replay(numbers, 0, 1000, 4, 20, torch.device(device), workers=1)
    torch.manual_seed(0)
    return np.array([[each.cpu().numpy() for each in b] for b in islice(run.batches(), run.steps)])


def test_a_run_makes_its_total_and_draws_each_sample_as_often_as_asked(device):
    own, negative = drawn(device).swapaxes(0, 1)
    assert own.size == 4000 and np.array_equal(own, -negative)
    assert own.max() == pytest.approx(1000, abs=50) and own.max() < 1000


def test_a_full_buffer_keeps_the_latest(monkeypatch):
    monkeypatch.setitem(replay.MEMORY_SHARE, "cpu", 0)
    own = drawn("cpu")[:, 0]
    assert (own // 10 == np.arange(len(own))[:, None] // 2).all()
