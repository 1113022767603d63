"""Judging and summing up the trials of the simulated cell. A trial is a line of a JSON file."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from ..errors import GraspError, error_context

Record = Mapping[str, Any]  # a trial, or an object of a cell's report

MAX_TILT_DEG = 10.0  # of an upright object
MAX_PLACE_ERROR_M, MAX_HEIGHT_ERROR_M = 0.05, 0.005
MOTIONS = "arm", "gripper"
PROGRAMS = "detector", "pick", "move_group"  # those that a real robot would need too


def choose_target(objects: Sequence[Record], seed: int) -> str:
    """Return the name of an object to ask for: one that stands and fits the hand, if any does."""
    fitting = [each for each in objects if each["fits"] and _stands(each)] or objects
    return fitting[seed % len(fitting)]["name"]


def judge_clearing(objects: Sequence[Record]) -> dict[str, Any]:
    """Return how many of a report's objects were delivered, and the names of the others."""
    left = [each["name"] for each in objects if not each["delivered"]]
    return {"done": len(objects) - len(left), "of": len(objects), "left": left}


def newly_delivered(before: Sequence[Record], after: Sequence[Record]) -> list[str]:
    """Return the names of the objects that were delivered between two reports."""
    pairs = zip(before, after, strict=True)
    return [now["name"] for then, now in pairs if now["delivered"] and not then["delivered"]]


def judge_requests(requests: Sequence[Record]) -> dict[str, Any]:
    """Return how many requests for a `name` had one such object `delivered`, and no other."""
    left = [each for each in requests if each["delivered"] != [each["name"]]]
    return {
        "done": len(requests) - len(left),
        "of": len(requests),
        "left": [each["name"] for each in left],
        "wrong": sum(bool(each["delivered"]) for each in left),
        "requests": requests,
    }


def judge_placing(objects: Sequence[Record], name: str, spot: Sequence[float]) -> dict[str, Any]:
    """Return whether the object `name` stands free at `spot` (x, y, z), and which others fell."""
    target = next(each for each in objects if each["name"] == name)
    *xy, z = target.get("foot", [math.inf] * 3)
    error = math.dist(xy, spot[:2])
    there = error <= MAX_PLACE_ERROR_M and abs(z - spot[2]) <= MAX_HEIGHT_ERROR_M
    done = there and _stands(target) and not target["held"]
    toppled = [each["name"] for each in objects if each is not target and not _stands(each)]
    verdict = {"done": int(done), "of": 1, "left": [name] * (not done), "toppled": toppled}
    return verdict | {"target": target} | ({"error": round(error, 4)} if done else {})


def read_trials(path: Path) -> list[Record]:
    """Return the trials in a results file, or none if there is no such file."""
    with error_context(path):
        try:
            lines = path.read_text("utf-8-sig").splitlines() if path.exists() else []
            trials = [json.loads(line) for line in lines if line.strip()]
            summarize_trials(trials)
        except (ValueError, KeyError, TypeError) as error:
            raise GraspError("it is not a file of trials. Give another results file.") from error
    return trials


def append_trial(path: Path, trial: Record) -> None:
    """Add a trial to a results file, which is made if it is missing."""
    with error_context(path), path.open("ab+") as file:
        file.seek(max(file.tell() - 1, 0))
        line_break = b"\n" * (file.read() not in (b"", b"\n"))  # an editor may have dropped it
        file.write(line_break + json.dumps(trial).encode() + b"\n")


def summarize_trials(trials: Sequence[Record]) -> str:
    """Return lines of text with the success, the touches, and where the time went."""
    done, total = (sum(trial[key] for trial in trials) for key in ("done", "of"))
    lines = [f"{done} of {total} objects in {len(trials)} trials ({done / max(total, 1):.1%})"]
    lines.append(f"Cycles: {_listed(_added(trial['cycles'] for trial in trials))}")
    lines.append(f"Left: {_listed(Counter(name for trial in trials for name in trial['left']))}")
    if wrong := [trial["wrong"] for trial in trials if "wrong" in trial]:
        lines.append(f"Requests that delivered another object: {sum(wrong)}")
    touches = [touch for trial in trials for touch in trial["touches"]]
    lines.append(f"Trials that touched furniture: {sum(bool(t['touches']) for t in trials)}")
    if touches:
        lines[-1] += f" ({_listed(Counter('{link} on {fixture}'.format(**t) for t in touches))})"
    if errors := [trial["error"] for trial in trials if "error" in trial]:
        toppled = sum(len(trial["toppled"]) for trial in trials)
        lines.append(f"Median distance from the spot: {1000 * median(errors):.0f} mm")
        lines.append(f"Other objects toppled: {toppled}")
    # A pick may deliver two objects, such as a cup and what lies in it.
    successes = (t["cycles"].get("picked", 0) + t["cycles"].get("placed", 0) for t in trials)
    if picks := sum(map(min, successes, (trial["done"] for trial in trials))):
        seconds, cpu = (_added(trial[key] for trial in trials) for key in ("seconds", "cpu"))
        busy = sum(seconds[part] for part in MOTIONS) + sum(cpu[name] for name in PROGRAMS)
        lines.append(
            f"Picks a minute: {60 * picks / seconds.total():.1f} by the clock, "
            f"{60 * picks / busy:.1f} by motion and CPU time"
        )
        for title, times in ("Seconds a pick", seconds), ("CPU seconds a pick", cpu):
            parts = (f"{name} {value / picks:.2f}" for name, value in times.items())
            lines.append(f"{title}: {', '.join(parts)}")
    return "\n".join(lines)


def _stands(state: Record) -> bool:
    return state.get("tilt", math.inf) <= MAX_TILT_DEG


def _added(counts: Iterable[Mapping[str, Any]]) -> Counter[str]:
    return sum(map(Counter, counts), Counter())


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "none"
