"""A hand's joints and collision geometry, from a URDF of the hand or of a whole robot."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import trimesh
import yourdfpy

from ....errors import GraspError, error_context
from ....geometry.transforms import transform_points
from ....utils.arrays import Array
from ....utils.meshes import read_triangles
from ....utils.packages import find_mesh, package_folders

MAX_SIZE_M, MAX_TURN_RAD = 2.0, 6.3
MOVING_JOINTS = "prismatic", "revolute", "continuous"
ONE_JAW = "a hand with one moving jaw"


class UnmeasurableHandError(GraspError):
    """The hand does not have two parallel pads that close toward their middle."""

    def __init__(self, kind: str, doubt: str = "") -> None:
        super().__init__(
            f"it is {kind}. Only two parallel pads that close toward their middle can be measured. "
            "Write its file yourself, for the narrow range from min_opening to max_opening that "
            f'your parts need: see "Other hands" in docs/grippers.md. {doubt}'.strip()
        )


class UrdfHand:
    """The links of a hand that one joint drives. Everything is in meters in the frame of `link`.

    Attributes:
        link: the link that poses are for.
        joint: the joint that drives the fingers, and `limits` its least and greatest position.
        moving: the links with collision geometry that the joint moves.
        palm: those that carry the fingers.
        attached: the other ones that are fixed to the hand, such as a camera or a coupling.
    """

    def __init__(
        self,
        path: Path,
        link: str | None = None,
        joint: str | None = None,
        packages: Sequence[Path] = (),
    ) -> None:
        self._urdf = parse_urdf(path.read_bytes(), path.name)
        self._joint_above = {each.child: each for each in self._urdf.robot.joints}
        self.joint, self.limits = self._driving_joint(joint)
        driven = {
            each.child
            for each in self._urdf.robot.joints
            if self.joint in (each.name, each.mimic and each.mimic.joint)
        }
        moving = self._below(driven)
        mounts = sorted({self._joint_above[name].parent for name in driven} - set(moving))
        chains = [list(self._chain(mount)) for mount in mounts]
        base = next(name for name in chains[0] if all(name in chain for chain in chains))
        self.link = link or base
        rigid = [name for name in self._urdf.link_map if self._body(name) == self._body(base)]
        if self.link not in rigid:
            raise GraspError(
                f"no link {self.link} is fixed to the hand. Give --link one of {', '.join(rigid)}."
            )
        folders = package_folders(path, packages)
        self._triangles = {
            name: np.concatenate(
                [collision_triangles(each, path.parent, folders) for each in collisions]
            )
            for name in self._below({base, self.link})
            if (collisions := self._urdf.link_map[name].collisions)
        }
        if not all(np.isfinite(each).all() for each in self._triangles.values()):
            raise GraspError("a <collision> has a size or an origin that is no number. Correct it.")
        if any(np.ptp(each) > MAX_SIZE_M for each in self._triangles.values()):
            raise GraspError(
                f"a link is over {MAX_SIZE_M:g} m long. Give lengths in meters, and give a mesh "
                'in millimeters scale="0.001 0.001 0.001".'
            )
        self.moving = [name for name in self._triangles if name in moving]
        fixed = [name for name in self._triangles if name not in moving]
        self.palm = [name for name in fixed if name in (base, *mounts)] or fixed
        self.attached = [name for name in fixed if name not in self.palm]
        if len(self.moving) < 2 or not self.palm:
            raise GraspError(
                f"{self.joint} must move two fingers on a palm, and each needs a <collision> "
                "element. Add these."
            )

    def poses(self, position: float) -> dict[str, Array]:
        """Return each link's (4, 4) pose with the joint at `position`."""
        self._urdf.update_cfg({self.joint: position})
        return {name: self._urdf.get_transform(name, self.link) for name in self._triangles}

    def triangles(self, position: float) -> dict[str, Array]:
        """Return each link's surface (N, 3, 3) with the joint at `position`."""
        poses = self.poses(position)
        return {name: transform_points(poses[name], own) for name, own in self._triangles.items()}

    def _driving_joint(self, name: str | None) -> tuple[str, tuple[float, float]]:
        """Return the named joint, or else the only one that can drive a hand, and its limits."""
        leaders = sorted({each.mimic.joint for each in self._urdf.robot.joints if each.mimic})
        groups = self._sibling_joints()
        slides = {
            one.name: other
            for group in groups
            if [each.type for each in group] == ["prismatic"] * 2
            for one, other in ([group, group[::-1]] if name else [group])
            if not one.mimic and not other.mimic
        }
        if not leaders and not slides:
            raise _uncoupled_error(max(map(len, groups), default=0))
        choices = [*leaders, *slides] if name else leaders or [*slides]
        names = sorted({each for each in choices if name in (None, each)})
        if len(names) != 1:
            raise GraspError(f"choose the fingers' joint. Give --joint {' or '.join(choices)}.")
        joint = self._urdf.joint_map[names[0]]
        if joint.name not in leaders:
            self._oppose(slides[joint.name], joint)
        return joint.name, _limits(joint)

    def _sibling_joints(self) -> list[list[yourdfpy.Joint]]:
        """Return the moving joints, grouped by the rigid body that carries them."""
        groups: dict[str, list[yourdfpy.Joint]] = {}
        for each in self._urdf.robot.joints:
            if each.type in MOVING_JOINTS:
                groups.setdefault(self._body(each.parent), []).append(each)
        return list(groups.values())

    def _oppose(self, follower: yourdfpy.Joint, leader: yourdfpy.Joint) -> None:
        """Make a sliding joint cross its range as another does, in the opposite direction."""
        ours, theirs = (
            self._urdf.get_transform(each.child)[:3, :3] @ each.axis for each in (follower, leader)
        )
        (low, high), ends = _limits(leader), _limits(follower)
        first, last = ends if ours @ theirs < 0 else ends[::-1]
        multiplier = (last - first) / (high - low)
        follower.mimic = yourdfpy.Mimic(leader.name, multiplier, first - multiplier * low)
        self._urdf = yourdfpy.URDF(self._urdf.robot, load_meshes=False)

    def _chain(self, link: str) -> Iterator[str]:
        """Yield a link, and then each link above it."""
        yield link
        if link in self._joint_above:
            yield from self._chain(self._joint_above[link].parent)

    def _below(self, links: set[str]) -> list[str]:
        """Return these links and all that they carry."""
        return [name for name in self._urdf.link_map if links.intersection(self._chain(name))]

    def _body(self, link: str) -> str:
        """Return the highest link that is joined to this one by fixed joints alone."""
        joint = self._joint_above.get(link)
        return self._body(joint.parent) if joint and joint.type == "fixed" else link


