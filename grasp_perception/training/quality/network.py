"""The loop that fits the quality model's network to samples, and its export."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from ...tools.hand.features import FEATURES, POSE_FEATURES
from ...tools.hand.quality import EXPORT
from ...tools.hand.quality_network import INPUT_ORDER, QualityNetwork
from ...utils.arrays import Array
from ..detector.export import quantize, to_onnx
from ..optimization import has_bfloat16, optimize
from .samples import FEATURE_SCALE, LABEL_SCALE, Samples

BATCH_SIZE = 4096
# The poses of one search are much alike. Without these and dropout, the network recognizes its
# training scenes, and is far too sure of what is hidden in others.
INPUT_NOISE, WEIGHT_DECAY = 0.05, 0.17
QUANTIZATION_SAMPLES = 2048


def export(network: nn.Module, features: Array) -> Array:
    """Return the network as bytes of int8 ONNX. Stored features (N, FEATURES) set the ranges."""
    some = features[:: len(features) // QUANTIZATION_SAMPLES + 1]
    inputs = np.ascontiguousarray(some.T / np.float32(FEATURE_SCALE))
    model = to_onnx(network.eval(), torch.from_numpy(inputs), {1: "poses"})
    operators = "Gather", "Transpose", "Reshape", "Gemm", "Relu"
    return np.frombuffer(quantize(model, [inputs], "last", operators).SerializeToString(), np.uint8)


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
    samples: Samples, epochs: float, learning_rate: float, start: Mapping[str, Array] | None
) -> dict[str, Array]:
    """Return the tensors of a network that is trained on the samples, from `start` if given."""
    torch.manual_seed(0)
    network = QualityNetwork.of(start) if start else QualityNetwork()
    labels, corrections = map(torch.from_numpy, samples[1:])
    # The noise is drawn once, as that is slow.
    noise = INPUT_NOISE * torch.randn(BATCH_SIZE, FEATURES)
    noise[:, -POSE_FEATURES:] /= 3
    noise = noise[:, INPUT_ORDER].contiguous()
    noise = noise.to(torch.bfloat16 if has_bfloat16(noise.device) else torch.float32)

    def loss(batch: Tensor) -> Tensor:
        stored = torch.from_numpy(samples.features[batch.numpy()].take(INPUT_ORDER, 1, mode="clip"))
        inputs = stored.to(noise.dtype).mul_(1 / FEATURE_SCALE).add_(noise[: len(batch)])
        outputs = network.in_order(inputs).float()
        return quality_loss(outputs, labels[batch] / LABEL_SCALE, corrections[batch].float())

    optimize(network, loss, len(labels), BATCH_SIZE, epochs, learning_rate, WEIGHT_DECAY)
    tensors = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    return tensors | {EXPORT: export(network, samples.features)}
