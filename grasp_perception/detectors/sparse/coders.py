"""The ways to describe a patch by a dictionary's atoms."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor
from torch.nn import functional

from .lars import lasso
from .omp import omp


class Coder(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: Literal["lars", "omp", "st", "triangle"]
    sparsity: float = Field(default=0, ge=0)  # the penalty, the most nonzeros, or the threshold
    masked: bool = False  # whether lars and omp ignore padding and holes

    def __call__(self, patches: Tensor, atoms: Tensor, mask: Tensor | None = None) -> Tensor:
        """Codes (N, atoms) for patches (N, length)."""
        match self.method:
            case "lars":
                return lasso(patches, atoms, self.sparsity, mask)
            case "omp":
                return omp(patches, atoms, int(self.sparsity), mask)
            case "st":
                return functional.softshrink(patches @ atoms.T, self.sparsity)
            case "triangle":
                return triangle(patches, atoms)


def triangle(patches: Tensor, centroids: Tensor) -> Tensor:
    """How much nearer than average each centroid is (Coates et al., 2011)."""
    squares = centroids.square().sum(dim=1).addmm(patches, centroids.T, alpha=-2)
    distances = squares.add_(patches.norm(dim=1, keepdim=True).square()).clamp_(min=0).sqrt_()
    return distances.sub_(distances.mean(dim=1, keepdim=True)).neg_().clamp_(min=0)
