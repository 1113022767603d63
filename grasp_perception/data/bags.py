"""Reading rosbag2 recordings, as messages or as frames paired and registered as the node would."""

import errno
import heapq
import logging
import weakref
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ..errors import GraspError, error_context
from ..frame import Frame
from ..geometry.transforms import pose_from_message
from ..utils.arrays import Array
from .messages import Message
from .messages.presets import (
    NO_COLOR,
    TOPIC_SETTINGS,
    TRANSPORT_SUFFIXES,
    CameraSettings,
    matches_topics,
    parse_camera_settings,
    preset_names,
    read_preset,
)
from .messages.synchronizer import STREAMS, AnyCapture, CameraSynchronizer, ImagePair

log = logging.getLogger(__name__)

STORAGE_SUFFIXES = ".mcap", ".db3"


_IMAGE_TYPES = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
_INFO_TYPES = ("sensor_msgs/msg/CameraInfo",)
_CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
# Depth topics that only some releases of a camera's driver have. A bag may hold one of these alone.
_OTHER_DEPTH_TOPICS = {"xtion": ("camera/depth/image_raw", "camera/depth_raw/image")}


def is_bag(path: Path) -> bool:
    """Return whether the path is a recording's folder or one of its files.

    A frame folder that also holds a recording is not a bag.
    """
    if not path.is_dir():
        name = path.name.lower().removesuffix(".zstd")
        return name.endswith((*STORAGE_SUFFIXES, ".bag")) or path.name == "metadata.yaml"
    with error_context(path):
        names = [each.name.lower() for each in path.iterdir() if not each.name.startswith(".")]
    recorded = any(name.removesuffix(".zstd").endswith(STORAGE_SUFFIXES) for name in names)
    return recorded and not any(name.endswith(("r.png", "r.jpg", "r.jpeg")) for name in names)


class Bag:
    """An open recording. `types` maps each topic that has messages to the name of its type.

    It stays open for as long as the object lives, because opening a file-compressed bag unpacks all
    of it. Read it in one pass at a time, and from the thread that opened it.
    """

    def __init__(self, path: Path) -> None:
        from rosbags.rosbag2 import Reader
        from rosbags.typesys import Stores, get_typestore

        self.path = path.parent if path.name == "metadata.yaml" else path
        # Only standard types are read, so the bag's own definitions are not parsed. Those of a
        # service event, for one, cannot be.
        self._typestore = get_typestore(Stores.ROS2_JAZZY)
        parts, opened = _paths_to_open(self.path), ExitStack()
        weakref.finalize(self, opened.close)
        with self._explaining_errors():
            self._readers = [opened.enter_context(Reader(part)) for part in parts]
        connections = [each for reader in self._readers for each in reader.connections]
        self.types = {each.topic: each.msgtype for each in connections if each.msgcount}

    def topics_of(self, types: Collection[str]) -> list[str]:
        """Return the topics that have messages of one of these types, sorted."""
        return sorted(topic for topic, kind in self.types.items() if kind in types)

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, float, Message]]:
        """Yield (topic, recording time in seconds, message) for these topics, in time order."""
        # On Python 3.10, an early end that passed through the first would keep the bag open.
        with self._explaining_errors(), suppress(GeneratorExit):
            streams = [
                reader.messages(chosen)
                for reader in self._readers
                if (chosen := [each for each in reader.connections if each.topic in topics])
            ]
            for connection, time, data in heapq.merge(*streams, key=lambda record: record[1]):
                message = self._typestore.deserialize_cdr(data, connection.msgtype)
                yield connection.topic, time / 1e9, message

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Raise any error of the bag's reader as a `GraspError` with a remedy."""
        try:
            yield
        except Exception as error:  # each storage and codec has errors of its own
            remedy = "If its recording was cut short, try `ros2 bag reindex` or `mcap recover`."
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                remedy = "It is unpacked into a temporary folder. Set TMPDIR to one with more room."
            raise GraspError(
                f"{self.path}: the bag cannot be read: {str(error).rstrip('.')}. {remedy}"
            ) from error


