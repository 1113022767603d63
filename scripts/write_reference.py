"""Writes docs/settings.md from the settings' fields. Run `make reference`.

The nodes' settings import only where rclpy is installed, as it is in `.venv`.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from grasp_perception.data.messages.presets import CameraSettings
from grasp_perception.picking.hand_eye import HandEyeSettings
from grasp_perception.picking.hands import HandSettings
from grasp_perception.picking.settings import PickSettings, TargetSettings
from grasp_perception.ros.detector.settings import READ_ONLY_SETTINGS, NodeSettings, StartupSettings
from grasp_perception.ros.moveit.settings import RobotSettings
from grasp_perception.settings import SessionSettings, Settings
from grasp_perception.simulation.physics.cell.settings import CellSettings

PAGE = Path(__file__).parents[1] / "docs/settings.md"
TEMPLATE = """\
# Settings

`make reference` writes this page from the code. A blank default means unset.

## Pipeline

Each is a keyword of `GraspPipeline`, a parameter of the detector node, and a flag of `detect`,
`benchmark` and `picks`, such as `--min-score`.

{pipeline}

## Session

Each is a keyword of `GraspSession` and a parameter of the detector node.

{session}

## Detector node

These may change while the node runs. So may those above, except {read_only}.

{node}

These are read only at startup.

{startup}

## Camera

The detector node reads these at startup. For a bag, `detect` takes them as flags.

{camera}

## Pick node

Only `target` and `place_at` may change while it runs. Poses are those of `hand_link` in
`base_frame`. The robot file replaces these defaults. The node also takes the gripper's
[links and joints](grippers.md#links-and-joints).

{pick}

## Cell

`seed`, `objects` and `shapes` may change while the [cell](cell.md) runs.

{cell}
"""


def page() -> str:
    """Return the text of the page."""
    pick = TargetSettings, PickSettings, RobotSettings, HandEyeSettings
    return TEMPLATE.format(
        pipeline=table(Settings),
        session=table(SessionSettings),
        read_only=", ".join(f"`{name}`" for name in READ_ONLY_SETTINGS),
        node=table(NodeSettings, without=(Settings, SessionSettings)),
        startup=table(StartupSettings),
        camera=table(CameraSettings),
        pick=table(*pick, without=(HandSettings,)),
        cell=table(CellSettings),
    )


def table(*models: type[BaseModel], without: Collection[type[BaseModel]] = ()) -> str:
    """Return a table of the models' fields. One that is in `without` needs another default."""
    shown = [(name, f.default) for model in without for name, f in model.model_fields.items()]
    rows = [
        (f"`{name}`", _default(field.default), _values(field), field.description or "")
        for model in models
        for name, field in model.model_fields.items()
        if (name, field.default) not in shown
    ]
    header = ("Name", "Default", "Values", "Meaning"), ("---",) * 4
    return "\n".join(f"|{'|'.join(map(_escaped, row))}|" for row in (*header, *rows))


def _default(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return f"`{str(value).lower()}`"
        case float() | int():
            return f"{round(value, 4):g}"
        case tuple():
            return ", ".join(map(_default, value))
    return f"`{value}`"


def _values(field: FieldInfo) -> str:
    """Return a field's choices, or its range if that has two ends."""
    ends = {k: getattr(m, k) for m in field.metadata for k in ("ge", "gt", "le") if hasattr(m, k)}
    if "le" in ends:
        return f"{ends['ge']:g}–{ends['le']:g}" if "ge" in ends else f"≤{ends['le']:g}"
    return ", ".join(f"`{each}`" for each in _choices(field.annotation))


def _choices(annotation: Any) -> Iterator[str]:
    for each in get_args(annotation):
        yield from [each] if get_origin(annotation) is Literal else _choices(each)


def _escaped(cell: str) -> str:
    return cell.replace("|", r"\|").replace("<", "&lt;")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
