"""A frame's objects as messages: boxes with classes, and markers for RViz."""

from itertools import product

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, PoseWithCovariance, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from ...data.messages import Message
from ...display.overlay import object_color
from ...scene.objects import SceneObject
from ..common.conversions import encode_pose
from .detection import FrameResult
from .markers import MARKER_LIFETIME_S

LABEL_HEIGHT_M = 0.02

# The two ends of each edge of a unit cube.
_EDGES = [
    (*across[:axis], end, *across[axis:])
    for axis, across, end in product(range(3), product((-0.5, 0.5), repeat=2), (-0.5, 0.5))
]


def encode_objects(result: FrameResult) -> Message:
    """Return the objects as a vision_msgs/Detection3DArray. One with no name has an empty class."""
    from vision_msgs import msg

    detections = []
    for each in result.found.objects:
        pose, (x, y, z) = encode_pose(result.box_of(each).pose), map(float, each.size)
        hypothesis = msg.ObjectHypothesis()
        if name := result.classes.named.get(each.id):
            hypothesis.class_id, hypothesis.score = name.name, name.score
        placed = PoseWithCovariance(pose=pose)
        detections.append(
            msg.Detection3D(
                header=result.header,
                id=str(each.id),
                bbox=msg.BoundingBox3D(center=pose, size=Vector3(x=x, y=y, z=z)),
                results=[msg.ObjectHypothesisWithPose(hypothesis=hypothesis, pose=placed)],
            )
        )
    return msg.Detection3DArray(header=result.header, detections=detections)


def encode_object_markers(result: FrameResult) -> MarkerArray:
    """Return RViz markers that delete the old ones, and draw each object's box and label."""
    clear = Marker(header=result.header, action=Marker.DELETEALL)
    drawn = [marker for each in result.found.objects for marker in _object_markers(each, result)]
    return MarkerArray(markers=[clear, *drawn])


def _object_markers(scene_object: SceneObject, result: FrameResult) -> tuple[Marker, Marker]:
    """Return an object's box, with thicker lines if it is chosen, and its id and class above it."""
    box, name = result.box_of(scene_object), result.classes.named.get(scene_object.id)
    length, width, height = map(float, box.size)
    red, green, blue = map(float, object_color(scene_object.id))
    common = {
        "header": result.header,
        "id": scene_object.id,
        "color": ColorRGBA(r=red, g=green, b=blue, a=1.0),
        "lifetime": Duration(sec=MARKER_LIFETIME_S),
    }
    outline = Marker(
        ns="boxes",
        type=Marker.LINE_LIST,
        pose=encode_pose(box.pose),
        scale=Vector3(x=0.004 if scene_object.id == result.chosen else 0.001),
        points=[Point(x=x * length, y=y * width, z=z * height) for x, y, z in _EDGES],
        **common,
    )
    x, y, z = (box.pose[:3] @ (0, 0, height / 2 + LABEL_HEIGHT_M, 1)).tolist()
    label = Marker(
        ns="labels",
        type=Marker.TEXT_VIEW_FACING,
        pose=Pose(position=Point(x=x, y=y, z=z)),
        scale=Vector3(z=LABEL_HEIGHT_M),
        text=f"{scene_object.id}:{name.name}" if name else str(scene_object.id),
        **common,
    )
    return outline, label
