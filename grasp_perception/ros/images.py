"""Arrays as sensor_msgs/Image. `data.messages` decodes them."""

import array

from sensor_msgs.msg import Image
from std_msgs.msg import Header

from ..arrays import Array


def encode_image(pixels: Array, encoding: str, header: Header) -> Image:
    data = array.array("B", pixels.tobytes())  # other types are copied byte by byte
    height, width = pixels.shape[:2]
    step = len(data) // height
    return Image(header=header, height=height, width=width, encoding=encoding, step=step, data=data)
