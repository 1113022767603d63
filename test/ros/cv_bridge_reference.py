"""Decodes image messages with upstream's cv_bridge, under the system's Python and NumPy.

JSON in: messages, each with the encoding wanted. JSON out: their pixels.
"""

import json
import sys

from cv_bridge import CvBridge
from sensor_msgs.msg import Image


def decode(wanted, data, **fields):
    return CvBridge().imgmsg_to_cv2(Image(data=bytes(data), **fields), wanted).tolist()


json.dump([decode(**message) for message in json.load(sys.stdin)], sys.stdout)
