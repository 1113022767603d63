"""Saved frames: a frame in a folder, with all else that is needed to repeat its detection."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
from pydantic import BaseModel

from ..camera import Camera
from ..errors import GraspError, error_context
from ..frame import Frame, finite_array
from ..settings import Settings
from ..toolset import PRESETS, split_tools
from ..utils.arrays import Array
from ..utils.files import expand_home
from ..utils.text import read_json
from .folder import RECORD_ENDING, FrameFiles, add_frame, depth_to_millimeters
from .images import encode_png, read_mask

MASK_ENDING, ARRAYS_ENDING = "mask.png", "detection.npz"
# A setting that the user gives also displaces the saved one that would overrule or contradict it.
_DISPLACED = {
    "detector": "weights",
    "weights": "detector",
    "gripper": "max_width",
    "approach_from": "approach_direction",
    "approach_direction": "approach_from",
}
Matrix = list[list[float]]


@dataclass(frozen=True, eq=False)
class DetectionInputs:
    """All that decides the grasps of one frame."""

    frame: Frame  # with its pose, and with the choice as its mask
    settings: Settings
    to_workspace: Array | None = None  # (4, 4): from the optical frame to the workspace's
    others: Sequence[Frame] = ()
    refusal: str | None = None  # why the node gave no grasp, if the frame does not show that

    def with_mask(self, mask: Array | None) -> "DetectionInputs":
        """Return the inputs with this mask, or with none, in place of the choice."""
        chose_nothing = self.frame.mask is not None and not self.frame.mask.any()
        frame = replace(self.frame, mask=mask)
        return replace(self, frame=frame, refusal=None if chose_nothing else self.refusal)


class _View(BaseModel):
    camera: Camera
    pose: Matrix


class _Record(BaseModel):
    """The content of <name>detection.json. Its images are in <name>detection.npz."""

    settings: dict[str, Any] = {}
    pose: Matrix | None = None
    to_workspace: Matrix | None = None
    camera_source: str = ""  # a cloud or a crop gets other checks
    mask: bool = False  # whether <name>mask.png applies
    refusal: str | None = None
    others: list[_View] = []


def save_inputs(folder: Path, inputs: DetectionInputs) -> Path:
    """Add a frame and its record to a folder, as `add_frame` does. Return its color image."""
    frame = inputs.frame
    values: dict[str, Any] = {
        "settings": _portable(inputs.settings),
        "pose": frame.pose,
        "to_workspace": inputs.to_workspace,
        "camera_source": frame.camera.source if frame.camera else "",
        "mask": frame.mask is not None,
        "refusal": inputs.refusal,
        "others": [{"camera": each.camera, "pose": each.pose} for each in inputs.others],
    }
    arrays: dict[str, Any] = {} if frame.instances is None else {"instances": frame.instances}
    if frame.depth is not None:
        rounded = replace(frame, depth=depth_to_millimeters(frame.depth)).depth
        if not np.array_equal(frame.depth, rounded, equal_nan=True):  # type: ignore[arg-type]
            arrays["depth"] = frame.depth
    for index, view in enumerate(inputs.others):
        arrays |= {f"color{index}": view.color, f"depth{index}": view.depth}
    packed = BytesIO()
    np.savez_compressed(packed, **arrays)
    extras = {
        RECORD_ENDING: _Record(**values).model_dump_json(indent=1, exclude_none=True).encode(),
        ARRAYS_ENDING: packed.getvalue(),
    }
    if frame.mask is not None:
        extras[MASK_ENDING] = encode_png(frame.mask.astype(np.uint8) * 255)
    return add_frame(folder, frame, extras)


def read_inputs(files: FrameFiles, given: Mapping[str, Any]) -> DetectionInputs:
    """Return the inputs of a frame that has a record. The `given` settings replace saved ones."""
    assert files.record
    frame, folder = files.read(), files.record.parent
    with error_context(files.record):
        record = _Record.model_validate(read_json(files.record))
        displaced = {_DISPLACED.get(name) for name in given}
        saved = {name: value for name, value in record.settings.items() if name not in displaced}
        with _open_arrays(folder / f"{files.name}{ARRAYS_ENDING}") as arrays:
            depth = frame.depth if files.depth_unit else arrays.get("depth", frame.depth)
            frame = replace(frame, instances=arrays.get("instances"))
            others = [
                Frame(arrays[f"color{i}"], arrays[f"depth{i}"], view.camera, pose=view.pose)
                for i, view in enumerate(record.others)
            ]
        mask = read_mask(folder / f"{files.name}{MASK_ENDING}") if record.mask else None
        frame = replace(frame, depth=depth, mask=mask, pose=record.pose)  # type: ignore[arg-type]
        if frame.camera:
            frame = replace(frame, camera=replace(frame.camera, source=record.camera_source))
        to_workspace = None
        if record.to_workspace is not None:
            to_workspace = finite_array("to_workspace", record.to_workspace, (4, 4), "a 4x4 matrix")
        settings = Settings(**saved | dict(given))
        return DetectionInputs(frame, settings, to_workspace, others, record.refusal)


@contextmanager
def _open_arrays(path: Path) -> Iterator[Mapping[str, Array]]:
    with error_context(path.name), path.open("rb") as file:
        try:
            yield np.lib.npyio.NpzFile(file)
        except (BadZipFile, ZlibError, EOFError, KeyError, ValueError) as error:
            raise GraspError("the file is broken. Copy it again.") from error


def _portable(settings: Settings) -> dict[str, Any]:
    """Return the pipeline's settings with absolute paths, and without this machine's hardware."""
    values = settings.model_dump(include=Settings.model_fields.keys() - {"threads"})
    if settings.device != "cpu":
        del values["device"]
    if settings.text_model and (folder := expand_home(settings.text_model)).is_dir():
        values["text_model"] = folder
    sources = split_tools(settings.gripper).values()
    values["gripper"] = "+".join(
        s if s in PRESETS else str(expand_home(s).absolute()) for s in sources
    )
    return {name: str(it.absolute()) if isinstance(it, Path) else it for name, it in values.items()}
