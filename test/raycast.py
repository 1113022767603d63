"""Ray casting of boxes on a table, with exact depth. It shares no code with training."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_perception import Camera, Frame, Rectangle

KINECT = Camera(640, 480, 525.0, 525.0, 319.5, 239.5)
QVGA = KINECT.resized(320, 240)  # quick to cast, and all that the grasp core keeps of a frame


@dataclass(frozen=True)
class Box:
    """A box that stands on the table at `xy` (x, y). Lengths are meters.

    Its length lies along `yaw`, in radians, so a hand should close across that direction. `base`
    is the height of its underside, if it does not stand on the table itself.
    """

    size: tuple = (0.12, 0.04, 0.04)
    xy: tuple = (0.0, 0.0)
    yaw: float = 0.5
    color: tuple = (200, 50, 40)
    base: float = 0.0

    @property
    def axes(self):
        """The 3x3 rotation from the box's frame to the world's."""
        return Rotation.from_euler("z", self.yaw).as_matrix()

    @property
    def center(self):
        """The box's center in the world."""
        return np.array([*self.xy, self.base + self.size[2] / 2])


@dataclass(frozen=True)
class Raycaster:
    """A camera aimed at the world's origin from `distance` meters. The table is z = 0.

    `tilt` is the angle in degrees from looking straight down. With a `height`, the camera is
    aimed at a point so many meters above the origin.
    """

    distance: float = 0.8
    tilt: float = 25.0
    camera: Camera = KINECT
    height: float = 0.0

    @property
    def rotation(self):
        """The rotation from the camera's optical frame to the world."""
        return Rotation.from_euler("x", 180 + self.tilt, degrees=True)

    @property
    def position(self):
        """The camera's position in the world."""
        return self.rotation.apply([0, 0, -self.distance]) + (0, 0, self.height)

    @property
    def pose(self):
        """The 4x4 transform from the camera's optical frame to the world."""
        return np.block([[self.rotation.as_matrix(), self.position[:, None]], [np.eye(4)[3]]])

    def to_world(self, points):
        """Return points (..., 3) of the optical frame in the world."""
        return self.position + self.rotation.apply(points)

    def to_camera(self, points):
        """Return points (..., 3) of the world in the optical frame."""
        return self.rotation.inv().apply(points - self.position)

    def pixel(self, point):
        """Return the pixel (u, v) that shows a point of the world."""
        u, v = self.camera.project(self.to_camera(np.array([point])))[0]
        return round(u), round(v)

    def trace(self, boxes=()):
        """Return each pixel's depth, world normal, world point and box index (-1 for the table)."""
        c = self.camera
        v, u = np.mgrid[: c.height, : c.width]
        rays = np.dstack([(u - c.cx) / c.fx, (v - c.cy) / c.fy, np.ones(u.shape)])
        if c.distortion:
            rays = c.rays(np.dstack([u, v]))
        rays = rays @ self.rotation.as_matrix().T
        depth = -self.position[2] / np.minimum(rays[..., 2], -1e-3)
        normals = np.zeros_like(rays) + (0, 0, 1)
        owner = np.full(u.shape, -1)
        for index, box in enumerate(boxes):
            half = np.array(box.size) / 2
            start, step = (self.position - box.center) @ box.axes, rays @ box.axes
            for axis in range(3):
                side = np.sign(start[axis])
                with np.errstate(divide="ignore", invalid="ignore"):
                    reach = (side * half[axis] - start[axis]) / step[..., axis]
                    on_face = (np.abs(start + step * reach[..., None]) <= half + 1e-9).all(axis=2)
                hit = on_face & (reach > 0) & (reach < depth)
                depth[hit], normals[hit], owner[hit] = reach[hit], side * box.axes[:, axis], index
        return depth, normals, self.position + rays * depth[..., None], owner

    def frame(self, *boxes, wood=False, noise=0.0):
        """Return a shaded frame of the boxes. `noise` is the depth's deviation in meters."""
        depth, normals, points, owner = self.trace(boxes)
        color = np.array([*(box.color for box in boxes), (170, 165, 155)], float)[owner]
        if wood:
            x, y = points[owner < 0, :2].T
            rings = np.sin(260 * y + 3 * np.sin(11 * x) + 2 * np.sin(47 * y)) ** 3
            color[owner < 0] = np.outer(1 + 0.25 * rings, (160, 110, 65))
        color *= 0.65 + 0.35 * normals @ [[0.3], [-0.3], [0.9]]
        random = np.random.default_rng(0)
        color += random.normal(0, 2, color.shape)
        depth += random.normal(0, noise, depth.shape)
        return Frame(color.clip(0, 255).astype(np.uint8), depth, self.camera, name="box")

    def rectangle(self, box, opening=0.07, shift=(0.0, 0.0), yaw=0.0):
        """Return an image rectangle that closes across the top of the box.

        `opening` and `shift`, along the box's axes, are in meters. `yaw` is an added yaw in
        radians.
        """
        axes = box.axes @ Rotation.from_euler("z", yaw).as_matrix()
        middle = box.center + box.axes @ (*shift, box.size[2] / 2)
        world = middle + np.outer([-0.5, 0.5], axes[:, 1] * opening)
        seen = self.to_camera(world)
        one, other = (seen @ self.camera.matrix.T)[:, :2] / seen[:, 2:]
        return Rectangle.between(one, other, 0.03 * self.camera.fx / self.distance)

    def errors(self, box, position, orientation):
        """Compare a grasp pose in the camera's frame with the box.

        Return its position in the box's axes, from the middle of the footprint; the degrees between
        its closing axis and the box's width; and the degrees between its approach and straight
        down.
        """
        place = (self.to_world(position) - (*box.xy, box.base)) @ box.axes
        hand = (self.rotation * Rotation.from_quat(orientation)).as_matrix()
        cosines = abs(hand[:, 1] @ box.axes[:, 1]), -hand[2, 2]
        return place, *np.degrees(np.arccos(np.minimum(cosines, 1)))
