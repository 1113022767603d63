"""The page's words and rows, and how figures are set beside the release's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from .figures import Figure

# A file of figures: its `commit`, and its `parts`. A part has `figures`, and says where it was
# `measured`. If a release was measured along with it, `releases` has those figures by commit.
Record = dict[str, Any]

UNITS = {
    "%": (100, 1, "%"),
    "ms": (1000, 0, " ms"),
    "error": (1, 3, ""),
    "rate": (1, 1, ""),
    "ratio": (1, 2, ""),
}
WORSE = "**worse**"


class Row(NamedTuple):
    """One figure of the page."""

    part: str
    name: str
    label: str
    unit: str = "%"
    higher_is_better: bool = True


class Section(NamedTuple):
    """A heading, the method, and a table."""

    title: str
    method: str
    rows: list[Row]

    @property
    def parts(self) -> list[str]:
        """The parts that measure its rows."""
        return list(dict.fromkeys(row.part for row in self.rows))


INTRODUCTION = """# Results

`make results` writes this page, for the shipped models and a Panda hand. No answer counts as a
failure. "Worse" means that release {commit} is better, beyond the 95% interval. See
[the methods](simulation.md#the-results-page).
"""

SECTIONS = {
    "picks": Section(
        "Simulated picks",
        "The top grasp must lift a held-out shape in [MuJoCo](simulation.md). Seeds start at 0. "
        "With sensor faults, three grasps of any rank are tried.",
        [
            Row("single", "single", "Single objects"),
            Row("pile", "pile", "Piles, first attempt"),
            Row("packed", "packed", "Packed"),
            Row("shelf", "shelf", "Shelves"),
            Row("bin", "bin", "Bins, first attempt"),
            Row("bin", "bin, later", "Bins, later"),
            Row("bin", "bin, cleared", "Bins, cleared"),
            Row("views", "from above", "Camera tilted 20°"),
            Row("views", "depth alone", "20°, depth alone"),
            Row("tilted", "tilted, 60°", "60°"),
            Row("views", "two views at 60°", "60°, opposed views"),
            Row("tilted", "tilted, 90°", "90°"),
            Row("chosen", "chosen by mask", "Chosen by mask"),
            Row("chosen", "chosen by pixel", "Chosen by pixel"),
            Row("clicks", "click, answered", "Clicks answered"),
            Row("clicks", "click, alone", "Clicks, lifted alone"),
            Row("scaled", "scaled, single", "Depth ±3%, singles"),
            Row("scaled", "scaled, pile", "Depth ±3%, piles"),
            Row("objects", "own grasp", "Objects offered a grasp"),
            Row("empty", "empty", "Empty: no grasp"),
            Row("empty", "empty, faults", "Empty, faults: none ≥0.5"),
            Row("fixtures", "arms and fixtures", "Fixtures: no grasp"),
            Row("faults", "faults, answered", "Faults: scenes answered"),
            Row("faults", "faults", "Faults: grasps lift"),
            Row("faults", "faults, collisions", "Faults: grasps ≥0.5 collide", "%", False),
            Row("faults", "faults, calibration", "Faults: calibration error", "error", False),
        ],
    ),
    "jobs": Section(
        "Jobs and cups",
        "A session works on [bins of twenty](simulation.md#jobs), with `panda+cup_20` unless the "
        "row names one tool.",
        [
            *(
                Row(part, f"{row}, {name}", f"{label}: {what}", unit, higher)
                for part, row, label in (
                    ("job", "job", "Bins"),
                    ("warehouse", "warehouse", "A third wide"),
                    ("pushes", "job", "Hand alone"),
                )
                for name, what, unit, higher in (
                    ("cleared", "cleared", "%", True),
                    ("emptied", "emptied", "%", True),
                    ("effort", "actions/object", "ratio", False),
                    ("collisions", "collisions", "%", False),
                    ("ended truly", "true ending", "%", True),
                )
            ),
            Row("fetch", "by mask, fetched", "Most covered, by masks: fetched"),
            Row("fetch", "by mask, nothing else", "By masks: nothing else"),
            Row("fetch", "by first mask, fetched", "By one mask: fetched"),
            Row("fetch", "by first mask, nothing else", "By one mask: nothing else"),
            Row("fetch", "by click, fetched", "By click: fetched"),
            Row("fetch", "by click, nothing else", "By click: nothing else"),
            Row("suction", "suction", "Cup alone: single objects"),
            Row("suction", "suction, calibration", "Cup alone: calibration error", "error", False),
            Row("real_cup", "seals", "Cup alone: seals on YCB-Video"),
        ],
    ),
    "real": Section(
        "Real frames",
        "Counts are means over seeds. The detector trained on Cornell.",
        [
            Row("real", "osd", "Found, `osd`"),
            Row("real", "osd_more", "Found, `osd_more`"),
            Row("real", "ycb_video", "Found, `ycb_video`"),
            Row("real", "m2t2", "Found, `m2t2`"),
            Row("real", "false objects", "False objects", "%", False),
            Row("real", "served", "Offered unmasked"),
            Row("real", "sound by mask", "Sound, by mask"),
            Row("real", "sound by pixel", "Sound, by pixel"),
            Row("real", "glass", "Grasps ≥0.5 meeting glass", "%", False),
            Row("real", "cornell", "Cornell frames answered"),
            Row("words", "right", "By name, `ycb_video`: right object"),
            Row("words", "wrong", "By name: another object", "%", False),
            Row("words", "unchosen", "Absent names: nothing chosen"),
            Row("words", "refused", "Absent names: no grasp"),
        ],
    ),
    "speed": Section(
        "Speed",
        "Both versions take turns on an idle machine. A frame is one cold `detect` at 640×480. "
        "The node gets `osd` at 30 Hz: each scene for a second, resting or moving 2 pixels a "
        "frame, or else changing with every frame. Its intervals are Student's, over runs.",
        [
            Row("frame", "osd, median", "`osd`, median", "ms", False),
            Row("frame", "osd, slow", "`osd`, 95%", "ms", False),
            Row("frame", "osd, both tools", "`osd`, hand and cup, median", "ms", False),
            Row("frame", "cornell, median", "Cornell, median", "ms", False),
            Row("frame", "cornell, slow", "Cornell, 95%", "ms", False),
            Row("pace", "at rest, answered", "Resting, answered"),
            Row("pace", "at rest, latency", "Resting, median latency", "ms", False),
            Row("pace", "moving, answered", "Moving, answered"),
            Row("pace", "moving, latency", "Moving, median latency", "ms", False),
            Row("pace", "changing, answered", "Changing, answered"),
            Row("pace", "changing, prompt", "Changing, answered in 50 ms"),
            Row("pace", "changing, latency", "Changing, median latency", "ms", False),
        ],
    ),
    "cell": Section(
        "The simulated cell",
        "MoveIt plans [whole picks](cell.md). Pace counts motion and CPU time.",
        [
            Row("cell_totes", "cell_totes", "Totes: delivered"),
            Row("cell_totes", "cell_totes, touched", "Totes: furniture touched", "%", False),
            Row("cell_totes", "cell_totes, pace", "Totes: picks/minute", "rate"),
            Row("cell_mixed", "cell_mixed", "With a cup, 30% wide: delivered"),
            Row("cell_mixed", "cell_mixed, touched", "With a cup: furniture touched", "%", False),
            Row("cell_shelf", "cell_shelf", "Shelf: placed"),
            Row("cell_shelf", "cell_shelf, touched", "Shelf: furniture touched", "%", False),
            Row("cell_shelf", "cell_shelf, pace", "Shelf: picks/minute", "rate"),
            Row("cell_classes", "cell_classes", "By class: delivered"),
            Row("cell_classes", "cell_classes, wrong", "By class: wrong object", "%", False),
            Row("cell_words", "cell_words", "By words, of three: delivered"),
            Row("cell_words", "cell_words, wrong", "By words: wrong object", "%", False),
        ],
    ),
}


def write_page(now: Record, release: Record, skipped: Mapping[str, str]) -> str:
    """Return the page. `skipped` says why some parts could not be measured this time."""
    lines = [INTRODUCTION.format(commit=release["commit"]) + release.get("note", "")]
    for section in SECTIONS.values():
        parts = [now["parts"][name] for name in section.parts if name in now["parts"]]
        measured = "; ".join(dict.fromkeys(part["measured"] for part in parts))
        reasons = dict.fromkeys(skipped[name] for name in section.parts if name in skipped)
        lines += ["", f"## {section.title}", "", section.method]
        lines += [f"Measured at {measured}." if measured else "Not measured yet."]
        lines += [f"Skipped in the last run: {reason}." for reason in reasons]
        lines += ["", "||Now|Count|Release|", "|---|---|---|---|"]
        lines += [_line(row, now["parts"].get(row.part, {}), release) for row in section.rows]
    return "\n".join(lines) + "\n"


def is_worse(row: Row, figure: Figure, before: Figure) -> bool:
    """Return whether the release's value lies beyond the better end of the figure's interval."""
    low, high = figure["interval"]
    return before["value"] > high if row.higher_is_better else before["value"] < low


def _line(row: Row, part: Record, release: Record) -> str:
    stored = release["parts"].get(row.part, {}).get("figures", {})
    before = part.get("releases", {}).get(release["commit"], stored).get(row.name)
    scale, digits, unit = UNITS[row.unit]

    def number(value: float) -> str:
        return f"{scale * value:.{digits}f}"

    now = count = ""
    if figure := part.get("figures", {}).get(row.name):
        now = f"{number(figure['value'])}{unit} [{'–'.join(map(number, figure['interval']))}]"
        now += f" {WORSE}" if before and is_worse(row, figure, before) else ""
        count = f"{round(figure['count'], 1):g}/" if "count" in figure else ""
        count += str(figure["of"])
    return f"|{row.label}|{now}|{count}|{number(before['value']) + unit if before else ''}|"
