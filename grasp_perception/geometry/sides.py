"""The shape of an object where the pads will meet it, as cues for the judge."""

import numpy as np

from ..arrays import Array
from .fitting import LINES, Fits, Sections
from .heightmap import CELL, UNSEEN


def side_cues(fits: Fits, sections: Sections) -> tuple[Array, list[Array]]:
    """How far each side of the object runs askew of its pad, and more cues (N, 2) of the sides."""
    reach = int(fits.fingers.max() / CELL) + 8
    heights = sections.heights[..., :reach][fits.start]
    profile = sections.profile[..., :reach][fits.start]
    steps = np.arange(profile.shape[-1], dtype=np.int8)
    tip, top = (each.astype(np.float32)[:, None, None] for each in (fits.tip, fits.top))
    pads, edge = (fits.fingers / CELL).round().astype(int), (fits.contacts / CELL).astype(int)
    inside = steps < pads[..., None]

    edges = (((heights > tip[..., None]) & inside[:, :, None]) * (steps + 1)).max(axis=3) * CELL
    met = edges > 0
    count = met.sum(axis=2).clip(1)
    offsets = met * (sections.across - (met @ sections.across / count)[..., None])
    slopes = (offsets * edges).sum(axis=2) / ((offsets**2).sum(axis=2) + 1e-5)
    furthest = edges.max(axis=2, keepdims=True)

    def at(values: Array, places: Array) -> Array:
        chosen = places.clip(0, values.shape[2] - 1)[..., None]
        return np.take_along_axis(values, chosen, axis=2)[..., 0]

    def setback(level: Array) -> Array:
        """How far the side has leaned in at this height."""
        return ((edge - (((profile > level) & inside) * steps).max(axis=2)) * CELL).clip(0, 0.02)

    unseen = np.count_nonzero(heights == UNSEEN, axis=2).cumsum(axis=2) / LINES
    core, flanks = heights[:, :, LINES // 2], heights[:, :, [1, -2]]
    hollow = ((core <= tip) & (steps <= edge[..., None])).sum(axis=2) * CELL
    jumps = np.abs(np.diff(core.clip(tip), axis=2)) * (steps[1:] < edge[..., None] - 1)
    lowest = sections.lowest_tip[fits.start[:, None], [0, 1], pads]
    return slopes, [
        np.abs(slopes).clip(max=1.5),
        count / LINES,
        (met & (furthest - edges < 0.003)).mean(axis=2),
        (furthest[..., 0] - edges[..., LINES // 2]).clip(max=0.015),
        (at(profile, edge - 1) - tip[..., 0]).clip(0, 0.03),
        setback(tip + np.minimum(0.006, (top - tip) / 2)),
        setback(tip + np.minimum(0.016, (top - tip) * 0.8)),
        hollow.clip(max=0.02),
        (fits.fingers - fits.contacts).clip(max=0.02),
        (fits.room - fits.fingers).clip(max=0.012),
        (tip[..., 0] - lowest).clip(max=0.02),
        (at(unseen, pads + 6) - at(unseen, pads)) / 6,
        (at(unseen, edge + 3) - at(unseen, edge)) / 3,
        at(unseen, edge) / (edge + 1),
        jumps.max(axis=2).clip(max=0.02),
        *(
            (at(line, edge - inward) - tip[..., 0]).clip(-0.01, 0.04)
            for line in (core, flanks.min(axis=2), flanks.max(axis=2))
            for inward in (2, 6)
        ),
    ]
