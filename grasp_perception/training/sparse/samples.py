"""Labeled frames prepared for the sparse detector, and the windows that it is trained on.

Windows are (N, 5): x, y, angle, opening and jaw, in view pixels and radians.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from ...data.dataset import LabeledFrame, read_bad_labels
from ...detectors.sparse.coarse_features import (
    COARSE_CELL_PX,
    CoarseFeatures,
    compute_coarse_features,
)
from ...detectors.sparse.features import Crops, SparsePreprocessing, ViewPyramid
from ...detectors.sparse.windows import (
    WINDOW_ORIGIN_PX,
    WINDOW_SHAPES,
    nearest_shapes,
    rectangles_to_windows,
    window_centers,
)
from ...errors import GraspError, error_context
from ...frame import Frame
from ...grasp import Rectangle, wrap_angle
from ...scene.views import whole_view
from ...utils.arrays import Array

log = logging.getLogger(__name__)


MAX_SLIDE_PX = 30.0  # a label moved this far along its object still counts as good
MIN_BACKGROUND_DISTANCE_PX = 100.0  # background is farther than this from every good label
# A window resembles a label if it is within this angle and has at least this Jaccard index.
MAX_MATCH_ANGLE_RAD, MIN_MATCH_JACCARD = math.radians(25), 0.3


@dataclass(frozen=True, eq=False)
class Sample:
    """One frame's features and its good and bad labels."""

    pyramid: ViewPyramid
    coarse_features: CoarseFeatures
    good: Array  # the labels, as windows in the view's pixels
    bad: Array

    @property
    def label_count(self) -> int:
        """The number of labels, good and bad."""
        return len(self.good) + len(self.bad)


def read_samples(frames: Sequence[LabeledFrame], mirror: bool = False) -> list[Sample]:
    """Return one sample for each frame, and with `mirror` one more for its mirror image.

    Raises GraspError if a frame has no depth, or if there is no good or no bad rectangle at all.
    """
    if without_depth := [frame.files for frame in frames if not frame.files.depth]:
        raise GraspError(
            f"{without_depth[0].color}: the sparse detector needs depth, "
            f"and {len(without_depth)} frames have none. "
            "Add <name>d.png, leave those frames out, or use resnet, which learns from color alone."
        )
    bad = [read_bad_labels(frame.files) for frame in frames]
    counts = sum(len(frame.rectangles) for frame in frames), sum(len(each) for each, _ in bad)
    if not all(counts):
        raise GraspError(
            f"the SVM needs two classes, and there are {counts[0]} good and {counts[1]} bad "
            "rectangles. Put good ones in <name>cpos.txt and bad ones in <name>cneg.txt."
        )
    dropped = sum(count for _, count in bad)
    log.info("%d bad rectangles; dropped %d with NaN corners or no area", counts[1], dropped)
    samples = []
    for labeled, (negatives, _) in zip(tqdm(frames, "reading", leave=False), bad, strict=True):
        frame = labeled.files.read()
        with error_context(labeled.files.depth):
            samples.append(make_sample(frame, labeled.rectangles, negatives))
            if mirror:
                samples.append(_mirrored_sample(frame, labeled.rectangles, negatives))
    return samples


def _mirrored_sample(frame: Frame, *labels: Sequence[Rectangle]) -> Sample:
    """Return the sample of a frame and its good and bad labels, with left and right exchanged."""
    assert frame.camera and frame.depth is not None
    last = frame.camera.width - 1
    # Of the usual distortion coefficients, only p2 is odd in x.
    lens = tuple(-each if i == 3 else each for i, each in enumerate(frame.camera.distortion))
    camera = replace(frame.camera, cx=last - frame.camera.cx, distortion=lens)
    flip = np.array([[-1.0, 0, last], [0, 1, 0]])
    good, bad = ([rectangle.transformed(flip) for rectangle in each] for each in labels)
    images = frame.color[:, ::-1].copy(), frame.depth[:, ::-1].copy()
    return make_sample(Frame(*images, camera), good, bad)


