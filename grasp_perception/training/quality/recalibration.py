"""Corrects the quality model's risk on scenes that it was not trained on.

A network partly recognizes its training scenes, and explains their rare collisions by that. On new
scenes it therefore fears unseen space too little. A logistic regression on a few plain measures of
that space cannot recognize a scene, and puts the right fear back.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ...tools.hand.prediction import VARIANTS
from ...tools.hand.quality import EXPORT
from ...tools.hand.quality_network import (
    MEASURES,
    QualityNetwork,
    RecalibratedNetwork,
    unseen_measures,
)
from ...utils.arrays import Array
from .network import export
from .samples import FEATURE_SCALE, LABEL_SCALE, Samples


def recalibrate(tensors: Mapping[str, Array], samples: Samples) -> dict[str, Array]:
    """Return a quality file's tensors with the correction that fits these held-out samples."""
    model = RecalibratedNetwork(QualityNetwork.of(tensors).eval(), torch.zeros(MEASURES + 2))
    with torch.no_grad():
        batches = torch.split(torch.from_numpy(samples.features), 1024)
        inputs = (batch.T.contiguous() / FEATURE_SCALE for batch in batches)
        parts = [(model.network(each), unseen_measures(each).T) for each in inputs]
    outputs, measures = map(torch.cat, zip(*parts, strict=True))
    free, grip = outputs[:, : 2 * len(VARIANTS)].chunk(2, dim=1)
    # Only the variant that a hand would take counts, and only as far as it looks good.
    belief, variant = (free.sigmoid() * grip.sigmoid()).square().max(dim=1, keepdim=True)
    labels = (torch.from_numpy(samples.labels) / LABEL_SCALE).gather(1, variant)
    free = free.gather(1, variant)
    optimizer = torch.optim.LBFGS([model.coefficients], max_iter=100, line_search_fn="strong_wolfe")

    def nll() -> Tensor:
        optimizer.zero_grad()
        logits = model.corrected(free, measures.T)
        value = binary_cross_entropy_with_logits(logits, labels, belief, reduction="sum")
        value = value + 10 * model.coefficients.square().sum()  # few samples change little
        value.backward()  # type: ignore[no-untyped-call]
        return value

    optimizer.step(nll)  # type: ignore[no-untyped-call]
    coefficients = np.array(model.coefficients.detach().numpy())
    return {**tensors, "recalibration": coefficients, EXPORT: export(model, samples.features)}
