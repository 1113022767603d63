"""Where torch computes."""

import re

import torch

from ..errors import GraspError


def choose_device(name: str) -> torch.device:
    """`auto` takes CUDA when there is one."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", name):
        raise GraspError(f"unknown device {name!r}. Choose auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise GraspError(
            f"device {name} was asked for, but torch sees {torch.cuda.device_count()} CUDA GPUs. "
            "Use auto or cpu, or check the NVIDIA driver and that torch is a CUDA build."
        )
    return device
