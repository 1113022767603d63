"""What makes the simulator stand for one robot cell: its pads, its parts' weight and its camera."""

from typing import Any

from pydantic import Field, field_validator

from ..settings import BaseSettings
from .sensor import SensorType


class Conditions(BaseSettings):
    """The conditions of a robot cell. Whatever is unset stays as in the usual simulated scenes."""

    friction: float | None = Field(
        default=None, ge=0.05, le=2, description="The pads' coefficient of friction; 0.8 if unset."
    )
    density: float | None = Field(
        default=None,
        ge=20,
        le=20000,
        description="Of every object, in kg/m³: 2700 for aluminum, 7800 for steel. If unset, it "
        "is 300 to 1500, and no object is over 500 g.",
    )
    calibration_error: tuple[float, float, float] = Field(
        default=(0, 0, 0),
        description="How far the hand lands from where it is sent, in meters along x, y and z of "
        "the optical frame.",
    )
    distance: float | None = Field(
        default=None, ge=0.25, le=2, description="From the camera to the scene, in meters."
    )
    tilt: float | None = Field(
        default=None, ge=0, le=80, description="The camera's angle from straight down, in degrees."
    )
    field_of_view: float | None = Field(
        default=None, ge=20, le=120, description="Across the image of 640x480 pixels, in degrees."
    )
    sensor: SensorType | None = Field(default=None, description="The kind of depth sensor.")

    @field_validator("calibration_error")
    @classmethod
    def _check_meters(cls, error: tuple[float, ...]) -> tuple[float, ...]:
        if max(map(abs, error)) > 0.05:
            raise ValueError("give it in meters, up to 0.05")
        return error

    @property
    def camera(self) -> dict[str, Any]:
        """The fields of a `CameraSetup` that are set."""
        fields = {"distance", "tilt", "field_of_view", "sensor"}
        return self.model_dump(include=fields, exclude_none=True)


USUAL_CONDITIONS = Conditions()
