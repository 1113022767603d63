"""A two-finger hand on three slides, each with a limited force. Its axes are those of a grasp."""

import mujoco
import numpy as np

from ...gripper import Gripper

HAND = "palm"  # its body
ARM_KG = 3.0
HAND_GEOM_GROUP = 3  # the camera does not see this group
GRIP_FORCE_N = 30.0  # on each finger
MAX_ARM_FORCE_N = 60.0  # along each axis
CLOSING_SPEED_M_S = 0.15  # for each finger
PAD_FRICTION = (0.8, 0.003, 0.0)  # sliding, torsional (meters, for a soft pad) and rolling

_BOX, _SLIDE = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtJoint.mjJNT_SLIDE


def add_hand(spec: mujoco.MjSpec, gripper: Gripper, friction: float | None = None) -> None:
    """Add the hand. Its joints and actuators are x, y, z and the two fingers, in order.

    `friction` replaces the sliding friction of the pads, and scales their torsional friction.
    """
    palm = add_mount(spec, HAND)
    back, setback = gripper.palm_distance, gripper.wrist_setback
    half = gripper.palm_width / 2, gripper.palm_length / 2, setback / 2
    add_tool_geom(palm, type=_BOX, size=half, pos=(0, 0, -back - half[2]), mass=0.6)
    wrist = {"size": (gripper.wrist_radius, 0.06, 0), "pos": (0, 0, -back - setback - 0.06)}
    add_tool_geom(palm, type=mujoco.mjtGeom.mjGEOM_CYLINDER, mass=0.1, **wrist)
    for box in gripper.boxes:
        add_tool_geom(palm, type=_BOX, size=np.divide(box.size, 2), pos=box.center, mass=0.01)

    for name, side in (("left", 1), ("right", -1)):
        finger = palm.add_body(name=name, gravcomp=1)
        finger.add_joint(
            name=name,
            type=_SLIDE,
            axis=(0, side, 0),
            range=(0, gripper.max_opening / 2),
            damping=GRIP_FORCE_N / CLOSING_SPEED_M_S,
            armature=1.0,
        )
        _actuator(spec, name).set_to_motor()
        _add_finger(spec, finger, gripper, side)
        if friction:  # without priority, a contact has the larger of its two geoms' frictions
            pad = finger.geoms[0]
            pad.friction, pad.priority = pad.friction * friction / PAD_FRICTION[0], 1
    spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1="left", name2="right", solref=(0.008, 1))
    spec.add_exclude(bodyname1="left", bodyname2="right")


def add_mount(spec: mujoco.MjSpec, name: str) -> mujoco.MjsBody:
    """Add and return the body `name`, which slides along x, y and z of the body `name mount`."""
    mount = spec.worldbody.add_body(name=f"{name} mount", mocap=True, pos=(len(spec.joints), 0, 5))
    body = mount.add_body(name=name, gravcomp=1)
    for letter, axis in zip("xyz", np.eye(3), strict=True):
        joint = body.add_joint(name=f"{name} {letter}", type=_SLIDE, axis=axis, armature=ARM_KG)
        servo = _actuator(spec, joint.name)
        servo.set_to_position(kp=12000, kv=420)
        servo.forcerange = -MAX_ARM_FORCE_N, MAX_ARM_FORCE_N
    return body


def _actuator(spec: mujoco.MjSpec, joint: str) -> mujoco.MjsActuator:
    return spec.add_actuator(target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)


def _add_finger(spec: mujoco.MjSpec, body: mujoco.MjsBody, gripper: Gripper, side: int) -> None:
    """Add a pad, and behind it a knuckle that thickens toward the palm. `side` is 1 or -1."""
    half = gripper.finger_width / 2, gripper.finger_thickness / 2, gripper.tip_reach
    pad = {"friction": PAD_FRICTION, "condim": 4, "mass": 0.02}
    add_tool_geom(body, type=_BOX, size=half, pos=(0, side * half[1], 0), **pad)
    if gripper.palm_distance - gripper.tip_reach < 0.001:  # the pad is the whole finger
        return
    sections = {
        -gripper.tip_reach: gripper.finger_thickness,
        -gripper.palm_distance: gripper.knuckle_thickness,
    }
    corners = [
        (x, side * y, z)
        for z, thickness in sections.items()
        for y in (0.001, thickness)
        for x in (-half[0], half[0])
    ]
    spec.add_mesh(name=body.name, uservert=np.ravel(corners))
    add_tool_geom(body, type=mujoco.mjtGeom.mjGEOM_MESH, meshname=body.name, mass=0.02)


def add_tool_geom(body: mujoco.MjsBody, **attributes: object) -> None:
    """Add a geom that the camera does not see."""
    body.add_geom(group=HAND_GEOM_GROUP, rgba=(0.92, 0.92, 0.94, 1), **attributes)
