"""The base class of the networks, and the layers that they share."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from ...errors import GraspError
from ...utils.arrays import Array
from ..weights import TENSOR_MISMATCH_MESSAGE

MIN_PELU_PARAMETER = 0.1


class Network(nn.Module):
    """A torch module whose state can be saved to and loaded from NumPy arrays."""

    def state_arrays(self) -> dict[str, Array]:
        """Return the state dict as NumPy arrays."""
        return {name: t.cpu().contiguous().numpy() for name, t in self.state_dict().items()}

    def load_state_arrays(self, arrays: Mapping[str, Array]) -> None:
        """Load a state dict of NumPy arrays. Raises GraspError if they do not fit the network."""
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        try:
            self.load_state_dict(tensors)
        except RuntimeError as error:
            raise GraspError(TENSOR_MISMATCH_MESSAGE) from error


def conv_bn_relu(inputs: int, outputs: int, size: int) -> nn.Sequential:
    """Return a `size` x `size` convolution, padded to keep the image size, batch norm and ReLU."""
    linear = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return nn.Sequential(linear, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class PELU(nn.Module):
    """The parametric exponential linear unit (Trottier's thesis, section 6.2).

    It is (a / b) x for x >= 0, and a (exp(x / b) - 1) for x < 0. Both a and b are learned.
    """

    def __init__(self) -> None:
        super().__init__()
        self.a, self.b = nn.Parameter(torch.tensor(1.0)), nn.Parameter(torch.tensor(1.0))

    def forward(self, x: Tensor) -> Tensor:
        # On a CPU, torch's own ELU and the gradients of a division or a clamp are much slower.
        scaled = x * self.b.reciprocal()
        positive = scaled.relu()
        return self.a * (positive + ((scaled - positive).exp() - 1))


@torch.no_grad()
def clamp_pelu_parameters(network: nn.Module) -> None:
    """Raise every PELU's a and b to at least 0.1. Call it after each update (equation 6.2.9)."""
    for unit in network.modules():
        if isinstance(unit, PELU):
            unit.a.clamp_(min=MIN_PELU_PARAMETER)
            unit.b.clamp_(min=MIN_PELU_PARAMETER)


class CollaborativeBlock(nn.Module):
    """Exchanges features between task branches (Trottier's thesis, equations 7.2.5 to 7.2.7).

    It computes z = H([x_1, ..., x_T]) and y_t = ReLU(x_t + F_t([x_t, z])). Each input x_t and each
    output y_t has the shape (N, width, rows, columns).
    """

    def __init__(self, tasks: int, width: int) -> None:
        super().__init__()
        shared = tasks * width // 4
        self.central = _aggregation(tasks * width, shared)
        self.specific = nn.ModuleList(_residual(width + shared, width) for _ in range(tasks))

    def forward(self, branches: list[Tensor]) -> list[Tensor]:
        shared = self.central(torch.cat(branches, 1))
        return [
            torch.relu(branch + merge(torch.cat([branch, shared], 1)))
            for branch, merge in zip(branches, self.specific, strict=True)
        ]


def _aggregation(inputs: int, outputs: int) -> nn.Sequential:
    return conv_bn_relu(inputs, outputs, 1) + conv_bn_relu(outputs, outputs, 3)


def _residual(inputs: int, outputs: int) -> nn.Sequential:
    """Return F_t: an aggregation without its last ReLU, whose output is zero before training."""
    *layers, norm, _ = _aggregation(inputs, outputs)
    nn.init.zeros_(norm.get_parameter("weight"))
    return nn.Sequential(*layers, norm)
