"""A robot in MuJoCo, made from its URDF's links, joints, masses and collision geometry."""

from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
import yourdfpy
from scipy.spatial import ConvexHull

from ....cup import Cup
from ....errors import GraspError, error_context
from ....geometry.transforms import pose_quaternion
from ....picking.hands import HandKinematics
from ....picking.mounts import CupMount
from ....tools.hand.urdf.reading import collision_triangles, parse_urdf
from ....utils.arrays import Array
from ....utils.packages import package_folders
from ..cup import add_lip
from ..hand import PAD_FRICTION

CUP = "cup"  # the name of its `Vacuum`
ROBOT_GEOM_GROUP = 2  # the camera sees this group
SERVO_FREQUENCY_RAD_S = 100.0  # of an arm joint without its load; the time step allows no more
# A URDF gives no motor inertia. Each joint gets the one that its full effort speeds up this much.
MAX_ACCELERATION = 40.0
DEFAULT_EFFORT = 100.0  # of a joint that states none
FINGER_MASS_KG = 1.0  # the inertia of the hand's drive, as felt at the pads
# A finger's corners are rounded to this. Rubber touches with its whole face, but a rigid mesh that
# is slightly uneven touches at one point, around which the object would swing.
PAD_FLATNESS_M = 0.0005

_JOINT_TYPES = {
    "revolute": mujoco.mjtJoint.mjJNT_HINGE,
    "continuous": mujoco.mjtJoint.mjJNT_HINGE,
    "prismatic": mujoco.mjtJoint.mjJNT_SLIDE,
}


class _Link(NamedTuple):
    joint: yourdfpy.Joint | None  # the one above it
    inertial: yourdfpy.Inertial | None
    hulls: list[Array]  # the corners (N, 3) of each collision element


