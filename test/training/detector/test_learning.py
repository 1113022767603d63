"""Each recipe overfits a few scenes. The sparse one is in sparse/test_trainer.py."""

import pytest

from grasp_perception.data.dataset import read_dataset
from grasp_perception.detectors.loading import SHIPPED_WEIGHTS_DIR
from grasp_perception.evaluation.metrics import evaluate_frames
from grasp_perception.training.recipe import read_recipe
from grasp_perception.training.run import train_detector


def two_frames(folder):
    """Their boxes lie at right angles, so no one answer suits both."""
    return read_dataset([folder])[::3]


def hits(frames, weights, device):
    return [outcome.standard for outcome in evaluate_frames(frames, weights=weights, device=device)]


@pytest.mark.parametrize(("name", "steps"), [("thesis_resnet", 80), ("alexnet", 80), ("pelu", 200)])
def test_a_grid_recipe_learns_from_scratch(name, steps, folder, device):
    as_in_the_thesis = {"crop_centre": "image", "max_rotation_degrees": 15}
    recipe = read_recipe(name, epochs=1, steps_per_epoch=steps, batch_size=2, **as_in_the_thesis)
    frames, weights = two_frames(folder), folder.parent / "learned"
    train_detector(recipe.model_copy(update={"pretrained": None}), frames, weights, device)
    assert hits(frames, weights, device) == [True, True]


@pytest.mark.parametrize("name", ["resnet", "collaborative", "clustered"])
def test_a_dense_recipe_learns_a_grasp_that_the_shipped_weights_avoid(name, folder, device):
    for lengthwise in list(folder.glob("*cneg.txt")):
        lengthwise.replace(folder / lengthwise.name.replace("cneg", "cpos"))
    frames, weights = two_frames(folder), folder.parent / "learned"
    shipped = SHIPPED_WEIGHTS_DIR / "resnet.safetensors"
    assert hits(frames, shipped, device) == [False, False]
    brief = {"epochs": 1, "steps_per_epoch": 90, "batch_size": 4, "crop_sizes": [48]}
    # At the recipe's own rate, so few steps leave the outcome to the processor's rounding.
    recipe = read_recipe(name, rendered_share=0, learning_rate=0.003, **brief)
    train_detector(recipe, frames, weights, device, shipped)
    assert hits(frames, weights, device) == [True, True]
