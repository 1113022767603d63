"""The simulated cell: whole picks by an arm that MoveIt plans for."""

import shutil
import subprocess
from collections.abc import Sequence

from grasp_perception.evaluation.cell_trials import MOTIONS, PROGRAMS, Record, read_trials

from .figures import Figures, pooled_share, ratio, resampled
from .run import Run, UnavailableError

LAUNCH = "ros2", "launch", "grasp_perception", "cell.launch.py", "rviz:=false", "real_time:=false"
PACKAGES = "grasp_perception", "moveit_ros_move_group", "moveit_resources_panda_moveit_config"
# The scenes in the full and the quick form, and the launch arguments.
TASKS = {
    "cell_totes": (20, 4, ["seed:=0"]),
    "cell_mixed": (20, 4, ["seed:=40", "task:=mixed"]),
    "cell_shelf": (20, 4, ["seed:=20", "task:=shelf"]),
    "cell_classes": (18, 3, ["seed:=303", "requests:=10"]),
    "cell_words": (20, 3, ["seed:=400", "objects:=3", "requests:=3", "words:=true"]),
}


def measure(run: Run, task: str) -> dict[str, Figures]:
    """Launch the trials that the task's file still lacks, and return the figures of all."""
    for command in (["launch", "--help"], *(["pkg", "prefix", name] for name in PACKAGES)):
        if (
            not shutil.which("ros2")
            or subprocess.run(["ros2", *command], capture_output=True).returncode
        ):
            raise UnavailableError("it needs `ros2 launch`, MoveIt and [a workspace](cell.md)")
    full, quick, arguments = TASKS[task]
    store, count = run.store("cell"), run.count(full, quick, 1)
    path = store.folder / f"{task}-{run.size}.jsonl"
    if run.size == "tiny":
        arguments = [*arguments, "objects:=2"]
    if len(read_trials(path)) < count:
        try:
            subprocess.run([*LAUNCH, f"results:={path}", f"trials:={count}", *arguments])
        finally:
            store.check(discard=path)
    if len(trials := read_trials(path)) < count:
        raise UnavailableError(f"the launch ended after {len(trials)} of {count} trials")
    return {"now": summarize(task, trials)}


def summarize(task: str, trials: Sequence[Record]) -> Figures:
    """Return the figures of one task's trials."""

    def objects(key: str) -> list[list[bool]]:
        return [[index < trial[key] for index in range(trial["of"])] for trial in trials]

    figures = {task: pooled_share(objects("done"))}
    if task in ("cell_classes", "cell_words"):
        return figures | {f"{task}, wrong": pooled_share(objects("wrong"))}
    figures[f"{task}, touched"] = pooled_share([[bool(trial["touches"])] for trial in trials])
    figures[f"{task}, pace"] = resampled([*map(_picks_and_minutes, trials)], ratio)
    return figures


def _picks_and_minutes(trial: Record) -> tuple[float, float]:
    """Return a trial's picks, and its time of motion and computing. A pick may take two objects."""
    picks = min(trial["done"], sum(trial["cycles"].get(key, 0) for key in ("picked", "placed")))
    moving = sum(trial["seconds"].get(part, 0) for part in MOTIONS)
    return picks, (moving + sum(trial["cpu"].get(name, 0) for name in PROGRAMS)) / 60
