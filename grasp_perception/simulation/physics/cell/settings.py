"""What stands in a cell. Everything is in the robot's base frame, in meters and radians."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator
from typing_extensions import Self

from ....picking.settings import NumberList, checked_position
from ....settings import BaseSettings, Obstacle
from ...sensor import SensorType


def _parse_fixtures(value: Any) -> Any:
    items = value.split(";") if isinstance(value, str) else value
    return [Obstacle.parse(item) if isinstance(item, str) else item for item in items if item]


class CellSettings(BaseSettings):
    """The furniture, the objects and the camera. `tote` and `fixtures` are the pick node's too."""

    tote: NumberList | None = Field(
        default=None, description="The tote to fill: x y z length width height yaw."
    )
    row: NumberList | None = Field(
        default=None,
        min_length=4,
        max_length=4,
        description="In place of a tote, the middle of a row of upright objects: x y z yaw.",
    )
    fixtures: Annotated[tuple[Obstacle, ...], BeforeValidator(_parse_fixtures)] | None = Field(
        default=None, description="More boxes and totes. Such a tote takes away what falls in."
    )
    start_joints: NumberList | None = Field(
        default=None, description="The arm's first joint positions, from the base outward."
    )
    objects: int = Field(default=10, ge=0, le=30, description="The number of objects.")
    wide: int = Field(default=0, ge=0, description="How many of them are too wide for a hand.")
    shapes: Literal["held_out", "training"] = Field(
        default="held_out", description="Whether the models have learned from such shapes."
    )
    seed: int = Field(default=0, ge=0, description="Chooses the objects, colors and light.")
    sensor: SensorType = Field(default="stereo", description="structured, stereo or ideal.")

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        if bool(self.tote) == bool(self.row):
            raise ValueError("give either tote or row, as the place of the objects")
        boxes = (self.source, *(self.fixtures or ()))  # `source` raises for a bad tote
        for position in (self.row or (), *(box.position for box in boxes if box)):
            checked_position(position)
        return self

    @property
    def source(self) -> Obstacle | None:
        """The tote that holds the objects, or None if they stand in a row."""
        return Obstacle.parse(" ".join(map(str, ["tote", *self.tote]))) if self.tote else None
