"""The pick node's client of the detector node."""

import json
from collections import deque
from collections.abc import Callable

from geometry_msgs.msg import PoseStamped
from moveit_msgs.msg import CollisionObject, MoveItErrorCodes, PlanningSceneWorld
from moveit_msgs.srv import GraspPlanning
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger

from ...cup import Cup
from ...data.messages import stamp_seconds
from ...geometry.boxes import contains
from ...geometry.transforms import OrientedBox, make_pose, pose_quaternion
from ...picking.arm import LOOK, STUCK, AbsentObjectError, Detection, GraspTarget, PickError
from ...picking.mounts import Mounts
from ...picking.targets import advance
from ...session.emptiness import EMPTY
from ...session.job import LOOKS
from ...toolset import cups_of, hands_of, load_tools
from ...words.matching import words_in
from .arm import describe_error_code
from .conversions import LATCHED_QOS, decode_boxes, decode_grasp, encode_boxes
from .settings import RobotSettings
from .timeouts import TimedServiceClient, TimeoutSpinner

WORLD_TIMEOUT_S, SUPPORT_TIMEOUT_S = 5.0, 2.0  # how long to wait for these after the grasps
WORDS_TIME_S = 120.0  # the detector may have to load their model


class DetectorClient:
    """A client of the detector's `next_action`, and its topics of scenes and outcomes.

    A user's own server need only have `plan_grasps`.
    `wanted` returns the name of the object to pick, or None for any object.
    """

    def __init__(
        self,
        spinner: TimeoutSpinner,
        mounts: Mounts,
        settings: RobotSettings,
        wanted: Callable[[], str | None],
    ) -> None:
        self._spinner, self._mounts, self._settings = spinner, mounts, settings
        self._wanted = wanted
        self._plan_grasps = TimedServiceClient(spinner, GraspPlanning, "grasp_detector/plan_grasps")
        self._next_action = TimedServiceClient(spinner, GraspPlanning, "grasp_detector/next_action")
        self._forget = TimedServiceClient(spinner, Trigger, "grasp_detector/forget_failures")
        self._tools = load_tools(settings.gripper)
        self._outcomes = spinner.node.create_publisher(String, "grasp_detector/outcome", 100)
        self._worlds: deque[PlanningSceneWorld] = deque(maxlen=10)  # other clients cause some
        self._world_subscription = spinner.node.create_subscription(
            PlanningSceneWorld, "grasp_detector/world", self._on_world, LATCHED_QOS
        )
        self._support = CollisionObject()
        spinner.node.create_subscription(
            CollisionObject, "grasp_detector/support", self._on_support, LATCHED_QOS
        )

    def detect(self, region: OrientedBox | None) -> Detection:
        """Return the grasps, the support and the objects in a new frame, in the base frame.

        With `region`, only grasps inside that box are returned. No grasp comes with a reason,
        unless the detector says that it saw nothing there.
        """
        base = self._settings.base_frame
        request = GraspPlanning.Request(group_name=self._settings.group)
        wanted = self._wanted() or ""
        # A user's own server, which has no world, might take the box and ignore the class.
        if region and (not wanted or self._world_subscription.get_publisher_count()):
            request.target = encode_boxes("", [region], Header(frame_id=base))
        request.target.id = request.target.type.key = wanted
        self._plan_grasps.wait_for_server()
        decided, extra = self._next_action.is_ready, WORDS_TIME_S * bool(words_in(wanted))
        for _ in range(LOOKS):
            self._worlds.clear()  # a triggered camera's frame may answer several calls
            response = (self._next_action if decided else self._plan_grasps).call(request, extra)
            if not (code := response.error_code).message.startswith(LOOK):
                break
        if wanted and code.val == MoveItErrorCodes.INVALID_OBJECT_NAME:
            raise AbsentObjectError(code.message)
        if code.val not in (MoveItErrorCodes.SUCCESS, MoveItErrorCodes.PLANNING_FAILED):
            raise PickError(f"the detector says {describe_error_code(code)}.")
        if not response.grasps:
            reason = code.message or "the detector gave no grasp, and no reason"
            reason = "" if reason.startswith(EMPTY) else reason.removeprefix(STUCK)
            return Detection([], None, 0.0, reason, decided=decided)
        targets = [decode_grasp(grasp, self._mounts, base) for grasp in response.grasps]
        pose = response.grasps[0].grasp_pose
        support, *objects = self._scene_of(pose)
        owners = {name: each.id for each in objects for name in each.subframe_names}
        targets = [
            target._replace(object_name=owners.get(grasp.id, ""))
            for target, grasp in zip(targets, response.grasps, strict=True)
        ]
        if wanted and region and not decided:
            targets = [target for target in targets if contains(region, target.tcp[:3, 3])]
            if not targets:
                return Detection([], None, 0.0, f"no grasp on {wanted!r} is inside the tote")
        boxes = {each.id: decode_boxes(each)[0] for each in objects}
        surface = next(iter(decode_boxes(support)), None)
        return Detection(targets, surface, stamp_seconds(pose), objects=boxes, decided=decided)

    def forget_failures(self) -> None:
        """Let the detector offer again what has failed, if it keeps such a list."""
        if self._forget.is_ready:
            self._forget.call(Trigger.Request())

    def report(
        self, target: GraspTarget, stamp: float, success: bool | None, avoid_for: float
    ) -> None:
        """Tell the detector how a move from the frame with this stamp went. None is for no plan."""
        name = next(iter(cups_of(self._tools) if target.suction else hands_of(self._tools)))
        tool = self._tools[name]
        tcp = target.tcp @ make_pose((0, 0, -advance(tool, target.width)))
        outcome = {
            "stamp": stamp,
            "position": tcp[:3, 3].tolist(),
            "orientation": pose_quaternion(tcp),
            "width": tool.diameter if isinstance(tool, Cup) else target.width or tool.max_opening,
            "success": bool(success),
            "avoid_for": avoid_for,
            "tool": name,
            "kind": "pick" if target.push is None else "push",
            "executed": success is not None,
        }
        self._outcomes.publish(String(data=json.dumps(outcome)))

    def _scene_of(self, pose: PoseStamped) -> list[CollisionObject]:
        """Wait for the support and the objects in a grasp's frame, and return them in that order.

        A user's own grasp server need not publish a `world`. Its latest `support` then counts.
        """
        if not self._world_subscription.get_publisher_count():
            self._spinner.spin_until(lambda: self._support.header == pose.header, SUPPORT_TIMEOUT_S)
            usable = self._support.header.frame_id == pose.header.frame_id
            return [self._support if usable else CollisionObject()]
        self._spinner.spin_until(lambda: self._world_of(pose), WORLD_TIMEOUT_S)
        if not (world := self._world_of(pose)):
            raise PickError("the detector has not published its scene on grasp_detector/world.")
        return world

    def _on_support(self, support: CollisionObject) -> None:
        self._support = support

    def _on_world(self, world: PlanningSceneWorld) -> None:
        self._worlds.append(world)

    def _world_of(self, pose: PoseStamped) -> list[CollisionObject]:
        """Return the support and then the objects in a grasp's frame, or none if they are late."""
        worlds = (world.collision_objects for world in reversed(self._worlds))
        return next((each for each in worlds if each and each[0].header == pose.header), [])
