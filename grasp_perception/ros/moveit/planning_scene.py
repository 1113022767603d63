"""The obstacles and the held object that the pick node puts in MoveIt's planning scene."""

from collections.abc import Collection, Mapping

from moveit_msgs.msg import (
    AllowedCollisionEntry,
    AllowedCollisionMatrix,
    AttachedCollisionObject,
    ContactInformation,
    PlanningScene,
    PlanningSceneComponents,
    RobotState,
)
from moveit_msgs.srv import ApplyPlanningScene, GetPlanningScene, GetStateValidity
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from ...geometry.transforms import OrientedBox
from ...picking.arm import Boxes, Joints, PickError, Situation
from ...picking.mounts import Mounts
from .conversions import encode_boxes
from .settings import LOAD_ID, PREFIX, RobotSettings, is_own
from .timeouts import TimedServiceClient, TimeoutSpinner


def scene_diff() -> PlanningScene:
    """Return a diff of the planning scene that changes nothing."""
    return PlanningScene(is_diff=True, robot_state=RobotState(is_diff=True))


class PlanningSceneClient:
    """A client that reads and changes move_group's planning scene. Boxes are in the base frame."""

    def __init__(self, spinner: TimeoutSpinner, mounts: Mounts, settings: RobotSettings) -> None:
        self._hand, self._link, self._settings = mounts.hand, mounts.first.link, settings
        self._apply = TimedServiceClient(spinner, ApplyPlanningScene, "apply_planning_scene")
        self._get = TimedServiceClient(spinner, GetPlanningScene, "get_planning_scene")
        self._validity = TimedServiceClient(spinner, GetStateValidity, "check_state_validity")
        self._names: list[str] = []
        self._assumed: tuple[object, ...] | None = None

    def joints(self) -> Joints:
        """Return the positions of all the robot's joints."""
        state = self._components(PlanningSceneComponents.ROBOT_STATE).robot_state.joint_state
        return dict(zip(state.name, state.position, strict=True))

    def state(self, arm: Joints, situation: Situation) -> RobotState:
        """Return a state of the arm, the fingers and the load, as a diff from the current one."""
        joints = dict(arm)
        if self._hand and situation.opening is not None:
            joints[self._hand.joint] = self._hand.joint_position(situation.opening)
        state = JointState(name=list(joints), position=list(joints.values()))
        loads = [self._encode_load(situation.load)] if situation.load else []
        return RobotState(is_diff=True, joint_state=state, attached_collision_objects=loads)

    def replace(self, obstacles: Mapping[str, Boxes], load: OrientedBox | None) -> None:
        """Make these the node's only obstacles, and `load` its only attached object."""
        old = self._components(
            PlanningSceneComponents.WORLD_OBJECT_NAMES
            | PlanningSceneComponents.ROBOT_STATE_ATTACHED_OBJECTS
        )
        ours = filter(is_own, (each.id for each in old.world.collision_objects))
        solids: dict[str, Boxes] = dict.fromkeys(ours, ())
        diff, attached = scene_diff(), old.robot_state.attached_collision_objects
        if load or any(each.object.id == LOAD_ID for each in attached):
            diff.robot_state.attached_collision_objects = [self._encode_load(load)]
            solids.pop(LOAD_ID, None)
            if not load:  # MoveIt puts a detached object into the world
                solids[LOAD_ID] = []
        wanted = {PREFIX + name: boxes for name, boxes in obstacles.items() if boxes}
        header = Header(frame_id=self._settings.base_frame)
        diff.world.collision_objects = [
            encode_boxes(name, boxes, header) for name, boxes in (solids | wanted).items()
        ]
        self._names, self._assumed = list(obstacles), None
        self._apply_diff(diff)
        self.assume(Situation())

    def assume(self, situation: Situation) -> None:
        """Allow the contacts that a situation names and those of `base_links`, and no others.

        A request for a straight line has no room for them, so they go into the scene itself.
        """
        if self._assumed == (key := (situation.gone, situation.touchable, situation.surfaces)):
            return
        self._assumed, pairs = None, self._settings.allowed_contacts(self._names, situation)
        # A matrix in a diff replaces the whole of the old one, self-collisions included.
        old = self._components(PlanningSceneComponents.ALLOWED_COLLISION_MATRIX)
        diff, gone = scene_diff(), [PREFIX + situation.gone] if situation.gone else []
        diff.allowed_collision_matrix = _with_contacts(old.allowed_collision_matrix, pairs, gone)
        self._apply_diff(diff)
        self._assumed = key

    def contacts(self) -> list[tuple[str, str]]:
        """Return the pairs of bodies that collide now, with the node's obstacles by their names."""
        names = {PREFIX + name: name for name in self._names}
        bodies = ((c.contact_body_1, c.contact_body_2) for c in self._contacts(Situation()))
        return sorted({(names.get(one, one), names.get(other, other)) for one, other in bodies})

    def load_collides(self, situation: Situation) -> bool:
        """Return whether a situation's load, on the arm as it is now, overlaps an obstacle."""
        return any(
            LOAD_ID in (c.contact_body_1, c.contact_body_2)
            and ContactInformation.WORLD_OBJECT in (c.body_type_1, c.body_type_2)
            for c in self._contacts(situation)
        )

    def _contacts(self, situation: Situation) -> list[ContactInformation]:
        self.assume(situation)
        state = self.state({}, situation)
        request = GetStateValidity.Request(robot_state=state, group_name=self._settings.group)
        return list(self._validity.call(request).contacts)

    def _encode_load(self, load: OrientedBox | None) -> AttachedCollisionObject:
        """Return the message that attaches a box to the hand's link, or with None detaches it."""
        link, touching = (
            self._link,
            [*self._settings.touch_links, *(self._settings.cup_links or ())],
        )
        box = encode_boxes(LOAD_ID, [load] if load else [], Header(frame_id=link))
        return AttachedCollisionObject(
            link_name=link if load else "", object=box, touch_links=touching
        )

    def _components(self, wanted: int) -> PlanningScene:
        """Return the parts of the scene in `wanted`, a bit mask of PlanningSceneComponents."""
        request = GetPlanningScene.Request(components=PlanningSceneComponents(components=wanted))
        return self._get.call(request).scene

    def _apply_diff(self, diff: PlanningScene) -> None:
        if not self._apply.call(ApplyPlanningScene.Request(scene=diff)).success:
            raise PickError(
                "MoveIt refused the obstacles. "
                f"Check that it knows the base_frame, {self._settings.base_frame}."
            )


