"""Where the search's large arrays live. The code that uses them is the same on a CPU and a GPU."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from ..detectors.networks.onnx_runner import OnnxRunner
from ..detectors.weights import Weights
from ..errors import GraspError
from ..scene.visibility import look_up
from ..utils.arrays import Array

EXPORT = "export"  # the tensor of a quality file that holds the bytes of the network as int8 ONNX

DeviceArray = Any  # an array of a backend's `xp`


class Backend:
    """The CPU, with NumPy, OpenCV and ONNX Runtime. `TorchBackend` does the same in torch."""

    device = "cpu"
    xp: ModuleType = np  # only the functions that NumPy and torch share may be used

    def upload(self, array: Array) -> DeviceArray:
        """Return a NumPy array as an array on the device."""
        return array

    def download(self, array: DeviceArray) -> Array:
        """Return an array on the device as a NumPy array."""
        return array

    def look_up(
        self, image: Array, seen: DeviceArray, outside: float | None = None, smooth: bool = False
    ) -> DeviceArray:
        """Return `visibility.look_up` of a NumPy image, which must not change afterward."""
        return look_up(image, seen, outside, smooth)

    def quality_network(self, weights: Weights) -> Callable[[DeviceArray], Array]:
        """Return the network of a quality file, from features (F, N) to outputs (N, outputs)."""
        try:
            return OnnxRunner(weights.tensors[EXPORT].tobytes(), threads=1)  # more are no faster
        except GraspError as error:
            raise GraspError("its network is damaged. Train or copy the file again.") from error


CPU = Backend()
