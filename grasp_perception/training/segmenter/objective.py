"""The segmenter's loss, from the labels of `endless_samples`."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, max_pool2d

from .samples import CLEAR, DECOY, IGNORED

USUAL_OBJECT_PIXELS = 1200


def segmenter_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the loss of logits (N, 3, h, w), for labels (N, h, w)."""
    return 3 * binary_cross_entropy_with_logits(logits.float(), *pixel_targets(labels))


def pixel_targets(labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return the targets and the weights (N, 3, h, w) of loose, border and clear.

    A border lies between two objects, on both of them and on any narrow gap.
    """
    objects = (labels % CLEAR * (labels != DECOY)).long()
    loose, clear = objects > 0, labels > CLEAR
    highest = max_pool2d(objects.half(), 3, 1, 1)
    border = highest > -max_pool2d(-torch.where(loose, objects, 255).half(), 3, 1, 1)
    # A pixel of a small object counts for more, or it would be cheapest to miss it.
    weights = (USUAL_OBJECT_PIXELS / _sizes(objects)).sqrt().clip(1, 4)
    weights += 1.5 * (labels == DECOY) + 0.5 * clear
    near = (highest > 0).float()
    weights = torch.stack([weights, 3 * near + 3 * border, 0.1 + 0.6 * near], 1)
    return torch.stack([loose, border, clear], 1).float(), weights * (labels != IGNORED)[:, None]


def _sizes(objects: Tensor) -> Tensor:
    """Return the number of pixels of the object at each pixel (N, h, w)."""
    flat = objects.flatten(1)
    counts = torch.zeros(len(flat), CLEAR, device=flat.device)
    counts.scatter_add_(1, flat, counts.new_ones(1).expand(flat.shape))
    return counts.gather(1, flat).view_as(objects)
