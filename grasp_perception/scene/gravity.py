"""Estimating the direction of up from depth alone.

A camera that looks down may have any roll. One that looks nearly level is upright, or upside down.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ..camera import Camera
from ..geometry.clouds import back_project, surface_normals
from ..geometry.planes import find_level_planes
from ..utils.arrays import Array
from .support import MAX_OBJECT_HEIGHT_M, MAX_SINK_M
from .surfaces import MIN_LEVEL_COSINE, Surfaces

MIN_CAMERA_TILT_COSINE = math.cos(math.radians(72))  # from straight down, for any roll
MAX_ROLL_TANGENT = math.tan(math.radians(30))  # of an upright camera
MAX_RISE_SINE = math.sin(math.radians(12))  # how far an upright camera may look up
UPRIGHT_ODDS, INVERTED_ODDS = 10, 8  # against any roll, and against an upside-down camera

CONTACT_REACH_M = 0.05  # things touch their support, and only come near a wall
MAX_USUAL_HEIGHT_M = 0.2  # little of what rests on a plane is higher
# Amounts of things, as fractions of the view, that chance alone puts on, before or behind a plane.
STRAY_RESTING, STRAY_HOVERING, STRAY_BEHIND = 0.001, 0.01, 0.03
STRAY_OBJECTS = 0.01  # the square root of such a fraction
FLOATING_ODDS = 0.001  # of a plane that no object touches, against one that all do
SURE_VOTE, MIN_INVERTED_SINE = 0.3, 0.4  # of a table that an upside-down camera sees like a wall
MIN_VOTE = 0.05  # a bare plane of 40 by 40 cm gets this, seen from straight above

FACE_COLUMNS, MAX_FACES = 160, 200  # the width of the grid of normals, and how many of them vote
FACE_TOLERANCE_RAD = 0.12
USUAL_UP = np.array([0, -0.5, -0.87])  # of a camera that is tilted by 30 degrees
LEVEL_FACE_WEIGHT = 4  # a face is level by chance far less often than it is upright


def estimate_up_direction(surfaces: Surfaces, depth: Array, camera: Camera) -> Array:
    """Return the unit vector (3,) against gravity, in the camera's frame.

    It is the normal of the plane that wins the vote. A winner with much hovering before it may be
    a wall, so the narrow boards along it are then sought, and vote too. Where no plane is
    convincing, the faces of the objects decide.
    """
    if not surfaces.furniture.any():
        return _up_from_faces(depth, camera, _possible_ups())
    winner = _vote(surfaces)
    ups = _possible_ups()
    along = ups[:, (np.abs(winner.normal @ ups) < FACE_TOLERANCE_RAD / 2) & (_prior(ups) == 1)]
    inverted = winner.normal[1] > MIN_INVERTED_SINE and winner.votes > SURE_VOTE
    if along.size and (winner.backdrop or winner.top_heavy) and not inverted:
        up = _up_from_faces(depth, camera, along)
        if winner.backdrop:
            return up
        boards = find_level_planes(surfaces.grid, up, surfaces.thing_cells)
        winner = _vote(surfaces.with_planes(boards))
    return winner.normal if winner.votes > MIN_VOTE else _up_from_faces(depth, camera, ups)


class _Winner(NamedTuple):
    """The plane that is likeliest to be level."""

    normal: Array
    votes: float  # of all the planes parallel to it
    top_heavy: bool  # more hovers before it than rests on it
    backdrop: bool  # see `_is_backdrop`


def _vote(surfaces: Surfaces) -> _Winner:
    """Return the winner of a vote in which each plane stands for its normal.

    A plane's vote grows with its size and with what touches it. It falls with what hovers before
    it, as before a wall, and with what lies behind it, as behind the face of an object. It falls
    most if objects would float in the air.
    """
    normals, heights, prior = surfaces.normals, surfaces.heights, _prior(surfaces.normals.T)
    parallel = normals @ normals.T > MIN_LEVEL_COSINE
    held = parallel @ ((heights > -surfaces.noise) & (heights < MAX_USUAL_HEIGHT_M))
    hovering = ((heights > MAX_USUAL_HEIGHT_M) & ~held) @ surfaces.thing_weights
    distances = np.einsum("pi,in->pn", normals.astype(np.float32), surfaces.grid.reshape(3, -1))
    behind = (distances < -MAX_SINK_M - surfaces.offsets[:, None]) @ surfaces.weights.ravel()
    resting = surfaces.loads(prior > 0, CONTACT_REACH_M)
    # Beyond a square meter, a larger plane is no likelier to be level.
    votes = prior * surfaces.spans.clip(max=1) * (resting + STRAY_RESTING)
    votes /= (hovering + STRAY_HOVERING) * (behind + STRAY_BEHIND)
    touched, sizes = surfaces.touched()
    floating = ~(parallel @ touched) @ np.sqrt(sizes) / (np.sqrt(sizes).sum() + STRAY_OBJECTS)
    votes *= FLOATING_ODDS ** (floating - floating[prior > 0].min(initial=1)).clip(0)
    totals = parallel @ votes
    best = int((votes * parallel[totals.argmax()]).argmax())
    backdrop = surfaces.furniture[best] and _is_backdrop(surfaces, best, parallel[best])
    top_heavy = hovering[best] > resting[best] + STRAY_HOVERING
    return _Winner(normals[best], totals[best], top_heavy, backdrop)


def _prior(ups: Array) -> Array:
    """Return how likely a camera is to see each of the unit vectors (3, N) as up, from 0 to 1."""
    x, y, z = ups
    unrolled = (np.abs(x) < np.abs(y) * MAX_ROLL_TANGENT) & (z < MAX_RISE_SINE)
    rolled = (-z > MIN_CAMERA_TILT_COSINE) * z * z / UPRIGHT_ODDS
    return np.where(unrolled, np.where(y < 0, 1, 1 / INVERTED_ODDS), rolled)


def _is_backdrop(surfaces: Surfaces, index: int, parallel: Array) -> bool:
    """Return whether a plane bears nothing, while things rise before it from the image's bottom.

    That is how a wall looks behind a table that is seen edge-on. `parallel` (P,) marks the planes
    that would be level too.
    """
    distances = np.einsum("i,ihw->hw", surfaces.normals[index], surfaces.grid)
    widest = (surfaces.areas * parallel).argmax()  # a table in full view, and not a bit of floor
    before = distances + surfaces.offsets[widest] > MAX_OBJECT_HEIGHT_M
    heights, weights = surfaces.heights[parallel & surfaces.large], surfaces.thing_weights
    borne = ((surfaces.noise < heights) & (heights < MAX_OBJECT_HEIGHT_M)).any(axis=0) @ weights
    standing = before[surfaces.thing_cells] @ weights
    return bool(before[-1].any() and standing > STRAY_HOVERING + 100 * borne)


@cache
def _possible_ups(count: int = 2000) -> Array:
    """Return those of `count` evenly spread unit vectors (3, N) that may be up."""
    steps = np.arange(count) + 0.5
    z, turn = 2 * steps / count - 1, steps * math.pi * (3 - math.sqrt(5))  # a Fibonacci lattice
    ups = np.array([*np.sqrt(1 - z * z) * (np.cos(turn), np.sin(turn)), z], np.float32)
    return ups[:, _prior(ups) > 0]


def _up_from_faces(depth: Array, camera: Camera, ups: Array) -> Array:
    """Return the direction (3,), near one of `ups` (3, N), that makes most faces level or upright.

    Things at rest mostly have such faces. Where they tell nothing, the result is `USUAL_UP`.
    """
    stride = max(1, camera.width // FACE_COLUMNS)
    faces = surface_normals(back_project(depth, camera, stride), stride / camera.fx).reshape(3, -1)
    faces = faces[:, ~np.isnan(faces[0])]
    faces = faces[:, :: faces.shape[1] // MAX_FACES + 1]
    squares = np.square(np.einsum("in,if->nf", ups, faces))
    upright, level = (1 / (1 + each / FACE_TOLERANCE_RAD**2) for each in (squares, 1 - squares))
    fit = (upright + LEVEL_FACE_WEIGHT * level).sum(axis=1) + 1
    best = (fit * np.exp(USUAL_UP @ ups / 2) * _prior(ups) ** 0.2).argmax()  # weakened priors
    # Least squares: perpendicular to the upright faces, along the level ones, and near that vote.
    pull = np.outer(ups[:, best], ups[:, best]) * (1 + 0.02 * faces.shape[1])
    up = np.linalg.eigh((faces * (level[best] ** 2 - upright[best] ** 2)) @ faces.T + pull)[1][
        :, -1
    ]
    return np.asarray(up * np.sign(up @ ups[:, best]), float)
