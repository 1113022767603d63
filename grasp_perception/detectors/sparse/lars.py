"""The lasso by least angle regression (Efron et al., 2004), batched."""

import torch
from torch import Tensor

from .active_set import ActiveSet

TINY = 1e-9
PARALLEL = 1e-4  # an atom that gains on the chosen ones more slowly than this never joins


def lasso(patches: Tensor, atoms: Tensor, penalty: float, mask: Tensor | None = None) -> Tensor:
    """Codes w (N, atoms) that minimise |mask * (patch - w @ atoms)|² / 2 + penalty * |w|₁.

    The chosen atoms share one `level` of correlation with the residual, which is lowered to the
    penalty. On the way an atom joins when it catches up, and leaves when its weight reaches zero.
    Events are compared by their rate, the inverse of the drop in level that brings them.
    """
    correlations = (patches if mask is None else patches * mask) @ atoms.T
    codes = torch.zeros_like(correlations)
    level, joiner = correlations.abs().max(dim=1, keepdim=True)
    active = ActiveSet(atoms, len(patches), mask)
    rows = torch.arange(len(patches), device=patches.device)
    weights = signs = patches.new_zeros(len(patches), 0)
    joins = torch.ones_like(level, dtype=torch.bool)
    going = level[:, 0] > penalty

    for _ in range(2 * len(atoms)):  # only a cycle caused by rounding gets this far
        if not going.all():
            kept = going.nonzero()[:, 0]
            active.keep(kept)
            rows, correlations, level, joiner, joins, weights, signs = (
                each[kept] for each in (rows, correlations, level, joiner, joins, weights, signs)
            )
        if not len(rows):
            break
        active.add(joiner[:, 0], joins[:, 0])
        signs = torch.cat([signs, correlations.gather(1, joiner).sign()], dim=1)
        weights = torch.cat([weights, torch.zeros_like(level)], dim=1)
        direction = active.solve(signs)
        slopes = active.correlations(direction)

        rising = (1 - PARALLEL - slopes).div_((level - correlations).clamp_(min=TINY))
        falling = (1 - PARALLEL + slopes).div_((level + correlations).clamp_(min=TINY))
        join_rate, joiner = active.exclude(torch.maximum(rising, falling)).max(1, keepdim=True)
        shrinking = -direction * signs / (weights * signs).clamp(min=TINY)
        leave_rate, leaver = shrinking.max(dim=1, keepdim=True)
        event = 1 / torch.maximum(join_rate, leave_rate).clamp(min=TINY)
        unfinished = event < level - penalty
        drop = torch.minimum(event, level - penalty)

        joins = join_rate > leave_rate
        active.live.scatter_(1, leaver, active.live.gather(1, leaver) & (joins | ~unfinished))
        weights = (weights + drop * direction) * active.live
        correlations.addcmul_(drop, slopes, value=-1)
        level, going = level - drop, unfinished[:, 0]
        done = ~going
        codes.index_put_((rows[done, None], active.indices[done]), weights[done], accumulate=True)
    return codes
