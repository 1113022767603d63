"""Finds the one object that some words name, or says why there is none.

A model's raw score differs so much between objects that no threshold tells an absent name. So the
words compete with the names of everyday things, and the best object must beat the second clearly.
"""

import re
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from ..errors import GraspError
from ..scene.choice import Choice, UnsureChoiceError
from ..scene.objects import SceneObject
from ..utils.arrays import Array
from ..utils.dependencies import explain_missing_packages
from ..utils.files import expand_home
from ..utils.threads import limit_torch

if TYPE_CHECKING:
    from .siglip import Siglip

DEFAULT_MODEL = "google/siglip-base-patch16-224"
COMPETITION = 0.7  # below 1, so that a blurry scrap that is like nothing does not fit everything
MIN_FIT, MIN_MARGIN = -3.3, 1.0  # in logits
MAX_COLOR_COST = 2.0  # a red mug fits "blue mug" well, but "mug" still better by more than this
BACKGROUND_CONTRAST = 0.3  # enough to show where the object is, but not to name its neighbor
CROP_SCALE, MIN_CROP_PX, OUTLINE_SLACK_PX = 1.15, 48, 2
MAX_AREA_CHANGE = 1.5  # an object that shows so much more or less of itself is embedded again
_LEADING_WORDS = re.compile(r"^((please )?(pick|grab|grasp|take|get|fetch)( up)? )?(the|an?) ")
_COLORS = re.compile(r"\b(red|orange|yellow|green|blue|purple|pink|brown|black|white|gr[ae]y) ")
_LOADING = threading.Lock()


class ObjectEmbedding(NamedTuple):
    """An object's embedding (D,), and the square meters that it showed then."""

    vector: Array
    area: float


class Matcher:
    """Matches words with objects. It embeds each id once, so its scenes must share their ids."""

    def __init__(self, source: str | None, device: str) -> None:
        self.model_key = source or DEFAULT_MODEL, device
        self._embedded: dict[int, ObjectEmbedding] = {}

    def load(self) -> "Siglip":
        """Return the model. All matchers share it, and the first call takes seconds."""
        with _LOADING:
            return _load_model(*self.model_key)

    def check(self, text: object) -> None:
        """Raise `GraspError` if the model cannot be loaded, or cannot take this text."""
        name = bare_name(text)
        self.load().embed_name(name)

    def select(self, text: str, choice: Choice) -> Choice:
        """Return the choice of the object that `text` names, as a `Selector` does."""
        return choice.among([self.find(text, candidates(choice), choice)])

    def find(self, text: str, objects: Sequence[SceneObject], choice: Choice) -> int:
        """Return the id of the one among a choice's `objects` that `text` names.

        It raises `GraspError` if none fits, and `UnsureChoiceError` if several do.
        """
        name, scene = bare_name(text), choice.scene
        if not scene.visibility.has_color:
            raise UnsureChoiceError("Words need a color image. Give one, or choose by a pixel.")
        if not objects:
            raise GraspError(f"Nothing fits {text!r}, since there is no object to choose from.")
        model, known = self.load(), self._embedded
        known = {n: known[n] for n in scene.instances.ids.tolist() if n in known}
        for each in objects:
            growth = each.area / known[each.id].area if each.id in known else np.inf
            if not 1 / MAX_AREA_CHANGE < growth < MAX_AREA_CHANGE:
                picture = object_picture(scene.frame.color, each.mask, model.side)
                known[each.id] = ObjectEmbedding(model.embed_picture(picture), each.area)
        self._embedded = known
        pictures = np.array([known[each.id].vector for each in objects])
        rivals = np.logaddexp.reduce(model.logits(pictures, model.everyday_things), axis=1)
        named, uncolored = (
            model.logits(pictures, model.embed_name(each))[:, 0]
            for each in (name, _COLORS.sub("", name).strip() or name)
        )
        fits = np.where(named > uncolored - MAX_COLOR_COST, named - COMPETITION * rivals, -np.inf)
        return best_fit(text, [each.id for each in objects], fits)


def bare_name(text: object) -> str:
    """Return the name in a user's words, such as `red mug` in `Pick the red mug`."""
    if not isinstance(text, str) or not any(map(str.isalnum, text)):
        raise GraspError(f"text is {text!r}. Give words that name an object, such as 'the mug'.")
    words = text.encode(errors="replace").decode().lower().replace("_", " ").split()
    return _LEADING_WORDS.sub("", " ".join(words)).rstrip(".!")


def words_in(name: str) -> str | None:
    """Return the words of a ROS request's name, if it starts with `text:`."""
    kind, colon, rest = name.partition(":")
    return rest.strip() if colon and kind.strip().casefold() == "text" else None


def candidates(choice: Choice) -> list[SceneObject]:
    """Return the objects that lie mostly within a choice."""
    chosen = choice.scene.instances.ids[choice.shares > 0.5]
    return [each for each in choice.objects if each.id in chosen]


def best_fit(text: str, ids: Sequence[int], fits: Array) -> int:
    """Return the id whose fit (N,) is good and clearly the best, or raise as `Matcher.find`."""
    if fits.max() < MIN_FIT:
        raise GraspError(
            f"No object fits {text!r}. Try other words, such as its color and its kind, "
            "or choose it by a pixel."
        )
    best = sorted(n for n, fit in zip(ids, fits, strict=True) if fit > fits.max() - MIN_MARGIN)
    if len(best) > 1:
        raise UnsureChoiceError(
            f"Several objects fit {text!r} (ids {', '.join(map(str, best))}). "
            "Add words that tell them apart, or choose one by a pixel or a mask."
        )
    return best[0]


def object_picture(color: Array, mask: Array, side: int) -> Array:
    """Return a square uint8 picture of what a boolean mask (H, W) covers, with the rest faded."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    size = round(CROP_SCALE * max(width, height, MIN_CROP_PX))
    middle = left + (width - 1) / 2, top + (height - 1) / 2
    square = np.ones((2 * OUTLINE_SLACK_PX + 1,) * 2, np.uint8)
    inside = cv2.dilate(cv2.getRectSubPix(mask.view(np.uint8), (size, size), middle), square)
    inside = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), 1.5)[..., None]
    contrast = BACKGROUND_CONTRAST + (1 - BACKGROUND_CONTRAST) * inside
    crop = 255 - contrast * (255 - cv2.getRectSubPix(color, (size, size), middle))
    method = cv2.INTER_AREA if size > side else cv2.INTER_CUBIC
    return cv2.resize(np.rint(crop).astype(np.uint8), (side, side), interpolation=method)


@lru_cache(maxsize=1)
def _load_model(source: str, device: str) -> "Siglip":
    with explain_missing_packages("choosing by words"):
        from .siglip import Siglip
    limit_torch()
    folder = expand_home(Path(source))
    return Siglip(str(folder) if folder.is_dir() else source, device)
