"""The settings for reading a camera's topics, and their presets for known camera drivers."""

import os
from collections.abc import Collection
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from pydantic import Field, field_validator
from typing_extensions import Self

from ...errors import GraspError, error_context
from ...settings import BaseSettings
from ...utils.files import expand_home
from ...utils.text import read_yaml

# A link to config/cameras, so that wheels hold the presets.
PRESETS_DIR = Path(__file__).with_name("cameras")
# Where image_transport puts a stream's compressed forms, in the order of preference.
TRANSPORT_SUFFIXES = {
    "color": ("/compressed", "/zstd"),
    "depth": ("/compressedDepth", "/zstd", "/compressed"),
}
# Each stream, and the setting that names its topic.
TOPIC_SETTINGS = {
    "color": "color_topic",
    "depth": "depth_topic",
    "info": "camera_info_topic",
    "depth_info": "depth_info_topic",
}
NO_COLOR = "none"  # the `color_topic` of a camera that has only depth
Offset = tuple[float, float, float] | tuple[float, float, float, float, float, float]


class CameraSettings(BaseSettings):
    """How to read a camera. The defaults suit registered depth under the usual topic names."""

    color_topic: str = Field(
        default="camera/rgb/image_raw",
        description="Color, gray or infrared images, or none for depth alone.",
    )
    depth_topic: str = Field(
        default="camera/depth_registered/image_raw", description="Depth images."
    )
    camera_info_topic: str = Field(
        default="camera/rgb/camera_info", description="The color camera's calibration."
    )
    depth_info_topic: str = Field(
        default="camera/depth/camera_info",
        description="The depth camera's calibration, for depth that is alone or not registered.",
    )
    cloud_topic: str | None = Field(
        default=None, description="Point clouds, in place of the images and their calibration."
    )
    registered: bool | None = Field(
        default=None,
        description="Whether depth is registered to color. If unset, it is read from the messages.",
    )
    depth_offset: Offset | None = Field(
        default=None,
        description="Used if TF lacks the transform: the depth camera's x, y, z in meters in the "
        "color camera's optical frame, and optionally its roll, pitch and yaw in radians.",
    )
    rectified: bool | None = Field(
        default=None,
        description="Whether images are rectified. If unset, their topic's name decides.",
    )
    depth_unit: float | None = Field(
        default=None,
        ge=1e-6,
        le=1,
        description="Meters per unit of depth. If unset, 0.001 for integer images, and 1 for "
        "float images and for clouds.",
    )
    pair_by: Literal["stamp", "arrival"] = Field(
        default="stamp", description="Images with a zero stamp always pair by arrival."
    )
    max_stamp_gap: float = Field(
        default=0.05, ge=0, description="The largest gap in seconds between color and depth stamps."
    )
    frame_id: str = Field(
        default="camera_rgb_optical_frame", description="The frame of messages that name none."
    )
    optical_frame: str | None = Field(
        default=None, description="The color camera's optical frame, if messages name another."
    )

    @property
    def topic_settings(self) -> dict[str, str]:
        """The streams that are read, and the setting that names each one's topic."""
        if self.cloud_topic:
            return {"depth": "cloud_topic"}
        streams = TOPIC_SETTINGS.items()
        return {s: name for s, name in streams if (s, self.color_topic) != ("color", NO_COLOR)}

    def in_namespace(self, namespace: str) -> Self:
        """Return the settings with their relative topics in a namespace."""
        names = self.topic_settings.values()
        topics = {name: str(PurePosixPath(namespace, getattr(self, name))) for name in names}
        return self.model_copy(update=topics)

    @field_validator("depth_offset")
    @classmethod
    def _check_offset(cls, offset: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if offset is not None and max(map(abs, offset[:3])) > 1:
            raise ValueError(f"{offset} is too far for a second lens. Give x, y and z in meters")
        return offset


def preset_names() -> list[str]:
    """Return the names of the shipped camera presets, sorted."""
    return sorted(path.stem for path in PRESETS_DIR.glob("*.yaml"))


@cache
def _preset_settings(name: str) -> CameraSettings:
    return parse_camera_settings(read_preset(name))


def matching_presets(topics: Collection[str], namespace: str = "") -> list[str]:
    """Return the names of the presets whose topics are among these absolute `topics`."""
    return [n for n in preset_names() if matches_topics(_preset_settings(n), topics, namespace)]


def matches_topics(camera: CameraSettings, topics: Collection[str], namespace: str) -> bool:
    """Return whether `topics` has the camera's color, depth and calibration in `namespace`.

    An image topic also counts in a compressed form.
    """

    def offered(topic: str, endings: tuple[str, ...] = ()) -> bool:
        return any(f"{namespace}/{topic}{ending}" in topics for ending in ("", *endings))

    if not offered(camera.depth_topic, TRANSPORT_SUFFIXES["depth"]):
        return False
    calibrated = offered(camera.camera_info_topic)
    if camera.color_topic == NO_COLOR:
        return calibrated or offered(camera.depth_info_topic)
    return calibrated and offered(camera.color_topic, TRANSPORT_SUFFIXES["color"])


def read_preset(camera: str | None) -> dict[str, Any]:
    """Return the parameters of the preset or ROS parameter file `camera`; none for None."""
    if not camera:
        return {}
    path = PRESETS_DIR / f"{camera}.yaml" if camera in preset_names() else expand_home(camera)
    if not os.path.isfile(path):  # unlike Path.is_file, it takes a name of any length
        raise GraspError(
            f"no camera {camera!r}. Give one of {', '.join(preset_names())}, or a parameter file."
        )
    with error_context(f"camera {path}"):
        section = next(iter(read_yaml(path).values()), None)
        values = section.get("ros__parameters") if isinstance(section, dict) else None
        if not isinstance(values, dict):
            raise GraspError("this is not a ROS parameter file. Start from one in config/cameras.")
        values = {str(name): value for name, value in values.items() if value != ""}
        parse_camera_settings(values)
    return values


def parse_camera_settings(parameters: dict[str, Any]) -> CameraSettings:
    """Return a preset's parameters as settings, without `use_sim_time`, which is the node's own."""
    return CameraSettings(**{k: v for k, v in parameters.items() if k != "use_sim_time"})
