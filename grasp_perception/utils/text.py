"""Reading text, YAML and JSON files as people save them, with limits on size and nesting.

No real file comes near the limits. Errors do not name the file; callers use `error_context`.
"""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from ..errors import GraspError

log = logging.getLogger(__name__)

MAX_TEXT_CHARACTERS = 200_000_000  # labelme's JSON holds the whole image
MAX_YAML_CHARACTERS = 1_000_000  # also with every alias written out
MAX_NESTING = 200  # the record in a weights file gains a level with each fine-tuning
_TOO_DEEP = f"it is nested more than {MAX_NESTING} levels deep. Check that it is the right file."


def read_text(path: Path, max_characters: int = MAX_TEXT_CHARACTERS) -> str:
    """Return a UTF-8 file's text, without a byte order mark. Refuse one that is too long."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(max_characters + 1)
    except UnicodeDecodeError as error:
        raise GraspError("this is not UTF-8 text. Save it as UTF-8.") from error
    if len(text) > max_characters:
        raise GraspError(
            f"it has more than {max_characters:,} characters. Check that it is the right file."
        )
    return text


def read_yaml(path: Path) -> dict[str, Any]:
    """Return a YAML file's top-level mapping. Dates stay text, and OpenCV's matrices are dicts."""
    with _yaml_loader(path) as loader:
        content = loader.get_single_data()
    if not isinstance(content, dict):
        raise GraspError("there are no keys in it. Write one `key: value` a line.")
    return content


def yaml_line(path: Path, keys: Sequence[str | int]) -> int | None:
    """Return the line number of the value under these nested keys, for an error message.

    If a key is missing, it is the line of the last one found, or None if there is none.
    """
    with _yaml_loader(path) as loader:
        node, line = loader.get_single_node(), None
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            node = next((value for name, value in node.value[::-1] if name.value == key), None)
        elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
            node = node.value[key] if key < len(node.value) else None
        if node is not None:
            line = node.start_mark.line + 1
    return line


def read_json(path: Path) -> Any:
    """Return the value in a JSON file."""
    return parse_json(read_text(path), path)


def parse_json(text: str, source: object) -> Any:
    """Return the value in JSON text. A repeated key logs a warning that names `source`."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(content := dict(pairs)) < len(pairs):
            _warn_of_repeats(source, [key for key, _ in pairs])
        return content

    try:
        content = json.loads(text, object_pairs_hook=mapping)
    except json.JSONDecodeError as error:
        raise GraspError(
            f"line {error.lineno} is not valid JSON ({error.msg}). Mend it, or save it again."
        ) from error
    except ValueError as error:
        raise GraspError("a number in it has too many digits. Mend it.") from error
    except RecursionError as error:
        raise GraspError(_TOO_DEEP) from error
    level = [content]
    for _ in range(MAX_NESTING):
        containers = (it for it in level if isinstance(it, dict | list))
        groups = (it.values() if isinstance(it, dict) else it for it in containers)
        if not (level := [value for group in groups for value in group]):
            return content
    raise GraspError(_TOO_DEEP)


class _Loader(yaml.SafeLoader):
    """A safe YAML loader that limits size and nesting, and warns of repeated keys.

    It measures each node as it is parsed, before anything follows its aliases.
    """

    def __init__(self, text: str, path: Path) -> None:
        super().__init__(text)
        self._path, self._depth = path, 0
        self._extents: dict[yaml.Node, tuple[int, int]] = {}  # characters and levels

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Parse the next node, and check it against the limits."""
        if self.check_event(yaml.AliasEvent):
            if (node := super().compose_node(parent, index)) not in self._extents:
                raise GraspError("an alias stands inside its own anchor. Write the value out.")
            return node
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise GraspError(_TOO_DEEP)
        node = super().compose_node(parent, index)
        self._depth -= 1
        assert node is not None
        self._extents[node] = self._measure(node)
        if isinstance(node, yaml.MappingNode):
            keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
            _warn_of_repeats(self._path, [key for key in keys if key != "<<"])
        return node

    def _measure(self, node: yaml.Node) -> tuple[int, int]:
        """Return the node's characters and levels with aliases expanded. Refuse too many."""
        if isinstance(node, yaml.ScalarNode):
            return max(len(node.value), 1), 1
        parts = node.value
        if isinstance(node, yaml.MappingNode):
            parts = [part for pair in parts for part in pair]
        characters = 1 + sum(self._extents[part][0] for part in parts)
        levels = 1 + max((self._extents[part][1] for part in parts), default=0)
        if levels > MAX_NESTING:
            raise GraspError(_TOO_DEEP)
        if characters > MAX_YAML_CHARACTERS:
            raise GraspError(
                f"its aliases expand to more than {MAX_YAML_CHARACTERS:,} characters by line "
                f"{node.start_mark.line + 1}. Check that it is the right file."
            )
        return characters, levels

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """Return the node's value. One that does not fit its tag is an error with its line."""
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, OverflowError) as error:  # such as `!!int many`
            kind, line = node.tag.rpartition(":")[2], node.start_mark.line + 1
            raise yaml.YAMLError(f"line {line} holds an impossible {kind}") from error


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
for _kind in ("matrix", "nd-matrix", "sparse-matrix"):
    _Loader.add_constructor(
        f"tag:yaml.org,2002:opencv-{_kind}", _Loader.yaml_constructors["tag:yaml.org,2002:map"]
    )


@contextmanager
def _yaml_loader(path: Path) -> Iterator[_Loader]:
    """Yield a loader for the file, and raise its syntax errors as `GraspError`."""
    text = read_text(path, MAX_YAML_CHARACTERS).expandtabs(2)
    # OpenCV's dialect has a directive of its own, and needs no space after a key.
    text, from_opencv = re.subn(r"^%YAML:1\.\d", "", text, flags=re.MULTILINE)
    if from_opencv:
        text = re.sub(r"^( *[\w.]+:)(?=\S)", r"\1 ", text, flags=re.MULTILINE)
    try:
        yield _Loader(text, path)
    except GraspError:
        raise
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # the last two for a bad escape
        raise GraspError(f"not valid YAML: {' '.join(str(error).split())}") from error


def _warn_of_repeats(source: object, keys: Sequence[str]) -> None:
    """Warn of each repeated key, since a later line silently overrides an earlier one."""
    for key, count in Counter(keys).items():
        if count > 1:
            _warn_once(f"{source} gives {key} {count} times, and only the last counts.")


@lru_cache
def _warn_once(message: str) -> None:
    """Log a warning only once, since a folder's calibration is read again for every frame."""
    log.warning("%s", message)


def split_obstacles(value: Any) -> Any:
    """Split text at semicolons into a list of obstacles, because a launch argument is text."""
    if not isinstance(value, str):
        return value
    return [text.strip() for text in value.split(";") if text.strip()]
