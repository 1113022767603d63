"""The quality model's network as int8 ONNX, in the form that ONNX Runtime runs fastest."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, pad, relu

from ...tools.hand.features import EXPORT_ORDER, WINDOW_FEATURES
from ...tools.hand.quality_network import WIDTH, QualityNetwork
from ...utils.arrays import Array
from ...utils.kernels import BYTE_SCALE, BYTE_ZERO
from ..detector.export import quantize, to_onnx

RANGE_POSES = 48  # a range of int8 is the mean of those of so many poses, which leaves out extremes


def export(network: QualityNetwork, features: Array) -> Array:
    """Return the network as bytes of int8 ONNX. Some features (N, FEATURES) set the ranges."""
    inputs = (features.take(EXPORT_ORDER, axis=1) - np.float32(BYTE_ZERO)) / BYTE_SCALE
    model = to_onnx(Convolutional(network).eval(), torch.from_numpy(inputs), {0: "poses"})
    batches = np.array_split(inputs, len(inputs) // RANGE_POSES + 1)
    operators = "Slice", "Reshape", "Transpose", "Conv", "Relu", "Add", "MaxPool", "Concat", "Gemm"
    model = quantize(model, batches, None, operators, takes_bytes=True)
    return np.frombuffer(model.SerializeToString(), np.uint8)


class Convolutional(nn.ModuleDict):
    """A `QualityNetwork` for features in `EXPORT_ORDER`, on an image with a row for each pose.

    ONNX Runtime's 1x1 convolutions take two thirds of the time of its matrix products.
    """

    def __init__(self, network: QualityNetwork) -> None:
        super().__init__({"last": network["last"]})
        for name in set(network) - {"last"}:
            weight = network.get_parameter(f"{name}.weight").detach()
            at, more = WIDTH * (name == "second"), -weight.shape[1] % 4
            weight = torch.cat([weight[:, :at], pad(weight[:, at:], (more, 0))], dim=1)
            self[name] = layer = nn.Conv2d(*weight.shape[::-1], 1)  # type: ignore[call-arg]
            layer.weight = nn.Parameter(weight[..., None, None])
            layer.bias = network.get_parameter(f"{name}.bias")

    def forward(self, inputs: Tensor) -> Tensor:
        """Return what `QualityNetwork` does."""

        def image(rows: Tensor, columns: int = 1) -> Tensor:
            return rows.reshape(1, -1, columns, rows.shape[1] // columns).permute(0, 3, 1, 2)

        def rows(image: Tensor) -> Tensor:
            return image.permute(0, 2, 3, 1).reshape(-1, image.shape[1] * image.shape[3])

        count, split = len(WINDOW_FEATURES), len(WINDOW_FEATURES) * self["window"].in_channels  # type: ignore[operator]
        pose = image(inputs[:, WIDTH - self["second"].in_channels :])  # type: ignore[operator]
        local = relu(self["local"](relu(self["window"](image(inputs[:, :split], count)))))
        context = relu(self["context"](image(inputs[:, split:])))
        hidden = torch.cat([image(rows(local)), max_pool2d(local, (1, count)), context], dim=1)
        hidden = relu(self["second"](torch.cat([relu(self["first"](hidden)), pose], dim=1)))
        hidden = hidden + self["fourth"](relu(self["third"](hidden)))
        hidden = hidden + self["sixth"](relu(self["fifth"](hidden)))
        return self["last"](rows(relu(hidden)))
