"""Chooses the CPU or a GPU for the detector and the search.

torch is imported only where it is needed, since that takes seconds and the minimal install
does not have it.
"""

import ctypes
import logging
import re
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ..errors import GraspError
from ..utils.dependencies import missing_package_message

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)

GPU_REMEDY = "For the GPU, install a build of torch that fits it and its driver, or a newer driver."


def resolves_to_cpu(name: str) -> bool:
    """Return whether the device `name` means the CPU here. Without a GPU, torch is not imported."""
    if name != "auto":
        return name == "cpu"
    return not (_has_nvidia_gpu() and _has_gpu_packages()) or choose_device(name).type == "cpu"


def _has_nvidia_gpu() -> bool:
    """Return whether the NVIDIA driver is installed and finds a GPU."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


@cache  # so that it warns once
def _has_gpu_packages() -> bool:
    """Return whether the packages that run a network on a GPU are installed, and warn if not."""
    for package in ("torch", "torchvision"):
        if not find_spec(package):
            log.warning("The CPU is used, because %s", missing_package_message("the GPU", package))
            return False
    return True


def choose_device(name: str, gpu: int | None = None) -> "torch.device":
    """Return the torch device for `name`, which is auto, cpu, cuda or cuda:N.

    `auto` gives CUDA if it works, and otherwise the CPU. A GPU that is asked for by name must
    work. `gpu` is the index of the GPU to use, and overrides the N in the name.
    """
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", name):
        raise GraspError(f"unknown device {name!r}. Choose auto, cpu, cuda or cuda:N.")
    import torch

    if name == "cpu":
        return torch.device("cpu")
    if name == "auto" and not torch.cuda.is_available():
        # If there is a GPU all the same, the trial says why torch cannot use it.
        return _gpu_or_cpu(torch.device("cuda")) if _has_nvidia_gpu() else torch.device("cpu")
    device = torch.device(name.replace("auto", "cuda") if gpu is None else f"cuda:{gpu}")
    if (name != "auto" or gpu) and (device.index or 0) >= (count := torch.cuda.device_count()):
        raise GraspError(
            f"device {device} was asked for, but torch sees {count} CUDA GPUs. "
            "Use auto or cpu, or check the NVIDIA driver and that torch is a CUDA build."
        )
    if name == "auto":
        return _gpu_or_cpu(device)
    if error := _compute_error(device):
        raise GraspError(f"{error} Use auto or cpu. {GPU_REMEDY}")
    return device


@cache
def has_bfloat16(device: "torch.device") -> bool:
    """Return whether the device has bfloat16 in hardware. Emulation is slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


@cache  # so that it warns once
def _gpu_or_cpu(device: "torch.device") -> "torch.device":
    """Return `device` if torch can compute on it. Otherwise warn, and return the CPU."""
    import torch

    if error := _compute_error(device):
        log.warning("%s The CPU is used. %s", error, GPU_REMEDY)
        return torch.device("cpu")
    return device


def _compute_error(device: "torch.device") -> str | None:
    """Return why a small convolution fails on `device`, or None if it works.

    Only a trial can tell, because torch also lists GPUs for which it has no kernels.
    """
    import torch

    try:
        ones = torch.ones(1, 1, 3, 3, device=device)
        torch.conv2d(ones, ones).item()
    except Exception as error:  # torch's errors share no base class
        cause = str(error).strip().partition("\n")[0]
        return f"torch cannot compute on {device} ({cause})."
    return None
