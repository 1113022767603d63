"""The parametric exponential linear unit (Trottier's thesis, section 6.2)."""

import torch
from torch import Tensor, nn

LEAST = 0.1


class PELU(nn.Module):
    """(a / b) x where x >= 0, and a (exp(x / b) - 1) below."""

    def __init__(self) -> None:
        super().__init__()
        self.a, self.b = nn.Parameter(torch.tensor(1.0)), nn.Parameter(torch.tensor(1.0))

    def forward(self, x: Tensor) -> Tensor:
        # On a CPU, torch's own ELU and the gradient of a division are several times slower.
        scaled = x * self.b.reciprocal()
        return self.a * (scaled.relu() + (scaled.clamp(max=0).exp() - 1))


@torch.no_grad()
def constrain(network: nn.Module) -> None:
    """Equation 6.2.9: after each update, put every a and b back to at least 0.1."""
    for unit in network.modules():
        if isinstance(unit, PELU):
            unit.a.clamp_(min=LEAST)
            unit.b.clamp_(min=LEAST)
