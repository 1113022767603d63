"""Decoding a sensor_msgs/PointCloud2 into a frame."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ...camera import OPTICAL_IN_BODY
from ...errors import GraspError
from ...frame import Frame
from ...geometry.projection import check_point_count
from ...utils.arrays import Array
from ..clouds import Cloud
from . import Message
from .capture import TransformLookup
from .images import decode_mask
from .presets import CameraSettings

# By the `datatype` of a sensor_msgs/PointField.
_FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), start=1))


def decode_cloud(message: Message) -> Cloud:
    """Return a PointCloud2's records (height, width), without copying them.

    They follow the message's padding and byte order. A field of an unknown type is left out.
    """
    height, width, step = message.height, message.width, message.point_step
    check_point_count(height * width)
    order = ">" if message.is_bigendian else "<"
    fields = {each.name: each for each in message.fields if each.datatype in _FIELD_TYPES}
    formats = [np.dtype(order + _FIELD_TYPES[each.datatype]) for each in fields.values()]
    offsets = [each.offset for each in fields.values()]
    # Filters that drop points often leave `row_step` as it was.
    row_step = message.row_step if height * message.row_step == len(message.data) else width * step
    if (
        row_step < width * step
        or len(message.data) != height * row_step
        or any(at + kind.itemsize > step for at, kind in zip(offsets, formats, strict=True))
    ):
        raise GraspError(
            f"the cloud is broken: {len(message.data)} bytes in rows of {row_step} do not make "
            f"{width}x{height} points of {step} bytes with the fields {' '.join(fields)}. "
            "Check the node that publishes it."
        )
    dtype = np.dtype({"names": list(fields), "formats": formats, "offsets": offsets})
    return Cloud(np.ndarray((height, width), dtype, message.data, strides=(row_step, step)))


@dataclass(frozen=True, eq=False)
class CloudCapture:
    """A PointCloud2 and an optional mask, which decode as a `Capture` of images does."""

    settings: CameraSettings
    cloud: Message
    mask: Message | None = None

    @property
    def frame_id(self) -> str:
        """The name of the camera's optical frame."""
        name = self.settings.optical_frame or self.cloud.header.frame_id or self.settings.frame_id
        return name.lstrip("/")

    def decode(self, lookup: TransformLookup, name: str = "") -> tuple[Frame, str | None]:
        """Return the frame, and no warning. A cloud in another frame is moved to `frame_id`.

        `lookup(target, source)` gives the 4x4 transform between two TF frames, or None.
        """
        cloud, own_frame = decode_cloud(self.cloud), self.cloud.header.frame_id.lstrip("/")
        camera_pose = None
        if own_frame not in ("", self.frame_id):
            camera_pose = lookup(own_frame, self.frame_id)
            if camera_pose is None:
                raise GraspError(
                    f"the cloud is in the frame {own_frame!r}, and TF does not connect that to the "
                    f"optical_frame {self.frame_id!r}. Publish the transform, or unset "
                    "optical_frame if the points are in the optical frame already."
                )
        said_optical = "optical" in own_frame or self.settings.optical_frame == own_frame
        frame = self._to_frame(cloud, name, camera_pose, said_optical)
        return frame if self.mask is None else replace(frame, mask=decode_mask(self.mask)), None

    def _to_frame(
        self, cloud: Cloud, name: str, camera_pose: Array | None, said_optical: bool
    ) -> Frame:
        """Return the cloud as a frame, also if it lies along the x axis of an optical frame.

        No camera sees that, but Gazebo gives points in its sensor's axes under that frame's name.
        """
        unit = self.settings.depth_unit
        try:
            return cloud.to_frame(name, unit, camera_pose)
        except GraspError:
            if said_optical:
                pose = OPTICAL_IN_BODY if camera_pose is None else OPTICAL_IN_BODY @ camera_pose
                with suppress(GraspError):
                    return cloud.to_frame(name, unit, pose)
            raise
