"""The atoms that a greedy coder has chosen so far, for a whole batch of patches at once."""

import torch
from torch import Tensor
from torch.nn import functional

RIDGE = 1e-6  # keeps the systems solvable where atoms coincide


class ActiveSet:
    """Every patch has the same number of slots. A slot that is not `live` holds no atom.

    With a mask (N, length), each patch sees the atoms only at its own measured entries.
    """

    def __init__(self, atoms: Tensor, count: int, mask: Tensor | None) -> None:
        self._atoms, self._mask = atoms, mask
        self._table = atoms @ atoms.T if mask is None else atoms
        self._gram = atoms.new_zeros(count, 0, 0)
        self.indices = atoms.new_zeros(count, 0, dtype=torch.long)
        self.live = atoms.new_zeros(count, 0, dtype=torch.bool)

    def add(self, index: Tensor, live: Tensor) -> None:
        """One more slot for each patch."""
        self.indices = torch.column_stack([self.indices, index])
        self.live = torch.column_stack([self.live, live])
        overlaps = self._finish(self._table[index]).gather(1, self.indices)
        self._gram = functional.pad(self._gram, (0, 1, 0, 1))
        self._gram[:, -1] = self._gram[:, :, -1] = overlaps

    def keep(self, rows: Tensor) -> None:
        """Forget the other patches."""
        self._gram, self.indices, self.live = self._gram[rows], self.indices[rows], self.live[rows]
        self._mask = None if self._mask is None else self._mask[rows]

    def solve(self, correlations: Tensor) -> Tensor:
        """The weights (N, slots) whose sum of atoms has these correlations with them."""
        live = self.live.to(correlations.dtype)
        system = self._gram * live[:, None] * live[:, :, None]
        system.diagonal(dim1=1, dim2=2).add_(1 - live + RIDGE)
        weights: Tensor = torch.linalg.solve_ex(system, correlations * live).result
        return weights.nan_to_num_(0, 0, 0)

    def correlations(self, weights: Tensor) -> Tensor:
        """(N, atoms): of every atom with the weighted sum of the chosen ones."""
        weights = weights.contiguous()
        return self._finish(
            functional.embedding_bag(
                self.indices, self._table, mode="sum", per_sample_weights=weights
            )
        )

    def exclude(self, merits: Tensor) -> Tensor:
        """Make the chosen atoms lose any contest among `merits` (N, atoms), in place."""
        return merits.scatter_add_(1, self.indices, torch.where(self.live, -torch.inf, 0))

    def _finish(self, rows: Tensor) -> Tensor:
        return rows if self._mask is None else (rows * self._mask) @ self._atoms.T
