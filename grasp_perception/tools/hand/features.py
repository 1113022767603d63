"""The quality model's input: points that are fixed to the hand, looked up in the depth image.

A look-up says how far a point lies before or behind the surface on its line of sight, and why that
surface may be unknown. It costs the same from every direction and needs no support plane. The
points are laid out from the gripper's dimensions, so one model serves every two-finger hand.
"""

import math
from functools import lru_cache

import numpy as np

from ...detectors.proposals import detector_score
from ...geometry.pinhole import is_in_image, nearest_pixel, pose_projection, project_grid
from ...geometry.poses import Pose, Poses, empty_poses, pose_at, put_pose, to_axes
from ...geometry.vectors import dot, normalized, plus, scaled, vector_at
from ...gripper import PANDA, Gripper
from ...scene.holes import OUT_OF_VIEW
from ...scene.scene import Scene
from ...scene.space import SceneArrays, height_above_support
from ...scene.visibility import Visibility
from ...utils.arrays import Array
from ...utils.kernels import BYTE_ZERO, as_float32, kernel, squashed, to_byte
from ..query import Query
from .closing_region import held_cell
from .shape import HandShape, hand_shape

SCALE_M = 0.015  # distances are resolved finely up to about this, and coarsely beyond
CONTRAST_SCALE = 25  # of 255: the same for differences in color
FEATURES = 2010
COLUMNS = 33  # of points along the closing axis
POSE_FEATURES = 33  # the last features, which describe the pose and not the space around it


@kernel
def facing_camera(poses: Poses) -> Poses:
    """Return the same poses, with the X and Y axes flipped to point toward the camera's side.

    The hand is symmetric, so the model need learn only one of four mirror images. The result may
    be left-handed.
    """
    facing = empty_poses(len(poses.positions))
    for n in range(len(poses.positions)):
        position, x, y, z = pose_at(poses, n)
        x = scaled(x, -1.0 if dot(x, position) > 0 else 1.0)
        y = scaled(y, -1.0 if dot(y, position) > 0 else 1.0)
        put_pose(facing, n, Pose(position, x, y, z))
    return facing


def grasp_features(query: Query, poses: Poses, gripper: Gripper) -> Array:
    """Return features (N, FEATURES) as `to_byte` gives them, for poses from `facing_camera`."""
    scene, view, choice = query.scene, query.scene.visibility, query.choice
    (fine, coarse, lines), hand = hand_grids(gripper), hand_shape(gripper)
    features, objects = np.empty((poses.size, FEATURES), np.uint8), scene.instances
    first = _space_features(scene, poses, fine, False, features, 0)
    first = _space_features(scene, poses, coarse, True, features, first)
    known = query.proposed() is not None, view.has_color, bool(scene.others)
    known += objects.given is not None, choice.explicit  # type: ignore[assignment]
    shared = np.array([view.camera.fx, *view.noise, *_log_sizes(gripper), *known])
    tables = query.proposal_table, objects.centers, objects.loose
    held = _pose_features(scene.arrays, hand, poses, shared, *tables, features)
    images = view.appearance, objects.labels, choice.region, choice.explicit
    _image_features(*images, view.to_image, poses, lines, held, features, first)
    return features


