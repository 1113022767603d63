"""The tools that the setting `gripper` names: hands and cups, as presets or files, joined by +."""

import os
from collections.abc import Mapping
from pathlib import Path

from .cup import CUP_PRESETS, Cup
from .errors import GraspError, error_context
from .gripper import GRIPPER_PRESETS, Gripper, load_gripper
from .utils.files import expand_home
from .utils.text import read_yaml

Toolset = Mapping[str, Gripper | Cup]  # by `Grasp.tool`, in the user's order
PRESETS = *GRIPPER_PRESETS, *CUP_PRESETS


def split_tools(text: str) -> dict[str, str]:
    """Return each preset or path in a `gripper` setting, by its name: for a file, the stem."""
    sources, rest = dict[str, str](), text.split("+")
    while rest:  # a path may hold a plus too
        counts = (n for n in range(len(rest), 1, -1) if _is_file("+".join(rest[:n])))
        count = next(counts, 1)
        source, rest = "+".join(rest[:count]), rest[count:]
        source = source if _is_file(source) else source.strip()
        if not source:
            raise GraspError(f"gripper {text!r} lacks a tool. Give one on each side of a +.")
        if (name := Path(source).stem) in sources:
            raise GraspError(f"gripper {text!r} has two tools called {name}. Rename a file.")
        sources[name] = source
    if "none" in sources.values() and len(sources) > 1:
        raise GraspError(f"gripper {text!r} joins none to a tool. Leave it out.")
    return sources


def load_tools(text: str, max_width: float | None = None) -> Toolset:
    """Return the tools of a `gripper` setting. `max_width` replaces a hand's widest opening."""
    tools = {name: _load(source, max_width) for name, source in split_tools(text).items()}
    return {name: tool for name, tool in tools.items() if tool}


def hands_of(tools: Toolset) -> dict[str, Gripper]:
    """Return the tools that have fingers."""
    return {name: tool for name, tool in tools.items() if isinstance(tool, Gripper)}


def cups_of(tools: Toolset) -> dict[str, Cup]:
    """Return the tools that are suction cups."""
    return {name: tool for name, tool in tools.items() if isinstance(tool, Cup)}


def _load(source: str, max_width: float | None) -> Gripper | Cup | None:
    if source in CUP_PRESETS:
        return CUP_PRESETS[source]
    if source in PRESETS:
        return load_gripper(source, max_width)
    path = expand_home(source)
    if not _is_file(source):
        raise GraspError(
            f"no gripper {str(path)!r}. Give {', '.join(PRESETS)} or a YAML file. "
            "Join several tools by +."
        )
    with error_context(f"gripper {path}"):
        keys = read_yaml(path)
        if isinstance(keys, dict) and keys.keys() & {"diameter", "vacuum"}:
            return Cup.model_validate(keys)
    return load_gripper(source, max_width)


def _is_file(source: str) -> bool:
    return os.path.isfile(expand_home(source))
