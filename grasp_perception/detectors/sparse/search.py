"""Two ways through the grid. Both give windows with their exact margins, best first."""

from collections.abc import Callable

import numpy as np

from ...arrays import Array
from .screen import Screen
from .sketch import Sketch
from .windows import SHAPES, neighbours, places_in, windows_at

Margins = Callable[[Array], Array]  # the SVM's, for windows
SURVIVORS = 64
REFINED = 3  # of the best, whose neighbours on the grid are scored too


def exhaustive_search(region: Array, margins: Margins) -> tuple[Array, Array]:
    """The reference: every window in the region, each scored on its own."""
    places = places_in(region)
    scores = np.ravel([margins(windows_at(place[None])) for place in places])
    return _ranked(windows_at(places), scores)


def fast_search(sketch: Sketch, screen: Screen, margins: Margins) -> tuple[Array, Array]:
    """Screen the windows at likely places, and give only the survivors their exact score."""
    return refine(survivors(sketch, screen, SURVIVORS), sketch, margins)


def refine(windows: Array, sketch: Sketch, margins: Margins) -> tuple[Array, Array]:
    """Score the windows, then those next to the best."""
    windows, scores = _ranked(windows, margins(windows))
    nearby = neighbours(windows[:REFINED])
    allowed = (nearby[:, None, :2] == sketch.places).all(axis=2).any(axis=1)
    nearby = nearby[allowed & ~(nearby[:, None] == windows).all(axis=2).any(axis=1)]
    return _ranked(np.vstack([windows, nearby]), np.concatenate([scores, margins(nearby)]))


def survivors(sketch: Sketch, screen: Screen, count: int) -> Array:
    """The screen's best windows, spread over places and shared among objects by their promise."""
    if not len(sketch.places):
        return np.empty((0, 5))
    scores = screen.scores(sketch)
    each = min(max(3, 2 * count // len(scores)), len(SHAPES))
    shapes = np.argpartition(-scores, each - 1, axis=1)[:, :each].ravel()
    places = np.arange(len(scores)).repeat(each)
    order = np.argsort(-scores[places, shapes], kind="stable")
    places, shapes = places[order], shapes[order]
    blobs, turns = sketch.blobs[places], np.empty(len(places))
    for blob in np.unique(blobs):
        (own,) = np.nonzero(blobs == blob)
        turns[own] = np.log1p(np.arange(len(own))) - scores[places[own[0]], shapes[own[0]]]
    chosen = np.argsort(turns, kind="stable")[:count]
    return np.hstack([sketch.places[places[chosen]], SHAPES[shapes[chosen]]])


def _ranked(windows: Array, scores: Array) -> tuple[Array, Array]:
    order = np.argsort(-scores, kind="stable")
    return windows[order], scores[order]
