"""The studies of the sparse detector in section 5.4 of Trottier's thesis.

Each study returns a table, and resumes where it was interrupted.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import get_args

import cv2
import numpy as np
from tqdm import tqdm

from ..data.dataset import LabeledFrame
from ..data.object_ids import Split
from ..detectors.device import choose_device
from ..detectors.sparse.coarse_features import (
    COARSE_CELL_PX,
    OBJECTNESS_CHANNELS,
    compute_coarse_features,
)
from ..detectors.sparse.features import SparsePreprocessing
from ..detectors.sparse.windows import WINDOW_STRIDE_PX
from ..frame import Frame
from ..pipeline import GraspPipeline
from ..scene.views import whole_view
from ..training.provenance import describe_training
from ..training.recipe import CoderName, DictionaryName, SparseRecipe
from ..training.sparse.dictionaries import choose_coder
from ..utils.arrays import Array
from .cross_validation import CrossValidation, cached_result
from .metrics import STANDARD_CRITERION
from .recognition import recognition_accuracies

# Values by row, then by column. Fractions are floats, and counts are ints.
StudyTable = dict[str, dict[str, float]]

DETECTION_PAIRINGS = (
    ("nkm", "natural"),
    ("gsvq", "st"),
    ("odl-0", "natural"),
    ("nkm", "lars"),
    ("rp", "natural"),
)
SPLITS: tuple[Split, ...] = "image", "object"
ATOM_COUNTS = (10, 25, 50, 100, 200, 300, 600)
# For each coding method: the recipe key, and the values that the inner folds try with --full.
SPARSITIES = {
    "lars": ("penalty", (1.0, 1.5, 2.0)),
    "omp": ("nonzeros", (5, 10, 15)),
    "st": ("threshold", (0.25, 0.5, 1.0)),
}

EDGE_MARGIN_CELLS = 15  # from the support's edge, whose contrast would look like an object


@dataclass(frozen=True)
class SparseStudy:
    """The studies of one recipe on a set of frames. Each public method is one study.

    `full` selects the full settings in place of quicker ones. `folder` keeps weights and results.
    If `split` is None, each study uses its own default.
    """

    recipe: SparseRecipe
    frames: Sequence[LabeledFrame]
    split: Split | None
    full: bool
    folder: Path
    device: str

    def recognition(self) -> StudyTable:
        """Return the recognition accuracy of the recipe's own dictionary and coder."""
        return self._recognition_table({(self.recipe.dictionary, self.recipe.coder): self.recipe})

    def pairings(self) -> StudyTable:
        """Return the recognition accuracy of each dictionary with each coder (table 5.2)."""
        return self._recognition_table(
            {
                (dictionary, coder): self._variant(2, dictionary=dictionary, coder=coder)
                for dictionary in get_args(DictionaryName)
                for coder in get_args(CoderName)
            }
        )

    def atoms(self) -> StudyTable:
        """Return the recognition accuracy by number of atoms and by whitening (figure 5.8)."""
        return self._recognition_table(
            {
                (row, f"{atoms} atoms"): self._variant(2, atoms=atoms, whiten=whiten)
                for row, whiten in (("whitened", True), ("not whitened", False))
                for atoms in ATOM_COUNTS
            }
        )

    def detection(self) -> StudyTable:
        """Return the detection accuracy of five pairs of dictionary and coder (table 5.3)."""
        folds = CrossValidation(self.frames, self.folder, self.device)
        table, splits = {}, [self.split] if self.split else SPLITS
        for dictionary, coder in DETECTION_PAIRINGS:
            recipe = self._variant(3, dictionary=dictionary, coder=coder)
            table[f"{dictionary} {coder}"] = folds.accuracies(recipe, splits)
        return table

    def search(self) -> StudyTable:
        """Return counts that compare the fast and the exhaustive search on held-out frames.

        It searches 3 by 3 centers of every second frame or, with `full`, 9 by 9 of every frame.
        """
        every, side = (1, 9) if self.full else (2, 3)
        folds = CrossValidation(self.frames, self.folder, self.device)
        trained = folds.train(self.recipe, self.split or "object")
        scenes = [(frame, weights) for weights, held_out in trained for frame in held_out]
        results = [
            cached_result(
                self.folder,
                ("search", weights.name, side, describe_training(self.recipe, [frame])),
                partial(compare_searches, frame, weights, side, self.device),
            )
            for frame, weights in tqdm(scenes[::every], "searching", unit="frame", leave=False)
        ]
        counts: dict[str, float] = {
            "scenes": len(results),
            "exhaustive right": sum(exhaustive for exhaustive, _, _ in results),
            "fast right": sum(fast for _, fast, _ in results),
            "lost by fast": sum(exhaustive and not fast for exhaustive, fast, _ in results),
            "same window": sum(same for _, _, same in results),
        }
        return {f"{side} by {side} centers": counts}

    def _variant(self, patch_stride: int, **changes: object) -> SparseRecipe:
        """Return the recipe with `changes`, and with no mirror images, as in the thesis.

        It has at least this patch stride, unless `full` asks for every patch.
        """
        stride = 1 if self.full else max(patch_stride, self.recipe.patch_stride)
        return self.recipe.model_copy(update=changes | {"patch_stride": stride, "mirror": False})

    def _recognition_table(self, cells: dict[tuple[str, str], SparseRecipe]) -> StudyTable:
        choices = {cell: self._sparsities(recipe) for cell, recipe in cells.items()}
        accuracies = recognition_accuracies(
            choices, self.frames, self.split or "image", self.folder, choose_device(self.device)
        )
        table: StudyTable = defaultdict(dict)
        for (row, column), accuracy in accuracies.items():
            table[row][column] = accuracy
        return table

    def _sparsities(self, recipe: SparseRecipe) -> list[SparseRecipe]:
        """Return the variants of the recipe that the inner folds choose from."""
        method = choose_coder(recipe).method
        if not self.full or method not in SPARSITIES:
            return [recipe]
        key, values = SPARSITIES[method]
        return [recipe.model_copy(update={key: value}) for value in values]


