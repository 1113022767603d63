"""Captures: the image and CameraInfo messages of one moment, and their decoding into a frame."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...camera import CROP_SOURCE, Camera, same_aspect_ratio
from ...errors import GraspError, error_context
from ...frame import Frame, depth_to_meters
from ...geometry.transforms import pose_from_xyz_rpy
from ...geometry.zbuffer import register_depth
from ...utils.arrays import Array
from . import Message
from .images import decode_color, decode_depth, decode_infrared, decode_mask
from .presets import CameraSettings

TransformLookup = Callable[[str, str], Array | None]  # (target, source) to 4x4, if TF knows it
_REGISTERED_TOPIC = re.compile(r"(?<!un)(registered|aligned)|depth_to_(rgb|color)")
_INFRARED_TOPIC = re.compile(r"(?<![a-z])(ir(?![a-z])|infra)")
_RECTIFIED_TOPIC = re.compile(r"_rect(_|/|$)")


def decode_camera_info(info: Message, rectified: bool = False) -> Camera:
    """Return the camera of a sensor_msgs/CameraInfo, after its cropping and binning.

    For `rectified` images it uses the projection matrix P and no distortion.
    """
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
        if (roi.width, roi.height) != (info.width, info.height):
            camera = replace(camera, source=CROP_SOURCE)
    return camera.scaled(1 / (info.binning_x or 1), 1 / (info.binning_y or 1))


@dataclass(frozen=True, eq=False)
class Capture:
    """The messages that make one frame: color, depth, calibrations and an optional mask.

    They stay undecoded, since on a live camera most captures are replaced before they are
    processed.
    """

    settings: CameraSettings  # with the topics that the messages came on
    color: Message
    depth: Message
    info: Message
    depth_info: Message | None = None
    has_depth_info_topic: bool = False  # its topic exists, even if nothing has come yet
    mask: Message | None = None

    @property
    def frame_id(self) -> str:
        """The name of the color camera's optical frame."""
        settings = self.settings
        shared = "" if settings.registered is False else self.depth.header.frame_id
        return _optical_frame(settings, self._color_frame or shared)

    def decode(self, lookup: TransformLookup, name: str = "") -> tuple[Frame, str | None]:
        """Return the frame with depth registered to color, and any warning about registration.

        `lookup(target, source)` gives the 4x4 transform between two TF frames, or None.
        """
        settings = self.settings
        decode = decode_infrared if _INFRARED_TOPIC.search(settings.color_topic) else decode_color
        color, depth = decode(self.color), _decode_in_unit(self.depth, settings.depth_unit)
        camera = _camera_of(settings.color_topic, self.info, settings)
        camera, warning = camera.resized(color.shape[1], color.shape[0]), None
        if not self.settings.registered:
            depth, warning = self._register(depth, camera, lookup)
        mask = None if self.mask is None else decode_mask(self.mask)
        return Frame(color, depth, camera, mask, name=name), warning

    @property
    def _color_frame(self) -> str:
        return str(self.color.header.frame_id or self.info.header.frame_id).lstrip("/")

    def _register(
        self, depth: Array, camera: Camera, lookup: TransformLookup
    ) -> tuple[Array, str | None]:
        """Return the depth registered to the color `camera`, and a warning or None.

        Equal image sizes do not prove that depth is registered. Another frame id or other
        intrinsics show that it comes from a second camera.
        """
        settings, info, size = self.settings, self.depth_info, depth.shape[::-1]
        info_frame = info.header.frame_id.lstrip("/") if info else ""
        depth_frame = self.depth.header.frame_id.lstrip("/") or info_frame
        frames_differ = bool(depth_frame and self._color_frame and depth_frame != self._color_frame)
        second_camera = frames_differ or settings.registered is False
        lens = None
        if info and info_frame in ("", depth_frame) and (second_camera or info.k[0]):
            with error_context("the depth camera"):
                lens = _camera_of(settings.depth_topic, info, settings)
        if not second_camera and (lens is None or _same_intrinsics(lens, camera)):
            return depth, None

        same_frame = depth_frame in ("", self.frame_id)
        to_color = None if same_frame else lookup(self.frame_id, depth_frame)
        if to_color is None and settings.depth_offset:
            to_color = pose_from_xyz_rpy(settings.depth_offset)
        if to_color is None and not second_camera:
            to_color = np.eye(4)
        if lens and to_color is not None:
            lens = lens.resized(size[0], size[1], "depth")
            return register_depth(depth_to_meters(depth), lens, camera, to_color), None

        frames = f"depth is in the frame {depth_frame!r} and color in {self.frame_id!r}"
        like_color = (
            _same_intrinsics(lens, camera) if lens else info or not self.has_depth_info_topic
        )
        if (
            settings.registered is None
            and _REGISTERED_TOPIC.search(settings.depth_topic)
            and like_color
            and (to_color is None or np.allclose(to_color, np.eye(4), atol=1e-4))
            and same_aspect_ratio(size, (camera.width, camera.height))
        ):
            return depth, (
                f"{frames}, as with unregistered depth, and only its topic's name says otherwise. "
                "Check ~/overlay against ~/normals, and set registered to true or false."
            )
        needs = [f"its calibration on {settings.depth_info_topic}"] * (lens is None)
        needs += ["a transform between them, from TF or depth_offset"] * (to_color is None)
        remedy = (
            "Check that the driver publishes that, and that a bag records it."
            if settings.registered is False and to_color is not None  # as when the camera is named
            else "Give that, or name the camera, or turn on the driver's registration. If it is "
            "on, set registered to true."
        )
        raise GraspError(
            f"unregistered depth: {frames}. Registering it needs {' and '.join(needs)}. {remedy}"
        )


