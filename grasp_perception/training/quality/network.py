"""The loop that fits the quality model's network to samples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from ...tools.hand.features import FEATURES, INPUT_ORDER, POSE_FEATURES
from ...tools.hand.quality import EXPORT
from ...tools.hand.quality_network import QualityNetwork
from ...utils.arrays import Array
from ...utils.kernels import BYTE_SCALE, BYTE_ZERO
from ..optimization import optimize
from .export import export
from .samples import LABEL_SCALE

BATCH_SIZE = 4096
# The poses of one search are much alike. Without these and dropout, the network recognizes its
# training scenes, and is too sure of what is hidden in others.
INPUT_NOISE, WEIGHT_DECAY = 0.03, 0.1


def quality_loss(outputs: Tensor, labels: Tensor, corrections: Tensor) -> Tensor:
    """Return the loss. A grip counts where the hand is free, and a preference where it grips.

    A variant that the network believes in counts more, since only such a one is ever executed.
    """
    free, grip, preference = labels[:, :-1].chunk(3, dim=1)
    free_logits, grip_logits, preference_logits = outputs[:, :-4].chunk(3, dim=1)
    errors = smooth_l1_loss(outputs[:, -3:], corrections.nan_to_num(), reduction="none", beta=0.2)
    weights = (grip.amax(dim=1) + 0.2) * ~corrections[:, 0].isnan()
    belief = (free_logits.sigmoid() * grip_logits.sigmoid()).detach()
    return (
        binary_cross_entropy_with_logits(free_logits, free, 0.6 + 5 * belief)
        + 2 * binary_cross_entropy_with_logits(grip_logits, grip, free * (0.7 + belief))
        + 8 * ((preference_logits.sigmoid() - preference).abs() * grip).mean()
        + 0.5 * binary_cross_entropy_with_logits(outputs[:, -4], labels[:, -1], weights)
        + 0.6 * (errors.mean(dim=1) * weights).mean()
    )


def fit_network(
    batches: Callable[[int], Iterator[Sequence[Tensor]]],
    steps: int,
    learning_rate: float,
    start: Mapping[str, Array] | None,
    device: torch.device | str = "cpu",
    checkpoint: Path | None = None,
) -> dict[str, Array]:
    """Return the tensors of a network that is trained, from `start` if given.

    `batches` yields the fields of `Samples` on the device, from a given step on.
    """
    torch.manual_seed(0)
    network = (QualityNetwork.of(start) if start else QualityNetwork()).to(device)
    order = torch.from_numpy(INPUT_ORDER.astype(int)).to(device)
    noise = INPUT_NOISE * torch.randn(BATCH_SIZE, FEATURES, device=device)  # once, as that is slow
    noise[:, -POSE_FEATURES:] /= 3
    offsets, latest = noise - BYTE_ZERO / BYTE_SCALE, list[Tensor]()

    def losses(first: int) -> Iterator[Tensor]:
        for features, labels, corrections in batches(first):
            latest[:] = [features]
            inputs = offsets[: len(features)].add(features, alpha=1 / BYTE_SCALE)
            outputs = network(inputs.index_select(1, order)).float()
            yield quality_loss(outputs, labels / LABEL_SCALE, corrections.float())

    optimize(network, losses, steps, learning_rate, WEIGHT_DECAY, checkpoint)
    features = (latest[0] if latest else next(batches(steps))[0]).cpu().numpy()
    tensors = {name: tensor.numpy() for name, tensor in network.cpu().state_dict().items()}
    return tensors | {EXPORT: export(network, features)}
