"""Sparse coding: the methods that describe a patch as weights on a dictionary's atoms.

Patches are (N, length) and atoms are (atoms, length). A mask (N, length) is 1 where a patch was
measured. Every method codes the whole batch at once.
"""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from ..networks.inputs import Section

RIDGE = 1e-6  # keeps the systems solvable where atoms coincide

EPSILON = 1e-9
MIN_APPROACH_RATE = 1e-4  # an atom that approaches the active ones more slowly never joins

MIN_CORRELATION = 1e-3  # OMP adds no atom whose correlation with the residual is lower


class Coder(Section):
    """A coding method with its sparsity, as stored in a weights file.

    The methods are the lasso (`lars`), orthogonal matching pursuit (`omp`), the soft threshold
    (`st`) and the triangle activation of k-means (`triangle`).
    """

    method: Literal["lars", "omp", "st", "triangle"]
    sparsity: float = Field(default=0, ge=0)  # lars: penalty; omp: nonzeros; st: threshold
    masked: bool = False  # whether lars and omp ignore padding and holes

    def __call__(self, patches: Tensor, atoms: Tensor, mask: Tensor | None = None) -> Tensor:
        """Return codes (N, atoms) for patches (N, length)."""
        match self.method:
            case "lars":
                return lasso(patches, atoms, self.sparsity, mask)
            case "omp":
                return omp(patches, atoms, int(self.sparsity), mask)
            case "st":
                return functional.softshrink(patches @ atoms.T, self.sparsity)
            case "triangle":
                return triangle(patches, atoms)


def triangle(patches: Tensor, centroids: Tensor) -> Tensor:
    """Return codes (N, centroids): how much nearer each centroid is than the mean, or else 0.

    This is the triangle activation of Coates et al. (2011).
    """
    squares = centroids.square().sum(dim=1).addmm(patches, centroids.T, alpha=-2)
    distances = squares.add_(patches.norm(dim=1, keepdim=True).square()).clamp_(min=0).sqrt_()
    return distances.sub_(distances.mean(dim=1, keepdim=True)).neg_().clamp_(min=0)


class ActiveSet:
    """The atoms that a greedy coder has chosen so far, for each patch of a batch.

    Every patch has the same number of slots. `indices` (N, slots) names their atoms, and a slot
    that is not `live` holds none. With a mask (N, length), each patch is compared with the atoms
    only at its measured entries.
    """

    def __init__(self, atoms: Tensor, count: int, mask: Tensor | None) -> None:
        self._atoms, self._mask = atoms, mask
        self._table = atoms @ atoms.T if mask is None else atoms
        self._gram = atoms.new_zeros(count, 0, 0)
        self.indices = atoms.new_zeros(count, 0, dtype=torch.long)
        self.live = atoms.new_zeros(count, 0, dtype=torch.bool)

    def add(self, index: Tensor, live: Tensor) -> None:
        """Append a slot to each patch, which holds the atom `index` (N,) where `live` (N,)."""
        self.indices = torch.column_stack([self.indices, index])
        self.live = torch.column_stack([self.live, live])
        overlaps = self._to_correlations(self._table[index]).gather(1, self.indices)
        self._gram = functional.pad(self._gram, (0, 1, 0, 1))
        self._gram[:, -1] = self._gram[:, :, -1] = overlaps

    def keep(self, rows: Tensor) -> None:
        """Keep only the patches with the indices `rows`."""
        self._gram, self.indices, self.live = self._gram[rows], self.indices[rows], self.live[rows]
        self._mask = None if self._mask is None else self._mask[rows]

    def solve(self, correlations: Tensor) -> Tensor:
        """Return weights w (N, slots) with G w = `correlations`, for the active atoms' Gram G."""
        live = self.live.to(correlations.dtype)
        system = self._gram * live[:, None] * live[:, :, None]
        system.diagonal(dim1=1, dim2=2).add_(1 - live + RIDGE)
        weights: Tensor = torch.linalg.solve_ex(system, correlations * live).result
        return weights.nan_to_num_(0, 0, 0)

    def correlations(self, weights: Tensor) -> Tensor:
        """Return every atom's correlation (N, atoms) with the weighted sum of the active atoms."""
        total = functional.embedding_bag(
            self.indices, self._table, mode="sum", per_sample_weights=weights.contiguous()
        )
        return self._to_correlations(total)

    def exclude(self, scores: Tensor) -> Tensor:
        """Set the active atoms' `scores` (N, atoms) to minus infinity in place, and return them."""
        return scores.scatter_add_(1, self.indices, torch.where(self.live, -torch.inf, 0))

    def _to_correlations(self, rows: Tensor) -> Tensor:
        """Return correlations (N, atoms) for rows of `_table`, which with a mask are atoms."""
        return rows if self._mask is None else (rows * self._mask) @ self._atoms.T


