"""The detector's output topics."""

from geometry_msgs.msg import PoseArray, PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from ..drawing import draw_normals, draw_overlay
from ..geometry.scene import Scene
from ..grasp import Grasps
from ..gripper import Gripper
from .details import encode_details
from .images import encode_image
from .markers import encode_markers
from .poses import encode_pose


class Outputs:
    def __init__(self, node: Node, gripper: Gripper) -> None:
        self._gripper = gripper
        self._next_id = 0
        self._grasps = node.create_publisher(PoseArray, "~/grasps", 10)
        self._best = node.create_publisher(PoseStamped, "~/best_grasp", 10)
        self._details = node.create_publisher(PointCloud2, "~/grasp_details", 10)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 1)
        self._overlay = node.create_publisher(Image, "~/overlay", 1)
        self._normals = node.create_publisher(Image, "~/normals", 1)

    def publish(self, scene: Scene, grasps: Grasps, header: Header) -> None:
        """The grasps go first. What is only for looking at is made only if someone looks."""
        poses = [encode_pose(grasp) for grasp in grasps]
        self._grasps.publish(PoseArray(header=header, poses=poses))
        if poses:
            self._best.publish(PoseStamped(header=header, pose=poses[0]))
        self._details.publish(encode_details(grasps, self._next_id, header))
        self._next_id += len(grasps)
        if self._markers.get_subscription_count():
            self._markers.publish(encode_markers(grasps, self._gripper, header))
        if self._overlay.get_subscription_count():
            overlay = draw_overlay(scene.frame.color, grasps)
            self._overlay.publish(encode_image(overlay, "rgb8", header))
        if self._normals.get_subscription_count():
            self._normals.publish(encode_image(draw_normals(scene), "rgb8", header))
