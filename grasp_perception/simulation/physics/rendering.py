"""Rendering of a MuJoCo scene into RGB-D frames, from any viewpoint."""

import atexit
import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import mujoco
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation
from typing_extensions import Self

from ...camera import Camera
from ...frame import Frame
from ...geometry.transforms import transform_points
from ...grasp import Grasp, Push
from ...utils.arrays import Array
from ..faults import ExactImage
from ..sensor import SensorType, sense
from ..viewpoint import Viewpoint
from .appearance import MIN_SHINY_SPECULAR
from .hand import HAND_GEOM_GROUP
from .picking import WorldGrasp
from .world import World

WIDTH, HEIGHT = 640, 480
MAX_DARK_REFLECTANCE = 0.12  # a darker material may leave holes in depth


@dataclass(frozen=True)
class CameraSetup:
    """A camera aimed at the middle of the scene. Lengths are in meters, and angles in degrees."""

    distance: float
    tilt: float  # from straight down
    roll: float
    field_of_view: float  # across the image
    sensor: SensorType
    height: float = 0.0  # of the point that it aims at, in meters
    faults: bool = False  # whether the sensor has the faults of real ones, beyond its noise

    @property
    def viewpoint(self) -> Viewpoint:
        """The intrinsics, and the pose relative to the point that the camera aims at."""
        focal = WIDTH / 2 / math.tan(math.radians(self.field_of_view) / 2)
        camera = Camera(WIDTH, HEIGHT, focal, focal, (WIDTH - 1) / 2, (HEIGHT - 1) / 2)
        return Viewpoint(camera, self.distance, math.radians(self.tilt), math.radians(self.roll))


class RenderedFrame(NamedTuple):
    """A frame, with the true segmentation and camera pose."""

    frame: Frame
    segmentation: Array  # (H, W): the object at each pixel, or 0
    viewpoint: Viewpoint
    camera_position: Array  # (3,) in the world, off by the cell's error of calibration

    def project(self, points: Array) -> Array:
        """Return the pixels (N, 2) of points (N, 3) in the world."""
        return self.viewpoint.camera.project(
            (points - self.camera_position) @ self.viewpoint.rotation
        )

    def grasp_in_world(self, grasp: Grasp | Push) -> WorldGrasp:
        """Return a grasp, or the start of a push, in the world."""
        assert grasp.position and grasp.orientation
        axes = self.viewpoint.rotation @ Rotation.from_quat(grasp.orientation).as_matrix()
        width = grasp.width if isinstance(grasp, Grasp) else 0
        return WorldGrasp(self.point_in_world(grasp.position), axes, width or 0, grasp.tool)

    def point_in_world(self, point: ArrayLike) -> Array:
        """Return a point (3,) of the optical frame in the world."""
        return np.asarray(self.camera_position + self.viewpoint.rotation @ np.asarray(point))