def _paths_to_open(path: Path) -> list[Path]:
    """Return the bag itself, or its files if a killed recorder left no metadata."""
    if path.suffix == ".bag" and not path.is_dir():
        raise GraspError(f"{path}: this is a ROS 1 bag. Convert it with rosbags-convert.")
    if not path.exists():
        raise GraspError(f"{path}: there is no such bag. Check the path.")
    if (path / "metadata.yaml").exists():
        return [path]
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    for file in files:
        if file.suffix == ".zstd" and file.with_suffix("") not in files:
            raise GraspError(
                f"{file}: a compressed file is read only through its bag's metadata.yaml. Give "
                f"the folder that holds both, or unpack it: zstd -d {file.name} -o {file.stem}"
            )
    return [file for file in files if file.suffix in STORAGE_SUFFIXES] or [path]


class BagTransforms:
    """A minimal TF buffer that keeps only the newest transform of each frame.

    That is enough for the fixed transform between a camera's own lenses.
    """

    def __init__(self) -> None:
        self._parents: dict[str, Message] = {}

    def add(self, message: Message) -> None:
        """Store the transforms of a tf2_msgs/TFMessage."""
        self._parents |= {each.child_frame_id.lstrip("/"): each for each in message.transforms}

    def lookup(self, target: str, source: str) -> Array | None:
        """Return the 4x4 transform from `source` to `target`, or None if they are not connected."""
        up, down = self._ancestors(source), self._ancestors(target)
        shared = next((frame for frame in up if frame in down), None)
        return None if shared is None else np.linalg.inv(down[shared]) @ up[shared]

    def _ancestors(self, frame: str) -> dict[str, Array]:
        """Return the 4x4 transform from `frame` to itself and to each ancestor, by name."""
        found = {frame: np.eye(4)}
        while (link := self._parents.get(frame)) is not None:
            child, frame = frame, link.header.frame_id.lstrip("/")
            if frame in found:
                break
            found[frame] = pose_from_message(link.transform) @ found[child]
        return found


@dataclass(frozen=True, eq=False)
class BagFrame:
    """The messages of one frame in a bag. Nothing is decoded until `read`."""

    name: str
    capture: AnyCapture
    transforms: BagTransforms
    warned: set[str]  # warnings already logged for this bag

    def read(self) -> Frame:
        """Decode the frame."""
        with error_context(self.name):
            frame, warning = self.capture.decode(self.transforms.lookup, self.name)
            if warning and warning not in self.warned:
                self.warned.add(warning)
                log.warning("%s", warning)
            return frame


