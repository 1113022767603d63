"""A torchvision ResNet-18, cut after its third stage, under a small feature pyramid."""

from collections.abc import Mapping
from typing import Literal

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import resnet18

from ...arrays import Array
from ...errors import GraspError
from ..weights import MISFIT
from .inputs import CHANNELS
from .maps import FIELDS


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Literal["dense_resnet18"] = "dense_resnet18"
    angle_bins: int = Field(default=12, ge=3, le=72)
    pyramid_width: int = Field(default=64, ge=8, le=1024)


class DenseResNet(nn.Module):
    """(N, CHANNELS, H, W) to the maps (N, FIELDS, bins, H / 4, W / 4), for any H and W."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.pyramid_width
        self.backbone = resnet18()
        del self.backbone.layer4, self.backbone.fc
        self.backbone.conv1 = nn.Conv2d(CHANNELS, 64, 7, stride=2, padding=3, bias=False)
        self.laterals = nn.ModuleList(_block(channels, width, 1) for channels in (64, 128, 256))
        self.merges = nn.ModuleList(_block(width, width, 3) for _ in range(2))
        self.head = nn.Conv2d(width, FIELDS * architecture.angle_bins, 1)

    def forward(self, images: Tensor) -> Tensor:
        resnet = self.backbone
        fine = resnet.layer1(resnet.maxpool(resnet.relu(resnet.bn1(resnet.conv1(images)))))
        middle = resnet.layer2(fine)
        features = self.laterals[2](resnet.layer3(middle))
        for level, stage in ((1, middle), (0, fine)):
            doubled = functional.interpolate(features, scale_factor=2)
            doubled = doubled[..., : stage.shape[2], : stage.shape[3]]
            features = self.merges[level](self.laterals[level](stage) + doubled)
        maps: Tensor = self.head(features).unflatten(1, (FIELDS, -1))
        return maps

    def arrays(self) -> dict[str, Array]:
        return {name: t.cpu().contiguous().numpy() for name, t in self.state_dict().items()}

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        try:
            self.load_state_dict(tensors)
        except RuntimeError as error:
            raise GraspError(MISFIT) from error


def _block(inputs: int, outputs: int, size: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
