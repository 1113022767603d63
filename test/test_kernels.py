"""Kernels are ready before the first frame, and none outlives the code that it came from."""

import os
import subprocess
import sys


def output(code, folder):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True).strip()


def test_a_change_to_an_imported_kernel_or_constant_is_compiled(tmp_path):
    start = "from grasp_perception.utils.kernels import kernel\n"
    outer = "from inner import STEP, base\n@kernel\ndef total():\n    return base() + STEP\n"
    (tmp_path / "outer.py").write_text(start + outer)
    for base, step in ((10, 1), (20, 1), (20, 2)):
        inner = f"STEP = {step}\n@kernel\ndef base():\n    return {base}\n"
        (tmp_path / "inner.py").write_text(start + inner)
        assert output("import outer; print(outer.total())", tmp_path) == str(base + step)


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path, monkeypatch):
    (blocked := tmp_path / "__pycache__").touch()  # permissions would not stop root
    for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.setenv(name, str(blocked))
    source = (
        "from grasp_perception.utils.kernels import kernel\n@kernel\ndef one():\n    return 1\n"
    )
    (tmp_path / "lone.py").write_text(source)
    assert output("import lone; print(lone.one())", tmp_path) == "1"


def test_no_frame_waits_for_a_kernel(root):
    code = """
import gc
from numba.core.dispatcher import Dispatcher
from raycast import Box, Raycaster
from grasp_perception import Frame, GraspPipeline, GraspSession

def loaded():
    kernels = (each for each in gc.get_objects() if type(each).__base__ is Dispatcher)
    return {(each.__name__, types) for each in kernels for types in each.signatures}

pipeline, raycaster = GraspPipeline(gripper="panda+cup_20"), Raycaster(0.7, 35)
before, session = loaded(), GraspSession(pipeline)
assert before
boxes = Box(), Box(xy=(0, 0.06), color=(0, 90, 200)), Box((0.2, 0.2, 0.1), (-0.25, 0.1))
seen = raycaster.frame(*boxes, noise=0.001)
for frame in (seen, Frame(seen.color, seen.depth, seen.camera, pose=raycaster.pose)):
    session.detect(frame), session.detect(frame), pipeline.detect(frame, at=(320, 240))
for step in range(3):
    session.update(raycaster.frame(Box(xy=(0.01 * step, 0))), time=step / 30)
frame.color.flags.writeable = frame.depth.flags.writeable = False
pipeline.detect(frame, others=[frame])
session.next_action(frame, at=(320, 240))
pipeline.plan_pushes(pipeline.choose(pipeline.perceive(frame)))
GraspSession(pipeline).next_action(raycaster.frame(Box(), Box(base=0.05)), at=(320, 240))
print(loaded() - before)
"""
    assert output(code, root / "test") == "set()"