class BagFrames:
    """The frames of a bag, as an iterable. Each pass streams the bag again.

    `camera` names a preset or a parameter file, and `given` overrides its settings. With neither a
    camera nor topics, the camera is recognized from the bag's topics. A bag with no images and one
    topic of point clouds needs no `cloud_topic`, and one with only depth images no `color_topic`.
    """

    def __init__(self, path: Path, camera: str | None, given: Mapping[str, Any]) -> None:
        self._bag = Bag(path)
        alone = len(self._bag.topics_of(_IMAGE_TYPES)) == 1 and "color_topic" not in given
        self._colorless = {"color_topic": NO_COLOR} if alone else {}
        names_topics = given.keys() & {*TOPIC_SETTINGS.values(), "cloud_topic"}
        preset = self._recognize_camera(camera) if camera or not names_topics else {}
        settings = parse_camera_settings(preset | self._colorless | dict(given))
        if cloud_topic := self._find_cloud_topic(settings.cloud_topic):
            settings = settings.model_copy(update={"cloud_topic": cloud_topic})
        self._topics = {"depth": cloud_topic} if cloud_topic else self._find_topics(settings)
        found = {settings.topic_settings[s]: topic for s, topic in self._topics.items() if topic}
        self._settings = settings.model_copy(update=found)

    def __iter__(self) -> Iterator[BagFrame]:
        transforms, warned, stem = BagTransforms(), set[str](), self._bag.path.resolve().stem
        for *_, message in self._bag.messages(["/tf_static"]):
            transforms.add(message)
        synchronizer, pair = CameraSynchronizer(self._settings), None
        for number, pair in enumerate(self._pairs(synchronizer, transforms)):
            yield BagFrame(f"{stem}_{number:06}", synchronizer.capture(pair), transforms, warned)
        if pair is None:
            raise GraspError(f"{self._bag.path}: {synchronizer.pairer.diagnose()}")

    def _pairs(
        self, synchronizer: CameraSynchronizer, transforms: BagTransforms
    ) -> Iterator[ImagePair]:
        """Yield the bag's images in pairs, or its clouds, while collecting calibrations and TF.

        A pair is held until the next image, since its calibration may be recorded after it.
        """
        topics = self._topics
        infos = [(topics[s], kept) for s, kept in synchronizer.camera_infos.items() if s in topics]
        for name, kept in infos:
            if first := next(self._bag.messages([name]), None):
                kept.append(first[2])
        waiting = None
        for topic, time, message in self._bag.messages([*topics.values(), "/tf"]):
            if topic == "/tf":
                transforms.add(message)
            for name, kept in infos:
                if topic == name:
                    kept.append(message)
            for stream in STREAMS:
                if topic == topics.get(stream):
                    if waiting:
                        yield waiting
                    waiting = synchronizer.add_image(stream, message, time)
            if waiting and not infos:  # a cloud, whose TF must not run ahead of it
                yield waiting
                waiting = None
        if waiting:
            yield waiting

    def _recognize_camera(self, camera: str | None) -> dict[str, Any]:
        """Return the parameters of `camera`, or else of any camera whose topics the bag holds.

        Its topics may lie in a namespace, as long as no second namespace has a camera.
        """
        topics = self._bag.types
        namespaces = {str(up).rstrip("/") for each in topics for up in PurePosixPath(each).parents}
        found: dict[str, str | None] = {}
        for name in [camera] if camera else [None, *preset_names()]:  # None has the usual topics
            settings = parse_camera_settings(self._preset(name) | self._colorless)
            found = {n: name for n in namespaces if matches_topics(settings, topics, n)} | found
        if "" not in found and len(found) != 1:
            return self._preset(camera)
        namespace = min(found)
        if found[namespace] != camera:
            log.info("%s holds the topics of the camera %s", self._bag.path, found[namespace])
        preset = self._preset(found[namespace])
        return preset | parse_camera_settings(preset).in_namespace(namespace).model_dump()

    def _preset(self, camera: str | None) -> dict[str, Any]:
        """Return the camera's parameters, with whichever of its depth topics the bag holds."""
        preset = read_preset(camera)
        for other in _OTHER_DEPTH_TOPICS.get(camera or "", ()):
            if any(other in topic for topic in self._bag.types):
                preset["depth_topic"] = other
        return preset

    def _find_cloud_topic(self, topic: str | None) -> str | None:
        """Return the bag's name for `topic`, or without one the only source of frames, if any."""
        clouds = self._bag.topics_of([_CLOUD_TYPE])
        if not topic:
            return clouds[0] if len(clouds) == 1 and not self._bag.topics_of(_IMAGE_TYPES) else None
        if (topic := "/" + topic.lstrip("/")) not in clouds:
            raise GraspError(
                f"{self._bag.path}: no point clouds on {topic}. It has them on "
                f"{', '.join(clouds) or 'no topic'}. Check cloud_topic (--cloud-topic)."
            )
        return topic

    def _find_topics(self, settings: CameraSettings) -> dict[str, str]:
        """Return each stream's topic in the bag. Depth alone needs either of the calibrations."""
        topics = {s: getattr(settings, name) for s, name in settings.topic_settings.items()}
        optional = "depth_info"
        if "color" not in topics and not self._find_topic("info", topics["info"], optional=True):
            optional = "info"
        return {s: self._find_topic(s, topic, s == optional) for s, topic in topics.items()}

    def _find_topic(self, stream: str, topic: str, optional: bool) -> str:
        """Return the stream's topic in the bag, which may be a compressed form of `topic`.

        A missing optional topic gives an empty string, and a missing required one an error.
        """
        topic, wanted = "/" + topic.lstrip("/"), _IMAGE_TYPES if stream in STREAMS else _INFO_TYPES
        fitting = self._bag.topics_of(wanted)
        for ending in ("", *TRANSPORT_SUFFIXES.get(stream, ())):
            if topic + ending in fitting:
                return topic + ending
        if optional:
            return ""
        what = "images" if stream in STREAMS else "calibration"
        others = f"It has {what} on {', '.join(fitting)}" if fitting else f"It has no {what} at all"
        problem = f"no {what} on {topic}"
        if topic in self._bag.types:
            problem = f"{topic} holds {self._bag.types[topic]}, not {what}"
        setting = TOPIC_SETTINGS[stream]
        remedy = f"Name the camera, or give {setting} (--{setting.replace('_', '-')})."
        if stream == "color":
            remedy += f" For depth alone, give {NO_COLOR}."
        if clouds := self._bag.topics_of([_CLOUD_TYPE]):
            remedy += f" For point clouds ({', '.join(clouds)}), give cloud_topic (--cloud-topic)."
        raise GraspError(f"{self._bag.path}: {problem}. {others}. {remedy}")
