"""The quality model in torch, the loop that fits it to samples, and its export."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, dropout, relu, smooth_l1_loss

from ...grasping.features import COLUMNS, FEATURES, POSE_FEATURES, hand_grids
from ...grasping.poses import VARIANTS
from ...grasping.quality import CORRECTION_UNITS, EXPORT
from ...gripper import PANDA
from ...utils.arrays import Array
from ..detector.export import quantize, to_onnx
from ..optimization import has_bfloat16, optimize
from .samples import FEATURE_SCALE, LABEL_SCALE, Samples

BATCH_SIZE = 4096
# The poses of one search are much alike. Without these three, the network recognizes its training
# scenes, and is far too sure of what is hidden in others.
INPUT_NOISE, DROPOUT, WEIGHT_DECAY = 0.05, 0.15, 0.17
WIDTH = 256
QUANTIZATION_SAMPLES = 2048


def _feature_windows() -> tuple[Array, Array]:
    """Return the features' indices for each window along the closing axis (15, K), and the rest.

    A window holds five columns of the grid between the fingers and their image features, with
    gravity, the line of sight, the heights and the noise.
    """
    count, _, colors = map(len, hand_grids(PANDA))
    grid, pose = np.arange(3 * COLUMNS * 7).reshape(3, COLUMNS, 7), FEATURES - POSE_FEATURES
    shared, windows = np.r_[pose : pose + 11], []
    for start in range(0, COLUMNS - 4, 2):
        points, edges = grid[:, start : start + 5].ravel(), pose - colors + start + np.arange(5)
        gaps, holes = points // 2 + points % 2 * ((count + 1) // 2), points[points % 2 == 0] // 2
        windows.append(
            np.r_[gaps, count + holes, *(edges - kind * colors for kind in range(4)), shared]
        )
    own = np.array(windows)[:, : -len(shared)]
    return np.array(windows), np.setdiff1d(np.arange(FEATURES), own)


WINDOW_FEATURES, OTHER_FEATURES = _feature_windows()
INPUT_ORDER = np.r_[WINDOW_FEATURES.ravel(), OTHER_FEATURES]  # NumPy gathers faster than torch
# The outputs and inputs of each linear layer.
LAYER_SHAPES = {
    "window": (128, WINDOW_FEATURES.shape[1]),
    "local": (32, 128),
    "context": (128, len(OTHER_FEATURES)),
    "first": (WIDTH, 32 * (len(WINDOW_FEATURES) + 1) + 128),
    "second": (WIDTH, WIDTH + POSE_FEATURES),
    "third": (WIDTH, WIDTH),
    "fourth": (WIDTH, WIDTH),
    "fifth": (2 * WIDTH, WIDTH),
    "sixth": (WIDTH, 2 * WIDTH),
    "last": (3 * len(VARIANTS) + 1 + len(CORRECTION_UNITS), WIDTH),
}


class QualityNetwork(nn.ModuleDict):
    """A convolution along the closing axis, then a multilayer perceptron.

    An edge looks alike wherever it lies between the fingers, so the convolution learns it once.
    """

    def __init__(self) -> None:
        super().__init__({name: nn.Linear(*shape[::-1]) for name, shape in LAYER_SHAPES.items()})

    @classmethod
    def of(cls, tensors: Mapping[str, Array]) -> Self:
        """Return the network whose float weights are among the tensors of a quality file."""
        network = cls()
        network.load_state_dict(
            {name: torch.tensor(tensors[name]) for name in network.state_dict()}
        )
        return network

    def forward(self, features: Tensor) -> Tensor:
        """Return the logits and the correction (N, outputs), for features (FEATURES, N)."""
        parts = WINDOW_FEATURES.ravel(), OTHER_FEATURES, OTHER_FEATURES[-POSE_FEATURES:]
        return self._layers(*(features.index_select(0, torch.tensor(each)).T for each in parts))

    def in_order(self, inputs: Tensor) -> Tensor:
        """Return the same for features that are gathered in `INPUT_ORDER`, one pose a row."""
        windows, other = inputs.tensor_split([WINDOW_FEATURES.size], dim=1)
        return self._layers(windows, other, other[:, -POSE_FEATURES:])

    def _layers(self, windows: Tensor, other: Tensor, pose: Tensor) -> Tensor:
        local = relu(self["window"](windows.reshape(-1, WINDOW_FEATURES.shape[1])))
        local = relu(self["local"](local)).reshape(-1, len(WINDOW_FEATURES), 32)
        context = relu(self["context"](dropout(other, DROPOUT, self.training)))
        hidden = torch.cat([local.flatten(1), local.amax(1), context], dim=1)
        hidden = relu(self["first"](dropout(hidden, DROPOUT, self.training)))
        hidden = relu(self["second"](torch.cat([hidden, pose], dim=1)))
        hidden = hidden + self["fourth"](relu(self["third"](hidden)))
        hidden = hidden + self["sixth"](relu(self["fifth"](hidden)))
        return self["last"](relu(hidden))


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