def _with_contacts(
    matrix: AllowedCollisionMatrix, pairs: Collection[tuple[str, str]], gone: Collection[str]
) -> AllowedCollisionMatrix:
    """Return a matrix that allows the node's bodies only `pairs`, and `gone` ones any contact."""
    old: dict[tuple[str, ...], bool] = {
        (one, other): allowed
        for one, row in zip(matrix.entry_names, matrix.entry_values, strict=True)
        for other, allowed in zip(matrix.entry_names, row.enabled, strict=True)
        if not (is_own(one) or is_own(other))
    }
    given = zip(matrix.default_entry_names, matrix.default_entry_values, strict=True)
    defaults = {name: allowed for name, allowed in given if not is_own(name)}
    defaults |= dict.fromkeys(gone, True)
    entries = old | {pair: True for both in pairs for pair in (both, both[::-1])}
    names = sorted({name for name, _ in entries} | {*gone, LOAD_ID})

    def may_touch(*pair: str) -> bool:
        return bool(entries.get(pair, any(map(defaults.get, pair))))

    rows = [AllowedCollisionEntry(enabled=[may_touch(a, b) for b in names]) for a in names]
    return AllowedCollisionMatrix(
        entry_names=names,
        entry_values=rows,
        default_entry_names=list(defaults),
        default_entry_values=list(defaults.values()),
    )
