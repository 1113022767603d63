"""Instance segmentation: a small U-Net marks loose things and the borders between them.

It reads geometry and the strength of color edges, but no color, so that what it learned in
simulation carries over to real objects. It sees the whole frame, since only the border of the image
tells a rail or an arm from a rod.
"""

from pathlib import Path

import cv2
import numpy as np

from ..geometry.clouds import pixel_rays
from ..scene.cloud import OrganizedCloud
from ..scene.instances import Instances
from ..scene.visibility import Visibility
from ..utils.arrays import Array
from .networks.onnx_runner import OnnxRunner

SHIPPED_SEGMENTER = Path(__file__).parent / "shipped" / "segmenter.onnx"
CHANNELS, ACROSS, DOWN = 9, [0, 2], [1, 3]  # a mirrored image negates the slopes along that axis
HEIGHT, EDGES, UNSEEN = 4, 6, 8  # channels
STRIDE = 32  # the network's largest, to which images are padded
MIN_LOOSE_LOGIT, MAX_BORDER_LOGIT = 0.3, -1.8  # of a pixel
MIN_RAISED_LOGIT = -3.5  # the same for a raised pixel, which may belong to a loose thing
MIN_RAISED_INPUT = 0.4  # about 7 mm above the support
MIN_LOOSE = 0.42  # the mean chance of an object's pixels
MIN_DEVIATIONS, MIN_EDGE_INPUT = 5.5, 0.25  # a lower bump with no edge in color is a wave in depth
MAX_ISLAND_FRACTION, ISLAND_EXPONENT = 0.04, 0.15  # a chance of 0.1 becomes 0.7
MAX_CUT_FRACTION = 0.05  # of the image's border; what covers more is mostly out of view
MIN_SEED_PIXELS, MAX_GROWTH_PIXELS = 12, 6


class Segmenter:
    """Splits what stands in a scene into objects, with no model of them."""

    def __init__(self, path: Path = SHIPPED_SEGMENTER, threads: int | None = None) -> None:
        self._network = OnnxRunner(path.read_bytes(), threads)

    def __call__(self, view: Visibility, cloud: OrganizedCloud) -> Instances:
        """Return the objects in a frame's view, numbered from 1."""
        (rows, columns), inputs = view.filled.shape, segmenter_inputs(view, cloud)
        padded = np.zeros((1, CHANNELS, rows + -rows % STRIDE, columns + -columns % STRIDE), "f4")
        padded[0, :, :rows, :columns] = inputs
        loose, border = self._network(padded)[0, :, :rows, :columns]
        labels, chances = group_pixels(loose, border, inputs)
        return Instances(view, cloud.up, labels, chances, np.arange(len(chances)))


def segmenter_inputs(view: Visibility, cloud: OrganizedCloud) -> Array:
    """Return the network's input (CHANNELS, h, w) from -1 to 1, as float32.

    The channels are the slope of depth along both axes, at a fine scale for surfaces and a coarse
    one for steps, the height at two scales, the holes, the color edges and the size of a pixel.
    """
    depth, support = view.filled, cloud.support
    size = depth / np.float32(view.camera.fx)
    du, dv = (cv2.Sobel(depth, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
    height = np.einsum("i,ihw->hw", cloud.up.astype("f4"), pixel_rays(view.camera, 1)) * depth
    height = (height + np.float32(support.camera_height)) * support.observed
    channels = (
        *((du, size), (dv, size), (du, 0.015), (dv, 0.015), (height, 0.01), (height, 0.15)),
        (view.appearance[..., 3].astype("f4"), 25),
        (size - np.float32(0.003), 0.002),
    )
    inputs = np.empty((CHANNELS, *depth.shape), np.float32)
    for (values, scale), out in zip(channels, inputs, strict=False):
        np.divide(values, np.abs(values) + scale, out)
    inputs[UNSEEN] = view.unseen
    return inputs


def group_pixels(loose: Array, border: Array, inputs: Array) -> tuple[Array, Array]:
    """Return `Instances.labels` and `loose`, for the network's logits and its inputs.

    Each connected patch between borders is an object if it is loose as a whole, and then grows over
    the borders. So a doubtful stretch neither cuts a rod in two nor parts a thumb from its arm.
    """
    sure = loose > MIN_LOOSE_LOGIT
    raised = inputs[HEIGHT] > MIN_RAISED_INPUT
    alone = _islands(raised)
    raised &= alone | (loose > MIN_RAISED_LOGIT)
    seeds = (sure | raised) & (border < MAX_BORDER_LOGIT)
    count, labels = cv2.connectedComponents(seeds.view(np.uint8), None, 4, cv2.CV_16U)
    inner = labels[seeds]
    sizes = np.bincount(inner, minlength=count)
    means = np.bincount(inner, 1 / (1 + np.exp(-loose[seeds])), count) / sizes.clip(1)
    on_island = np.bincount(inner, alone[seeds], count) > 0.8 * sizes
    means[on_island] **= ISLAND_EXPONENT
    visible = np.bincount(inner, _stands_out(inputs, seeds), count) > 0
    kept = (sizes >= MIN_SEED_PIXELS) & (means >= MIN_LOOSE) & visible
    frame = np.concatenate([labels[2], labels[-3], labels[:, 2], labels[:, -3]])
    kept &= np.bincount(frame, minlength=count) < MAX_CUT_FRACTION * len(frame)
    labels[seeds] = (kept.cumsum() * kept)[inner]
    free, cross = loose > MIN_LOOSE_LOGIT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    for _ in range(MAX_GROWTH_PIXELS):
        cv2.copyTo(cv2.dilate(labels, cross), (free & (labels == 0)).view(np.uint8), labels)
    return labels.astype(np.int32), np.r_[0, means[kept]]


def _islands(raised: Array) -> Array:
    """Return the small patches of a mask (h, w) that end inside the image, unlike a rail."""
    count, labels = cv2.connectedComponents(raised.view(np.uint8), ltype=cv2.CV_16U)
    parts = np.asarray(labels, np.uint16)
    sizes = np.bincount(parts[::2, ::2].ravel(), minlength=count) * 4 / parts.size
    small = (sizes > 0.002) & (sizes < MAX_ISLAND_FRACTION)
    for margin in (parts[:3], parts[-3:], parts[:, :3], parts[:, -3:], 0):
        small[margin] = False
    return np.asarray(small.take(parts))


def _stands_out(inputs: Array, pixels: Array) -> Array:
    """Return which of the marked pixels (h, w) differ from a bare support with its waves."""
    sample = np.abs(inputs[HEIGHT, ::8, ::8])
    near = sample[sample < 0.6]
    median = float(np.median(near)) if len(near) else 0.0
    limit = MIN_DEVIATIONS * 1.48 * median / (1 - median)  # the input is x / (1 + |x|)
    heights, edges, unseen = (inputs[channel][pixels] for channel in (HEIGHT, EDGES, UNSEEN))
    return np.asarray((heights >= limit / (1 + limit)) | (edges > MIN_EDGE_INPUT) | (unseen != 0))
