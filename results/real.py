"""Real frames: each answer is judged against its data set's truth. The tests use these too."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from tqdm import trange

from grasp_perception import Grasp, GraspPipeline
from grasp_perception.cup import CUP_20
from grasp_perception.geometry.poses import Poses
from grasp_perception.simulation.seal import cast_probes, seal_strain

from . import mesh_check
from .detector import Detect, detector_of, frames
from .figures import Figures, share
from .run import Run

ANNOTATED = "osd", "osd_more", "ycb_video", "m2t2"
CLEAR, PAINTED, CORNELL = "real/cleargrasp_transparent", "real/cleargrasp_opaque", "cornell-rgbd"
MIN_F_MEASURE, MIN_CONFIDENT_SCORE = 0.75, 0.5


class Chosen(NamedTuple):
    """The top grasp for one object."""

    by: str  # mask or pixel
    fault: str | None
    score: float


def objects_found(detect: Detect, folder: Path, seed: int = 0) -> Iterator[bool]:
    """Yield for each annotated object whether a detected one matches it."""
    for name in frames(folder):
        truth, masks = mesh_check.true_instances(folder, name), detect(folder, name, seed).masks
        for own in (truth == value for value in np.unique(truth[truth > 0])):
            yield any(2 * (own & m).sum() / (own.sum() + m.sum()) >= MIN_F_MEASURE for m in masks)


def false_objects(detect: Detect, folder: Path, seed: int = 0) -> Iterator[bool]:
    """Yield for each detected object whether it lies mostly on what is not annotated."""
    for name in frames(folder):
        truth = mesh_check.true_instances(folder, name)
        yield from (np.mean(truth[mask] == 0) > 0.5 for mask in detect(folder, name, seed).masks)


def served(detect: Detect, folder: Path, seed: int = 0) -> Iterator[bool]:
    """Yield for each object that gets a confident grasp when masked whether it has one unasked."""
    for name in frames(folder):
        truth, plain = mesh_check.true_instances(folder, name), detect(folder, name, seed)
        confident = compress(plain.masks, np.greater_equal(plain.best, MIN_CONFIDENT_SCORE))
        owners = {np.bincount(truth[mask]).argmax() for mask in confident}
        for value in np.unique(truth[truth > 0]):
            masked = detect(folder, name, seed, mask=truth == value).grasps
            if masked and masked[0].score >= MIN_CONFIDENT_SCORE:
                yield value in owners


def chosen_grasps(detect: Detect, folder: Path, seed: int = 0) -> Iterator[Chosen]:
    """Ask for each object that has a true mesh, by its mask and by its innermost pixel."""
    for name in frames(folder):
        objects = mesh_check.true_objects(folder, name)
        for index, (_, mask, *_) in enumerate(objects):
            middle = cv2.minMaxLoc(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3))[3]
            for by, choice in (("mask", {"mask": mask}), ("pixel", {"at": middle})):
                if grasps := detect(folder, name, seed, **choice).grasps:
                    yield Chosen(by, mesh_check.fault(grasps[0], index, objects), grasps[0].score)
                else:
                    yield Chosen(by, "no grasp", 0)


def meet_glass(detect: Detect, data: Path, name: str, seed: int = 0) -> list[bool]:
    """Return which confident grasps meet a clear object, whose painted twin gives its shape."""
    painted, truth = frames(data / PAINTED)[name], mesh_check.true_instances(data / PAINTED, name)
    twins = cv2.erode((truth > 0).view(np.uint8), np.ones((5, 5))) > 0
    twins &= ~np.isnan(painted.depth)
    points = painted.camera.rays(np.argwhere(twins)[:, ::-1]) * painted.depth[twins][:, None]
    confident = (
        g for g in detect(data / CLEAR, name, seed).grasps if g.score >= MIN_CONFIDENT_SCORE
    )
    return [bool(mesh_check.in_hand(grasp, points).any()) for grasp in confident]


def answered(detect: Detect, folder: Path, seed: int = 0) -> list[bool]:
    """Return which frames get a grasp."""
    return [bool(detect(folder, name, seed).grasps) for name in frames(folder)]


def cups_seal(pipeline: GraspPipeline, folder: Path, seed: int = 0) -> Iterator[bool]:
    """Yield for each object with a true mesh and a grasp of `cup_20` whether its best one seals."""
    for name, frame in frames(folder).items():
        meshes = mesh_check.true_meshes(folder, name)
        truth, best = mesh_check.true_instances(folder, name), dict[int, Grasp]()
        found = pipeline.detect(replace(frame, depth=frame.depth * (1 + 1e-5 * seed)))
        for grasp in sorted(
            (g for each in found.objects for g in each.grasps), key=lambda g: g.score
        ):
            best[truth[round(grasp.rectangle.y), round(grasp.rectangle.x)]] = grasp
        triangles = np.concatenate(list(meshes.values()))
        bodies = np.repeat(list(meshes), list(map(len, meshes.values())))
        poses = Poses.of([best[instance] for instance in best.keys() & meshes])
        yield from seal_strain(CUP_20, *cast_probes(CUP_20, poses, triangles, bodies)) <= 1


def measure_cup(run: Run, _: str) -> dict[str, Figures]:
    """Return the share of cups that seal, as a mean over seeds."""
    pipeline, folder = GraspPipeline(gripper="cup_20", device="cpu"), run.folder("real/ycb_video")
    seeds = [[*cups_seal(pipeline, folder, seed)] for seed in range(run.count(5, 3, 1))]
    sealed, answered = np.mean([(sum(each), len(each)) for each in seeds], axis=0).tolist()
    return {"now": {"seals": share(sealed, int(np.ceil(answered)))}}


def measure(run: Run, _: str) -> dict[str, Figures]:
    """Return the figures of both versions, as means over seeds."""
    for name in (*(f"real/{each}" for each in ANNOTATED), CLEAR, PAINTED, CORNELL):
        run.folder(name)
    store, figures = run.store("real", "detector", "mesh_check"), {}
    for version, tree in run.trees().items():
        with detector_of(tree) as detect:
            seeds = [
                store.once(f"real-{tree.name}-{seed}", partial(_count, detect, run.data, seed))
                for seed in trange(run.count(5, 3, 1), desc=f"real, {version}", leave=False)
            ]
        means = {row: np.mean([each[row] for each in seeds], axis=0).tolist() for row in seeds[0]}
        # The number of confident grasps differs between seeds, so its mean is rounded up.
        figures[version] = {row: share(n, int(np.ceil(of))) for row, (n, of) in means.items()}
    return figures


def _count(detect: Detect, data: Path, seed: int) -> dict[str, tuple[int, int]]:
    """Return each row's number of true cases, and of all cases."""
    rows = {name: [*objects_found(detect, data / "real" / name, seed)] for name in ANNOTATED}
    for row, judge in (("false objects", false_objects), ("served", served)):
        rows[row] = [x for name in ANNOTATED for x in judge(detect, data / "real" / name, seed)]
    for each in chosen_grasps(detect, data / "real/ycb_video", seed):
        rows.setdefault(f"sound by {each.by}", []).append(not each.fault)
    rows["glass"] = [m for n in frames(data / CLEAR) for m in meet_glass(detect, data, n, seed)]
    rows["cornell"] = answered(detect, data / CORNELL, seed)
    return {row: (int(sum(cases)), len(cases)) for row, cases in rows.items()}
