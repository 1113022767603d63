"""The packages that the minimal install lacks, and the advice on how to install them."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import GraspError

# The requirements file for each, by the name under which it is imported.
OPTIONAL_PACKAGES = {
    "huggingface_hub": "requirements.txt",
    "onnx": "requirements.txt",
    "onnxscript": "requirements.txt",
    "sklearn": "requirements.txt",
    "tensorboard": "requirements.txt",
    "torch": "requirements.txt",
    "torchvision": "requirements.txt",
    "yourdfpy": "requirements.txt",
    "manifold3d": "requirements-sim.txt",
    "matplotlib": "requirements-sim.txt",
    "mujoco": "requirements-sim.txt",
    "vhacdx": "requirements-sim.txt",
    "sentencepiece": "requirements-words.txt",
    "transformers": "requirements-words.txt",
    "fastapi": "requirements-web.txt",
    "uvicorn": "requirements-web.txt",
    "viser": "requirements-web.txt",
    "pyrealsense2": "requirements-realsense.txt",
}


def missing_package_message(feature: str, package: str) -> str:
    """Return one line that says that `feature` needs `package`, and how to install it.

    The command names this interpreter, because its environment may not be the active one.
    """
    command = f"{shlex.quote(sys.executable)} -m pip install -r {OPTIONAL_PACKAGES[package]}"
    return f"{feature} needs {package}, which is not installed. Run `{command}` in the repository."


@contextmanager
def explain_missing_packages(feature: str) -> Iterator[None]:
    """Turn the failed import of an optional package into a GraspError that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in OPTIONAL_PACKAGES:
            raise
        raise GraspError(missing_package_message(feature, error.name)) from error
    except ImportError as error:
        library, _, problem = str(error).partition(": ")
        if not problem.startswith("cannot open shared object file"):
            raise
        message = f"{feature} needs the system's {library}. Install its package with apt."
        raise GraspError(message) from error
