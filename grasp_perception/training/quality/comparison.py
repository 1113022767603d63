"""A model before and after it was adapted, compared on what its training did not see."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...utils.arrays import Array

MIN_GAIN = 0.01  # of the loss; a model that has hardly changed also has hardly any noise


class Comparison(NamedTuple):
    """Measures of N held-out cases. Each is (2, N), before and after. The first is a loss."""

    title: str
    measures: Mapping[str, Array]
    groups: Array  # (N,): cases of one group, such as a frame, are not independent

    @property
    def better(self) -> bool:
        """Whether the loss fell by more than one standard error, and by `MIN_GAIN`."""
        before, after = self._resampled(next(iter(self.measures.values())))
        gains = before - after
        return bool(gains.mean() > max(gains.std(), MIN_GAIN * before.mean()))

    def __str__(self) -> str:
        lines = [f"| {self.title} | Before | After | Change |", "| --- | --- | --- | --- |"]
        for name, (before, after) in self.measures.items():
            values = np.array([before, after, after - before])
            lows, highs = np.quantile(self._resampled(values), [0.025, 0.975], axis=1)
            cells = map("{:.3f} ({:.3f} to {:.3f})".format, values.mean(axis=1), lows, highs)
            lines.append(f"| {name} | {' | '.join(cells)} |")
        return "\n".join([*lines, "", "The intervals are 95%."])

    def _resampled(self, values: Array) -> Array:
        """Return the means (K, draws) of values (K, N), by the bootstrap over groups."""
        groups = np.unique(self.groups, return_inverse=True)[1]
        sums, sizes = np.array([np.bincount(groups, row) for row in values]), np.bincount(groups)
        draws = np.random.default_rng(0).integers(len(sizes), size=(2000, len(sizes)))
        return np.asarray(sums[:, draws].sum(axis=2) / sizes[draws].sum(axis=1))
