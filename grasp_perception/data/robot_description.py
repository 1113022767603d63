"""The shapes of a robot's moving links, from the text of its URDF.

The minimal install has no URDF library, so the few elements that matter here are read directly.
"""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from ..errors import GraspError, error_context
from ..frame import finite_array
from ..geometry.hulls import Hulls, enclose
from ..geometry.transforms import pose_from_xyz_rpy, transform_points
from ..utils.arrays import Array
from ..utils.meshes import read_triangles
from ..utils.packages import find_mesh, package_folders

MAX_LINK_SIZE_M = 10.0  # a mesh in millimeters would hide the whole scene


class RobotShape(NamedTuple):
    """The collision geometry of the links that a joint moves."""

    links: dict[str, Hulls]  # each in its own frame
    problems: list[str]  # one for each collision element that could not be read


def read_robot_shape(urdf: str) -> RobotShape:
    """Return the shapes of the moving links. Raise `GraspError` if the text is no URDF.

    What is fixed to the root is left out. It may be a table, and like the arm's own base it is
    something that the hand must miss. Visual geometry is too, as it may be a mere marker.
    """
    try:
        robot = ElementTree.fromstring(urdf.strip())
    except ElementTree.ParseError as error:
        raise GraspError(f"it is not XML ({error}). Publish a URDF.") from error
    if robot.tag != "robot":
        raise GraspError(f"it holds <{robot.tag}> and not <robot>. Publish a URDF.")
    shape, moving = RobotShape({}, []), _moving_links(robot)
    for link in robot.findall("link"):
        if (name := link.get("name", "")) not in moving:
            continue
        surfaces = []
        for collision in link.findall("collision"):
            try:
                surfaces.append(_surface(collision))
            except GraspError as error:
                shape.problems.append(f"{name}: {error}")
        if surfaces:
            shape.links[name] = enclose(surfaces)
    return shape


def _moving_links(robot: Element) -> set[str]:
    """Return the links that have a joint other than a fixed one between them and the root."""
    joints = [
        (parent.get("link", ""), child.get("link", ""), joint.get("type") != "fixed")
        for joint in robot.findall("joint")
        for parent, child in zip(joint.findall("parent"), joint.findall("child"), strict=False)
    ]
    moving: set[str] = set()
    while more := {child for parent, child, moves in joints if moves or parent in moving} - moving:
        moving |= more
    return moving


def _surface(collision: Element) -> Array:
    """Return the triangles (T, 3, 3) of a collision element, in meters in its link's frame."""
    from trimesh import creation  # slow to import

    shape = collision.find("geometry/*")
    if shape is None or shape.tag not in ("box", "cylinder", "sphere", "mesh"):
        raise GraspError("a <collision> has no box, cylinder, sphere or mesh. Give it one.")
    if shape.tag == "box":
        triangles = creation.box().triangles * _numbers(shape, "size", 3)
    elif shape.tag == "cylinder":
        radius, length = _numbers(shape, "radius", 1), _numbers(shape, "length", 1)
        triangles = creation.cylinder(1, 1).triangles * np.r_[radius, radius, length]
    elif shape.tag == "sphere":
        triangles = creation.icosphere(2).triangles * _numbers(shape, "radius", 1)
    else:
        path = find_mesh(shape.get("filename", ""), Path(), package_folders())
        with error_context(path):
            triangles = read_triangles(path, convert_units=True)
        triangles = triangles * _numbers(shape, "scale", 3, "1 1 1")
    if not 0 < (size := np.ptp(triangles, axis=(0, 1)).max()) <= MAX_LINK_SIZE_M:
        raise GraspError(f"a <{shape.tag}> is {size:g} m long. Give its size or scale for meters.")
    if (origin := collision.find("origin")) is None:
        return triangles
    offset = [each for name in ("xyz", "rpy") for each in _numbers(origin, name, 3, "0 0 0")]
    return transform_points(pose_from_xyz_rpy(offset), triangles)


def _numbers(element: Element, name: str, count: int, default: str = "") -> Array:
    """Return the numbers (count,) in an attribute."""
    words = element.get(name, default).split()
    return finite_array(f"the {name} of <{element.tag}>", words, (count,), f"{count} of them")
