"""The picture of a detector's worst failures."""

from dataclasses import replace

import pytest

from grasp_perception import GraspError
from grasp_perception.data.dataset import read_dataset
from grasp_perception.data.images import read_color
from grasp_perception.display.overlay import GOOD_LABEL_COLOR, PREDICTION_COLOR
from grasp_perception.evaluation.failures import (
    MAX_FAILURES_SHOWN,
    TILE_SIZE_PX,
    worst_failures,
    write_failure_sheet,
)
from grasp_perception.evaluation.metrics import FrameEvaluation


@pytest.fixture
def outcomes(folder):
    """A hit, a wrong angle, no answer and a far miss."""
    a, b, c, d, *_ = read_dataset([folder])
    return [
        FrameEvaluation(a, True, True, a.rectangles[0]),
        FrameEvaluation(
            b, False, False, replace(b.rectangles[0], angle=b.rectangles[0].angle + 0.7)
        ),
        FrameEvaluation(c, False, False, None),
        FrameEvaluation(d, False, False, replace(d.rectangles[0], x=5, y=5)),
    ]


def test_failures_are_sorted_worst_first_and_exclude_hits(outcomes):
    assert [outcome.frame.files.name for outcome in worst_failures(outcomes)] == list("cdb")
    assert len(worst_failures(outcomes * 10)) == MAX_FAILURES_SHOWN


def test_each_tile_shows_the_labels_and_what_was_found(outcomes, tmp_path):
    write_failure_sheet(outcomes, tmp_path / "new/sheet.png")
    sheet = read_color(tmp_path / "new/sheet.png")
    tiles = [
        sheet[:, left : left + TILE_SIZE_PX] for left in range(0, sheet.shape[1], TILE_SIZE_PX)
    ]
    shown = [
        [(tile == tint).all(axis=2).any() for tint in (GOOD_LABEL_COLOR, PREDICTION_COLOR)]
        for tile in tiles
    ]
    assert shown == [[True, False], [True, True], [True, True]]


@pytest.mark.parametrize(("chosen", "rows"), [([0], 0), ([1] * 5, 2)])
def test_the_sheet_has_as_many_rows_as_it_needs(outcomes, tmp_path, chosen, rows):
    write_failure_sheet([outcomes[index] for index in chosen], tmp_path / "sheet.png")
    assert len(read_color(tmp_path / "sheet.png")) // TILE_SIZE_PX == rows


def test_the_sheet_must_be_named_as_a_png(outcomes, tmp_path):
    with pytest.raises(GraspError, match="End the name with .png"):
        write_failure_sheet(outcomes, tmp_path / "sheet.pdf")
