"""Five-fold splits of a dataset."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from ..data.dataset import LabelledFrame
from ..data.groups import Split, groups_of
from ..errors import GraspError

FOLDS = 5


class Fold(NamedTuple):
    train: list[LabelledFrame]
    test: list[LabelledFrame]


def make_folds(frames: Sequence[LabelledFrame], split: Split) -> list[Fold]:
    """Every frame is tested once, and each folder is spread evenly over the folds.

    Object-wise, all the frames of an object fall in one fold, whichever folders hold them.
    """
    groups = groups_of(frames, split)
    folders = [str(frame.folder) for frame in frames]
    if len(set(groups)) < FOLDS or max(map(folders.count, set(folders))) < FOLDS:
        raise GraspError(
            f"{FOLDS} folds need a folder of at least {FOLDS} frames and {FOLDS} {split}s in all, "
            f"and there are {len(set(groups))} {split}s. Add labelled frames."
        )
    splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0)
    return [
        Fold([frames[index] for index in train], [frames[index] for index in test])
        for train, test in splitter.split(np.zeros(len(frames)), folders, groups)
    ]