def format_study_table(table: StudyTable) -> str:
    """Return the table as Markdown, with fractions as percentages."""
    columns = list(next(iter(table.values())))
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    for name, row in table.items():
        cells = (f"{v:.1%}" if isinstance(v, float) else str(v) for v in row.values())
        lines.append([name, *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def compare_searches(labeled: LabeledFrame, weights: Path, side: int, device: str) -> list[bool]:
    """Return whether the exhaustive search is right, the fast one is right, and they agree.

    Both search only `side` by `side` window centers, because the exhaustive search is slow.
    """
    frame = labeled.files.read()
    frame = replace(frame, mask=_region(frame, side))
    found = []
    for search in ("exhaustive", "fast"):
        pipeline = GraspPipeline(weights=weights, device=device, gripper="none", search=search)
        found.append(next((grasp.rectangle for grasp in pipeline.detect(frame)), None))
    right = [STANDARD_CRITERION.accepts(best, labeled.rectangles) for best in found]
    return [*right, found[0] == found[1]]


def _region(frame: Frame, side: int) -> Array:
    """Return a mask, in the frame's pixels, over `side` by `side` window centers.

    It lies where the table looks most like an object. The labels are not used.
    """
    view = whole_view(frame, SparsePreprocessing().pixel_size)
    region = np.zeros(view.color.shape[:2], np.uint8)
    if view.geometry is not None:
        coarse = compute_coarse_features(view, view.geometry)
        table = coarse.region[::COARSE_CELL_PX, ::COARSE_CELL_PX].astype(np.uint8)
        inner = cv2.erode(table, np.ones((2 * EDGE_MARGIN_CELLS + 1,) * 2, np.uint8), borderValue=0)
        cells = coarse.cells[: len(inner), : inner.shape[1]]
        objectness = cells[..., :OBJECTNESS_CHANNELS].sum(axis=2) * inner
        *_, (x, y) = cv2.minMaxLoc(cv2.GaussianBlur(objectness, (0, 0), 3))
        left, top = (
            max(0, COARSE_CELL_PX * at + (COARSE_CELL_PX - side * WINDOW_STRIDE_PX) // 2)
            for at in (x, y)
        )
        region[top : top + side * WINDOW_STRIDE_PX, left : left + side * WINDOW_STRIDE_PX] = 1
    return cv2.resize(region, frame.color.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
