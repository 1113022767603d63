"""Draws the training and validation batches, and chooses the frames that are held out."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import groupby

import numpy as np
from tqdm import tqdm

from ...data.dataset import LabeledFrame
from ...data.object_ids import object_ids_of, split_groups
from ...errors import GraspError
from ...simulation.scenes import random_scene
from ...utils.arrays import Array
from ..recipe import NetworkRecipe
from .distributed import DistributedContext
from .examples import Example, ExampleCache, make_example, read_example
from .task import TrainingCrop, TrainingTask

log = logging.getLogger(__name__)

MAX_WEIGHTED_FRAMES = 500  # a folder with more frames gets no larger fraction of the crops
NUM_STATISTICS_EXAMPLES = 48  # for the channels' statistics
VALIDATION_CROPS, MAX_VALIDATION_BATCHES = 4, 16  # the crops are per frame


class BatchSampler:
    """Draws batches of augmented crops from real frames and rendered scenes.

    A batch depends only on the seed, the step and the process's rank, so a resumed run sees the
    same batches.
    """

    def __init__(
        self,
        frames: Sequence[LabeledFrame],
        recipe: NetworkRecipe,
        task: TrainingTask,
        cache: ExampleCache,
        held_before: Sequence[int] | None = None,
    ) -> None:
        """Read the frames into `cache`. `held_before` indexes those that a resumed run held out."""
        self._recipe, self._task, self._cache = recipe, task, cache
        for index, frame in enumerate(tqdm(frames, "reading", unit="frame", leave=False)):
            cache[index] = read_example(frame, task.pixel_size, task.with_objects)
        # A folder's weight is the square root of its size, so that a small folder still counts.
        sizes = Counter(frame.folder for frame in frames)
        counts = [sizes[frame.folder] for frame in frames]
        weights = np.array([min(count, MAX_WEIGHTED_FRAMES) ** 0.5 / count for count in counts])
        unseen = validation_mask(frames, recipe.validation_share, recipe.seed, held_before)
        self.held_out: list[int] = np.flatnonzero(unseen).tolist()
        self._training, self._validation = weights * ~unseen, weights * unseen

    def sample(self) -> list[Example]:
        """Return a fixed random sample of training examples, for the channels' statistics."""
        random = np.random.default_rng(self._recipe.seed)
        return [self._draw_real(self._training, random) for _ in range(NUM_STATISTICS_EXAMPLES)]

    def training(self, step: int, context: DistributedContext) -> list[TrainingCrop]:
        """Return this process's part of the batch for a step."""
        random = np.random.default_rng([self._recipe.seed, step, context.rank])
        count = self._recipe.batch_size // context.world_size
        return [self._task.crop(self._draw(random), step, random) for _ in range(count)]

    def validation(self) -> list[list[TrainingCrop]]:
        """Return fixed batches of crops of the held-out frames, or no batches if there are none."""
        random, size = np.random.default_rng(0), self._recipe.batch_size
        wanted = math.ceil(VALIDATION_CROPS * np.count_nonzero(self._validation) / size)
        draw = partial(self._draw_real, self._validation, random)
        steps = range(min(wanted, MAX_VALIDATION_BATCHES))
        return [[self._task.crop(draw(), step, random) for _ in range(size)] for step in steps]

    def _draw_real(self, weights: Array, random: np.random.Generator) -> Example:
        return self._cache[random.choice(len(weights), p=weights / weights.sum())]

    def _draw(self, random: np.random.Generator) -> Example:
        """Return a real training example or, at the recipe's rate, a rendered one."""
        if random.random() >= self._recipe.rendered_share or not self._recipe.rendered_scenes:
            return self._draw_real(self._training, random)
        seed = int(random.integers(self._recipe.rendered_scenes))
        key = len(self._training) + seed
        if key not in self._cache:
            self._cache[key] = make_example(*random_scene(seed), self._task.pixel_size)
        return self._cache[key]


def validation_mask(
    frames: Sequence[LabeledFrame], fraction: float, seed: int, before: Sequence[int] | None = None
) -> Array:
    """Return which frames (N,) are held out. A resumed run keeps the indices in `before`."""
    drawn = _draw_held_out(frames, fraction, seed)
    if before is None or np.flatnonzero(drawn).tolist() == list(before):
        return drawn
    log.warning(
        "objects.csv has changed since this run began. The same frames as before stay held out. "
        "To split by the new list, delete the checkpoint and start afresh."
    )
    return np.isin(np.arange(len(frames)), before)


def _draw_held_out(frames: Sequence[LabeledFrame], fraction: float, seed: int) -> Array:
    """Return which frames (N,) show a random `fraction` of each folder's objects, rounded down.

    An object that is held out in one folder is held out in every folder.
    """
    if not fraction:
        return np.zeros(len(frames), bool)
    random, groups, unseen = np.random.default_rng(seed), list[str](), set[str]()
    for folder, members in groupby(frames, lambda frame: frame.folder):
        ids = _objects(list(members))
        names = list(dict.fromkeys(ids))
        chosen = random.permutation(names)[: int(fraction * len(names))].tolist()
        log.info("%s: %d of %d objects are kept for validation", folder, len(chosen), len(names))
        groups += ids
        unseen.update(chosen)
    return np.array([group in unseen for group in groups])


def _objects(frames: Sequence[LabeledFrame]) -> list[str]:
    """Return each frame's object id. Without an object list, each frame is its own object."""
    try:
        return object_ids_of(frames)
    except GraspError as error:
        log.warning("for validation, each frame counts as an object. %s", error)
        return split_groups(frames, "image")
