"""The collaborative block (Trottier's thesis, equations 7.2.5 to 7.2.7)."""

import torch
from torch import Tensor, nn

from .network import convolution


class CollaborativeBlock(nn.Module):
    """z = H([x_1, ..., x_T]) and y_t = ReLU(x_t + F_t([x_t, z])), each x_t `width` deep."""

    def __init__(self, tasks: int, width: int) -> None:
        super().__init__()
        shared = tasks * width // 4
        self.central = _aggregation(tasks * width, shared)
        self.specific = nn.ModuleList(_residual(width + shared, width) for _ in range(tasks))

    def forward(self, branches: list[Tensor]) -> list[Tensor]:
        shared = self.central(torch.cat(branches, 1))
        return [
            torch.relu(own + merge(torch.cat([own, shared], 1)))
            for own, merge in zip(branches, self.specific, strict=True)
        ]


def _aggregation(inputs: int, outputs: int) -> nn.Sequential:
    return convolution(inputs, outputs, 1) + convolution(outputs, outputs, 3)


def _residual(inputs: int, outputs: int) -> nn.Sequential:
    """With no last ReLU, and silent at first."""
    *layers, norm, _ = _aggregation(inputs, outputs)
    nn.init.zeros_(norm.get_parameter("weight"))
    return nn.Sequential(*layers, norm)