def _limits(joint: yourdfpy.Joint) -> tuple[float, float]:
    """Return a joint's least and greatest position."""
    if joint.limit is None or not (joint.limit.lower or 0) < (joint.limit.upper or 0):
        raise GraspError(f"{joint.name} has no range. Give it a <limit> with lower and upper.")
    low, high = joint.limit.lower or 0.0, joint.limit.upper or 0.0
    unit, most = ("meters", MAX_SIZE_M) if joint.type == "prismatic" else ("radians", MAX_TURN_RAD)
    if max(-low, high) > most:
        raise GraspError(f"{joint.name} moves from {low:g} to {high:g}. Give its limits in {unit}.")
    return low, high


def _uncoupled_error(jaws: int) -> GraspError:
    """Return the error for a URDF with so many jaws on one palm, and no joint that drives two."""
    if jaws == 0:
        return GraspError("no joint moves. Give a URDF in which the fingers have their joints.")
    if jaws > 2:
        return UnmeasurableHandError(f"a hand with {jaws} jaws")
    doubt = "If one motor moves two fingers, make all their other joints <mimic> the driven one."
    return UnmeasurableHandError(
        ONE_JAW if jaws == 1 else "an angular hand, with a joint for each finger", doubt
    )


def parse_urdf(text: bytes, file_name: str) -> yourdfpy.URDF:
    """Return the links and joints. No mesh is loaded, since only the hand's need to exist."""
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise GraspError(f"it is not XML ({error}). Give a URDF file.") from error
    if b"${" in (plain := ElementTree.tostring(root)) or any("xacro" in e.tag for e in root.iter()):
        raise GraspError(f"it is xacro. Run `xacro {file_name} > hand.urdf`, and give that file.")
    if root.tag != "robot":
        raise GraspError(f"it holds <{root.tag}> and not <robot>. Give a URDF file.")
    try:
        urdf = yourdfpy.URDF.load(io.BytesIO(plain), build_scene_graph=False)
        for joint in urdf.robot.joints:
            _follow_the_leader(joint, urdf)
            _normalize_axis(joint)
        urdf = yourdfpy.URDF(urdf.robot, load_meshes=False)
        for link in urdf.link_map:
            urdf.get_transform(link)
    except GraspError:
        raise
    except Exception as error:  # the library raises whatever a missing element leads to
        raise GraspError(f"it is not a valid URDF ({error!r}). Run check_urdf on it.") from error
    return urdf


def _normalize_axis(joint: yourdfpy.Joint) -> None:
    """Give a moving joint's axis the length 1. The library would scale a slide's travel by it."""
    if joint.type in MOVING_JOINTS:
        if not 0 < (length := np.linalg.norm(joint.axis)) < np.inf:
            raise GraspError(f"{joint.name} has no direction. Correct its <axis>.")
        joint.axis = joint.axis / length


def _follow_the_leader(joint: yourdfpy.Joint, urdf: yourdfpy.URDF) -> None:
    """Make a joint that mimics a mimic joint follow the driven one, as the library requires."""
    if joint.mimic and (further := urdf.joint_map[joint.mimic.joint].mimic):
        joint.mimic.offset += joint.mimic.multiplier * further.offset
        joint.mimic.multiplier *= further.multiplier
        joint.mimic.joint = further.joint
        _follow_the_leader(joint, urdf)


def collision_triangles(
    collision: yourdfpy.Collision, beside: Path, folders: Sequence[Path]
) -> Array:
    """Return the surface (N, 3, 3) of a collision element, in its link's frame."""
    shape = collision.geometry
    if shape.box:
        triangles = trimesh.creation.box(shape.box.size).triangles
    elif shape.cylinder:
        rod = shape.cylinder
        triangles = trimesh.creation.cylinder(rod.radius, rod.length).triangles
    elif shape.sphere:
        triangles = trimesh.creation.icosphere(2, shape.sphere.radius).triangles
    else:
        scale = 1 if shape.mesh.scale is None else shape.mesh.scale
        path = find_mesh(shape.mesh.filename, beside, folders, ", or give its folder as --packages")
        with error_context(path):
            triangles = read_triangles(path, convert_units=True) * scale
    return transform_points(np.eye(4) if collision.origin is None else collision.origin, triangles)
