"""Text and YAML files as people save them."""

from pathlib import Path
from typing import Any

import yaml

from ..errors import GraspError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise GraspError("this is not UTF-8 text. Save it as UTF-8.") from error


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(read_text(path).expandtabs(2))
    except yaml.YAMLError as error:
        raise GraspError(f"not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise GraspError("there are no keys in it. Write one `key: value` a line.")
    return content
