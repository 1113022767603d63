"""Corrects the quality model's risk on scenes that it was not trained on.

A network partly recognizes its training scenes, and explains their rare collisions by that. On new
scenes it therefore fears unseen space too little. A logistic regression on a few plain measures of
that space cannot recognize a scene, and puts the right fear back.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ...grasping.features import POSE_FEATURES, hand_grids
from ...grasping.poses import VARIANTS
from ...grasping.quality import EXPORT
from ...gripper import PANDA
from ...scene.visibility import GLARE, HOLE, OUT_OF_VIEW
from ...utils.arrays import Array
from .network import QualityNetwork, export
from .samples import FEATURE_SCALE, LABEL_SCALE, Samples

MEASURES = 14


def unseen_measures(features: Tensor) -> Tensor:
    """Return (MEASURES, N) for features (FEATURES, N).

    For the fingers and for the palm, they are the fractions of points that lie behind a surface, in
    a hole and out of view. The others are the directions of gravity and of the line of sight.
    """
    fine, coarse, _ = map(len, hand_grids(PANDA))
    sizes = fine, fine // 2, coarse, coarse // 2
    _, fingers, gaps, palm = torch.split(features[: sum(sizes)], list(sizes))
    marks = [gaps < 0, gaps < -0.5]
    for unseen in (fingers, palm):
        marks += [unseen > HOLE / 2, unseen > (HOLE + 1) / 2, unseen < (GLARE + OUT_OF_VIEW) / 2]
    fractions = torch.stack([each.float().mean(dim=0) for each in marks])
    return torch.cat([fractions.sqrt(), features[-POSE_FEATURES:][:6]])


class RecalibratedNetwork(nn.Module):
    """A `QualityNetwork` whose logits of `free` are scaled, and shifted by `unseen_measures`."""

    def __init__(self, network: QualityNetwork, coefficients: Tensor) -> None:
        super().__init__()
        self.network, self.coefficients = network, nn.Parameter(coefficients)

    def forward(self, features: Tensor) -> Tensor:
        """Return the outputs (N, outputs) for features (FEATURES, N)."""
        outputs = self.network(features)
        free = self.corrected(outputs[:, : len(VARIANTS)], unseen_measures(features))
        return torch.cat([free, outputs[:, len(VARIANTS) :]], dim=1)

    def corrected(self, free: Tensor, measures: Tensor) -> Tensor:
        """Return the corrected logits (N, V), for the network's own and their measures."""
        gain, bias, slopes = torch.split(self.coefficients, [1, 1, MEASURES])
        return (1 + gain) * free + bias + (slopes[:, None] * measures).sum(dim=0)[:, None]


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
