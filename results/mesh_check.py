"""Checks grasps against the true meshes of a real frame. It shares no code with the planner."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from grasp_perception.gripper import PANDA, Gripper
from grasp_perception.utils.arrays import Array

TOLERANCE = 0.004  # meters; the meshes' poses are no more exact
FRICTION_CONE = np.cos(np.radians(35))

TrueObject = tuple[str, Array, Array, Array]


def read_obj(path: Path) -> Array:
    """Return a mesh's triangles (N, 3, 3)."""
    rows = [line.split() for line in path.read_text().splitlines() if line.strip()]
    vertices = np.array([row[1:4] for row in rows if row[0] == "v"], float)
    faces = [
        [int(corner.split("/")[0]) - 1 for corner in row[1:4]] for row in rows if row[0] == "f"
    ]
    return vertices[faces]


def surface(triangles: Array, count: int = 40_000) -> tuple[Array, Array]:
    """Return random points on triangles, and the normals there."""
    random = np.random.default_rng(0)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    areas = np.linalg.norm(normals, axis=1)
    faces = random.choice(len(areas), count, p=areas / areas.sum())
    points = np.einsum("nk,nki->ni", random.dirichlet([1, 1, 1], count), triangles[faces])
    return points, normals[faces] / areas[faces, None]


def true_instances(folder: Path, name: str) -> Array:
    """Return a frame's annotation: one value for each object, and 0 for the background."""
    return np.asarray(cv2.imread(str(folder / f"{name}objects.png"), cv2.IMREAD_UNCHANGED))


def true_objects(folder: Path, name: str) -> list[TrueObject]:
    """Return each object's name, mask, and surface in the optical frame."""
    instances = true_instances(folder, name)
    names = {each["instance"]: each["object"] for each in _records(folder, name)}
    meshes = true_meshes(folder, name).items()
    return [(names[n], instances == n, *surface(triangles)) for n, triangles in meshes]


def true_meshes(folder: Path, name: str) -> dict[int, Array]:
    """Return each object's triangles (N, 3, 3) in the optical frame, by its instance."""
    meshes = {}
    for each in _records(folder, name):
        pose = np.array(each["camera_from_object"])
        triangles = read_obj(folder / "meshes" / f"{each['object']}.obj")
        meshes[each["instance"]] = triangles @ pose[:3, :3].T + pose[:3, 3]
    return meshes


def _records(folder: Path, name: str) -> Any:
    return json.loads((folder / f"{name}poses.json").read_text())


def in_hand(grasp: Any, points: Array, gripper: Gripper = PANDA) -> Array:
    """Return which points are deeper than the tolerance in the open hand, or on its way in."""
    local = Rotation.from_quat(grasp.orientation).inv().apply(points - grasp.position)
    x, y, z = np.abs(local[:, 0]), np.abs(local[:, 1]), local[:, 2]
    beside, t = y - grasp.width / 2, TOLERANCE
    finger = (x < gripper.finger_width / 2 - t) & (z < gripper.tip_reach - t)
    finger &= (beside > t) & (beside < gripper.finger_thickness)
    palm = (x < gripper.palm_width / 2 - t) & (y < gripper.palm_length / 2 - t)
    return (finger | palm & (z < -gripper.palm_distance - t)) & (z > -0.35)


def fault(
    grasp: Any, target: int, objects: Sequence[TrueObject], gripper: Gripper = PANDA
) -> str | None:
    """Return what is wrong with a grasp on `objects[target]`, or None if it is sound."""
    if any(in_hand(grasp, points, gripper).any() for *_, points, _ in objects):
        return "collides"
    to_hand = Rotation.from_quat(grasp.orientation).inv()
    x, y, z = to_hand.apply(objects[target][2] - grasp.position).T
    facing = to_hand.apply(objects[target][3])[:, 1]
    between = (np.abs(x) < gripper.finger_width / 2) & (np.abs(y) < grasp.width / 2 + TOLERANCE)
    between &= z < gripper.tip_reach
    if between.sum() < 10:
        return "empty"
    for side in (1, -1):
        contact = between & (side * y > (side * y[between]).max() - 0.002)
        if np.quantile(side * facing[contact], 0.75) < FRICTION_CONE:
            return "slips"
    return None
