"""The thesis's studies of the sparse detector (section 5.4). Each resumes, and gives a table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean
from typing import get_args

from tqdm import tqdm

from ..data.dataset import LabelledFrame
from ..data.groups import Split
from ..detectors.device import choose_device
from ..training.provenance import describe_training
from ..training.recipe import CoderName, DictionaryName, SparseRecipe
from ..training.sparse.encoding import choose_coder
from .cross_validation import cross_validate, trained_folds
from .ledger import remembered
from .recognition import recognition_accuracies
from .searches import compare_searches

Table = dict[str, dict[str, float]]  # by row, then by column; shares are floats, counts are ints

DETECTING = (
    ("nkm", "natural"),
    ("gsvq", "st"),
    ("odl-0", "natural"),
    ("nkm", "lars"),
    ("rp", "natural"),
)
ATOMS = (10, 25, 50, 100, 200, 300, 600)
# What the inner folds choose among under --full, for each method of coding.
SPARSITIES = {
    "lars": ("penalty", (1.0, 1.5, 2.0)),
    "omp": ("nonzeros", (5, 10, 15)),
    "st": ("threshold", (0.25, 0.5, 1.0)),
}


@dataclass(frozen=True)
class Study:
    recipe: SparseRecipe
    frames: Sequence[LabelledFrame]
    split: Split | None
    full: bool
    folder: Path
    device: str

    def recognition(self) -> Table:
        return self._recognise({(self.recipe.dictionary, self.recipe.coder): self.recipe})

    def pairings(self) -> Table:
        """Table 5.2."""
        return self._recognise(
            {
                (dictionary, coder): self._variant(2, dictionary=dictionary, coder=coder)
                for dictionary in get_args(DictionaryName)
                for coder in get_args(CoderName)
            }
        )

    def atoms(self) -> Table:
        """Figure 5.8."""
        return self._recognise(
            {
                (row, f"{atoms} atoms"): self._variant(2, atoms=atoms, whiten=whiten)
                for row, whiten in (("whitened", True), ("not whitened", False))
                for atoms in ATOMS
            }
        )

    def detection(self) -> Table:
        """Table 5.3."""
        table: Table = defaultdict(dict)
        splits: list[Split] = [self.split] if self.split else ["image", "object"]
        for dictionary, coder in DETECTING:
            recipe = self._variant(3, dictionary=dictionary, coder=coder)
            for split in splits:
                outcomes = cross_validate(recipe, self.frames, split, self.folder, self.device)
                accuracy = mean(float(outcome.standard) for outcome in outcomes)
                table[f"{dictionary} {coder}"][f"{split}-wise"] = accuracy
        return table

    def search(self) -> Table:
        """On held-out frames: every second one over 3 by 3 places, or all over 9 by 9."""
        every, side = (1, 9) if self.full else (2, 3)
        folds = trained_folds(
            self.recipe, self.frames, self.split or "object", self.folder, self.device
        )
        scenes = [(frame, weights) for weights, unseen in folds for frame in unseen]
        results = [
            remembered(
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
        return {f"{side} by {side} places": counts}

    def _variant(self, patch_stride: int, **changes: object) -> SparseRecipe:
        """The smaller grid codes only every `patch_stride`-th patch."""
        smaller = {} if self.full else {"patch_stride": max(patch_stride, self.recipe.patch_stride)}
        return self.recipe.model_copy(update=changes | smaller)

    def _recognise(self, cells: dict[tuple[str, str], SparseRecipe]) -> Table:
        choices = {cell: self._sparsities(recipe) for cell, recipe in cells.items()}
        accuracies = recognition_accuracies(
            choices, self.frames, self.split or "image", self.folder, choose_device(self.device)
        )
        table: Table = defaultdict(dict)
        for (row, column), accuracy in accuracies.items():
            table[row][column] = accuracy
        return table

    def _sparsities(self, recipe: SparseRecipe) -> list[SparseRecipe]:
        method = choose_coder(recipe).method
        if not self.full or method not in SPARSITIES:
            return [recipe]
        key, values = SPARSITIES[method]
        return [recipe.model_copy(update={key: value}) for value in values]


def as_markdown(table: Table) -> str:
    columns = list(next(iter(table.values())))
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    for name, row in table.items():
        lines.append(
            [name, *(f"{v:.1%}" if isinstance(v, float) else str(v) for v in row.values())]
        )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
