"""The replay node, which publishes a frame folder or a bag on the detector's default topics."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, repeat
from typing import Any

from pydantic import Field
from rclpy.duration import Duration
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from ...data.bags import BagFrame, BagFrames, is_bag
from ...data.folder import FrameFiles, depth_to_millimeters, list_frames
from ...data.messages.presets import CameraSettings
from ...errors import GraspError
from ...frame import Frame
from ...settings import BaseSettings, UserPath
from ...simulation.scenes import demo_frame
from ..common.conversions import encode_camera_info, encode_image
from ..common.parameters import declare_settings, overridden_parameters, warn_of_ignored
from ..common.runtime import LoggingNode

COLOR_TOPIC = "camera/rgb/image_raw"
DEPTH_TOPIC = "camera/depth_registered/image_raw"
CAMERA_INFO_TOPIC = "camera/rgb/camera_info"
DEPTH_INFO_TOPIC = "camera/depth_registered/camera_info"  # RViz's depth cloud looks for it here
OPTICAL_FRAME = "camera_rgb_optical_frame"


class ReplaySettings(BaseSettings):
    """The replay node's parameters."""

    frames: UserPath | None = Field(
        default=None, description="The frame folder or bag to play. If unset, a rendered scene."
    )
    camera: str | None = Field(default=None, description="The camera that recorded the bag.")
    rate: float = Field(default=2.0, ge=0.01, le=1000, description="Frames per second.")
    loop: bool = Field(
        default=True,
        description="Start again at the end. If false, wait for a subscriber, play once and exit.",
    )
    frame_id: str = Field(default=OPTICAL_FRAME, description="The frame id of the messages.")


StoredFrame = FrameFiles | BagFrame | Frame


class ReplayNode(LoggingNode):
    """A node that publishes stored frames as a camera would: color, depth and CameraInfo."""

    def __init__(self) -> None:
        super().__init__("replay")
        self._settings = settings = declare_settings(self, ReplaySettings)
        camera_overrides = declare_settings(self, CameraSettings).model_dump(
            include=overridden_parameters(self) - {"frame_id"}
        )
        warn_of_ignored(self)
        stored = _open_frames(settings, camera_overrides)
        self._stored_frames: Iterator[StoredFrame] = (
            chain.from_iterable(repeat(stored)) if settings.loop else iter(stored)
        )
        self._color = self.create_publisher(Image, COLOR_TOPIC, 2)
        self._depth = self.create_publisher(Image, DEPTH_TOPIC, 2)
        self._infos = [
            self.create_publisher(CameraInfo, name, 2)
            for name in (CAMERA_INFO_TOPIC, DEPTH_INFO_TOPIC)
        ]
        self._started = settings.loop
        self._finished = False
        self._failure: Exception | None = None
        self.create_timer(1 / settings.rate, self._play_next)
        self.get_logger().info(f"playing {settings.frames or 'a rendered scene'}")

    def finished(self) -> bool:
        """Return whether every frame has been played. Raise if the bag cannot be read further."""
        if self._failure:
            raise self._failure
        return self._finished

    def _play_next(self) -> None:
        needed = self._color, self._depth, self._infos[0]
        self._started = self._started or all(each.get_subscription_count() for each in needed)
        if not self._started:
            return
        try:
            stored = next(self._stored_frames, None)
        except Exception as error:  # the executor would go on, with nothing left to play
            self._failure = error
            return
        if stored:
            try:
                self._publish(stored if isinstance(stored, Frame) else stored.read())
            except GraspError as error:
                self.get_logger().warning(f"skipped a frame: {error}")
        else:
            for publisher in needed:
                publisher.wait_for_all_acked(Duration(seconds=5))
            self._finished = True

    def _publish(self, frame: Frame) -> None:
        if frame.depth is None or frame.camera is None:
            raise GraspError(f"{frame.name} has no depth. Add {frame.name}d.png.")
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._settings.frame_id)
        for publisher in self._infos:
            publisher.publish(encode_camera_info(frame.camera, header))
        self._color.publish(encode_image(frame.color, "rgb8", header))
        self._depth.publish(encode_image(depth_to_millimeters(frame.depth), "16UC1", header))


def _open_frames(
    settings: ReplaySettings, camera_overrides: Mapping[str, Any]
) -> Iterable[StoredFrame]:
    """Return the frames to play. `camera_overrides` are camera parameters for reading a bag."""
    if settings.frames is None:
        return [demo_frame()]
    folder = settings.frames
    if is_bag(folder):
        return BagFrames(folder, settings.camera, camera_overrides)
    listed = list_frames(folder)
    if not any(files.depth for files in listed):
        raise GraspError(
            f"{folder}: a camera needs depth and a calibration. Add <name>d.png and "
            "camera_info.yaml, or run `detect` on color-only frames."
        )
    return listed
