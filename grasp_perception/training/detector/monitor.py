"""Validation, and the curves and pictures for TensorBoard."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from ...display.overlay import draw_labels, draw_overlay
from ...errors import error_context
from ...grasp import Grasp
from ...utils.arrays import Array
from .objective import Objective
from .task import TrainingCrop, TrainingTask


class EpochResult(NamedTuple):
    """The number of steps done so far, the epoch's values for TensorBoard, and its last batch."""

    step: int
    curves: dict[str, float]
    crops: list[TrainingCrop]


def collate(crops: Sequence[TrainingCrop], device: torch.device) -> list[torch.Tensor]:
    """Return the crops as tensors on `device`: the images (N, h, w, channels), then the targets."""
    columns = zip(*(crop.arrays for crop in crops), strict=True)
    return [torch.from_numpy(np.stack(column)).to(device) for column in columns]


@dataclass(frozen=True)
class TrainingMonitor:
    """Validates each epoch on the `held_out` batches, and writes TensorBoard logs to `folder`."""

    folder: Path
    task: TrainingTask
    held_out: list[list[TrainingCrop]]

    def log_epoch(self, objective: Objective, epoch: EpochResult) -> float | None:
        """Log an epoch, and return its validation loss if anything is held out."""
        step, curves, crops = epoch
        device = next(objective.parameters()).device
        batches = self.held_out or [crops]
        objective.eval()
        with torch.no_grad():
            results = [objective(*collate(batch, device)) for batch in batches]
        objective.train()
        if self.held_out:
            curves = curves | {"loss/validation": mean(loss.item() for loss, _ in results)}
        pictures = list(map(self._picture, batches[0], results[0][1].float().cpu().numpy()))
        # `purge_step` hides what an earlier run logged from this step on.
        with error_context(self.folder), SummaryWriter(self.folder, purge_step=step) as writer:
            for name, value in curves.items():
                writer.add_scalar(name, value, step)
            writer.add_images("rectangles", np.stack(pictures[:8]), step, dataformats="NHWC")
        return curves.get("loss/validation")

    def _picture(self, crop: TrainingCrop, maps: Array) -> Array:
        found = [Grasp(*candidate) for candidate in self.task.decode(maps)[:3]]
        return draw_overlay(draw_labels(crop.color, crop.labels, ()), found)
