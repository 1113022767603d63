"""The detector node's parameters, beyond those of the pipeline and the camera."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from ...data.pick_log import DEFAULT_MEGABYTES
from ...settings import BaseSettings, SessionSettings, Settings, UserPath

FrameName = Annotated[str, AfterValidator(lambda name: name.lstrip("/"))]  # tf2 refuses the slash
TextList = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
READ_ONLY_SETTINGS = "detector", "weights", "device", "threads", "search"


class StartupSettings(BaseSettings):
    """The parameters that are read once, when the node starts."""

    camera: str | None = Field(
        default=None,
        description="kinect_v1, kinect_v2, azure_kinect, xtion, realsense, orbbec, zed, oak, "
        "oak_v3, zivid, gazebo, isaac_sim, or a parameter file like theirs.",
    )
    other_cameras: TextList | None = Field(
        default=None,
        description="More cameras that see the scene. Each is its topics' namespace, and if it is "
        "of another kind than the first, a space and its name or parameter file.",
    )
    reliability: Literal["auto", "reliable", "best_effort"] = Field(
        default="auto",
        description="The QoS of the camera's subscriptions. auto follows the publishers.",
    )
    silence_timeout: float = Field(
        default=3.0, gt=0, description="Seconds without an image before the camera counts as off."
    )
    frame_timeout: float = Field(
        default=5.0, gt=0, le=3600, description="How long a service waits for a frame, in seconds."
    )
    robot_filter: bool = Field(
        default=True,
        description="Leave the robot's moving links out, by /robot_description and TF.",
    )
    pick_log: UserPath | None = Field(
        default=None, description="A folder to log the picks on ~/outcome in. If unset, none are."
    )
    pick_log_megabytes: float = Field(
        default=DEFAULT_MEGABYTES,
        ge=1,
        description="Beyond this size, the oldest picks are deleted.",
    )


class NodeSettings(SessionSettings, Settings):
    """The pipeline's and the session's settings, and the parameters for TF, masks and services.

    All except `READ_ONLY_SETTINGS` may change while the node runs.
    """

    text: str | None = Field(
        default=None, description="Words that name an object. Only that object gets grasps."
    )
    target_frame: FrameName | None = Field(
        default=None, description="The TF frame of the poses. If unset, the camera's optical frame."
    )
    workspace_frame: FrameName | None = Field(
        default=None, description="The TF frame of the workspace. If unset, the optical frame."
    )
    world_frame: FrameName | None = Field(
        default=None,
        description="A fixed TF frame whose +z is up. If unset, the node looks for one. With none, "
        "it always estimates gravity from the depth.",
    )
    recent_views: int = Field(
        default=0, ge=0, le=8, description="How many earlier views of a moving camera to use."
    )
    set_aside: bool = Field(
        default=False,  # a client that does not know of it would deliver the wrong object
        description="Let a job pick what is in the way of a chosen object.",
    )
    tf_timeout: float = Field(
        default=0.2, ge=0, le=5, description="How long to wait for a frame's transform, in seconds."
    )
    robot_padding: float = Field(
        default=0.01,
        ge=0,
        le=0.1,
        description="Points within this many meters of a moving link count as the robot.",
    )
    publish_tf: bool = Field(
        default=False, description="Broadcast the best grasp as the TF frame <node>/best_grasp."
    )
    on_demand: bool = Field(default=False, description="Detect only when a service asks.")
    max_frame_age: float = Field(
        default=0.0,
        ge=0,
        le=3600,
        description="For a triggered camera: a call may be answered from a frame that was captured "
        "up to this many seconds before it.",
    )
    require_mask: bool = Field(default=False, description="Skip frames while there is no mask.")
    mask_timeout: float | None = Field(
        default=None,
        gt=0,
        description="Seconds after which a mask or a segmentation gives no grasp.",
    )
    save_folder: UserPath = Field(
        default=Path("~/grasp_frames"), description="The frame folder that save_frame adds to."
    )
