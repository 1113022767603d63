"""The pick log: a frame folder in which `<name>picks.json` lists the picks tried on each frame."""

import json
import math
import re
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, TypeAdapter

from ..camera import Camera
from ..errors import GraspError, error_context
from ..frame import Frame
from ..utils.files import check_writable
from ..utils.text import read_json
from .folder import FrameFiles, folder_files, list_frames, write_frame

PICKS_ENDING = "picks.json"
DEFAULT_MEGABYTES = 2000.0
# A frame's files appear in this order and vanish in the reverse, so that each step can be read.
_ENDINGS = "camera.yaml", "d.png", "r.png", PICKS_ENDING
_OWN_FILE = re.compile(rf"\.?pick-(\d{{19}})({'|'.join(map(re.escape, _ENDINGS))})")


def _checked_position(position: tuple[float, ...]) -> tuple[float, ...]:
    if math.hypot(*position) > 10:
        raise ValueError("give it in meters")
    return position


def _checked_unit_length(vector: tuple[float, ...]) -> tuple[float, ...]:
    if abs(math.hypot(*vector) - 1) > 0.02:
        raise ValueError("its length must be 1")
    return vector


def _checked_width(width: float) -> float:
    if not 0 < width <= 0.5:
        raise ValueError("give the hand's opening before the approach, in meters")
    return width


class Pick(BaseModel):
    """One grasp that a robot tried, in the optical frame, and whether it picked something."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    position: Annotated[tuple[float, float, float], AfterValidator(_checked_position)]
    orientation: Annotated[tuple[float, float, float, float], AfterValidator(_checked_unit_length)]
    width: Annotated[float, AfterValidator(_checked_width)]
    success: bool
    up: Annotated[tuple[float, float, float], AfterValidator(_checked_unit_length)] | None = None

    def is_copy_of(self, other: "Pick") -> bool:
        """Return whether two picks on one frame have one pose and outcome, but for rounding."""
        turn = min(math.dist(self.orientation, np.multiply(other.orientation, s)) for s in (1, -1))
        near = math.dist(self.position, other.position) < 0.001 and turn < 0.01
        return near and self.success == other.success


def check_in_view(pick: Pick, camera: Camera) -> None:
    """Raise GraspError if the camera cannot have seen the pick, as when it is in another frame."""
    position, size = np.array(pick.position), (camera.width, camera.height)
    if position[2] <= 0 or np.abs(camera.project(position) / size - 0.5).max() > 0.6:
        raise GraspError(
            "a pick is out of the camera's view. Give its pose in the optical frame, or on "
            "~/outcome in the frame of the answer."
        )


def is_pick_log(folder: Path) -> bool:
    """Return whether a folder exists and holds any list of picks."""
    return folder.is_dir() and any(name.endswith(PICKS_ENDING) for name in folder_files(folder))


def read_pick_log(folder: Path) -> list[tuple[FrameFiles, list[Pick]]]:
    """Return the frames on which picks were tried, in name order, each with its picks."""
    if not is_pick_log(folder):
        raise GraspError(f"{folder}: no <name>{PICKS_ENDING} files. Name a log of picks.")
    frames, entries = {frame.name: frame for frame in list_frames(folder)}, []
    for file, path in folder_files(folder).items():
        if not file.endswith(PICKS_ENDING):
            continue
        with error_context(path):
            name, content = file.removesuffix(PICKS_ENDING), read_json(path)
            if name not in frames or not frames[name].depth:
                raise GraspError(f"there is no depth for it. Add {name}d.png, or remove this file.")
            picks = [content] if isinstance(content, dict) else content
            entries.append((frames[name], TypeAdapter(list[Pick]).validate_python(picks)))
    return [(frame, picks) for frame, picks in entries if picks]


class PickLog:
    """Adds picks to a folder. Beyond `megabytes`, it deletes the oldest frames that it wrote."""

    def __init__(self, folder: Path, megabytes: float = DEFAULT_MEGABYTES) -> None:
        check_writable(folder / PICKS_ENDING)
        self._folder, self._max_bytes = folder, megabytes * 1e6

    def add(self, frame: Frame, pick: Pick) -> Path:
        """Save a frame with depth and one pick, whole or not at all. Return the pick's file."""
        if frame.depth is None or frame.camera is None:
            raise GraspError("a pick cannot be logged on a frame with no depth.")
        check_in_view(pick, frame.camera)
        name, folder = f"pick-{time.time_ns():019}", self._folder
        if frame.up is not None:
            pick = pick.model_copy(update={"up": tuple(frame.up.tolist())})
        content = json.dumps([pick.model_dump(exclude_none=True)]).encode()
        write_frame(folder, replace(frame, name=name), {PICKS_ENDING: content}, last=PICKS_ENDING)
        with error_context(folder):
            self._trim(name)
        return folder / f"{name}{PICKS_ENDING}"

    def _trim(self, kept: str) -> None:
        """Delete the oldest frames until the log fits its size, but never the frame `kept`."""
        frames: dict[str, list[tuple[int, Path]]] = {}
        total = 0
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):  # another writer was quicker
                if match := _OWN_FILE.fullmatch(path.name):
                    frames.setdefault(match[1], []).append((-_ENDINGS.index(match[2]), path))
                    total += path.stat().st_size
        for number in sorted(frames.keys() - {kept.removeprefix("pick-")}):
            if total <= self._max_bytes:
                break
            for _, path in sorted(frames[number]):
                with suppress(FileNotFoundError):
                    total -= path.stat().st_size
                    path.unlink()
