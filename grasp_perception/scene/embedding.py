"""The segmenter's embedding: a vector at each place, which is alike within one object.

Unlike a border, it also tells of two places that do not touch, and one gap does not undo it.
"""

import numpy as np

from ..utils.arrays import Array

EMBEDDING_SIZE, EMBEDDING_STRIDE = 8, 2  # values in a vector, and pixels from one to the next
SAME_LOGIT, LOGIT_PER_DISTANCE = 7.0, 2.0


def same_object_logits(embedding: Array, shape: tuple[int, ...], row: int, column: int) -> Array:
    """Return the logit that each pixel of an image of this `shape` shows the same object as one.

    It means little between pixels that are far apart.
    """
    offsets = embedding - embedding[row // EMBEDDING_STRIDE, column // EMBEDDING_STRIDE]
    logits = SAME_LOGIT - LOGIT_PER_DISTANCE * np.sqrt(np.einsum("hwk,hwk->hw", offsets, offsets))
    whole = logits.repeat(EMBEDDING_STRIDE, axis=0).repeat(EMBEDDING_STRIDE, axis=1)
    return np.asarray(whole[: shape[0], : shape[1]])