class Renderer:
    """Renders one world. Use it in a `with` block, which frees its textures and buffers."""

    def __init__(self, world: World) -> None:
        self._world, self._scene = world, mujoco.MjvScene(world.model, maxgeom=1000)
        _gl_context().make_current()
        self._context = mujoco.MjrContext(world.model, mujoco.mjtFontScale.mjFONTSCALE_50.value)
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN.value, self._context)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._context.free()

    def camera_pose(self, setup: CameraSetup) -> Array:
        """Return the transform (4, 4) from the optical frame to the world."""
        pose, viewpoint = np.eye(4), setup.viewpoint
        pose[:3, :3], pose[:3, 3] = viewpoint.rotation, viewpoint.position + self._aim(setup)
        return pose

    def render(self, setup: CameraSetup, random: Generator) -> RenderedFrame:
        """Return the frame that the setup's sensor reports, with the truth about it."""
        exact, viewpoint = self.render_exact(setup, random), setup.viewpoint
        frame = sense(exact, viewpoint.camera, setup.sensor, setup.faults, random)
        error = np.array(self._world.conditions.calibration_error)
        believed = transform_points(self.camera_pose(setup), error)
        return RenderedFrame(frame, exact.bodies, viewpoint, believed)

    def render_exact(self, setup: CameraSetup, random: Generator) -> ExactImage:
        """Return the images before any sensor has measured them. Only the lens blur is random."""
        model, viewpoint = self._world.model, setup.viewpoint
        sharp = self.render_color(viewpoint, self.camera_pose(setup)[:3, 3])
        color = cv2.GaussianBlur(sharp, (0, 0), random.uniform(0.5, 0.9))
        depth, geoms = self._render_depth_and_geoms()

        bodies = np.append(model.geom_bodyid, 0)[geoms]
        dark = model.mat_rgba[:, :3].max(axis=1) < MAX_DARK_REFLECTANCE
        weak = dark | (model.mat_specular > MIN_SHINY_SPECULAR)
        weak[0] = False  # the table: users choose one that their camera can see
        weak = np.append(weak[model.geom_matid], False)[geoms]
        return ExactImage(color, depth, bodies, weak)

    def render_color(self, viewpoint: Viewpoint, origin: Array, hand: bool = False) -> Array:
        """Return the RGB image (H, W, 3) from `origin` in the world, with or without the hand."""
        options = mujoco.MjvOption()
        options.geomgroup[HAND_GEOM_GROUP] = hand
        model, data, scene = self._world.model, self._world.data, self._scene
        mujoco.mj_camlight(model, data)
        everything = mujoco.mjtCatBit.mjCAT_ALL.value
        mujoco.mjv_updateScene(model, data, options, None, mujoco.MjvCamera(), everything, scene)
        scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        _, down, forward = viewpoint.rotation.T
        scene.lights[0].pos, scene.lights[0].dir = origin, forward
        for camera in scene.camera:
            camera.pos, camera.forward, camera.up = origin, forward, -down
            camera.frustum_top = camera.frustum_near * HEIGHT / 2 / viewpoint.camera.fy
            camera.frustum_bottom, camera.frustum_center = -camera.frustum_top, 0
        return self._draw()

    def _render_depth_and_geoms(self) -> tuple[Array, Array]:
        """Return depth (H, W) in meters, and the geom at each pixel or -1, of the last view.

        MuJoCo can draw each geom's number as its color, so one pass gives both.
        """
        scene, buffer = self._scene, np.empty((HEIGHT, WIDTH), np.float32)
        numbering = [mujoco.mjtRndFlag.mjRND_SEGMENT.value, mujoco.mjtRndFlag.mjRND_IDCOLOR.value]
        scene.flags[numbering] = True
        digits = self._draw(buffer)
        scene.flags[numbering] = False
        near, far = scene.camera[0].frustum_near, scene.camera[0].frustum_far
        depth = near * far / (near + buffer[::-1] * (far - near))  # the buffer is 1 at `near`
        geoms = np.array([-1, *(geom.objid for geom in scene.geoms[: scene.ngeom])])
        return depth, geoms[digits[..., 0] + 256 * digits[..., 1].astype(np.int32)]

    def _draw(self, depth_buffer: Array | None = None) -> Array:
        """Return the scene's image (H, W, 3), and fill `depth_buffer` from the bottom row up."""
        image, area = np.empty((HEIGHT, WIDTH, 3), np.uint8), mujoco.MjrRect(0, 0, WIDTH, HEIGHT)
        mujoco.mjr_render(area, self._scene, self._context)
        mujoco.mjr_readPixels(image, depth_buffer, area, self._context)
        return image[::-1].copy()

    def _aim(self, setup: CameraSetup) -> Array:
        """Return the point (3,) in the world that the camera looks at.

        That is the origin, raised by the setup's height. A wrist camera, which is within 0.45 m,
        aims at the top of the objects instead, so that it keeps its distance from them.
        """
        centers = self._world.data.xipos[self._world.objects]
        if setup.distance > 0.45 or setup.height or not len(centers):
            return np.array([0, 0, setup.height])
        return np.append(np.median(centers[:, :2], axis=0), 1.5 * centers[:, 2].max())


@cache
def _gl_context() -> mujoco.GLContext:
    """Return the process's OpenGL context. A new one would compile its shaders again."""
    context = mujoco.GLContext(WIDTH, HEIGHT)
    atexit.register(context.free)
    return context
