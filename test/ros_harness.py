"""A fake camera and a listener, which reach the nodes under test over DDS."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import count
from tempfile import TemporaryFile

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from driver_messages import header
from geometry_msgs.msg import (
    PoseArray,
    PoseStamped,
    Quaternion,
    Transform,
    TransformStamped,
    Vector3,
)
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from grasp_perception.data.folder import depth_to_millimeters
from grasp_perception.ros.common.conversions import encode_camera_info, encode_image

TIMEOUT_S = 60  # only a failing test waits this long
INPUTS = {
    "color": (Image, "camera/rgb/image_raw"),
    "depth": (Image, "camera/depth_registered/image_raw"),
    "info": (CameraInfo, "camera/rgb/camera_info"),
}
OUTPUTS = {
    "grasps": PoseArray,
    "best_grasp": PoseStamped,
    "grasp_details": PointCloud2,
    "markers": MarkerArray,
    "overlay": Image,
    "normals": Image,
}
OBJECT_OUTPUTS = {
    "object_markers": MarkerArray,
    "instances": Image,
    "cloud": PointCloud2,
    "explanation": Image,
}
_stamp_seconds = count(1000)


def node_command(module, namespace, **parameters):
    """Return the command line that runs one of the package's nodes with these parameters."""
    flags = [part for name, value in parameters.items() for part in ("-p", f"{name}:={value}")]
    program = [sys.executable, "-m", f"grasp_perception.ros.{module}"]
    return [*program, "--ros-args", "-r", f"__ns:=/{namespace}", *flags]


@contextmanager
def running(command):
    """Run a process during the block, and yield a function that returns its log so far.

    After the block, Ctrl-C must end it with status 0 and no traceback.
    """
    with TemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)

        def read():
            return os.pread(log.fileno(), 10**6, 0).decode()

        try:
            yield read
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)
            status = process.wait(TIMEOUT_S)
            print(read())
        assert status == 0
        assert "Traceback" not in read()


def messages(frame):
    """Return the frame's CameraInfo, color and depth messages, with a new, unique stamp."""
    stamp = Time(sec=next(_stamp_seconds))
    color, depth, info = (Header(stamp=stamp, frame_id="eye") for _ in INPUTS)
    return {
        "info": encode_camera_info(frame.camera, info),
        "color": encode_image(frame.color, "rgb8", color),
        "depth": encode_image(depth_to_millimeters(frame.depth), "16UC1", depth),
    }


def messages_at(second, frame):
    """Return the frame's messages with this stamp."""
    parts = messages(frame)
    for message in parts.values():
        message.header.stamp.sec = second
    return parts


def make_transform(parent, child, position, rotation=None, stamp=0):
    """Return a TransformStamped. `rotation` is SciPy's, and `stamp` is in seconds."""
    (x, y, z), (qx, qy, qz, qw) = map(float, position), (rotation or Rotation.identity()).as_quat()
    transform = Transform(
        translation=Vector3(x=x, y=y, z=z), rotation=Quaternion(x=qx, y=qy, z=qz, w=qw)
    )
    return TransformStamped(header=header(stamp, parent), child_frame_id=child, transform=transform)


def pose_values(pose):
    """Return a Pose message as a position and an x, y, z, w quaternion."""
    p, q = pose.position, pose.orientation
    return [p.x, p.y, p.z], [q.x, q.y, q.z, q.w]


def assert_grasps_box(raycaster, box, pose):
    """Assert that a pose, in the optical frame, grasps the box from above and across its width."""
    place, closing, approach = raycaster.errors(box, *pose_values(pose))
    assert abs(place[0]) < box.size[0] / 2
    assert abs(place[1]) < 0.008
    assert closing < 12
    assert approach < 5


class HarnessNode(Node):
    """A node that acts as the detector's camera and client. `received` holds messages by name."""

    def __init__(self, namespace):
        super().__init__("rig", namespace=namespace)
        self.received = defaultdict(list)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self)
        self._camera = {}
        self.create_subscription(
            DiagnosticArray, "/diagnostics", self.received["diagnostics"].append, 10
        )

    def listen(self, *names):
        """Subscribe to these outputs of the detector."""
        kinds = OUTPUTS | OBJECT_OUTPUTS
        for name in names:
            topic = f"grasp_detector/{name}"
            self.create_subscription(kinds[name], topic, self.received[name].append, 50)

    def connect_camera(self, qos=10, topics=INPUTS):
        """Create the camera's publishers."""
        self._camera |= {name: self.create_publisher(*topics[name], qos) for name in topics}

    def disconnect_camera(self, *names):
        """Destroy the named publishers, or all of them."""
        for name in names or list(self._camera):
            self.destroy_publisher(self._camera.pop(name))

    def call_async(self, service_type, service, request):
        """Call one of the detector's services, and return the future."""
        client = self.create_client(service_type, f"grasp_detector/{service}")
        self.until(client.service_is_ready)
        return client.call_async(request)

    def trigger(self, service, meanwhile=lambda: None):
        """Return a Trigger service's response, and call `meanwhile` repeatedly until then."""
        call = self.call_async(Trigger, service, Trigger.Request())
        return self.until(call.result, meanwhile, 0.1)

    def set(self, **values):
        """Set the detector's parameters atomically, and return the result."""
        changes = [Parameter(name, value=v).to_parameter_msg() for name, v in values.items()]
        request = SetParametersAtomically.Request(parameters=changes)
        call = self.call_async(SetParametersAtomically, "set_parameters_atomically", request)
        return self.until(call.result).result

    def send(self, parts):
        """Publish messages, which are keyed by their publisher's name."""
        for name, message in parts.items():
            self._camera[name].publish(message)

    def until(self, condition, meanwhile=lambda: None, period=0.5):
        """Spin until `condition` is truthy and return it. Call `meanwhile` every `period` s."""
        deadline, due = time.monotonic() + TIMEOUT_S, 0
        while not (result := condition()):
            assert time.monotonic() < deadline, "gave up waiting"
            if time.monotonic() > due:
                meanwhile()
                due = time.monotonic() + period
            self._executor.spin_once(timeout_sec=0.02)
        return result

    def answer(self, name, parts):
        """Return the message on output `name` that has this frame's stamp, or None."""
        stamp = parts["depth"].header.stamp
        stamped = ((m, m.markers[0] if "markers" in name else m) for m in self.received[name])
        return next((message for message, part in stamped if part.header.stamp == stamp), None)

    def ask(self, parts, name="grasps"):
        """Send a frame repeatedly, as a camera would, and return its answer."""
        return self.until(lambda: self.answer(name, parts), lambda: self.send(parts))

    def status(self, text):
        """Return the newest diagnostic status whose message contains `text`, or None."""
        statuses = (array.status[0] for array in reversed(self.received["diagnostics"]))
        return next((status for status in statuses if text in status.message), None)
