"""Where a detector computes. Importing torch takes seconds, so that waits until it is needed."""

import ctypes
import re
from typing import TYPE_CHECKING

from ..errors import GraspError

if TYPE_CHECKING:
    import torch


def means_cpu(name: str) -> bool:
    return name == "cpu" or (
        name == "auto" and (not _has_nvidia_gpu() or choose_device(name).type == "cpu")
    )


def _has_nvidia_gpu() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def choose_device(name: str) -> "torch.device":
    """`auto` takes CUDA when there is one."""
    import torch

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
