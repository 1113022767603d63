"""rosbag2 recordings, read one message at a time."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import GraspError, blaming
from .messages import Message

STORAGES = ".mcap", ".db3"


def is_bag(path: Path) -> bool:
    """A recording's folder, or one of its files. A frame folder that holds one is not."""
    if not path.is_dir():
        return path.suffix.lower() in (*STORAGES, ".bag") or path.name == "metadata.yaml"
    with blaming(path):
        names = [each.name.lower() for each in path.iterdir() if not each.name.startswith(".")]
    recorded = any(name.removesuffix(".zstd").endswith(STORAGES) for name in names)
    return recorded and not any(name.endswith(("r.png", "r.jpg", "r.jpeg")) for name in names)


class Bag:
    def __init__(self, path: Path) -> None:
        self.path = path.parent if path.name == "metadata.yaml" else path
        with self._opened() as reader:
            self.types = {each.topic: each.msgtype for each in reader.connections if each.msgcount}

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, float, Message]]:
        """Each message with its topic, and the time in seconds at which it was recorded."""
        with self._opened() as reader:
            if chosen := [each for each in reader.connections if each.topic in topics]:
                for connection, time, data in reader.messages(chosen):
                    yield connection.topic, time / 1e9, reader.deserialize(data, connection.msgtype)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore

        if self.path.suffix == ".bag" and not self.path.is_dir():
            raise GraspError(f"{self.path}: this is a ROS 1 bag. Convert it with rosbags-convert.")
        if not self.path.exists():
            raise GraspError(f"{self.path}: there is no such bag. Check the path.")
        files = [self.path]
        if self.path.is_dir() and not (self.path / "metadata.yaml").exists():  # a killed recorder
            files = sorted(each for each in self.path.iterdir() if each.suffix in STORAGES) or files
        try:
            with AnyReader(files, default_typestore=get_typestore(Stores.ROS2_JAZZY)) as reader:
                yield reader
        except Exception as error:  # each storage and codec has errors of its own
            raise GraspError(
                f"{self.path}: the bag cannot be read: {str(error).rstrip('.')}. If its recording "
                "was cut short, try `ros2 bag reindex` or `mcap recover`."
            ) from error
