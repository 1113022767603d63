"""The robot's own pixels in each frame, from /robot_description and TF."""

import logging
import threading

import numpy as np
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header, String

from ...camera import Camera
from ...data.robot_description import RobotShape, read_robot_shape
from ...errors import GraspError
from ...frame import Frame
from ...scene.robot import robot_mask
from ...utils.arrays import Array
from ..common.tf import NO_TF2_MESSAGE, TfClient
from .settings import NodeSettings

log = logging.getLogger(__name__)

DESCRIPTION_TOPIC = "/robot_description"
MAX_WAIT_S = 0.05  # one period of robot_state_publisher


class RobotFilter:
    """Finds the robot's moving links in frames. A link that it cannot read or place stays in."""

    def __init__(self, node: Node, transforms: TfClient, enabled: bool) -> None:
        self._transforms = transforms
        self._shape = RobotShape({}, [])
        self._idle = f"no moving link on {DESCRIPTION_TOPIC}" if enabled else "off"
        self._camera, self._poses = Header(), dict[str, Array]()  # of the last frame
        self._unplaced: list[str] = []
        self._logged: set[str] = set()
        self._reading = threading.Lock()
        if enabled:
            latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            group = MutuallyExclusiveCallbackGroup()  # so that reading meshes holds up no callback
            node.create_subscription(
                String, DESCRIPTION_TOPIC, self._on_description, latched, callback_group=group
            )

    def status(self) -> str:
        """Return how many links the last frame was filtered for, and why others were not."""
        shape = self._shape
        summary = f"links left out: {len(self._poses)}" if shape.links else self._idle
        return ". ".join([summary, *(each.rstrip(".") for each in shape.problems + self._unplaced)])

    def mask(self, frame: Frame, camera: Header, settings: NodeSettings) -> Array | None:
        """Return the (H, W) mask of the robot in a frame, or None if none of it shows."""
        with self._reading:  # or the robot would be an object meanwhile
            links = self._shape.links
        if not links or frame.depth is None or frame.camera is None:
            return None
        timeout = min(settings.tf_timeout, MAX_WAIT_S)
        poses = self._transforms.lookup_recent(camera.frame_id, links, camera.stamp, timeout)
        if camera == self._camera:  # a triggered camera's frame may outlive its transforms
            poses = {name: pose for name, pose in self._poses.items() if name in links} | poses
        self._camera, self._poses, unplaced = camera, poses, []
        if missing := ", ".join(name for name in links if name not in poses):
            remedy = "Publish their joint states and the camera's pose, on the camera's clock"
            remedy = remedy if self._transforms.available else NO_TF2_MESSAGE
            unplaced = [f"{missing}: no transform to {camera.frame_id!r}. {remedy}."]
        self._unplaced = unplaced
        self._log_once(unplaced)
        return robot_mask(frame.depth, frame.camera, links, poses, settings.robot_padding)

    def _on_description(self, message: String) -> None:
        with self._reading:
            self._read(message.data)

    def _read(self, urdf: str) -> None:
        try:
            shape = read_robot_shape(urdf)
        except GraspError as error:
            shape = RobotShape({}, [f"{DESCRIPTION_TOPIC}: {error}"])
        self._log_once(shape.problems)
        if shape.links:
            self._transforms.listen()
            _compile(shape)
        # A camera's driver may publish its own description, which must not replace the robot's.
        if shape.links or (shape.problems and not self._shape.links):
            self._shape = shape

    def _log_once(self, problems: list[str]) -> None:
        for problem in problems:
            if problem not in self._logged:
                self._logged.add(problem)
                log.warning("a part of the robot may be taken for an object: %s", problem)


def _compile(shape: RobotShape) -> None:
    """Have the mask's kernel compiled now, and not during a frame."""
    ahead = np.eye(4)
    ahead[2, 3] = 100
    depth, camera = np.ones((64, 64), np.float32), Camera(64, 64, 64, 64, 32, 32)
    robot_mask(depth, camera, shape.links, dict.fromkeys(shape.links, ahead), 0)
