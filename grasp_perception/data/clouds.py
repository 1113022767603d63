"""Point clouds as files and messages hold them: records with named fields, and a viewpoint."""

from dataclasses import dataclass

import numpy as np

from ..errors import GraspError
from ..frame import Frame
from ..geometry.cloud_camera import fit_grid
from ..geometry.projection import is_measured, why_not_optical
from ..utils.arrays import Array

PACKED_COLOR_FIELDS = "rgb", "rgba"  # four bytes that hold 0xAARRGGBB, whatever their type says
_COLOR_FIELDS = (
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
    ("intensity",),
    ("scalar_intensity",),
)


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points in the frame and the unit in which they were stored."""

    records: Array  # (N,) or (H, W), with the fields x, y and z, and any others
    viewpoint: Array | None = None  # (4, 4): the camera's pose that a file's header states

    def to_frame(
        self, name: str = "", unit: float | None = None, camera_pose: Array | None = None
    ) -> Frame:
        """Return the cloud as a frame.

        Args:
            name: the frame's name.
            unit: the meters in one unit of the points, if that is not 1.
            camera_pose: (4, 4) from the optical frame to the cloud's, in meters. It takes the place
                of `viewpoint`.
        """
        fields = {each.lower(): self.records[each] for each in self.records.dtype.names or ()}
        if not fields.keys() >= set("xyz"):
            raise GraspError(
                f"the cloud has the fields {' '.join(fields) or '(none)'}. It needs x, y and z."
            )
        with np.errstate(all="ignore"):
            points = np.stack([fields[axis] for axis in "xyz"], axis=-1, dtype=np.float32)
            points *= unit or 1
        if camera_pose is not None:
            points = _to_camera(points, camera_pose)
        elif self.viewpoint is not None:
            viewpoint = self.viewpoint.copy()
            viewpoint[:3, 3] *= unit or 1
            # PCL's grabbers store points in the optical frame, with a viewpoint only for display.
            points = max(_to_camera(points, viewpoint), points, key=_optical_evidence)
        return Frame.from_cloud(points, _colors(fields), name=name)


def _to_camera(points: Array, camera_pose: Array) -> Array:
    """Return points (..., 3) in the frame of a camera at this pose, with NaN at holes."""
    pose = camera_pose.astype(np.float32)
    with np.errstate(all="ignore"):
        moved = (points.reshape(-1, 3) @ pose[:3, :3]).reshape(points.shape)
        moved -= pose[:3, 3] @ pose[:3, :3]
    moved[~is_measured(points)] = np.nan
    return moved


def _optical_evidence(points: Array) -> tuple[bool, bool]:
    """Return whether the points are a camera's grid, and whether they are in front of one."""
    return fit_grid(points) is not None, why_not_optical(points) is None


def _colors(fields: dict[str, Array]) -> Array | None:
    """Return the points' RGB (..., 3) or brightness (...), or None if they have only one value."""
    for name in PACKED_COLOR_FIELDS:
        if (packed := fields.get(name)) is not None and packed.itemsize == 4:
            words = packed.view(packed.dtype.byteorder + "u4").astype("<u4", order="C")
            blue, green, red, _ = np.moveaxis(words[..., None].view(np.uint8), -1, 0)
            channels = [red, green, blue]
            break
    else:
        names = next((each for each in _COLOR_FIELDS if fields.keys() >= set(each)), ())
        channels = [fields[name] for name in names]
    if all((channel == channel.flat[0]).all() for channel in channels):
        return None
    return np.stack(channels, axis=-1) if len(channels) == 3 else channels[0]
