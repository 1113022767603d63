"""The results page: its words, its comparison with the release, and resuming."""

import json
from functools import partial

import pytest

from grasp_perception import GraspError
from grasp_perception.evaluation.picks.attempts import PickAttempt, SceneResult
from results import command, picks
from results.figures import pooled_share, share
from results.page import SECTIONS, WORSE, write_page
from results.run import Run, Store

ROWS = [row for section in SECTIONS.values() for row in section.rows]
MEASURED = "abcdef0, on 2 cores of Some Long Named Processor (family 26)"


def record(figure, rows=ROWS):
    parts = {row.part: {"measured": MEASURED, "figures": {}} for row in rows}
    for row in rows:
        parts[row.part]["figures"][row.name] = figure
    return {"commit": "abcdef0", "parts": parts}


def test_a_whole_page_is_short():
    release = json.loads(command.RELEASE.read_text()) | record(share(9, 10))
    assert len(write_page(record(share(50, 100)), release, {}).split()) < 900


def test_every_figure_of_the_release_has_a_row_and_every_row_a_part():
    parts = json.loads(command.RELEASE.read_text())["parts"]
    stored = {(part, name) for part in parts for name in parts[part]["figures"]}
    assert stored <= {(row.part, row.name) for row in ROWS}
    assert {row.part for row in ROWS} == set(command.PARTS)


@pytest.mark.parametrize(
    ("name", "before", "marked"),
    [("single", 99, True), ("single", 93, False), ("single", 50, False), ("glass", 50, True)],
)
def test_a_figure_is_marked_only_if_worse_beyond_its_interval(name, before, marked):
    rows = [row for row in ROWS if row.name == name]
    page = write_page(record(share(90, 100), rows), record(share(before, 100), rows), {})
    assert f"|90.0% [82.6–94.5]{f' {WORSE}' * marked}|90/100|{before}.0%|" in page


def test_cases_that_fail_together_widen_the_interval():
    together = pooled_share([[True] * 10] * 5 + [[False] * 10] * 5)
    assert together["interval"][0] < share(50, 100)["interval"][0] - 0.1


def test_a_change_of_the_code_voids_what_was_saved(tmp_path):
    (source := tmp_path / "code.py").write_text("one")
    opened = partial(Store, tmp_path / "output", [source])
    assert opened().once("figure", lambda: 1) == opened().once("figure", lambda: 2) == 1
    running = opened()
    source.rename(tmp_path / "old.py")
    with pytest.raises(GraspError, match="changed"):
        running.save("other", 1)
    source.write_text("two")
    assert opened().once("figure", lambda: 2) == 2


def test_a_run_resumes_and_a_quick_one_leaves_the_committed_page(tmp_path, monkeypatch):
    seeds, page = [], command.PAGE.read_bytes()

    def run_chunk(chunk):
        if len(seeds) == 10 and not (tmp_path / "interrupted").exists():
            (tmp_path / "interrupted").touch()
            raise KeyboardInterrupt
        seeds.extend(chunk[1])
        results = ("lifted" if seed % 5 else "no_answer: flat" for seed in chunk[1])
        return [SceneResult([PickAttempt("single", result, None)]) for result in results]

    monkeypatch.setattr(picks, "run_chunk", run_chunk)
    monkeypatch.setattr(Run, "store", lambda run, *_: Store(run.output, []))
    monkeypatch.setattr(command, "_isolate_ros", lambda _: None)
    for name in ("commit", "provenance"):
        monkeypatch.setattr(command, name, lambda: "abcdef0")
    quick = partial(command.results, size="quick", output=tmp_path, data=tmp_path, workers=1)
    with pytest.raises(KeyboardInterrupt):
        quick(("single",))
    assert quick(("single",)) == 0
    assert seeds == list(range(picks.USUAL_SCENES[1]))
    assert quick(("real",)) == 1
    text = (tmp_path / "quick.md").read_text()
    assert "|Single objects|80.0% [" in text and "are not in `../shared/data`" in text
    assert command.PAGE.read_bytes() == page


def test_a_kernel_that_is_compiled_meanwhile_is_no_change_of_the_code(tmp_path):
    cache = tmp_path / "package/__pycache__"
    cache.mkdir(parents=True)
    store = Store(tmp_path / "output", [cache.parent])
    (cache / "kernel.nbi").write_bytes(b"index")
    assert store.once("figure", lambda: 3) == 3
