"""The dimensions of a two-finger hand."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Gripper:
    """In metres, around the point midway between the centres of the finger pads."""

    max_opening: float
    finger_width: float  # across the closing axis
    finger_thickness: float  # along the closing axis, near the tip
    tip_reach: float  # from the point forward to the fingertips
    palm_distance: float  # from the point back to the palm


PANDA = Gripper(
    max_opening=0.08,
    finger_width=0.02,
    finger_thickness=0.012,
    tip_reach=0.009,
    palm_distance=0.038,
)

GRIPPERS: dict[str, Gripper | None] = {"panda": PANDA, "none": None}