def _space_features(
    scene: Scene, poses: Poses, grid: Array, coarse: bool, features: Array, first: int
) -> int:
    """Write how far each of M points is before the surface, and `unseen` for the first half.

    They go to the columns from `first` on, and the next free one is returned. Of several views, the
    one that measured the most free space counts.
    """
    size = grid.shape[1]
    end = first + size + size // 2

    def look(view: Visibility, out: Array, first: int, end: int) -> Array:
        depth, unseen = view.coarse if coarse else (view.filled, view.unseen)
        _look_up(depth, unseen, view.to_image, poses, grid, not coarse, out, first, end)
        return out

    if not scene.others:
        look(scene.visibility, features, first, end)
        return end
    best, *others = (
        look(view, np.empty((poses.size, 2 * size), np.uint8), 0, 2 * size).reshape(-1, 2, size)
        for view in (scene.visibility, *scene.others)
    )
    for other in others:
        to_beat = np.where(best[:, 1] == BYTE_ZERO, best[:, 0], BYTE_ZERO // 2)  # or SCALE_M behind
        better = (other[:, 1] == BYTE_ZERO) & (other[:, 0] > to_beat)
        best = np.where(better[:, None], other, best)
    features[:, first:end] = best.reshape(-1, 2 * size)[:, : end - first]
    return end


@kernel
def _look_up(
    depth: Array, unseen: Array, to_image: Array, poses: Poses, grid: Array, smooth: bool,
    out: Array, first: int, end: int,
) -> None:  # fmt: skip
    """Fill some columns of `out` with each point's distance to `depth`, and then from `unseen`."""
    (rows, columns), size, zero = depth.shape, grid.shape[1], np.float32(0)
    depths, reasons, below, one = depth.ravel(), unseen.ravel(), np.uint32(columns), np.uint32(1)
    right, bottom = np.float32(columns - 1.001), np.float32(rows - 1.001)
    seen, pixels, values = np.empty_like(grid), np.empty(size, np.uint32), np.empty(size, "f4")
    us, vs, zs = seen[0], seen[1], seen[2]
    # Each loop does little, so that the compiler vectorizes it.
    for n in range(len(out)):
        gaps, why = out[n, first : first + size], out[n, first + size : end]
        project_grid(pose_projection(to_image, pose_at(poses, n)), grid, seen)
        for m in range(len(why) if smooth else size):
            pixels[m] = nearest_pixel(us[m], vs[m], depth.shape)
        for m in range(len(why)):
            values[m] = reasons[pixels[m]]
        for m in range(len(why)):
            inside = is_in_image(us[m], vs[m], depth.shape)
            why[m] = to_byte(values[m] if inside else np.float32(OUT_OF_VIEW))
        if smooth:
            for m in range(size):
                u, v = min(max(us[m], zero), right), min(max(vs[m], zero), bottom)
                pixels[m] = np.int32(v) * np.int32(columns) + np.int32(u)
                us[m], vs[m] = u - np.floor(u), v - np.floor(v)
            for m in range(size):
                i, j = pixels[m], np.uint32(pixels[m] + below)
                upper = depths[i] + (depths[i + one] - depths[i]) * us[m]
                lower = depths[j] + (depths[j + one] - depths[j]) * us[m]
                values[m] = upper + (lower - upper) * vs[m]
        else:
            for m in range(size):
                values[m] = depths[pixels[m]]
        for m in range(size):
            gaps[m] = to_byte(squashed(values[m] - zs[m], SCALE_M))


@kernel
def _image_features(
    appearance: Array, labels: Array, chosen: Array, explicit: bool, to_image: Array,
    poses: Poses, lines: Array, held: Array, out: Array, first: int,
) -> None:  # fmt: skip
    """Write four values from column `first` on for each point of `lines`.

    They show what depth misses: its contrast to the color between the fingers, its color edge,
    whether it is on the `held` object (N,) or on another, and whether it is chosen.
    """
    (rows, columns), size = labels.shape, lines.shape[1]
    seen = np.empty_like(lines)
    looks, owners, wanted = np.empty((4, size), np.float32), labels.ravel(), chosen.ravel()
    colors, pixels = appearance.ravel(), np.empty(size, np.uint32)
    zero, right, bottom = np.float32(0), np.float32(columns - 1.001), np.float32(rows - 1.001)
    for n in range(len(held)):
        features = out[n, first : first + 4 * size].reshape(4, size)
        project_grid(pose_projection(to_image, pose_at(poses, n)), lines, seen)
        for m in range(size):
            pixels[m] = nearest_pixel(seen[0, m], seen[1, m], labels.shape)
        for m in range(size):
            side = np.float32(0.7 if owners[pixels[m]] == held[n] else -0.7)
            features[2, m] = to_byte(side * (owners[pixels[m]] > 0))
            features[3, m] = to_byte(explicit * (wanted[pixels[m]] - np.float32(0.5)))
            u, v = min(max(seen[0, m], zero), right), min(max(seen[1, m], zero), bottom)
            i, u, v = 4 * (np.int32(v) * columns + np.int32(u)), u - np.floor(u), v - np.floor(v)
            for k in range(4):
                a, b = np.float32(colors[np.uint32(i + k)]), colors[np.uint32(i + k + 4)]
                j = i + k + 4 * columns
                c, d = np.float32(colors[np.uint32(j)]), colors[np.uint32(j + 4)]
                upper = a + (b - a) * u
                looks[k, m] = upper + (c + (d - c) * u - upper) * v
        red, green, blue = looks[0, COLUMNS // 2], looks[1, COLUMNS // 2], looks[2, COLUMNS // 2]
        for m in range(size):
            contrast = max(
                abs(looks[0, m] - red), abs(looks[1, m] - green), abs(looks[2, m] - blue)
            )
            features[0, m] = to_byte(squashed(contrast, CONTRAST_SCALE))
            features[1, m] = to_byte(squashed(looks[3, m], CONTRAST_SCALE))


@lru_cache(maxsize=8)
def hand_grids(gripper: Gripper) -> tuple[Array, Array, Array]:
    """Return three sets of points (3, M) in the hand's frame.

    They are fine points around the fingers, coarse ones for palm and wrist, and two lines through
    the pads for `_image_features`. The first half of the fine and of the coarse ones is every
    second point, which is enough to tell where the holes are.
    """
    tip, side = gripper.tip_reach, gripper.finger_width / 2
    span = gripper.max_opening / 2 + gripper.finger_thickness + 0.01
    behind = tip - gripper.finger_length * np.array([0.17, 0.36, 0.6, 0.9])
    along = np.array([0.04, 0.06, 0.085, 0.115, 0.15, 0.2, 0.27])
    columns = np.linspace(-span, span, COLUMNS)
    fine = [
        # Between and around the fingers.
        _grid([-side, 0, side], columns, [tip + 0.016, tip + 0.008, tip, *behind]),
        # Beside them, for the slope of the object's sides.
        _grid([-side - 0.015, side + 0.015], np.linspace(-span, span, 25), [tip, behind[1]]),
        # Along the object and beyond the fingertips, for its size and its centre.
        _grid([*-along, *along], [-0.06, -0.03, -0.012, 0, 0.012, 0.03, 0.06], [tip]),
        _grid([-0.04, 0, 0.04], np.linspace(-0.09, 0.09, 7), [tip + 0.035, tip + 0.07]),
    ]
    coarse = _grid(
        np.linspace(-1, 1, 4) * gripper.palm_width / 2,
        np.linspace(-1, 1, 13) * gripper.palm_length / 2,
        -gripper.palm_distance - np.array([0, 0.025, 0.06, 0.11, 0.18]),
    )
    first, second = (np.vstack([each[::2], each[1::2]]) for each in (np.vstack(fine), coarse))
    lines = _grid([0], columns, behind[:1]), _grid([*-along / 2, *along / 2], [0], behind[:1])
    return as_float32(first.T), as_float32(second.T), as_float32(np.vstack(lines).T)


def _grid(*axes: Array | list[float]) -> Array:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)


@kernel
def _pose_features(
    scene: SceneArrays, hand: HandShape, poses: Poses, shared: Array, proposals: Array,
    centers: Array, loose: Array, features: Array,
) -> Array:  # fmt: skip
    """Write the last features: gravity, line of sight, support, hand, detector and object.

    `shared` holds the focal length, the noise and 13 features. Return the labels (N,) of what the
    hands hold.
    """
    labels, own = np.empty(len(features), np.int32), np.empty(POSE_FEATURES)
    own[9], own[10] = shared[1] / 0.004, shared[2] / 0.004
    for k in range(13):
        own[14 + k] = shared[3 + k]
    for n in range(len(features)):
        pose = pose_at(poses, n)
        labels[n] = held = scene.labels[held_cell(scene, hand, pose)]
        height, z = height_above_support(scene, pose.position), pose.position[2]
        own[0], own[1], own[2] = to_axes(pose, scene.up)
        own[3], own[4], own[5] = to_axes(pose, scaled(normalized(pose.position), -1.0))
        sides = hand.palm_width * abs(own[0]) + hand.palm_length * abs(own[1])
        tip, corner = -hand.tip_reach * own[2], hand.palm_distance * own[2] + sides / 2
        for k, lower, scale in ((6, 0.0, 0.06), (7, tip, SCALE_M), (8, corner, SCALE_M)):
            own[k] = 0 if np.isnan(height) else squashed(np.float32(height - lower), scale)
        own[11], own[12], own[13] = np.isnan(height), z - 0.8, z / shared[0] / 0.003 - 1
        own[27], own[28] = detector_score(proposals, pose)
        for k, offset in enumerate(
            to_axes(pose, plus(vector_at(centers, held), -1.0, pose.position))
        ):
            own[29 + k] = squashed(np.float32(offset), 0.04) * (held > 0)
        own[32] = loose[held]
        for k in range(POSE_FEATURES):
            features[n, FEATURES - POSE_FEATURES + k] = to_byte(np.float32(min(max(own[k], -1), 1)))
    return labels


@lru_cache(maxsize=8)
def _log_sizes(gripper: Gripper) -> list[float]:
    sizes = zip(gripper.dimensions.values(), PANDA.dimensions.values(), strict=True)
    return [math.log(own / usual) for own, usual in sizes]


def _feature_windows() -> tuple[Array, Array]:
    """Return the features' indices for each window along the closing axis (15, K), and the rest.

    A window holds five columns of the grid between the fingers and their image features, with
    gravity, the line of sight, the heights and the noise.
    """
    count, _, colors = (each.shape[1] for each in hand_grids(PANDA))
    grid, pose = np.arange(3 * COLUMNS * 7).reshape(3, COLUMNS, 7), FEATURES - POSE_FEATURES
    shared, windows = np.r_[pose : pose + 11], []
    for start in range(0, COLUMNS - 4, 2):
        points, edges = grid[:, start : start + 5].ravel(), pose - colors + start + np.arange(5)
        gaps, holes = points // 2 + points % 2 * ((count + 1) // 2), points[points % 2 == 0] // 2
        windows.append(
            np.hstack([gaps, count + holes, *(edges - kind * colors for kind in range(4)), shared])
        )
    own = np.array(windows)[:, : -len(shared)]
    return np.array(windows), np.setdiff1d(np.arange(FEATURES), own)


WINDOW_FEATURES, OTHER_FEATURES = _feature_windows()
INPUT_ORDER = np.r_[WINDOW_FEATURES.ravel(), OTHER_FEATURES].astype(np.uint16)  # the network's
# The export's order. Its fast convolutions need a multiple of four inputs, and ignore those added.
EXPORT_ORDER = np.concatenate(
    [np.pad(each, (-len(each) % 4, 0)) for each in (*WINDOW_FEATURES, OTHER_FEATURES)]
).astype(np.uint16)
