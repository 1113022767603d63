"""The segmenter's loss, from the labels of `endless_samples`."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, max_pool2d

from ...scene.embedding import EMBEDDING_STRIDE, LOGIT_PER_DISTANCE, SAME_LOGIT
from .samples import CLEAR, DECOY, IGNORED

USUAL_OBJECT_PIXELS = 1200
ANCHORS, PARTNERS = 96, 384  # pixels of an image; each anchor is compared with each partner
NEAR_PIXELS, SPREAD_WEIGHT = 25, 2e-4


def pixel_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the loss of logits (N, 3, h, w), for labels (N, h, w)."""
    return 3 * binary_cross_entropy_with_logits(logits.float(), *pixel_targets(labels))


def embedding_loss(embedding: Tensor, labels: Tensor) -> Tensor:
    """Return how badly an embedding (N, h', w', size) tells which pixels show the same object.

    Near pairs count the most, since far ones are told apart by their distance alone.
    """
    objects = _objects(labels)[:, ::EMBEDDING_STRIDE, 1::EMBEDDING_STRIDE]
    shares = ((objects > 0) * _sizes(objects).rsqrt()).flatten(1)  # small objects get their turn
    sums = shares.cumsum(1)
    steps = torch.rand(len(sums), PARTNERS, device=sums.device)
    pixels = torch.searchsorted(sums, steps * sums[:, -1:]).clip(max=sums.shape[1] - 1)
    owners = objects.flatten(1).gather(1, pixels)
    vectors = embedding.flatten(1, 2).take_along_dim(pixels[..., None], 1).float()
    places = torch.stack([pixels // objects.shape[2], pixels % objects.shape[2]], 2).float()
    with torch.autocast(labels.device.type, enabled=False):
        apart, lengths = (torch.cdist(each[:, :ANCHORS], each) for each in (vectors, places))
    weights = (1 + (lengths * EMBEDDING_STRIDE / NEAR_PIXELS) ** 2) ** -2
    weights *= (sums[:, -1] / (weights.sum((1, 2)) * PARTNERS))[:, None, None]
    same = (owners[:, :ANCHORS, None] == owners[:, None]).float()
    errors = binary_cross_entropy_with_logits(
        SAME_LOGIT - LOGIT_PER_DISTANCE * apart, same, weights, reduction="sum"
    )
    return errors / len(labels) + SPREAD_WEIGHT * vectors.square().mean()


def pixel_targets(labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return the targets and the weights (N, 3, h, w) of loose, border and clear.

    A border lies between two objects, on both of them and on any narrow gap.
    """
    objects = _objects(labels)
    loose, clear = objects > 0, labels > CLEAR
    highest = max_pool2d(objects.half(), 3, 1, 1)
    border = highest > -max_pool2d(-torch.where(loose, objects, 255).half(), 3, 1, 1)
    # A pixel of a small object counts for more, or it would be cheapest to miss it.
    weights = (USUAL_OBJECT_PIXELS / _sizes(objects)).sqrt().clip(1, 4)
    weights += 1.5 * (labels == DECOY) + 0.5 * clear
    near = (highest > 0).float()
    weights = torch.stack([weights, 3 * near + 3 * border, 0.1 + 0.6 * near], 1)
    return torch.stack([loose, border, clear], 1).float(), weights * (labels != IGNORED)[:, None]


def _objects(labels: Tensor) -> Tensor:
    """Return the number of the object at each pixel (N, h, w), or 0."""
    return (labels % CLEAR * (labels != DECOY)).long()


def _sizes(objects: Tensor) -> Tensor:
    """Return the number of pixels of the object at each pixel (N, h, w)."""
    flat = objects.flatten(1)
    counts = torch.zeros(len(flat), CLEAR, device=flat.device)
    counts.scatter_add_(1, flat, counts.new_ones(1).expand(flat.shape))
    return counts.gather(1, flat).view_as(objects)
