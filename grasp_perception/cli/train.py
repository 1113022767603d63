"""The `train` command, which trains a detector from a recipe, or a model in simulation."""

import logging
from pathlib import Path

import tyro

from ..data.dataset import read_dataset
from ..data.folder import COLOR_ENDINGS, folder_files
from ..data.pick_log import PICKS_ENDING, is_pick_log
from ..detectors.loading import float_weights_path
from ..detectors.weights import QUALITY_FORMAT, check_not_export, write_weights
from ..errors import GraspError
from ..gripper import load_gripper
from ..simulation.conditions import USUAL_CONDITIONS, Conditions
from ..tools.hand.quality import SHIPPED_QUALITY_MODEL, load_quality_model
from ..training.recipe import read_recipe
from ..utils.files import check_writable

log = logging.getLogger(__name__)

SCENES, PARTS_SCENES = {"quality": 28_000, "segmenter": 35_000, "suction": 6_000}, 600


def train(
    recipe: tyro.conf.Positional[str],
    data: list[Path],
    output: Path,
    epochs: int | None = None,
    seed: int | None = None,
    dictionary: str | None = None,
    coder: str | None = None,
    device: str = "auto",
    init: Path | None = None,
    scenes: int | None = None,
    workers: int | None = None,
    meshes: Path | None = None,
    gripper: str | None = None,
    conditions: Conditions = USUAL_CONDITIONS,
) -> int:
    """Train a detector, the quality model or the segmenter. Repeat the command to resume a run.

    Args:
        recipe: resnet, sparse, thesis_resnet, alexnet, pelu, collaborative, clustered, a YAML
            file, `quality` for the quality model, `suction` for that of cups, or `segmenter`.
        data: A labeled frame folder. Repeat the flag for more. For `quality`, a log of picks to
            adapt the model to, which is only read. Otherwise, for a model that learns in
            simulation, one work folder, which holds what is needed to resume.
        output: The .safetensors file to write, or the segmenter's .onnx file.
        epochs: The number of epochs, in place of the recipe's.
        seed: The random seed, in place of the recipe's.
        dictionary: How the sparse detector learns its dictionary: odl-0, odl-1, gsvq, nkm, rp or r.
        coder: How the sparse detector encodes patches: lars, mlars, omp, momp, st or natural.
        device: auto, cpu, cuda or cuda:N.
        init: A weights file of the same network to start from, or `shipped`.
        scenes: How many scenes to simulate, at least 10. The default is 28000 for the last stage
            of `quality`, 600 with --meshes, 35000 for `segmenter` and 6000 for `suction`.
        workers: How many processes simulate. The default is one for each core.
        meshes: For `quality`, a folder of STL, OBJ or PLY files to adapt the model to.
        gripper: With a log or --meshes, the hand: a preset or a YAML file. The default is panda.
    """
    if recipe == "quality" and (meshes or any(map(is_pick_log, data))):
        if {epochs, seed, dictionary, coder} != {None}:
            raise GraspError(
                "--epochs, --seed, --dictionary and --coder are only for detectors. Leave them out."
            )
        return _adapt(data, output, init, gripper or "panda", meshes, conditions, scenes, workers)
    if meshes or gripper or conditions != USUAL_CONDITIONS:
        raise GraspError(
            "--meshes, --gripper and a cell's conditions are only for adapting the quality model. "
            "Leave them out, or give `train quality` a log with <name>picks.json files or --meshes."
        )
    if recipe in SCENES:
        if len(data) != 1 or {epochs, seed, dictionary, coder, init} != {None}:
            raise GraspError(
                f"`train {recipe}` takes one --data, --output, --scenes, --workers and --device."
            )
        _check_work_folder(data[0])
        _train_in_simulation(recipe, data[0], output, scenes or SCENES[recipe], workers, device)
    else:
        check_not_export(output)
        if scenes is not None or workers is not None:
            raise GraspError("--scenes and --workers are only for `train quality`. Leave them out.")
        parsed = read_recipe(recipe, epochs=epochs, seed=seed, dictionary=dictionary, coder=coder)
        frames = read_dataset(data)

        from ..training import run  # torch is slow to import, so mistakes are reported first

        run.train_detector(parsed, frames, output, device, init and float_weights_path(init))
    print(output)
    return 0


def _adapt(
    data: list[Path],
    output: Path,
    init: Path | None,
    hand: str,
    meshes: Path | None,
    conditions: Conditions,
    scenes: int | None,
    workers: int | None,
) -> int:
    """Adapt the quality model to logs or meshes. Return 1 and write nothing if it is no better."""
    start = init if init and init != Path("shipped") else SHIPPED_QUALITY_MODEL
    load_quality_model(start)  # a bad file is refused at once
    if (gripper := load_gripper(hand)) is None:
        raise GraspError("adapting needs a hand. Give a --gripper other than none.")
    check_writable(output, ".safetensors")
    if meshes:
        if len(data) != 1:
            raise GraspError("--meshes takes one --data, the work folder. Leave out the others.")
        _check_work_folder(data[0])
        if conditions.friction or conditions.sensor or any(conditions.calibration_error):
            raise GraspError(
                "training on meshes learns from geometry, and for every sensor. Leave out "
                "--friction, --calibration-error and --sensor, or give them to `picks --log`."
            )
        from ..simulation.meshes import read_meshes
        from ..training.quality.from_meshes import adapt_to_meshes

        parts, count = read_meshes(meshes), scenes or PARTS_SCENES
        model, comparison = adapt_to_meshes(
            data[0], parts, start, gripper, conditions, count, workers
        )
    else:
        if scenes is not None or conditions != USUAL_CONDITIONS:
            raise GraspError("a log is not simulated. Leave out --scenes and a cell's conditions.")
        from ..training.quality.from_picks import adapt_to_picks

        model, comparison = adapt_to_picks(data, start, gripper, workers)
    print(comparison)
    if not comparison.better:
        more = "Give more --scenes" if meshes else "Log more picks"
        log.warning("The result is no better, so %s is not written. %s.", output, more)
        return 1
    write_weights(output, model, QUALITY_FORMAT)
    print(output)
    return 0


def _check_work_folder(folder: Path) -> None:
    """Refuse a folder of frames, so that simulated scenes never end up in a log."""
    if folder.is_dir() and any(
        name.endswith((PICKS_ENDING, "d.png", *COLOR_ENDINGS)) for name in folder_files(folder)
    ):
        raise GraspError(
            f"{folder} holds frames, but here --data is a work folder for simulated scenes. Name "
            "a new folder. To learn from picks, give `train quality` a folder with "
            "<name>picks.json files, and no --meshes."
        )


def _train_in_simulation(
    model: str, folder: Path, output: Path, scenes: int, workers: int | None, device: str
) -> None:
    """Train one of the models in `SCENES`. All need MuJoCo and torch."""
    if model == "quality":
        check_not_export(output)
        log.warning(
            "%s is no log of picks, so a new model is trained from scratch on simulated scenes, "
            "which takes hours. To adapt the shipped model, give --data a log.",
            folder,
        )
        from ..training.quality.trainer import train_quality_model

        train_quality_model(folder, output, scenes, workers, device)
    elif model == "suction":
        check_not_export(output)
        from ..training.suction.trainer import train_suction_model

        train_suction_model(folder, output, scenes, workers, device)
    else:
        check_writable(output, ".onnx")
        from ..training.segmenter.trainer import train_segmenter

        train_segmenter(folder, output, scenes, workers, device)
