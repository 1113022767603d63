"""The result of one frame, and the service calls that wait for the next result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from queue import Empty, SimpleQueue
from typing import NamedTuple

from std_msgs.msg import Header

from ...errors import GraspError
from ...frame import Frame
from ...geometry.transforms import OrientedBox, transform_grasp
from ...grasp import Grasp
from ...planning.results import Grasps
from ...scene.choice import Choice, Selector, choose
from ...scene.objects import SceneObject
from ...scene.scene import Scene
from ...session.classes import Classes
from ...toolset import Toolset
from ...utils.arrays import Array
from ...words.matching import Matcher

MAX_STAMP_LAG_S = 30.0  # a stamp that is older than this means that the clock has jumped


@dataclass(frozen=True, eq=False)
class FrameResult:
    """The grasps of one frame, with what the publishers and the services need besides."""

    header: Header  # the stamp and the frame in which the grasps are published
    frame: Frame
    found: Grasps  # in the camera's optical frame
    from_camera: Array  # (4, 4): from the optical frame to the header's frame
    tools: Toolset
    classes: Classes = Classes()
    chosen: int | None = None  # the id of the object that `~/target` chose
    plan: Callable[[Choice], Grasps] | None = None  # searches the same scene again, if it may
    grasp_ids: Sequence[int] = ()  # the lasting ids of the grasps that are published
    warning: str | None = None
    gravity: str = "estimated"  # or the TF frame that gave it
    robot: Array | None = None  # (H, W): the pixels that show the robot's moving links
    matcher: Matcher | None = None  # of words with the objects

    @cached_property
    def grasps(self) -> list[Grasp]:
        """The grasps in the header's frame, best first."""
        return [transform_grasp(grasp, self.from_camera) for grasp in self.found]

    @property
    def scene(self) -> Scene | None:
        """The scene, unless the frame shows no surface or was refused."""
        scene = self.found.scene
        return None if scene is None or scene.fault else scene

    def search(self, select: Selector = lambda choice: choice) -> "FrameResult":
        """Return the result of a whole search on a part of the mask, in place of any click."""
        if not (self.plan and self.scene):
            return self
        choice = Choice.of_mask(self.scene, choose(self.scene).mask)
        try:
            choice = select(choice)
        except GraspError as error:
            if choice.explicit:  # a mask outlives its publisher, so it is easy to forget
                error.args = (f"{error} Only what lies in the mask on ~/mask can be chosen.",)
            raise
        return replace(self, found=self.plan(choice), chosen=None)

    def without_grasps(self, reason: str) -> "FrameResult":
        """Return the result with no grasp for this reason, also in any later search."""
        return replace(self, found=self.found.refused(reason), plan=None, grasp_ids=())

    def box_of(self, scene_object: SceneObject) -> OrientedBox:
        """Return an object's box in the header's frame."""
        return OrientedBox(self.from_camera @ scene_object.box.pose, scene_object.size)


class NoFrameError(GraspError):
    """A call got no result in time."""


class Timestamp(NamedTuple):
    """The time of a frame's capture or of a service call, in seconds on two clocks.

    Both clocks are needed, because a slow camera's frame may arrive after a call and yet show the
    scene before it.
    """

    steady: float  # on the monotonic clock
    clock: float | None  # on the node's clock, if known
    arrival: float | None = None  # of a frame, on the node's clock

    def is_after(self, other: "Timestamp") -> bool:
        """Return whether this frame was captured after the call at `other`.

        The frame's stamp is ignored if the node's clock has jumped back, as when a bag loops.
        """
        stamped_before = (
            self.clock and other.clock and other.clock - MAX_STAMP_LAG_S < self.clock < other.clock
        )
        looped = self.arrival and other.clock and self.arrival < other.clock
        return self.steady > other.steady and bool(looped or not stamped_before)


Reply = SimpleQueue[FrameResult]


class PendingRequests:
    """The service calls that wait for a result.

    A call never gets a result from before it, since a mask or a parameter may have changed.
    """

    def __init__(self) -> None:
        self._waiting: dict[Reply, Timestamp] = {}  # each call's earliest frame

    def wait(
        self, earliest: Timestamp, timeout: float, on_waiting: Callable[[], None]
    ) -> FrameResult | None:
        """Return the result of a frame captured after `earliest`, or None after `timeout` seconds.

        `on_waiting` is called once `answered_by` counts this call.
        """
        reply = Reply()
        self._waiting[reply] = earliest
        try:
            on_waiting()
            return reply.get(timeout=timeout)
        except Empty:
            return None
        finally:
            self._waiting.pop(reply, None)

    def answered_by(self, capture_time: Timestamp) -> list[Reply]:
        """Return the waiting calls that a frame captured at this time would answer."""
        waiting = self._waiting.copy().items()  # other threads add and remove calls
        return [reply for reply, earliest in waiting if capture_time.is_after(earliest)]

    def deliver(self, replies: list[Reply], result: FrameResult) -> None:
        """Answer the calls that `answered_by` gave before the work on this result started."""
        for reply in replies:
            self._waiting.pop(reply, None)
            reply.put(result)
