"""Scenes in MuJoCo, and a hand that picks from them. The table top is the plane z = 0."""

import os
from ctypes.util import find_library
from importlib import import_module
from importlib.util import find_spec

from ...errors import GraspError

if not find_spec("mujoco"):
    raise GraspError(
        "the simulator needs MuJoCo. Run `pip install -r requirements-sim.txt` in the repository."
    )
# MuJoCo chooses its renderer on import.
if os.environ.setdefault("MUJOCO_GL", "osmesa") == "osmesa" and not find_library("OSMesa"):
    raise GraspError("the simulator renders with OSMesa. Run `sudo apt install libosmesa6`.")
# torchvision imports triton, whose own copy of LLVM crashes if OSMesa's was loaded before it.
if find_spec("triton"):
    import_module("triton")
