"""Writing rosbag2 recordings for tests, with messages as rclpy serializes them."""

from driver_messages import color_message, depth_message, header, info_message
from rclpy.serialization import serialize_message
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

STORE = get_typestore(Stores.ROS2_JAZZY)


def camera_topics(frame, second):
    """Return a frame's color, depth and calibration messages by topic, stamped at `second`."""
    raycaster = {
        "/camera/rgb/image_raw": color_message(frame.color),
        "/camera/depth_registered/image_raw": depth_message(frame.depth),
        "/camera/rgb/camera_info": info_message(frame.camera),
    }
    for message in raycaster.values():
        message.header = header(second)
    return raycaster


def transform(*links):
    """Return a serialized TFMessage. Each link is a parent, a child and meters along x."""

    def make(name, *fields):
        return STORE.types[name.replace("/", "/msg/")](*fields)

    stamped = [
        make(
            "geometry_msgs/TransformStamped",
            make("std_msgs/Header", make("builtin_interfaces/Time", 0, 0), parent),
            child,
            make(
                "geometry_msgs/Transform",
                make("geometry_msgs/Vector3", x, 0, 0),
                make("geometry_msgs/Quaternion", 0, 0, 0, 1),
            ),
        )
        for parent, child, x in links
    ]
    return STORE.serialize_cdr(make("tf2_msgs/TFMessage", stamped), "tf2_msgs/msg/TFMessage")


def record(path, raycasters, storage="mcap", compression=None, service=None):
    """Write a bag and return its path. Each of `raycasters` maps topics to messages, 0.1 s apart.

    `service` names a Trigger service whose events are recorded too.
    """
    writer = Writer(path, version=9, storage_plugin=StoragePlugin[storage.upper()])
    if compression:
        writer.set_compression(CompressionMode[compression.upper()], CompressionFormat.ZSTD)
    with writer:
        if service:  # rosbag2 stores the service's definition, which is not that of a message
            events = writer.add_connection(
                f"{service}/_service_event",
                "std_srvs/srv/Trigger_Event",
                msgdef="---\nbool success\nstring message\n",
                rihs01="RIHS01_" + "0" * 64,
            )
            writer.write(events, 0, bytes(48))
        connections = {}
        for number, raycaster in enumerate(raycasters):
            for order, (topic, message) in enumerate(raycaster.items()):
                kind, data = "tf2_msgs/msg/TFMessage", message
                if not topic.startswith("/tf"):
                    kind = f"sensor_msgs/msg/{type(message).__name__}"
                    data = serialize_message(message)
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
                writer.write(connections[topic], number * 10**8 + order * 10**6, data)
    return path
