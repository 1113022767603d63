"""A suction cup and the body behind it, and the presets."""

import math
from typing import Annotated

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator

from .gripper import WRIST_RADIUS_M, FileKeys, Length

LIP_HEIGHT_M = 0.008  # the soft part at the front, which may touch things
WRIST_LENGTH_M = 0.12  # of the arm's last link


class Cup(FileKeys):
    """A suction cup, in meters and pascals. Its tool center point is the center of its lip."""

    diameter: float = Field(ge=0.005, le=0.15)
    vacuum: float = Field(le=101_325)  # below the pressure of the air
    compliance: float = Field(gt=0, le=0.02)  # how uneven a surface its lip can follow
    # Cylinders as a diameter and a length, from the lip back to the arm's flange.
    body: tuple[tuple[Length, Annotated[float, Field(ge=0.001, le=1)]], ...] = Field(min_length=1)
    wrist_radius: Length = WRIST_RADIUS_M

    @field_validator("diameter", "compliance", "wrist_radius", mode="before")
    @classmethod
    def _check_meters(cls, length: object) -> object:
        if isinstance(length, int | float) and length >= 1:
            raise ValueError("give it in meters, such as 0.03 for 30 mm")
        return length

    @field_validator("body", mode="wrap")
    @classmethod
    def _explain_body(cls, body: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(body)
        except ValidationError as error:
            raise ValueError(
                "give a list of cylinders in meters, such as [[0.016, 0.25]]: each a diameter "
                "from 0.001 to 0.4, and a length from 0.001 to 1"
            ) from error

    @field_validator("vacuum")
    @classmethod
    def _check_pascals(cls, vacuum: float) -> float:
        if vacuum < 1000:
            raise ValueError("give it in pascals and above zero, such as 60000 for -60 kPa")
        return vacuum

    @property
    def force(self) -> float:
        """The newtons with which a sealed cup holds against a straight pull."""
        return self.vacuum * math.pi * self.diameter**2 / 4

    @property
    def length(self) -> float:
        """The distance from the arm's flange to the lip."""
        return sum(length for _, length in self.body)

    @property
    def cylinders(self) -> list[tuple[float, float, float]]:
        """The radius, and the least and greatest z, of each rigid part, up to the arm's wrist."""
        parts, front = [], 0.0
        for diameter, length in (*self.body, (2 * self.wrist_radius, WRIST_LENGTH_M)):
            if front - length < -LIP_HEIGHT_M:
                parts.append((diameter / 2, front - length, min(front, -LIP_HEIGHT_M)))
            front -= length
        return parts


CUP_20 = Cup(diameter=0.02, vacuum=60_000, compliance=0.003, body=((0.016, 0.25),))
CUP_PRESETS = {
    "cup_20": CUP_20,
    "cup_40": Cup(diameter=0.04, vacuum=60_000, compliance=0.006, body=((0.02, 0.25),)),
    # With one cup and no extension, as in epick_description, at the driver's usual vacuum.
    "robotiq_epick": Cup(
        diameter=0.024, vacuum=60_000, compliance=0.003, body=((0.024, 0.015), (0.088, 0.1023))
    ),
}
