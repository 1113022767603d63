"""A camera as sensor_msgs/CameraInfo. `data.messages` decodes it."""

from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from ..camera import Camera


def encode_camera(camera: Camera, header: Header) -> CameraInfo:
    rows = camera.matrix.tolist()
    return CameraInfo(
        header=header,
        width=camera.width,
        height=camera.height,
        distortion_model=camera.distortion_model,
        d=list(camera.distortion) or [0.0] * 5,
        k=[value for row in rows for value in row],
        r=[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
        p=[value for row in rows for value in (*row, 0.0)],
    )
