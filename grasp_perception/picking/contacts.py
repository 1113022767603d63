"""The names of the pick node's bodies in a planning scene, and which links may touch them."""

import re
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from .arm import Situation

PREFIX = "pick_"  # turns the name of an obstacle into its id in the scene
LOAD_ID, KEEP_OUT_ID = f"{PREFIX}load", f"{PREFIX}keep_out"
_OWN_ID = re.compile(rf"{PREFIX}(floor|support|target|load|keep_out|(tote|object|fixture)(_\w+)?)")


def is_own(body: str) -> bool:
    """Return whether this node, in this run or an earlier one, put a body into the scene."""
    return bool(_OWN_ID.fullmatch(body))


class ContactRules(NamedTuple):
    """The links that may touch obstacles, as the parameters of the same names list them."""

    base_links: Iterable[str]
    oversized_links: Iterable[str]
    touch_links: Iterable[str]

    def allowed(self, obstacles: Iterable[str], situation: Situation) -> set[tuple[str, str]]:
        """Return the pairs of a link or the load, and the id of an obstacle that it may touch."""
        rules = (
            (self.base_links, [*obstacles, "keep_out"]),
            (self.oversized_links, situation.surfaces),
            ([*self.touch_links, LOAD_ID], situation.touchable),
        )
        return {(link, PREFIX + name) for rule in rules for link, name in product(*rule)}
