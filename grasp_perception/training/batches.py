"""The training batch of each step."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from ..arrays import Array
from ..data.dataset import LabelledFrame
from ..detectors.networks.inputs import Preprocessing, network_input
from ..detectors.networks.maps import STRIDE
from ..simulation.scenes import random_scene
from .augment import random_crop
from .examples import Example, make_example
from .recipe import NetworkRecipe
from .targets import encode

LARGE_FOLDER = 500  # frames; more than this earn no larger share of the crops


class Batches:
    """A batch depends only on the seed and the step, so a resumed run sees the same ones."""

    def __init__(
        self,
        frames: Sequence[LabelledFrame],
        recipe: NetworkRecipe,
        preprocessing: Preprocessing,
        angle_bins: int,
    ) -> None:
        self._recipe, self._preprocessing, self._angle_bins = recipe, preprocessing, angle_bins
        self._real = [
            make_example(frame.files.read(), frame.rectangles, preprocessing.pixel_size)
            for frame in tqdm(frames, "reading", unit="frame", leave=False)
        ]
        self._rendered: dict[int, Example] = {}
        # A folder's share grows with the root of its size, so a small one is not drowned out.
        sizes = Counter(frame.folder for frame in frames)
        shares = {folder: min(size, LARGE_FOLDER) ** 0.5 for folder, size in sizes.items()}
        weights = np.array([shares[frame.folder] / sizes[frame.folder] for frame in frames])
        self._chances = weights / weights.sum()

    def __getitem__(self, step: int) -> tuple[Array, Array]:
        """Inputs (N, size, size, channels) and their target maps."""
        recipe = self._recipe
        random = np.random.default_rng([recipe.seed, step])
        size = recipe.crop_sizes[step % len(recipe.crop_sizes)]
        crops = [random_crop(self._draw(random), size, random) for _ in range(recipe.batch_size)]
        inputs = [network_input(view, self._preprocessing) for view, _ in crops]
        targets = [encode(labels, size // STRIDE, self._angle_bins) for _, labels in crops]
        return np.stack(inputs), np.stack(targets)

    def _draw(self, random: np.random.Generator) -> Example:
        if random.random() >= self._recipe.rendered_share or not self._recipe.rendered_scenes:
            return self._real[random.choice(len(self._real), p=self._chances)]
        seed = int(random.integers(self._recipe.rendered_scenes))
        if seed not in self._rendered:
            self._rendered[seed] = make_example(*random_scene(seed), self._preprocessing.pixel_size)
        return self._rendered[seed]