class Robot:
    """An arm with a two-finger hand, and perhaps a cup. Collision elements become convex hulls.

    Attributes:
        joints: the names of all moving joints, in the order of MuJoCo's joints and actuators.
        arm_joints: those that are not the hand's.
        finger_joints: the multiplier and the offset by which each other one follows the hand's.
        lever: the change of the opening, in meters, for each unit of the hand's joint.
    """

    def __init__(
        self,
        urdf: str,
        base_frame: str,
        hand: HandKinematics,
        cup: tuple[Cup, CupMount] | None = None,
    ) -> None:
        self.cup = cup
        self.hand, self.base_frame, here = hand, base_frame, Path.cwd()
        self.lever = float(np.ptp(hand.stroke[1]) / np.ptp(hand.stroke[0]))
        with error_context("robot_description"):
            parsed = parse_urdf(urdf.strip().encode(), "robot.urdf.xacro")
            if base_frame not in parsed.link_map:
                raise GraspError(f"it has no link {base_frame}. Set base_frame to the arm's base.")
            folders = package_folders(here / "robot.urdf", ())
            self._links: dict[str, _Link] = {}  # a parent comes before its children
            waiting: list[yourdfpy.Joint | None] = [None]
            while waiting:
                joint = waiting.pop()
                link = parsed.link_map[joint.child if joint else base_frame]
                surfaces = (collision_triangles(each, here, folders) for each in link.collisions)
                hulls = [ConvexHull(each.reshape(-1, 3)) for each in surfaces]
                corners = [hull.points[hull.vertices] for hull in hulls]
                self._links[link.name] = _Link(joint, link.inertial, corners)
                waiting += [each for each in parsed.robot.joints[::-1] if each.parent == link.name]
            moving = [j for j, _, _ in self._links.values() if j and j.type in _JOINT_TYPES]
            self.joints = [joint.name for joint in moving]
            if hand.joint not in self.joints:
                raise GraspError(f"it has no moving joint {hand.joint}. Set hand_joint.")
        self.finger_joints = {hand.joint: (1.0, 0.0)} | {
            joint.name: (joint.mimic.multiplier, joint.mimic.offset)
            for joint in moving
            if joint.mimic and joint.mimic.joint == hand.joint
        }
        self.arm_joints = [name for name in self.joints if name not in self.finger_joints]

    def add_to(self, spec: mujoco.MjSpec, base_pose: Array) -> None:
        """Add the robot, with its base at a (4, 4) pose. Its links do not touch each other."""
        spec.compiler.degree, spec.compiler.balanceinertia = False, True
        spec.compiler.boundmass, spec.compiler.boundinertia = 1e-3, 1e-9
        spec.add_material(name="robot")
        fingers: set[str] = set()
        for name, (joint, inertial, hulls) in self._links.items():
            parent = spec.body(f"robot/{joint.parent}") if joint else spec.worldbody
            placement = _placement(joint.origin if joint else base_pose)
            body = parent.add_body(name=f"robot/{name}", gravcomp=1, **placement)
            if joint and joint.name in self.joints:
                self._add_joint(spec, body, joint)
            if joint and (joint.name in self.finger_joints or joint.parent in fingers):
                fingers.add(name)
            if inertial and inertial.mass and inertial.inertia is not None:
                _set_inertia(body, inertial)
            for corners in hulls:
                if name in fingers:
                    corners = (corners / PAD_FLATNESS_M).round() * PAD_FLATNESS_M
                mesh = spec.add_mesh(name=f"robot{len(spec.meshes)}", uservert=corners.ravel())
                geom = body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name)
                geom.group, geom.material, geom.conaffinity = ROBOT_GEOM_GROUP, "robot", 0
                if name in fingers:
                    geom.friction, geom.condim = PAD_FRICTION, 4
        if self.cup:
            mount = self.cup[1]
            add_lip(spec, spec.body(f"robot/{mount.link}"), CUP, **_placement(mount.lip))

    def _add_joint(self, spec: mujoco.MjSpec, body: mujoco.MjsBody, joint: yourdfpy.Joint) -> None:
        """Add a joint and its motor. An arm's is a position servo with the URDF's effort limit."""
        added = body.add_joint(name=joint.name, type=_JOINT_TYPES[joint.type], axis=joint.axis)
        if joint.type != "continuous" and joint.limit:
            added.range = joint.limit.lower or 0, joint.limit.upper or 0
        motor = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        if joint.name in self.arm_joints:
            effort = (joint.limit and joint.limit.effort) or DEFAULT_EFFORT
            added.armature = inertia = effort / MAX_ACCELERATION
            frequency = SERVO_FREQUENCY_RAD_S
            motor.set_to_position(kp=inertia * frequency**2, kv=2 * inertia * frequency)
            motor.forcerange = -effort, effort
            return
        motor.set_to_motor()
        added.armature = FINGER_MASS_KG * (self.lever / 2) ** 2
        if joint.name != self.hand.joint:
            multiplier, offset = self.finger_joints[joint.name]
            names = {"name1": joint.name, "name2": self.hand.joint}
            link = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, solref=(0.008, 1), **names)
            link.data[:2] = offset, multiplier


def _placement(pose: Array | None) -> dict[str, Array]:
    """Return a (4, 4) pose as MuJoCo's `pos` and `quat`."""
    if pose is None:
        return {}
    return {"pos": pose[:3, 3], "quat": np.roll(pose_quaternion(pose), 1)}


def _set_inertia(body: mujoco.MjsBody, inertial: yourdfpy.Inertial) -> None:
    origin = np.eye(4) if inertial.origin is None else inertial.origin
    moments, axes = np.linalg.eigh(origin[:3, :3] @ inertial.inertia @ origin[:3, :3].T)
    body.explicitinertial, body.mass, body.ipos = True, inertial.mass, origin[:3, 3]
    body.inertia = moments.clip(0)
    body.iquat = np.roll(pose_quaternion(axes * np.linalg.det(axes)), 1)
