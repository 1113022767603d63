"""The cell's furniture and objects, as they truly are, for RViz."""

import mujoco
import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ...simulation.physics.cell.cell import Cell
from ..common.conversions import encode_pose

_GEOM = mujoco.mjtGeom
# A marker's type, and the matrix from a geom's half sizes to its own. Capsules become cylinders.
_SHAPES = {
    _GEOM.mjGEOM_BOX: (Marker.CUBE, np.eye(3)),
    _GEOM.mjGEOM_ELLIPSOID: (Marker.SPHERE, np.eye(3)),
    _GEOM.mjGEOM_CYLINDER: (Marker.CYLINDER, np.array([[1, 0, 0], [1, 0, 0], [0, 1, 0]])),
    _GEOM.mjGEOM_CAPSULE: (Marker.CYLINDER, np.array([[1, 0, 0], [1, 0, 0], [0.6, 1, 0]])),
}


def encode_cell(cell: Cell) -> MarkerArray:
    """Return a marker for each part of the furniture and the objects. RViz draws the robot."""
    geoms = np.flatnonzero(cell.scene.model.geom_group == 0).tolist()
    markers = [_marker(cell, geom) for geom in geoms]
    return MarkerArray(markers=[Marker(action=Marker.DELETEALL), *markers])


def _marker(cell: Cell, geom: int) -> Marker:
    model, data, pose = cell.scene.model, cell.scene.data, np.eye(4)
    pose[:3, :3], pose[:3, 3] = data.geom_xmat[geom].reshape(3, 3), data.geom_xpos[geom]
    red, green, blue, _ = model.mat_rgba[model.geom_matid[geom]].tolist()
    marker = Marker(
        header=Header(frame_id=cell.robot.base_frame),
        ns="objects" if model.geom_bodyid[geom] else "furniture",
        id=geom,
        pose=encode_pose(np.linalg.inv(cell.scene.base_pose) @ pose),
        color=ColorRGBA(r=red, g=green, b=blue, a=1.0),
    )
    if shape := _SHAPES.get(_GEOM(model.geom_type[geom])):
        marker.type, (x, y, z) = shape[0], (2 * shape[1] @ model.geom_size[geom]).tolist()
        marker.scale = Vector3(x=x, y=y, z=z)
        return marker
    mesh = model.geom_dataid[geom]
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    marker.type, marker.scale = Marker.TRIANGLE_LIST, Vector3(x=1.0, y=1.0, z=1.0)
    corners = model.mesh_vert[model.mesh_vertadr[mesh] + faces.ravel()]
    marker.points = [Point(x=x, y=y, z=z) for x, y, z in corners.tolist()]
    return marker
