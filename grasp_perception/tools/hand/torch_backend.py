"""The search's backend for a GPU."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from ...detectors.weights import Weights
from ...errors import GraspError
from ...utils.arrays import Array
from ..backend import Backend
from .quality_network import RecalibratedNetwork

MAX_IMAGES = 64  # that stay on the device, which is enough for all views of a frame


class TorchBackend(Backend):
    """Runs the look-ups, the collision check and the quality model in torch, in float32."""

    xp = torch

    def __init__(self, device: str) -> None:
        self.device = device
        # Each entry keeps its array alive, so that no other array can get the same id.
        self._images: dict[int, tuple[Array, Tensor]] = {}

    def upload(self, array: Array) -> Tensor:
        """Return a NumPy array as a tensor on the device."""
        return torch.from_numpy(array.copy()).to(self.device)

    def download(self, array: Tensor) -> Array:
        """Return a tensor as a NumPy array."""
        return array.cpu().numpy()

    def look_up(
        self, image: Array, seen: Tensor, outside: float | None = None, smooth: bool = False
    ) -> Tensor:
        """Return an image's values (M, N) or (M, N, channels) at projected points, as float32."""
        rows, columns = image.shape[:2]
        u, v = seen[:2] if smooth else seen[:2].round()
        grid = torch.stack([(2 * u + 1) / columns - 1, (2 * v + 1) / rows - 1], dim=-1)
        mode = "bilinear" if smooth else "nearest"
        values = grid_sample(self._uploaded(image), grid[None], mode, "border", False)[0]
        if outside is not None:
            values = torch.where((grid.abs() < 1).all(dim=-1), values, outside)
        return values[0] if image.ndim == 2 else values.movedim(0, -1)

    def quality_network(self, weights: Weights) -> Callable[[Tensor], Array]:
        """Return the float network of a quality file, from features (F, N) to (N, outputs)."""
        try:
            network = RecalibratedNetwork.of(weights.tensors).requires_grad_(False)
        except (KeyError, RuntimeError) as error:
            raise GraspError("its network is damaged. Train or copy the file again.") from error
        network.eval().to(self.device)
        return lambda features: self.download(network(features))

    def _uploaded(self, image: Array) -> Tensor:
        """Return an image as a tensor (1, channels, h, w), which is uploaded only once."""
        if (entry := self._images.get(id(image))) is None:
            if len(self._images) >= MAX_IMAGES:
                self._images.clear()
            planes = self.upload(image).float().reshape(1, *image.shape[:2], -1).movedim(-1, 1)
            entry = self._images[id(image)] = image, planes
        return entry[1]
