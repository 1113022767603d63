"""Test-time augmentation of the segmenter, for frames that need not be answered at camera rate."""

from dataclasses import replace

import numpy as np

from .grouping import Logits
from .scene import Segment
from .visibility import Visibility

MIRRORED_AXES = (0,), (1,), (0, 1)
IMAGES = "measured", "filled", "unseen", "color", "hole_radii"  # of a `Visibility`


class MirroredSegmenter:
    """A `Segment` that averages another over a view and its mirror images, which err elsewhere."""

    def __init__(self, segment: Segment) -> None:
        self._segment, self.grouping = segment, segment.grouping

    def __call__(self, view: Visibility) -> Logits:
        """Return the mean logits, with the view's own embedding, since embeddings do not add up."""
        own = self._segment(view)
        images = [np.stack(own[:3], axis=2)]
        for axes in MIRRORED_AXES:
            mirrored = {name: np.flip(getattr(view, name), axes).copy() for name in IMAGES}
            images.append(np.flip(np.stack(self._segment(replace(view, **mirrored))[:3], 2), axes))
        loose, border, clear = np.moveaxis(np.mean(images, axis=0), 2, 0).copy()
        return Logits(loose, border, clear, own.embedding)
