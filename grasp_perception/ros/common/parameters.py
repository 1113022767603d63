"""ROS parameters declared from pydantic settings, and warnings about those that ROS ignores.

ROS has no null value, so an empty string means that a parameter is unset.
"""

import array
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic_core import to_jsonable_python
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from ...errors import GraspError
from ...settings import BaseSettings
from ...utils.text import read_yaml
from .runtime import describe_exception

Model = TypeVar("Model", bound=BaseSettings)
Built = TypeVar("Built")


def declare_settings(
    node: Node,
    model: type[Model],
    defaults: Mapping[str, Any] | None = None,
    writable: Collection[str] = (),
) -> Model:
    """Declare one ROS parameter for each field of `model`, and return the validated settings.

    `defaults` replace the model's own defaults. Parameters are read-only unless they are named in
    `writable`. Two models may share a parameter.
    """
    given = {name: value for name, value in (defaults or {}).items() if name in model.model_fields}
    for name, field in model.model_fields.items():
        if not node.has_parameter(name):
            # Dynamic typing leaves the checks to the model, which takes 1 for 1.0.
            descriptor = ParameterDescriptor(
                description=field.description, read_only=name not in writable, dynamic_typing=True
            )
            default = to_jsonable_python(given.get(name, field.default))
            if isinstance(default, list) and float in map(type, default):
                default = [float(value) for value in default]  # an array has one type
            node.declare_parameter(name, "" if default is None else default, descriptor)
    return model(**given | _parameter_values(node, model))


def overridden_parameters(node: Node) -> set[str]:
    """Return the names of the parameters that the user set at startup, even to their defaults."""
    return {name for name, each in node._parameter_overrides.items() if each.value != ""}


def warn_of_ignored(node: Node) -> None:
    """Warn of misspelled parameters and unused file sections, which ROS ignores silently.

    An unknown name that resembles none of this node's gets no warning, because it may belong to
    another node.
    """
    warn_of_ignored_files(node)
    known = list(node.get_parameters_by_prefix(""))
    for name in sorted(overridden_parameters(node).difference(known)):
        if similar := get_close_matches(name, known, n=1, cutoff=0.8):
            node.get_logger().warning(f"ignored the parameter {name}. Did you mean {similar[0]}?")


class LiveSettings(Generic[Model, Built]):
    """An object that is built from settings, and built again whenever a parameter changes.

    If the model or `build` rejects a change, the whole change is refused with the reason.
    """

    def __init__(self, node: Node, settings: Model, build: Callable[[Model], Built]) -> None:
        self._node, self._model, self._build = node, type(settings), build
        self._current, self._adopting = build(settings), threading.Lock()
        self._proposed: tuple[dict[str, Any], Built] | None = None
        node.add_on_set_parameters_callback(self._validate)

    @property
    def current(self) -> Built:
        """The result of `build` for the parameters as they are.

        Another callback may refuse a change, and Humble has none for a change that went through.
        """
        with self._adopting:
            if self._proposed:
                changes, built = self._proposed
                if all(self._node.get_parameter(name).value == it for name, it in changes.items()):
                    self._current, self._proposed = built, None
            return self._current

    def _validate(self, parameters: list[Parameter]) -> SetParametersResult:
        """Build from the proposed values. `current` adopts the result once ROS has set them."""
        changes = {p.name: p.value for p in parameters if p.name in self._model.model_fields}
        _ = self.current  # the last change may not have been adopted yet
        try:
            if None in changes.values():  # rclpy would undeclare it
                raise GraspError("a parameter cannot be deleted. Set it to an empty string.")
            if changes:
                values = _parameter_values(self._node, self._model, changes)
                built = self._build(self._model(**values))
                with self._adopting:
                    self._proposed = changes, built
        except Exception as error:
            return SetParametersResult(successful=False, reason=describe_exception(error))
        return SetParametersResult(successful=True)


def _parameter_values(
    node: Node, model: type[BaseSettings], changes: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Return the node's values for the fields of `model`, with `changes` and without unset ones."""
    values = {name: node.get_parameter(name).value for name in model.model_fields}
    return {
        name: list(value) if isinstance(value, array.array) else value
        for name, value in {**values, **(changes or {})}.items()
        if value != ""
    }


def warn_of_ignored_files(node: Node) -> None:
    """Warn of parameter file sections that ROS ignores because they name another node.

    Call it after the node has declared its parameters.
    """
    node_name = node.get_fully_qualified_name()
    for path in (value for flag, value in pairwise(sys.argv) if flag == "--params-file"):
        try:
            sections = dict(_node_sections(read_yaml(Path(path))))
        except (OSError, ValueError):  # ROS has accepted the file, and its parser differs
            continue
        if ignored := _ignored_sections(node, sections):
            node.get_logger().warning(
                f"ignored the parameters under {', '.join(ignored)} in {path}, because this node "
                f"is {node_name}. If they are meant for it, put them under that name or "
                "under /**."
            )


def _ignored_sections(node: Node, sections: dict[str, Any]) -> list[str]:
    """Return the names of the sections that seem meant for this node but do not apply to it.

    A file may serve several nodes, so a file that names this node is assumed to be right.
    """
    own = node.get_fully_qualified_name()
    matching = {name for name in sections if _matches_node_name(name, own)}
    if not matching:
        return list(sections)
    if matching != {"/**"}:
        return []
    unset = node.get_parameters_by_prefix("").keys() - sections["/**"] - {"use_sim_time"}
    return [name for name, values in sections.items() if unset.intersection(values)]


def _node_sections(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, set[str]]]:
    """Yield each section's full node name and parameter names. Namespaces may be nested keys."""
    for key, branch in tree.items():
        if not isinstance(branch, dict):
            continue
        if key == "ros__parameters":
            yield prefix, set(branch)
        else:
            yield from _node_sections(branch, f"{prefix}/{str(key).strip('/')}")


def _matches_node_name(pattern: str, name: str) -> bool:
    """Return whether a section's name matches a node's full name.

    As in ROS, /* stands for one part of a name, and /** for any number of parts.
    """
    wildcards = {"*": r"/\w+", "**": r"(/\w+)*"}
    parts = (wildcards.get(part, f"/{re.escape(part)}") for part in pattern.split("/") if part)
    return bool(re.fullmatch("".join(parts), name))
