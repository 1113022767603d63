"""Conversions between ROS messages and the package's cameras, images and grasps.

Camera messages are decoded in `data.messages`, which needs no ROS.
"""

import array
from collections.abc import Mapping, Sequence

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

from ...camera import Camera
from ...geometry.transforms import matrix_to_quaternion
from ...grasp import Grasp, Push, Rectangle
from ...utils.arrays import Array

_FLOAT_FIELDS = "x y z qx qy qz qw score width u v angle opening jaw"
_GRASP_RECORD = np.dtype(
    [*((name, "<f4") for name in _FLOAT_FIELDS.split()), ("id", "<u4"), ("object_id", "<u4")]
)
_POINT_RECORD = np.dtype([(name, "<f4") for name in ("x", "y", "z", "rgb")])
_FIELD_TYPES = {"f": PointField.FLOAT32, "u": PointField.UINT32}


def encode_camera_info(camera: Camera, header: Header) -> CameraInfo:
    """Return the camera's intrinsics and distortion as a CameraInfo message."""
    return CameraInfo(
        header=header,
        width=camera.width,
        height=camera.height,
        distortion_model=camera.distortion_model,
        d=list(camera.distortion) or [0.0] * 5,
        k=camera.matrix.ravel().tolist(),
        r=np.eye(3).ravel().tolist(),
        p=np.pad(camera.matrix, ((0, 0), (0, 1))).ravel().tolist(),
    )


def encode_image(pixels: Array, encoding: str, header: Header) -> Image:
    """Return (H, W) or (H, W, C) pixels as an Image. They must already be in `encoding`."""
    data = array.array("B", pixels.tobytes())  # other types are copied byte by byte
    height, width = pixels.shape[:2]
    step = len(data) // height
    return Image(header=header, height=height, width=width, encoding=encoding, step=step, data=data)


def encode_cloud(points: Array, colors: Array, header: Header) -> PointCloud2:
    """Return points (H, W, 3), with NaN at holes, and their uint8 RGB colors as a PointCloud2."""
    words = np.zeros((*points.shape[:2], 4), "<f4")
    words[..., :3] = points
    words.view(np.uint8)[..., 12:15] = colors[..., ::-1]  # as PCL packs them
    return _encode_records(words.view(_POINT_RECORD)[..., 0], header, not np.isnan(points).any())


def _encode_records(records: Array, header: Header, dense: bool) -> PointCloud2:
    """Return records (H, W) with fields of four bytes as a PointCloud2."""
    kind, (height, width) = records.dtype, records.shape
    fields = [
        PointField(name=name, offset=4 * index, datatype=_FIELD_TYPES[kind[name].kind], count=1)
        for index, name in enumerate(kind.names or ())
    ]
    return PointCloud2(
        header=header,
        height=height,
        width=width,
        fields=fields,
        point_step=kind.itemsize,
        row_step=kind.itemsize * width,
        data=array.array("B", records.tobytes()),
        is_dense=dense,
    )


def encode_pose(pose: Array) -> Pose:
    """Return a (4, 4) pose as a Pose message."""
    return _pose_message(pose[:3, 3].tolist(), matrix_to_quaternion(pose[:3, :3]))


def encode_grasp_pose(grasp: Grasp | Push) -> Pose:
    """Return the pose of the grasp's tool center point (TCP), in the frame that the grasp is in."""
    assert grasp.position and grasp.orientation, "the node's frames always have depth"
    return _pose_message(grasp.position, grasp.orientation)


def _pose_message(position: Sequence[float], orientation: Sequence[float]) -> Pose:
    (x, y, z), (qx, qy, qz, qw) = position, orientation
    return Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw))


def encode_transform(child: str, pose: Pose, header: Header) -> TransformStamped:
    """Return the transform that places the frame `child` at a pose in the header's frame."""
    shift = Vector3(x=pose.position.x, y=pose.position.y, z=pose.position.z)
    transform = Transform(translation=shift, rotation=pose.orientation)
    return TransformStamped(header=header, child_frame_id=child, transform=transform)


def encode_grasp_details(
    grasps: Mapping[int, Grasp], header: Header, tools: Sequence[str] = ()
) -> PointCloud2:
    """Return grasps, keyed by their tracking ids, as a cloud with one point for each grasp.

    PointCloud2 is the only standard message with room for every field of a grasp. With several
    `tools`, one more field holds the index of each grasp's tool.
    """
    several = len(tools) > 1
    records = [
        (
            *g.position,
            *g.orientation,
            g.score,
            g.width,
            *vars(g.rectangle).values(),
            grasp_id % 2**32,
            g.object_id or 0,
            *([tools.index(str(g.tool))] if several else []),
        )
        for grasp_id, g in grasps.items()
        if g.position and g.orientation
    ]
    kind = np.dtype(_GRASP_RECORD.descr + [("tool", "<u4")] * several)
    return _encode_records(np.array(records, kind)[None], header, True)


def decode_grasp_details(cloud: PointCloud2) -> list[Grasp]:
    """Return the grasps in a cloud from `encode_grasp_details`, without their ids and tools."""
    return [
        Grasp(row[7], Rectangle(*row[9:14]), row[:3], row[3:7], row[8], row[15] or None)
        for row in np.ndarray(cloud.width, _GRASP_RECORD, cloud.data, 0, cloud.point_step).tolist()
    ]
