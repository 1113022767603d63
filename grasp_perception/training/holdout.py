"""The frames that a run keeps for validation."""

import logging
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from ..arrays import Array
from ..data.dataset import LabelledFrame
from ..data.groups import groups_of, objects_of
from ..errors import GraspError

log = logging.getLogger(__name__)


def held_out(frames: Sequence[LabelledFrame], share: float, seed: int) -> Array:
    """A flag for each frame: that share of each folder's objects, rounded down.

    An object that is held out is held out in every folder.
    """
    if not share:
        return np.zeros(len(frames), bool)
    random, groups, unseen = np.random.default_rng(seed), list[str](), set[str]()
    for folder, members in groupby(frames, lambda frame: frame.folder):
        own = _objects(list(members))
        names = list(dict.fromkeys(own))
        chosen = random.permutation(names)[: int(share * len(names))].tolist()
        log.info("%s: %d of %d objects are kept for validation", folder, len(chosen), len(names))
        groups += own
        unseen.update(chosen)
    return np.array([group in unseen for group in groups])


def _objects(frames: Sequence[LabelledFrame]) -> list[str]:
    try:
        return objects_of(frames)
    except GraspError as error:
        log.warning("for validation, each frame counts as an object. %s", error)
        return groups_of(frames, "image")
