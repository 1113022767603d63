"""What the arm must miss: a tote, the user's fixtures, a floor, and what the camera has seen."""

import math
from dataclasses import dataclass

import numpy as np

from ..geometry.boxes import covers, extended_down, height_above, moved, with_hole
from ..geometry.transforms import OrientedBox, make_pose, yaw_rotation
from ..scene.limits import obstacle_boxes, tote_boxes
from ..settings import Obstacle
from ..utils.arrays import Array
from .arm import UP, Arm, Boxes, Detection, PickError
from .settings import PickSettings

FLOOR_SIZE_M = 4.0, 4.0, 0.05  # centered on the robot's base
BASE_RADIUS_M = 0.2  # a surface above the robot's base cannot come nearer to it than this
SAME_LEVEL_M = 0.02  # the error of a measured height
MAX_HEADROOM_M = 0.4  # a board that is higher than this above a grasp does not enclose it
MAX_SUPPORT_SLOPE_DEG = 30  # a steeper surface is a wall, or the calibration is bad
MAX_NAMED_PAIRS = 3
OWN_TABLE_REMEDY = "put the table in the planning scene yourself and set add_support to false."
CONTACT_REMEDY = (
    "Move the arm clear, or correct camera_pose, tote or fixtures. A link that is meant to stand "
    "there belongs in base_links."
)


@dataclass(frozen=True, eq=False)
class Tote:
    """An upright, open bin that holds the objects to pick, in the robot's base frame."""

    floor: Array  # (4, 4): the pose of the floor's center
    size: tuple[float, float, float]  # the inner length, width and height, in meters

    def interior(self, inset: float = 0.0, above: float = 0.0) -> OrientedBox:
        """Return the inner volume, `inset` meters from each wall and `above` meters higher."""
        length, width, height = self.size
        size = length - 2 * inset, width - 2 * inset, height + above
        return OrientedBox(self.floor @ make_pose((0, 0, size[2] / 2)), size)


