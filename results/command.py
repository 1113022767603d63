"""The command: it measures the named parts, and writes the page and its file of figures."""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import tyro

from grasp_perception import GraspError
from grasp_perception.utils.files import write_atomically

from . import cell, picks, real, speed, words
from .figures import Figures
from .page import SECTIONS, WORSE, write_page
from .run import ROOT, Run, Size, UnavailableError, commit, provenance

PAGE, LATEST = ROOT / "docs/results.md", ROOT / "results/latest.json"
RELEASE = ROOT / "results/release.json"

# Each returns the figures `now`, and those of the `release` if it measures that too.
PARTS: dict[str, Callable[[Run, str], dict[str, Figures]]] = {
    "frame": speed.measure_frames,
    "pace": speed.measure_pace,
    "real": real.measure,
    "words": words.measure,
    **dict.fromkeys(SECTIONS["picks"].parts, picks.measure),
    **dict.fromkeys(SECTIONS["jobs"].parts, picks.measure),
    "real_cup": real.measure_cup,
    **dict.fromkeys(cell.TASKS, cell.measure),
}
GROUPS: dict[str, list[str]] = {name: each.parts for name, each in SECTIONS.items()} | {"page": []}


def results(
    parts: tyro.conf.Positional[tuple[str, ...]] = ("speed", "real", "picks", "jobs"),
    size: Size = "full",
    output: Path = ROOT / "output/results",
    data: Path = ROOT.parent / "shared/data",
    workers: int | None = None,
    domain: int = 76,
) -> int:
    """Measure, and write the results page. The status is 1 if a part had to be skipped.

    Args:
        parts: Any of speed, real, picks, jobs and cell, or their parts, such as frame, bin, views
            and cell_totes. The others keep their last figures. `page` measures nothing.
        size: Only `full` writes docs/results.md. The others write their page into the output
            folder, and `tiny` only shows that every step works.
        output: The folder that keeps each measurement, so that the command resumes.
        data: The folder of public frames.
        workers: How many processes simulate picks; one a core if unset.
        domain: The ROS domain, which with loopback keeps the nodes away from real robots.
    """
    if unknown := [name for name in parts if name not in {*GROUPS, *PARTS}]:
        raise GraspError(f"there is no part {unknown[0]}. Give {', '.join({**GROUPS, **PARTS})}.")
    _isolate_ros(domain)
    output.mkdir(parents=True, exist_ok=True)
    page, latest = output / f"{size}.md", output / f"{size}.json"
    if size == "full":
        page, latest = PAGE, LATEST
    release, skipped = json.loads(RELEASE.read_text()), {}
    now = json.loads(latest.read_text()) if latest.exists() else {"parts": {}}
    run = Run(size, output.resolve(), data.resolve(), release["commit"], workers)
    code, measured = run.store(), provenance()
    for part in dict.fromkeys(each for name in parts for each in GROUPS.get(name, [name])):
        start = time.monotonic()
        try:
            figures = PARTS[part](run, part)
        except UnavailableError as error:
            skipped[part] = str(error)
            print(f"{part}: skipped: {error}", file=sys.stderr)
            continue
        code.check()
        now["commit"] = commit()
        now["parts"][part] = {"measured": measured, "figures": figures["now"]}
        if "release" in figures:
            now["parts"][part]["releases"] = {run.release: figures["release"]}
        print(f"{part}: {time.monotonic() - start:.0f} s", file=sys.stderr)
    text = write_page(now, release, skipped)
    write_atomically(latest, _to_json(now).encode())
    write_atomically(page, text.encode())
    print(f"{page}: {text.count(WORSE)} figures are worse than the release's")
    return int(bool(skipped))


def _isolate_ros(domain: int) -> None:
    distribution = os.environ.get("ROS_DISTRO", "jazzy")
    dds = "FASTRTPS" if distribution in ("humble", "jazzy") else "FASTDDS"
    os.environ.update({"ROS_LOCALHOST_ONLY": "1"} if distribution == "humble" else {})
    os.environ[f"{dds}_DEFAULT_PROFILES_FILE"] = str(ROOT / "config/fastdds_large_images.xml")
    os.environ.update(
        ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_STATIC_PEERS="", ROS_DOMAIN_ID=str(domain)
    )


def _to_json(record: object) -> str:
    """Return JSON with rounded numbers, and with each figure on one line."""
    rounded = json.loads(json.dumps(record), parse_float=lambda text: round(float(text), 6))
    text = json.dumps(rounded, indent=1, ensure_ascii=False)
    return re.sub(r'{\s+"value"[^}]*}', lambda figure: " ".join(figure[0].split()), text) + "\n"
