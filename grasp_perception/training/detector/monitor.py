"""Validation, and the curves and pictures for TensorBoard."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from ...display.overlay import draw_labels, draw_overlay
from ...errors import error_context
from ...grasp import Grasp
from .objective import Objective
from .task import TrainingCrop


class EpochResult(NamedTuple):
    """The number of steps done so far, the epoch's values for TensorBoard, and its last batch."""

    step: int
    curves: dict[str, float]
    crops: list[TrainingCrop]


def collate(crops: Sequence[TrainingCrop], device: torch.device) -> list[torch.Tensor]:
    """Return the crops as tensors on `device`: the images (N, h, w, channels), then the targets."""
    columns = zip(*(crop.arrays for crop in crops), strict=True)
    return [torch.from_numpy(np.stack(column)).to(device) for column in columns]


def log_epoch(
    folder: Path, objective: Objective, held_out: list[list[TrainingCrop]], epoch: EpochResult
) -> float | None:
    """Write an epoch's logs to `folder`, and return its loss on the `held_out` batches, if any."""
    step, curves, crops = epoch
    device, batches = next(objective.parameters()).device, held_out or [crops]
    objective.eval()
    with torch.no_grad():
        results = [objective(*collate(batch, device)) for batch in batches]
    objective.train()
    if held_out:
        curves = curves | {"loss/validation": mean(loss.item() for loss, _ in results)}
    pictures = []
    for crop, maps in zip(batches[0][:8], results[0][1].float().cpu().numpy(), strict=False):
        found = [Grasp(*candidate) for candidate in objective.task.decode(maps)[:3]]
        pictures.append(draw_overlay(draw_labels(crop.color, crop.labels, ()), found))
    # `purge_step` hides what an earlier run logged from this step on.
    with error_context(folder), SummaryWriter(folder, purge_step=step) as writer:
        for name, value in curves.items():
            writer.add_scalar(name, value, step)
        writer.add_images("rectangles", np.stack(pictures), step, dataformats="NHWC")
    return curves.get("loss/validation")
