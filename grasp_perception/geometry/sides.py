"""The shape of an object where the pads will meet it, as cues for the judge."""

import numpy as np

from ..arrays import Array
from .fitting import Fits
from .heightmap import CELL, UNSEEN
from .sections import LINES, Sections, last_step, steps_of

_FINGERS = np.array([[0], [1]])


def side_cues(fits: Fits, sections: Sections) -> tuple[Array, list[Array]]:
    """How far each side of the object runs askew of its pad, and more cues (2, N) of the sides."""
    pads = np.rint(fits.fingers / CELL).astype(np.int16)
    edge = (fits.contacts / CELL).astype(np.int16)
    reach = max(int(pads.max()), 2)
    heights = sections.heights[:, :reach].take(fits.start, axis=-1)
    profile = sections.profile[:reach].take(fits.start, axis=-1)
    tip, steps = fits.tip.astype(np.float32), steps_of(profile)
    inside, bite = steps < pads, fits.top - tip

    edges = ((heights > tip) * (inside * (steps + 1))).max(axis=1) * CELL
    met, furthest = edges > 0, edges.max(axis=0)
    count = np.maximum(met.sum(axis=0), 1)
    offsets = met * sections.across[:, None, None]
    offsets = offsets - met * (offsets.sum(axis=0) / count)
    slopes = (offsets * edges).sum(axis=0) / ((offsets * offsets).sum(axis=0) + 1e-5)

    def at(values: Array, *places: Array) -> Array:
        """(..., places, 2, N) from values (..., K, 2, starts)."""
        return values[..., np.array(places).clip(0, values.shape[-3] - 1), _FINGERS, fits.start]

    def setback(level: Array) -> Array:
        """How far the side has leaned in at this height."""
        return ((edge - last_step((profile > level) & inside)) * CELL).clip(0, 0.02)

    unseen = (sections.heights == UNSEEN).sum(axis=0, dtype=np.int16).cumsum(0, np.int16)
    pad, past_pad, side, past_side = at(unseen, pads, pads + 6, edge, edge + 3) / LINES
    core = heights[LINES // 2]
    hollow = ((core <= tip) & (steps <= edge)).sum(axis=0, dtype=np.int16) * CELL
    core = np.maximum(core, tip)
    jumps = np.abs(core[1:] - core[:-1]) * (steps[1:] < edge - 1)
    within = (at(sections.heights, edge - 2, edge - 6) - tip).clip(-0.01, 0.04)
    return slopes, [
        np.minimum(np.abs(slopes), 1.5),
        count / LINES,
        (met & (furthest - edges < 0.003)).sum(axis=0) / LINES,
        np.minimum(furthest - edges[LINES // 2], 0.015),
        (at(sections.profile, edge - 1)[0] - tip).clip(0, 0.03),
        setback(tip + np.minimum(0.006, bite / 2)),
        setback(tip + np.minimum(0.016, bite * 0.8)),
        np.minimum(hollow, 0.02),
        np.minimum(fits.fingers - fits.contacts, 0.02),
        np.minimum(fits.room - fits.fingers, 0.012),
        np.minimum(tip - sections.lowest_tip[pads, _FINGERS, fits.start], 0.02),
        (past_pad - pad) / 6,
        (past_side - side) / 3,
        side / (edge + 1),
        np.minimum(jumps.max(axis=0), 0.02),
        *within[LINES // 2],
        *np.minimum(within[1], within[-2]),
        *np.maximum(within[1], within[-2]),
    ]