def lasso(patches: Tensor, atoms: Tensor, penalty: float, mask: Tensor | None = None) -> Tensor:
    """Return codes w (N, atoms) that minimize |mask * (patch - w @ atoms)|² / 2 + penalty * |w|₁.

    This is least angle regression (Efron et al., 2004). The active atoms share one `level` of
    correlation with the residual, which is lowered until it equals the penalty. An atom enters when
    its correlation reaches the level, and leaves when its weight reaches zero. These events are
    compared by their rate, which is the inverse of the drop in level that causes them.
    """
    correlations = (patches if mask is None else patches * mask) @ atoms.T
    codes = torch.zeros_like(correlations)
    level, entering = correlations.abs().max(dim=1, keepdim=True)
    active = ActiveSet(atoms, len(patches), mask)
    rows = torch.arange(len(patches), device=patches.device)
    weights = signs = patches.new_zeros(len(patches), 0)
    joins = torch.ones_like(level, dtype=torch.bool)
    running = level[:, 0] > penalty

    for _ in range(2 * len(atoms)):  # only a cycle caused by rounding gets this far
        if not running.all():
            kept = running.nonzero()[:, 0]
            active.keep(kept)
            rows, correlations, level, entering, joins, weights, signs = (
                each[kept] for each in (rows, correlations, level, entering, joins, weights, signs)
            )
        if not len(rows):
            break
        active.add(entering[:, 0], joins[:, 0])
        signs = torch.cat([signs, correlations.gather(1, entering).sign()], dim=1)
        weights = torch.cat([weights, torch.zeros_like(level)], dim=1)
        direction = active.solve(signs)
        slopes = active.correlations(direction)

        rising = (1 - MIN_APPROACH_RATE - slopes).div_((level - correlations).clamp_(min=EPSILON))
        falling = (1 - MIN_APPROACH_RATE + slopes).div_((level + correlations).clamp_(min=EPSILON))
        join_rate, entering = active.exclude(torch.maximum(rising, falling)).max(1, keepdim=True)
        shrinking = -direction * signs / (weights * signs).clamp(min=EPSILON)
        leave_rate, leaving = shrinking.max(dim=1, keepdim=True)
        event = 1 / torch.maximum(join_rate, leave_rate).clamp(min=EPSILON)
        unfinished = event < level - penalty
        drop = torch.minimum(event, level - penalty)

        joins = join_rate > leave_rate
        active.live.scatter_(1, leaving, active.live.gather(1, leaving) & (joins | ~unfinished))
        weights = (weights + drop * direction) * active.live
        correlations.addcmul_(drop, slopes, value=-1)
        level, running = level - drop, unfinished[:, 0]
        done = ~running
        codes.index_put_((rows[done, None], active.indices[done]), weights[done], accumulate=True)
    return codes


def omp(patches: Tensor, atoms: Tensor, nonzeros: int, mask: Tensor | None = None) -> Tensor:
    """Return codes (N, atoms) with at most `nonzeros` entries, by orthogonal matching pursuit.

    The atoms must have unit length. The method is that of Pati et al. (1993).
    """
    initial = (patches if mask is None else patches * mask) @ atoms.T
    # Masking shortens the atoms unequally, so each score is divided by the masked atom's length.
    scale = None if mask is None else (mask @ atoms.square().T).clamp(min=1e-8).rsqrt()
    active = ActiveSet(atoms, len(patches), mask)
    weights = patches.new_zeros(len(patches), 0)
    for step in range(min(nonzeros, *atoms.shape)):  # no more can be independent
        scores = (initial - active.correlations(weights) if step else initial).abs()
        best, index = active.exclude(scores if scale is None else scores * scale).max(dim=1)
        active.add(index, best > MIN_CORRELATION)
        weights = active.solve(initial.gather(1, active.indices))
    return torch.zeros_like(initial).scatter_add_(1, active.indices, weights)
