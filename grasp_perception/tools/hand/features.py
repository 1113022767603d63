"""The quality model's input: points that are fixed to the hand, looked up in the depth image.

A look-up says how far a point lies before or behind the surface on its line of sight, and why that
surface may be unknown. It costs the same from every direction and needs no support plane. The
points are laid out from the gripper's dimensions, so one model serves every two-finger hand.
"""

from functools import lru_cache

import numpy as np

from ...detectors.proposals import detector_scores
from ...geometry.poses import Poses
from ...gripper import PANDA, Gripper
from ...scene.scene import Scene
from ...scene.visibility import OUT_OF_VIEW, Visibility, nearest_pixel, project_grid
from ...utils.arrays import Array
from ...utils.kernels import BYTE_ZERO, as_float32, kernel, squashed, to_byte
from ..query import Query
from .closing_region import held_pixels

SCALE_M = 0.015  # distances are resolved finely up to about this, and coarsely beyond
CONTRAST_SCALE = 25  # of 255: the same for differences in color
FEATURES = 2010
COLUMNS = 33  # of points along the closing axis
POSE_FEATURES = 33  # the last features, which describe the pose and not the space around it


def facing_camera(poses: Poses) -> Poses:
    """Return the same poses, with the X and Y axes flipped to point toward the camera's side.

    The hand is symmetric, so the model need learn only one of four mirror images. The result may
    be left-handed.
    """
    signs = np.where(np.einsum("nij,ni->nj", poses.rotations, poses.positions) > 0, -1, 1)
    signs[:, 2] = 1
    return Poses(poses.positions, poses.rotations * signs[:, None])


def grasp_features(query: Query, poses: Poses, gripper: Gripper) -> Array:
    """Return features (N, FEATURES) as `to_byte` gives them, for poses from `facing_camera`."""
    scene, view, choice = query.scene, query.scene.visibility, query.choice
    (fine, coarse, lines), poses = hand_grids(gripper), Poses(*poses.for_kernels())
    labels, chosen = scene.instances.labels, choice.region
    held = labels.take(held_pixels(scene, poses, gripper))
    images = view.appearance, labels, chosen, choice.explicit
    parts = [
        *_space_features(scene, poses, fine, False),
        *_space_features(scene, poses, coarse, True),
        _image_features(*images, view.to_image, *poses, lines, held),
        _pose_features(query, poses, gripper, held),
    ]
    return np.concatenate(parts, axis=1)