class Obstacles:
    """The obstacles of a pick in the base frame, which `apply` gives to the arm's planner.

    The floor is level with the robot's base, or with the lowest known surface if that is lower. It
    is there from the start, because the path to the viewing pose comes before anything is seen.
    """

    def __init__(self, arm: Arm, settings: PickSettings) -> None:
        self._arm, self._settings = arm, settings
        self.tote = tote = None
        if given := settings.tote:
            floor = make_pose(given[:3]) @ yaw_rotation(given[6])
            self.tote = tote = Tote(floor, (given[3], given[4], given[5]))
        self.objects: dict[str, OrientedBox] = {}
        self.load: OrientedBox | None = None  # in the frame of the hand's link
        self._support: Boxes = []
        self._floor_height = min(0.0, float(tote.floor[2, 3])) if tote else 0.0
        self._fixtures: dict[str, Boxes] = {
            f"fixture_{index}": obstacle_boxes(Obstacle.parse(text), UP, np.eye(4))
            for index, text in enumerate(settings.fixtures or ())
        }
        self._has_surface = bool(tote or self._fixtures)

    def apply(self, **more: Boxes) -> None:
        """Make the planner's scene hold these obstacles and the load, and no others of ours."""
        objects = {name: [box] for name, box in self.objects.items()}
        self._arm.set_scene(self._furniture() | objects | more, self.load)

    def update(self, detection: Detection) -> None:
        """Adopt what was seen. Raise `PickError` if the surface is too steep, or none is known."""
        if self._settings.add_support:
            if detection.support:
                self._set_support(detection.support)
            if not self._has_surface:
                raise PickError(
                    "no surface is in view, so the arm could hit the table. "
                    f"Set tote or fixtures, or {OWN_TABLE_REMEDY}"
                )
        seen = detection.objects if self._settings.add_objects else {}
        self.objects = {name: self.standing(box) for name, box in seen.items()}

    def check_start(self) -> None:
        """Apply the obstacles, and raise `PickError` if no path can start where the arm is.

        An object that overlaps the robot is dropped: it has gone, or it is the robot itself. A
        surface that does is reported once, and then dropped too.
        """
        self.apply(tote_contents=[self.tote.interior()] if self.tote else [])
        contacts = self._arm.contacts()
        names = {name for pair in contacts for name in pair}
        pairs = [" touches ".join(p) for p in contacts if self.objects.keys().isdisjoint(p)]
        self.objects = {name: box for name, box in self.objects.items() if name not in names}
        if "support" in names:
            self._support = []
        if contacts or self.tote:
            self.apply()
        if named := ", ".join(pairs[:MAX_NAMED_PAIRS]):
            raise PickError(f"the arm starts in collision: {named}. {CONTACT_REMEDY}")

    def surfaces_below(self, point: Array) -> dict[str, Boxes]:
        """Return the tables, boards and floors that are lower than a point (3,)."""
        return {
            name: boxes
            for name, boxes in self._furniture().items()
            if all(height_above(box, point) > 0 for box in boxes)
        }

    def covered_space(self, point: Array) -> list[OrientedBox]:
        """Return the space under each board that is close above a point (3,), as in a shelf."""
        return [
            extended_down(box, headroom)
            for boxes in self._furniture().values()
            for box in boxes
            if covers(box, point)
            and 0 < (headroom := -height_above(box, point) - box.size[2]) < MAX_HEADROOM_M
        ]

    def standing(self, box: OrientedBox, max_gap: float = 0.0) -> OrientedBox:
        """Return an object's box, with its foot on the known surface that it nearly stands on.

        With `max_gap`, the surface may be up to that many meters below the box.
        """
        top = box.pose[:3] @ (0, 0, box.size[2] / 2, 1)
        margin = self._settings.support_margin
        heights = [
            height_above(surface, top) - (0 if name in self._fixtures else margin)
            for name, boxes in self._furniture().items()
            for surface in boxes
            if name != "floor" and covers(surface, top)
        ]
        gap = min((height for height in heights if height > 0), default=math.inf) - box.size[2]
        return extended_down(box, gap) if gap < max(max_gap, SAME_LEVEL_M) else box

    def _furniture(self) -> dict[str, Boxes]:
        """Return every obstacle but the objects. The surfaces are lowered by `support_margin`."""
        settings, solids = self._settings, dict(self._fixtures)
        lower = make_pose((0, 0, -settings.support_margin))
        if tote := self.tote:
            parts = tote_boxes(tote.floor, tote.size, settings.tote_wall, settings.support_margin)
            solids |= {"tote": parts[:-1], "tote_floor": parts[-1:]}
        if settings.add_support:
            center = make_pose((0, 0, self._floor_height - FLOOR_SIZE_M[2] / 2))
            solids["floor"] = [OrientedBox(lower @ center, FLOOR_SIZE_M)]
        if self._support:
            solids["support"] = [moved(lower, box) for box in self._support]
        return solids

    def _set_support(self, support: OrientedBox) -> None:
        """Make the seen surface an obstacle, and lower the floor to its lowest corner if needed."""
        slope = math.degrees(math.acos(np.clip(support.pose[2, 2], -1, 1)))
        if slope > MAX_SUPPORT_SLOPE_DEG:
            raise PickError(
                f"the surface in view slopes by {slope:.0f}°. Check camera_pose and "
                f"camera_frame. If it does slope, {OWN_TABLE_REMEDY}"
            )
        length, width, _ = support.pose[2, :3] * support.size / 2
        middle, base = support.pose[:3] @ (0, 0, support.size[2] / 2, 1), np.zeros(3)
        self._floor_height = min(self._floor_height, float(middle[2] - abs(length) - abs(width)))
        self._has_surface = True
        fixtures = (box for boxes in self._fixtures.values() for box in boxes)
        if any(covers(b, middle) and abs(height_above(b, middle)) < SAME_LEVEL_M for b in fixtures):
            self._support = []  # the user's measures are better, and the slab is too thick
        elif height_above(support, base) < -SAME_LEVEL_M:
            self._support = with_hole(support, base, BASE_RADIUS_M)
        else:
            self._support = [support]
