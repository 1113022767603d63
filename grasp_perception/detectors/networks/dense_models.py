"""The dense networks: the first three stages of a ResNet-18, under a small feature pyramid."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import resnet18

from .dense import DENSE_FIELDS
from .inputs import INPUT_CHANNELS, Section
from .layers import CollaborativeBlock, Network, conv_bn_relu


class DenseArchitecture(Section):
    """The `architecture` section of a dense network's weights file."""

    name: Literal["dense_resnet18", "collaborative_resnet18"] = "dense_resnet18"
    angle_bins: int = Field(default=12, ge=3, le=72)
    pyramid_width: int = Field(default=64, ge=8, le=1024)

    def build(self) -> "DenseResNet":
        """Return the network with random weights."""
        return DenseResNet(self) if self.name == "dense_resnet18" else CollaborativeResNet(self)


class DenseResNet(Network):
    """A fully convolutional network that predicts a rectangle for each cell and angle bin."""

    def __init__(self, architecture: DenseArchitecture) -> None:
        super().__init__()
        width = architecture.pyramid_width
        self.backbone = resnet18()
        del self.backbone.layer4, self.backbone.fc
        self.backbone.conv1 = nn.Conv2d(INPUT_CHANNELS, 64, 7, stride=2, padding=3, bias=False)
        self.laterals = nn.ModuleList(conv_bn_relu(size, width, 1) for size in (64, 128, 256))
        self.merges = nn.ModuleList(conv_bn_relu(width, width, 3) for _ in range(2))
        self.head = nn.Conv2d(width, DENSE_FIELDS * architecture.angle_bins, 1)
        with torch.no_grad():
            self.head.weight.mul_(0.1)
            bias = self.head.get_parameter("bias").zero_()
            bias[: architecture.angle_bins] = -5  # most cells hold no grasp

    def forward(self, images: Tensor) -> Tensor:
        """Return maps (N, DENSE_FIELDS, bins, H / 4, W / 4) for images (N, 8, H, W) of any size."""
        return self.tasks(images)[0]

    def tasks(self, images: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the maps, and the object mask's logits (N, H / 4, W / 4) or None without them."""
        return self.head(self._features(images)).unflatten(1, (DENSE_FIELDS, -1)), None

    def _features(self, images: Tensor) -> Tensor:
        resnet = self.backbone
        fine = resnet.layer1(resnet.maxpool(resnet.relu(resnet.bn1(resnet.conv1(images)))))
        middle = resnet.layer2(fine)
        features = self.laterals[2](resnet.layer3(middle))
        for level, stage in ((1, middle), (0, fine)):
            doubled = functional.interpolate(features, stage.shape[2:])
            features = self.merges[level](self.laterals[level](stage) + doubled)
        return features


class CollaborativeResNet(DenseResNet):
    """A dense network with branches for confidence, geometry and the object mask.

    The branches exchange features through collaborative blocks. A new block is the identity, so
    with a dense network's tensors this network starts with the same output.
    """

    def __init__(self, architecture: DenseArchitecture) -> None:
        super().__init__(architecture)
        width = architecture.pyramid_width
        self.blocks = nn.ModuleList(CollaborativeBlock(3, width) for _ in range(2))
        self.mask_head = nn.Conv2d(width, 1, 1)

    def tasks(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the maps, and the object mask's logits (N, H / 4, W / 4)."""
        branches = [self._features(images)] * 3
        for block in self.blocks:
            branches = block(branches)
        confidence, geometry = (self.head(b).unflatten(1, (DENSE_FIELDS, -1)) for b in branches[:2])
        return torch.cat([confidence[:, :1], geometry[:, 1:]], 1), self.mask_head(branches[2])[:, 0]