def _space_features(scene: Scene, poses: Poses, grid: Array, coarse: bool) -> tuple[Array, Array]:
    """Return how far each point (N, M) is before the surface, and `unseen` for the first half.

    Of several views, the one that measured the most free space counts.
    """
    size = grid.shape[1]

    def look(view: Visibility, count: int) -> tuple[Array, Array]:
        depth, unseen = view.coarse if coarse else (view.filled, view.unseen)
        gaps, why = np.empty((poses.size, size), "u1"), np.empty((poses.size, count), "u1")
        _look_up(depth, unseen, view.to_image, *poses, grid, not coarse, gaps, why)
        return gaps, why

    gaps, unseen = look(scene.visibility, size if scene.others else size // 2)
    for view in scene.others:
        other_gaps, other_unseen = look(view, size)
        to_beat = np.where(unseen == BYTE_ZERO, gaps, BYTE_ZERO // 2)  # or SCALE_M behind
        better = (other_unseen == BYTE_ZERO) & (other_gaps > to_beat)
        gaps, unseen = np.where(better, other_gaps, gaps), np.where(better, other_unseen, unseen)
    return gaps, unseen[:, : size // 2]


@kernel
def _look_up(
    depth: Array, unseen: Array, to_image: Array, positions: Array, rotations: Array, grid: Array,
    smooth: bool, gaps: Array, why: Array,
) -> None:  # fmt: skip
    """Fill `gaps` (N, M) with each point's distance to `depth`, and `why` (N, K) from `unseen`."""
    (rows, columns), size, zero = depth.shape, grid.shape[1], np.float32(0)
    depths, reasons, below, one = depth.ravel(), unseen.ravel(), np.uint32(columns), np.uint32(1)
    right, bottom = np.float32(columns - 1.001), np.float32(rows - 1.001)
    seen, pixels, values = np.empty_like(grid), np.empty(size, np.uint32), np.empty(size, "f4")
    us, vs, zs = seen[0], seen[1], seen[2]
    # Each loop does little, so that the compiler vectorizes it.
    for n in range(len(positions)):
        project_grid(to_image, positions[n], rotations[n], grid, seen)
        for m in range(why.shape[1] if smooth else size):
            pixels[m] = nearest_pixel(us[m], vs[m], columns, rows)
        for m in range(why.shape[1]):
            values[m] = reasons[pixels[m]]
        for m in range(why.shape[1]):
            u, v = us[m] + np.float32(0.5), vs[m] + np.float32(0.5)
            inside = (min(u, v) >= zero) & (u < np.float32(columns)) & (v < np.float32(rows))
            why[n, m] = to_byte(values[m] if inside else np.float32(OUT_OF_VIEW))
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
            gaps[n, m] = to_byte(squashed(values[m] - zs[m], SCALE_M))


@kernel
def _image_features(
    appearance: Array, labels: Array, chosen: Array, explicit: bool, to_image: Array,
    positions: Array, rotations: Array, lines: Array, held: Array,
) -> Array:  # fmt: skip
    """Return four values (N, 4 * M) for the points of `lines`, which show what depth misses.

    They are its contrast to the color between the fingers, its color edge, whether it is on the
    `held` object (N,) or on another, and whether it is chosen.
    """
    (rows, columns), size = labels.shape, lines.shape[1]
    features, seen = np.empty((len(held), 4, size), np.uint8), np.empty_like(lines)
    looks, owners, wanted = np.empty((4, size), np.float32), labels.ravel(), chosen.ravel()
    colors, pixels = appearance.ravel(), np.empty(size, np.uint32)
    zero, right, bottom = np.float32(0), np.float32(columns - 1.001), np.float32(rows - 1.001)
    for n in range(len(held)):
        project_grid(to_image, positions[n], rotations[n], lines, seen)
        for m in range(size):
            pixels[m] = nearest_pixel(seen[0, m], seen[1, m], columns, rows)
        for m in range(size):
            side = np.float32(0.7 if owners[pixels[m]] == held[n] else -0.7)
            features[n, 2, m] = to_byte(side * (owners[pixels[m]] > 0))
            features[n, 3, m] = to_byte(explicit * (wanted[pixels[m]] - np.float32(0.5)))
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
            features[n, 0, m] = to_byte(squashed(contrast, CONTRAST_SCALE))
            features[n, 1, m] = to_byte(squashed(looks[3, m], CONTRAST_SCALE))
    return features.reshape(len(held), 4 * size)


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


def _pose_features(query: Query, poses: Poses, gripper: Gripper, held: Array) -> Array:
    """Return (N, POSE_FEATURES): gravity, line of sight, support, hand, detector and object."""
    scene, instances, view = query.scene, query.scene.instances, query.scene.visibility
    known = [query.proposals is not None, view.has_color, bool(scene.others)]
    known += [instances.given is not None, query.choice.explicit]
    values = np.empty((poses.size, POSE_FEATURES))
    values[:, 9:11], values[:, 14:22] = np.divide(view.noise, 0.004), _log_sizes(gripper)
    values[:, 22:27], values[:, 27:29] = known, detector_scores(poses, query.proposals).T
    hand = gripper.tip_reach, gripper.palm_distance, gripper.palm_width, gripper.palm_length
    heights, objects = scene.height_above_support(poses.positions), (instances.centers, held)
    values[:, 32] = instances.loose[held]
    return _with_geometry(values, *poses, scene.up, heights, *objects, hand, float(view.camera.fx))


@kernel
def _with_geometry(
    values: Array, positions: Array, rotations: Array, up: Array, heights: Array, centers: Array,
    held: Array, hand: tuple[float, ...], focal: float,
) -> Array:  # fmt: skip
    """Return `values` as bytes, with those filled in that depend on where each pose is."""
    tip, palm, palm_width, palm_length = hand
    features = np.empty(values.shape, np.uint8)
    for n, own in enumerate(values):
        (x, y, z), r, height = positions[n], rotations[n], heights[n]
        a, b, c = centers[held[n], 0] - x, centers[held[n], 1] - y, centers[held[n], 2] - z
        for k in range(3):
            own[k] = r[0, k] * up[0] + r[1, k] * up[1] + r[2, k] * up[2]
            own[3 + k] = -(r[0, k] * x + r[1, k] * y + r[2, k] * z) / np.sqrt(x * x + y * y + z * z)
            offset = np.float32(r[0, k] * a + r[1, k] * b + r[2, k] * c)
            own[29 + k] = squashed(offset, 0.04) * (held[n] > 0)
        corner = palm * own[2] + (palm_width * abs(own[0]) + palm_length * abs(own[1])) / 2
        for k, lower, scale in ((6, 0.0, 0.06), (7, -tip * own[2], SCALE_M), (8, corner, SCALE_M)):
            own[k] = 0 if np.isnan(height) else squashed(np.float32(height - lower), scale)
        own[11], own[12], own[13] = np.isnan(height), z - 0.8, z / focal / 0.003 - 1
        for k in range(POSE_FEATURES):
            features[n, k] = to_byte(np.float32(min(max(own[k], -1), 1)))
    return features


@lru_cache(maxsize=8)
def _log_sizes(gripper: Gripper) -> Array:
    return np.log(np.divide(list(gripper.dimensions.values()), list(PANDA.dimensions.values())))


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
            np.r_[gaps, count + holes, *(edges - kind * colors for kind in range(4)), shared]
        )
    own = np.array(windows)[:, : -len(shared)]
    return np.array(windows), np.setdiff1d(np.arange(FEATURES), own)


WINDOW_FEATURES, OTHER_FEATURES = _feature_windows()
INPUT_ORDER = np.r_[WINDOW_FEATURES.ravel(), OTHER_FEATURES].astype(np.uint16)  # the network's
