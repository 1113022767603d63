"""The results file of the cell's trials, and its summary."""

import json

import pytest

from grasp_perception.errors import GraspError
from grasp_perception.evaluation.cell_trials import (
    append_trial,
    choose_target,
    judge_placing,
    judge_requests,
    newly_delivered,
    read_trials,
    summarize_trials,
)

TRIAL = {
    "seed": 0,
    "done": 9,
    "of": 10,
    "left": ["mug"],
    "cycles": {"picked": 9, "empty": 1},
    "touches": [],
    "seconds": {"arm": 72.0, "plan": 18.0},
    "cpu": {"move_group": 9.0, "cell": 18.0},
}
TOUCH = {"link": "left", "fixture": "tote", "depth": 0.0001}


def standing(name, **changes):
    return {"name": name, "fits": True, "foot": [0, 0, 0], "tilt": 0, "held": False} | changes


def test_the_summary_adds_up_the_trials():
    assert summarize_trials([TRIAL, TRIAL | {"touches": [TOUCH]}]).splitlines() == [
        "18 of 20 objects in 2 trials (90.0%)",
        "Cycles: 18 picked, 2 empty",
        "Left: 2 mug",
        "Trials that touched furniture: 1 (1 left on tote)",
        "Picks a minute: 6.0 by the clock, 6.7 by motion and CPU time",
        "Seconds a pick: arm 8.00, plan 2.00",
        "CPU seconds a pick: move_group 1.00, cell 2.00",
    ]


@pytest.mark.parametrize("form", ["{}\n", "{}", "\ufeff{}\r\n\r\n"])
def test_a_results_file_is_continued_however_an_editor_saved_it(tmp_path, form):
    path = tmp_path / "results.jsonl"
    assert read_trials(path) == []
    path.write_text(form.format(json.dumps(TRIAL)))
    append_trial(path, TRIAL | {"seed": 1})
    assert read_trials(path) == [TRIAL, TRIAL | {"seed": 1}]


@pytest.mark.parametrize("content", [b"notes", b'{"seed": 0}', b"[1]", b"\xff\xfe"])
def test_another_file_is_refused(tmp_path, content):
    (path := tmp_path / "notes").write_bytes(content)
    with pytest.raises(GraspError, match="notes: it is not a file of trials"):
        read_trials(path)


def test_a_fallen_or_lost_object_is_neither_asked_for_nor_placed():
    objects = [standing("a", fits=False), standing("b", tilt=90), standing("c")]
    objects.append({"name": "d", "fits": True})
    assert {choose_target(objects, seed) for seed in range(4)} == {"c"}
    verdicts = [judge_placing(objects, name, (0, 0, 0)) for name in "bcd"]
    assert [each["done"] for each in verdicts] == [0, 1, 0]
    assert verdicts[1]["toppled"] == ["b", "d"]


def test_a_request_is_done_only_if_that_object_alone_was_delivered():
    before = [{"name": name, "delivered": name == "ring"} for name in ("ring", "mug", "prism")]
    after = [each | {"delivered": each["name"] != "prism"} for each in before]
    assert newly_delivered(before, after) == ["mug"]
    delivered = ["prism"], [], ["mug"], ["mug", "prism"], ["prism", "prism"]
    verdict = judge_requests([{"name": "prism", "delivered": each} for each in delivered])
    assert (verdict["done"], verdict["of"], verdict["wrong"]) == (1, 5, 3)
    assert "Requests that delivered another object: 3" in summarize_trials([TRIAL | verdict])