@dataclass(frozen=True, eq=False)
class DepthCapture:
    """A depth image with no color, the calibrations that have come, and an optional mask."""

    settings: CameraSettings
    depth: Message
    info: Message | None
    depth_info: Message | None
    mask: Message | None = None

    @property
    def frame_id(self) -> str:
        """The name of the depth image's optical frame."""
        own = self.depth.header.frame_id or self._calibration().header.frame_id
        return _optical_frame(self.settings, own)

    def decode(self, lookup: TransformLookup, name: str = "") -> tuple[Frame, str | None]:
        """Return the frame, and no warning. It needs no `lookup`."""
        settings = self.settings
        depth = _decode_in_unit(self.depth, settings.depth_unit)
        camera = _camera_of(settings.depth_topic, self._calibration(), settings)
        mask = None if self.mask is None else decode_mask(self.mask)
        return Frame(None, depth, camera, mask, name=name), None

    def _calibration(self) -> Message:
        """Return the CameraInfo in the depth's frame: the color camera's, for registered depth."""
        registered, frame = self.settings.registered, self.depth.header.frame_id.lstrip("/")
        if registered and self.info:
            return self.info
        for info in filter(None, (self.depth_info, self.info if registered is None else None)):
            if not frame or info.header.frame_id.lstrip("/") in ("", frame):
                return info
        raise GraspError(
            f"no calibration is for the depth's frame {frame!r}. Set depth_info_topic to that "
            f"camera's, in place of {self.settings.depth_info_topic}. If the depth is registered "
            "to the camera of camera_info_topic, set registered to true."
        )


def _optical_frame(settings: CameraSettings, named: str) -> str:
    """Return the optical frame of an image whose messages name the frame `named`, or none.

    A preset's `optical_frame` is only the camera's usual name, like its `frame_id`. So it does not
    replace the optical frame of a camera that has been given another name.
    """
    if "optical" in named and settings.optical_frame == settings.frame_id:
        return named.lstrip("/")
    return (settings.optical_frame or named or settings.frame_id).lstrip("/")


def _decode_in_unit(message: Message, unit: float | None) -> Array:
    """Return a depth image (H, W) as it was sent, or in meters if its `unit` is given."""
    depth = decode_depth(message)
    with np.errstate(all="ignore"):
        return depth * np.float32(unit) if unit else depth


def _camera_of(topic: str, info: Message, settings: CameraSettings) -> Camera:
    """Return the camera of a topic's images. The setting, or else its name, says if rectified."""
    named = bool(_RECTIFIED_TOPIC.search(topic))
    return decode_camera_info(info, named if settings.rectified is None else settings.rectified)


def _same_intrinsics(one: Camera, other: Camera) -> bool:
    """Return whether two cameras have the same intrinsics, apart from resolution and distortion."""
    if not same_aspect_ratio((one.width, one.height), (other.width, other.height)):
        return False
    scaled = replace(one, distortion=()).resized(other.width, other.height)
    return bool(np.allclose(scaled.matrix, other.matrix, rtol=0, atol=0.005 * other.width))
