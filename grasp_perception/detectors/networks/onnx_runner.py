"""Runs an exported network in ONNX Runtime, on the CPU."""

import os

import cv2

from ...errors import GraspError
from ...utils.arrays import Array

# Official builds of ONNX Runtime send telemetry to Microsoft unless this is set before the import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

ONNX_INPUT_NAME, ONNX_OUTPUT_NAME = "images", "maps"
MAX_THREADS = 4  # the default limit; a network this small gains little from more threads


class OnnxRunner:
    """A `NetworkRunner` for the bytes of an ONNX file. Raises GraspError if they are damaged."""

    device = "cpu"

    def __init__(self, model: bytes, threads: int | None = None) -> None:
        options = onnxruntime.SessionOptions()
        # OpenCV's thread count respects a container's CPU limit. ONNX Runtime's does not.
        options.intra_op_num_threads = threads or min(cv2.getNumThreads(), MAX_THREADS)
        options.add_session_config_entry("session.force_spinning_stop", "1")  # between frames
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no base class
            raise GraspError(
                f"not a whole ONNX file ({error}). Give one that `grasp_perception export` wrote."
            ) from error

    @property
    def metadata(self) -> dict[str, str]:
        """The export's metadata, in the same form as that of a weights file."""
        return self._session.get_modelmeta().custom_metadata_map

    @property
    def takes_bytes(self) -> bool:
        """Whether the network's input is uint8, and not float32."""
        return bool(self._session.get_inputs()[0].type == "tensor(uint8)")

    def __call__(self, images: Array) -> Array:
        """Return the output maps for a batch of images, in the network's own layout."""
        return self._session.run(None, {ONNX_INPUT_NAME: images})[0]
