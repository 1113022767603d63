"""A sensor_msgs/CameraInfo as a camera."""

from collections import deque
from dataclasses import replace

from ...camera import Camera
from ...errors import GraspError
from . import Message, seconds


def decode_camera(info: Message, rectified: bool = False) -> Camera:
    """The camera of the images as they are sent: cropped, binned and perhaps rectified."""
    if not rectified:
        camera = Camera.from_matrix(info.k, info.width, info.height, info.d, info.distortion_model)
    else:
        matrix = [info.p[index] for index in range(12) if index % 4 < 3] if info.p[0] else info.k
        camera = Camera.from_matrix(matrix, info.width, info.height)
    roi = info.roi
    if roi.width and roi.height:
        if roi.x_offset + roi.width > info.width or roi.y_offset + roi.height > info.height:
            raise GraspError(
                f"the calibration's region of interest leaves its {info.width}x{info.height} "
                "image. Check the node that publishes it."
            )
        cx, cy = camera.cx - roi.x_offset, camera.cy - roi.y_offset
        camera = replace(camera, width=roi.width, height=roi.height, cx=cx, cy=cy)
    return camera.scaled(1 / (info.binning_x or 1), 1 / (info.binning_y or 1))


class Calibrations:
    """The last few of a topic. When a camera changes its mode, each image needs its own."""

    def __init__(self) -> None:
        self._recent: deque[Message] = deque(maxlen=30)

    def __bool__(self) -> bool:
        return bool(self._recent)

    def add(self, info: Message) -> None:
        self._recent.appendleft(info)

    def stamped_as(self, image: Message) -> Message | None:
        return next((info for info in self._recent if seconds(info) == seconds(image)), None)

    def of(self, image: Message) -> Message | None:
        """The one with the image's stamp, or else the newest."""
        return self.stamped_as(image) or next(iter(self._recent), None)
