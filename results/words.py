"""Choice by words on the real frames of YCB-Video, with the plain names of all its objects."""

import json
from pathlib import Path

import cv2
import numpy as np

from grasp_perception import GraspPipeline, read_frames

from .figures import Figures, share
from .run import Run

# By the number of each one's mesh. The set's two clamps differ only in size.
NAMES = {
    2: "coffee can", 3: "cracker box", 4: "sugar box", 5: "tomato soup can", 6: "mustard bottle",
    7: "tuna fish can", 8: "pudding box", 9: "gelatin box", 10: "potted meat can", 11: "banana",
    19: "pitcher", 21: "bleach cleanser", 24: "bowl", 25: "mug", 35: "power drill",
    36: "wood block", 37: "scissors", 40: "marker", 51: "clamp", 61: "foam brick",
}  # fmt: skip


def ask_every_name(pipeline: GraspPipeline, folder: Path) -> dict[str, list[bool]]:
    """Return each case's outcome, for the names that are in a frame and those that are not."""
    cases: dict[str, list[bool]] = {"right": [], "wrong": [], "unchosen": [], "refused": []}
    for frame in read_frames(folder):
        truth = np.asarray(cv2.imread(str(folder / f"{frame.name}objects.png"), -1))
        poses = json.loads((folder / f"{frame.name}poses.json").read_text())
        present = {int(each["object"][:3]): each["instance"] for each in poses}
        for number, name in NAMES.items():
            grasps = pipeline.detect(frame, text=name)
            mask = grasps.choice.mask if grasps.choice else None
            chosen = np.bincount(truth[mask]).argmax() if mask is not None and mask.any() else None
            if number in present:
                cases["right"].append(chosen == present[number])
                cases["wrong"].append(chosen not in (None, present[number]))
            else:
                cases["unchosen"].append(chosen is None)
                cases["refused"].append(not grasps)
    return cases


def measure(run: Run, _: str) -> dict[str, Figures]:
    """Return the share of each outcome."""
    cases = ask_every_name(GraspPipeline(device="cpu"), run.folder("real/ycb_video"))
    return {"now": {row: share(int(sum(each)), len(each)) for row, each in cases.items()}}
