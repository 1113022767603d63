"""The dense network's loss."""

from torch import Tensor
from torch.nn import functional

# In the order of the maps' fields. The offset in x and y is the least certain in the labels.
GEOMETRY_WEIGHTS = (0.5, 0.5, 0.7, 3.0, 2.0)
RANKING_WEIGHT = 0.5
MASK_WEIGHT = 2.0
UNKNOWN = 255  # in an object mask


def dense_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """Both are (N, FIELDS, bins, rows, columns). The targets' first field is a quality."""
    logits, quality = maps[:, 0].flatten(1), targets[:, 0].flatten(1)
    score = functional.binary_cross_entropy_with_logits(logits, quality, reduction="sum")
    score = score / quality.sum().clamp(min=10.0 * len(maps))

    labelled = quality.amax(dim=1) > 0.5
    if not labelled.any():
        return score
    logits, quality = logits[labelled], quality[labelled]
    # Most good grasps carry no label, so ask only that the winner be one that does.
    ranking = logits.logsumexp(1) - (logits + quality.clamp(min=1e-6).log()).logsumexp(1)

    errors = functional.smooth_l1_loss(
        maps[labelled, 1:], targets[labelled, 1:], reduction="none", beta=0.2
    )
    errors = (errors.flatten(2) * maps.new_tensor(GEOMETRY_WEIGHTS)[:, None]).sum(1)
    geometry = (errors * quality).sum(1) / quality.sum(1)
    return score + RANKING_WEIGHT * ranking.mean() + geometry.mean()


def mask_loss(logits: Tensor, objects: Tensor) -> Tensor:
    """Zero where no frame of the batch has an object mask."""
    known = objects != UNKNOWN
    errors = functional.binary_cross_entropy_with_logits(
        logits, (objects == 1).float(), known.float(), reduction="sum"
    )
    return MASK_WEIGHT * errors / known.sum().clamp(min=1)
