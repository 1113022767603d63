"""An upright, open box that holds the things to pick."""

from dataclasses import dataclass

from ..arrays import Array
from .poses import Box, pose_at, turn
from .settings import CycleSettings


@dataclass(frozen=True, eq=False)
class Tote:
    floor: Array  # the pose of its middle
    size: tuple[float, float, float]  # inside

    @classmethod
    def configured(cls, settings: CycleSettings) -> "Tote | None":
        if not settings.tote:
            return None
        x, y, z, length, width, height, yaw = settings.tote
        return cls(pose_at((x, y, z)) @ turn(yaw), (length, width, height))

    @property
    def rim(self) -> float:
        return float(self.floor[2, 3] + self.size[2])

    def inside(self, inset: float = 0.0, above: float = 0.0) -> Box:
        length, width, height = self.size
        size = length - 2 * inset, width - 2 * inset, height + above
        return Box(self.floor @ pose_at((0, 0, size[2] / 2)), size)

    def shell(self, wall: float, sunk: float) -> list[Box]:
        """Four walls and a floor."""
        length, width, height = self.size
        x, y, long, wide = (length + wall) / 2, (width + wall) / 2, length + 2 * wall, width
        parts = [((side * x, 0.0, height / 2), (wall, wide, height)) for side in (-1, 1)]
        parts += [((0.0, side * y, height / 2), (long, wall, height)) for side in (-1, 1)]
        parts.append(((0.0, 0.0, -sunk - wall / 2), (length, width, wall)))
        return [Box(self.floor @ pose_at(centre), size) for centre, size in parts]
