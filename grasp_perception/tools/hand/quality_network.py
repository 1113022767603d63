"""The quality model's network in torch, for training and for a GPU."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, relu

from ...gripper import PANDA
from ...scene.visibility import GLARE, HOLE, OUT_OF_VIEW
from ...utils.arrays import Array
from .features import COLUMNS, FEATURES, POSE_FEATURES, hand_grids
from .prediction import CORRECTION_UNITS, VARIANTS

WIDTH, DROPOUT = 256, 0.15
MEASURES = 14  # of unseen space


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

    _windows: Tensor
    _others: Tensor

    def __init__(self) -> None:
        super().__init__({name: nn.Linear(*shape[::-1]) for name, shape in LAYER_SHAPES.items()})
        self.register_buffer("_windows", torch.tensor(WINDOW_FEATURES.ravel()), persistent=False)
        self.register_buffer("_others", torch.tensor(OTHER_FEATURES), persistent=False)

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
        parts = self._windows, self._others, self._others[-POSE_FEATURES:]
        return self._layers(*(features.index_select(0, each).T for each in parts))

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


def unseen_measures(features: Tensor) -> Tensor:
    """Return (MEASURES, N) for features (FEATURES, N).

    For the fingers and for the palm, they are the fractions of points that lie behind a surface, in
    a hole and out of view. The others are the directions of gravity and of the line of sight.
    """
    fine, coarse, _ = map(len, hand_grids(PANDA))
    sizes = fine, fine // 2, coarse, coarse // 2
    _, fingers, gaps, palm = torch.split(features[: sum(sizes)], list(sizes))
    marks = [gaps < 0, gaps < -0.5]
    for unseen in (fingers, palm):
        marks += [unseen > HOLE / 2, unseen > (HOLE + 1) / 2, unseen < (GLARE + OUT_OF_VIEW) / 2]
    fractions = torch.stack([each.float().mean(dim=0) for each in marks])
    return torch.cat([fractions.sqrt(), features[-POSE_FEATURES:][:6]])


class RecalibratedNetwork(nn.Module):
    """A `QualityNetwork` whose logits of `free` are scaled, and shifted by `unseen_measures`."""

    def __init__(self, network: QualityNetwork, coefficients: Tensor) -> None:
        super().__init__()
        self.network, self.coefficients = network, nn.Parameter(coefficients)

    @classmethod
    def of(cls, tensors: Mapping[str, Array]) -> Self:
        """Return the network of a quality file. With no correction there, it changes nothing."""
        coefficients = tensors.get("recalibration", np.zeros(MEASURES + 2, np.float32))
        return cls(QualityNetwork.of(tensors), torch.tensor(coefficients))

    def forward(self, features: Tensor) -> Tensor:
        """Return the outputs (N, outputs) for features (FEATURES, N)."""
        outputs = self.network(features)
        free = self.corrected(outputs[:, : len(VARIANTS)], unseen_measures(features))
        return torch.cat([free, outputs[:, len(VARIANTS) :]], dim=1)

    @torch.inference_mode()
    def run(self, features: Array) -> Array:
        """Return the same for NumPy arrays, computed on the network's device."""
        return np.asarray(self(torch.from_numpy(features).to(self.coefficients.device)).cpu())

    def corrected(self, free: Tensor, measures: Tensor) -> Tensor:
        """Return the corrected logits (N, V), for the network's own and their measures."""
        gain, bias, slopes = torch.split(self.coefficients, [1, 1, MEASURES])
        return (1 + gain) * free + bias + (slopes[:, None] * measures).sum(dim=0)[:, None]
