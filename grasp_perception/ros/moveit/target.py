"""The part of space that a request's target takes up."""

from collections.abc import Callable

import numpy as np
from moveit_msgs.msg import CollisionObject
from scipy.spatial import ConvexHull
from shape_msgs.msg import SolidPrimitive

from ...arrays import Array
from ...errors import GraspError
from ...picking.poses import carried
from .shapes import ball, decode_matrix

MARGIN = 0.01  # metres around each shape
NEARBY = 0.04  # the radius of a target that is only a position

Distance = Callable[[Array], Array]  # of points (..., 3) from a shape; negative inside


class Target:
    """False if the message names no place."""

    def __init__(self, solid: CollisionObject) -> None:
        shapes = [_primitive(shape) for shape in solid.primitives]
        shapes += [_hull([(v.x, v.y, v.z) for v in mesh.vertices]) for mesh in solid.meshes]
        # As in MoveIt, a shape without a pose is at the object's.
        given = [(solid.primitives, solid.primitive_poses), (solid.meshes, solid.mesh_poses)]
        poses = [
            decode_matrix(own[index]) if index < len(own) else np.eye(4)
            for members, own in given
            for index in range(len(members))
        ]
        origin = decode_matrix(solid.pose)
        if not shapes and solid.planes:
            raise GraspError("the target has only planes. Give primitives or meshes.")
        if not shapes and origin[:3, 3].any():
            shapes, poses = [_primitive(ball(NEARBY))], [np.eye(4)]
        self._parts = list(zip(shapes, (np.linalg.inv(origin @ p) for p in poses), strict=True))

    def __bool__(self) -> bool:
        return bool(self._parts)

    def contains(self, points: Array) -> Array:
        """For points (..., 3) in the message's frame."""
        distances = [distance(carried(inverse, points)) for distance, inverse in self._parts]
        return np.asarray(np.min(distances, axis=0) <= MARGIN)


def _primitive(shape: SolidPrimitive) -> Distance:
    match shape.type, list(shape.dimensions):
        case SolidPrimitive.BOX, [x, y, z, *_]:
            return lambda p: (np.abs(p) - np.array([x, y, z]) / 2).max(axis=-1)
        case SolidPrimitive.SPHERE, [radius, *_]:
            return lambda p: np.linalg.norm(p, axis=-1) - radius
        case SolidPrimitive.CYLINDER | SolidPrimitive.CONE, [height, radius, *_]:
            return lambda p: np.maximum(
                np.abs(p[..., 2]) - height / 2, np.hypot(p[..., 0], p[..., 1]) - radius
            )
        case SolidPrimitive.PRISM, [height, *_]:
            ends = -height / 2, height / 2
            return _hull([(v.x, v.y, z) for v in shape.polygon.points for z in ends])
    raise GraspError(
        f"the target has a primitive of type {shape.type} with {len(shape.dimensions)} "
        "dimensions. Fill it as shape_msgs/SolidPrimitive describes."
    )


def _hull(vertices: list[tuple[float, float, float]]) -> Distance:
    if not vertices or not np.isfinite(vertices).all():
        raise GraspError("the target has a shape without finite vertices. Fill them in.")
    # A millimetre of bulk gives a flat mesh an inside.
    bulky = np.array(vertices)[:, None] + 0.001 * np.vstack([np.eye(3), -np.ones(3)])
    faces = ConvexHull(bulky.reshape(-1, 3)).equations

    def distance(points: Array) -> Array:
        farthest = np.full(points.shape[:-1], -np.inf)
        for face in faces:
            farthest = np.maximum(farthest, points @ face[:3] + face[3])
        return farthest

    return distance
