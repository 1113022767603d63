"""The grid networks of Trottier's thesis, section 5.2.3.

Each maps images (N, 7, 224, 224) to grids (N, GRID_FIELDS, GRID_CELLS, GRID_CELLS).
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torchvision.models import alexnet

from .grid import GRID_CELLS, GRID_FIELDS
from .inputs import Section
from .layers import PELU, Network

# For each stride of the stem: each stage's channels, blocks and stride. The last has 7x7 pixels.
STAGES = {
    2: ((16, 1, 1), (32, 1, 2), (64, 1, 2), (128, 2, 2), (192, 2, 2), (256, 1, 1)),
    4: ((16, 1, 1), (32, 1, 2), (64, 1, 2), (128, 1, 2), (128, 1, 1), (192, 1, 1)),
}
RED_GREEN_DEPTH = [0, 1, 3]


class GridArchitecture(Section):
    """The `architecture` section of a grid network's weights file."""

    name: Literal["thesis_resnet", "pelu", "alexnet"]
    stem_stride: Literal[2, 4] = 2  # of the residual networks

    def build(self) -> Network:
        """Return the network with random weights."""
        if self.name == "alexnet":
            return GridAlexNet()
        return ThesisResNet(self.name == "pelu", self.stem_stride)


class ThesisResNet(Network):
    """The thesis's residual network. With `pelu`, PELU replaces batch norm and ReLU."""

    def __init__(self, pelu: bool, stem_stride: int) -> None:
        super().__init__()
        width = STAGES[stem_stride][0][0]
        self.stem = nn.Conv2d(7, width, stem_stride + 1, stem_stride, stem_stride // 2, bias=False)
        self.stages = nn.Sequential()
        for outputs, blocks, stride in STAGES[stem_stride]:
            others = (ResBlock(outputs, outputs, 1, pelu) for _ in range(blocks - 1))
            self.stages.append(nn.Sequential(ResBlock(width, outputs, stride, pelu), *others))
            width = outputs
        self.activation = _activation(width, pelu)
        self.head = GridHead(width * GRID_CELLS**2, width)

    def forward(self, images: Tensor) -> Tensor:
        features = self.activation(self.stages(self.stem(images)))
        # The confidences get unpooled features, because pooling would lose the object's position.
        return self.head(features.flatten(1), features.mean((2, 3)))


class ResBlock(nn.Module):
    """A residual block with full pre-activation.

    With PELU, the block has one batch norm. It comes last, where no PELU follows it.
    """

    def __init__(self, inputs: int, outputs: int, stride: int, pelu: bool) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            *_activation(inputs, pelu),
            nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False),
            *_activation(outputs, pelu),
            nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
            *[nn.BatchNorm2d(outputs)] * pelu,
        )
        same = inputs == outputs and stride == 1
        self.skip = nn.Identity() if same else nn.Conv2d(inputs, outputs, 1, stride, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return self.skip(features) + self.residual(features)


class GridAlexNet(Network):
    """The convolutions of torchvision's AlexNet, then two fully connected layers of 512 units.

    It reads only the red, green and height channels.
    """

    def __init__(self) -> None:
        super().__init__()
        with torch.device("meta"):  # avoids allocating the unused classifier of 220 MB
            whole = alexnet()
        self.features = whole.features.to_empty(device="cpu")
        self.hidden = nn.Sequential(
            nn.Flatten(), nn.Linear(256 * 6 * 6, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU()
        )
        for layer in self.modules():  # torch's default weights are too small without batch norm
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight)
                nn.init.zeros_(layer.get_parameter("bias"))
        self.head = GridHead(512, 512)

    def forward(self, images: Tensor) -> Tensor:
        hidden = self.hidden(self.features(images[:, RED_GREEN_DEPTH]))
        return self.head(hidden, hidden)


class GridHead(nn.Module):
    """Two linear layers that turn feature vectors into the grid's confidences and rectangles."""

    def __init__(self, for_confidences: int, for_rectangles: int) -> None:
        super().__init__()
        self.confidences = nn.Linear(for_confidences, GRID_CELLS**2)
        self.rectangles = nn.Linear(for_rectangles, (GRID_FIELDS - 1) * GRID_CELLS**2)
        with torch.no_grad():
            # All cells start with the same weights. Otherwise their gradients cancel, and the
            # network takes a long time to learn any angle.
            first = self.rectangles.weight[: GRID_FIELDS - 1]
            self.rectangles.weight.copy_(first.repeat_interleave(GRID_CELLS**2, 0))
            self.confidences.weight.mul_(0.1)
            self.confidences.bias.fill_(-3)  # most cells hold no grasp
            typical = torch.tensor([0, 0, 1, 0.6, 0, 0])
            self.rectangles.bias.copy_(typical.repeat_interleave(GRID_CELLS**2))

    def forward(self, for_confidences: Tensor, for_rectangles: Tensor) -> Tensor:
        fields = self.confidences(for_confidences), self.rectangles(for_rectangles)
        return torch.cat(fields, 1).view(-1, GRID_FIELDS, GRID_CELLS, GRID_CELLS)


def _activation(width: int, pelu: bool) -> nn.Sequential:
    return nn.Sequential(PELU()) if pelu else nn.Sequential(nn.BatchNorm2d(width), nn.ReLU())