def make_sample(frame: Frame, good: Sequence[Rectangle], bad: Sequence[Rectangle]) -> Sample:
    """Return the sample of a frame. The rectangles are in the pixels of its color image."""
    view = whole_view(frame, SparsePreprocessing().pixel_size)
    if view.geometry is None:
        raise GraspError("depth shows no surface for objects to rest on. Leave this frame out.")
    labels = ([r.transformed(view.from_frame) for r in each] for each in (good, bad))
    coarse = compute_coarse_features(view, view.geometry)
    return Sample(
        ViewPyramid(view.color, view.geometry), coarse, *map(rectangles_to_windows, labels)
    )


def labeled_crops(samples: Sequence[Sample]) -> tuple[Crops, Array]:
    """Return the crops of all N labels in the samples' order, and whether each is good (N,)."""
    crops = [sample.pyramid.crop(np.vstack([sample.good, sample.bad])) for sample in samples]
    good = [is_good for it in samples for is_good in [True] * len(it.good) + [False] * len(it.bad)]
    return Crops(*map(np.concatenate, zip(*crops, strict=True))), np.array(good)


def jitter_windows(labels: Array, count: int, random: np.random.Generator) -> Array:
    """Return `count` randomly perturbed labels, rounded to the shapes that the search tries."""
    if not len(labels):
        return labels
    windows = labels[np.resize(random.permutation(len(labels)), count)]
    windows[:, :3] += random.normal(0, (1.5, 1.5, 0.05), (count, 3))
    windows[:, 3:] *= np.exp(random.normal(0, 0.08, (count, 2)))
    cells = np.rint((windows[:, :2] - WINDOW_ORIGIN_PX) / COARSE_CELL_PX)
    centers = cells * COARSE_CELL_PX + WINDOW_ORIGIN_PX
    return np.hstack([centers, WINDOW_SHAPES[nearest_shapes(windows)]])


def random_windows(sample: Sample, count: int, random: np.random.Generator) -> Array:
    """Return up to `count` random windows: 80% at likely centers, and 20% anywhere on the table."""
    coarse = sample.coarse_features
    pools = (coarse.centers, count - count // 5), (window_centers(coarse.region), count // 5)
    drawn = [random.choice(pool, size) for pool, size in pools if len(pool)]
    centers = np.vstack([np.empty((0, 2)), *drawn])
    return np.hstack([centers, random.choice(WINDOW_SHAPES, len(centers))])


def background_features(sample: Sample) -> CoarseFeatures:
    """Return the sample's coarse features without the centers near good labels.

    Windows near a label score so high that they would hide the mistakes on the background.
    """
    coarse = sample.coarse_features
    distances = np.linalg.norm(coarse.centers[:, None] - sample.good[:, :2], axis=2)
    far = (distances > MIN_BACKGROUND_DISTANCE_PX).all(axis=1)
    return replace(coarse, centers=coarse.centers[far], components=coarse.components[far])


def is_safe_negative(windows: Array, good: Array) -> Array:
    """Return which windows (N,) resemble no good label, even one moved along its object.

    Most good grasps have no label, and they usually lie beside those that have one.
    """
    bad = np.ones(len(windows), bool)
    for x, y, angle, opening, jaw in good.tolist():
        cos, sin = math.cos(angle), math.sin(angle)
        dx, dy = windows[:, 0] - x, windows[:, 1] - y
        slides = (dy * cos - dx * sin).clip(-MAX_SLIDE_PX, MAX_SLIDE_PX)
        near = np.hypot(dx + slides * sin, dy - slides * cos) < max(opening, jaw)
        aligned = np.abs(wrap_angle(windows[:, 2] - angle)) < MAX_MATCH_ANGLE_RAD
        for index in np.flatnonzero(bad & near & aligned):
            slid = Rectangle(x - slides[index] * sin, y + slides[index] * cos, angle, opening, jaw)
            bad[index] = slid.jaccard(Rectangle(*windows[index])) < MIN_MATCH_JACCARD
    return bad
