"""Loading a pretrained backbone."""

import pytest
import torch
from safetensors.torch import save_file
from torchvision.models import resnet18

from grasp_perception import GraspError
from grasp_perception.detectors.networks.dense_models import DenseArchitecture
from grasp_perception.training.detector.pretrained import load_pretrained


def test_the_backbone_starts_as_the_given_resnet_and_ignores_depth(tmp_path):
    given = resnet18()
    save_file(given.state_dict(), tmp_path / "resnet.safetensors")
    network = DenseArchitecture().build()
    load_pretrained(network, str(tmp_path / "resnet.safetensors"))
    backbone = network.backbone
    image = torch.randn(1, 8, 32, 32)
    assert torch.allclose(backbone.conv1(image), given.conv1(image[:, :3]), atol=1e-5)
    assert torch.equal(backbone.layer3[1].conv2.weight, given.layer3[1].conv2.weight)


def test_a_missing_backbone_names_the_remedy(tmp_path):
    with pytest.raises(GraspError, match="absent.safetensors.*`pretrained`"):
        load_pretrained(DenseArchitecture().build(), str(tmp_path / "absent.safetensors"))
