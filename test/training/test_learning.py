"""Each recipe overfits a few scenes. The sparse one is in sparse/test_trainer.py."""

import pytest

from grasp_perception.data.dataset import read_dataset
from grasp_perception.evaluation.metric import score_frames
from grasp_perception.training.recipe import read_recipe
from grasp_perception.training.run import train

DENSE = {"steps_per_epoch": 100, "batch_size": 8, "crop_sizes": [48], "rendered_share": 0}
GRID = {"steps_per_epoch": 50, "batch_size": 2}
SETTINGS = {"resnet": DENSE, "collaborative": DENSE, "clustered": DENSE}
SETTINGS |= {"thesis_resnet": GRID, "pelu": GRID, "alexnet": GRID}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_recipe_learns_the_labels(name, folder, device):
    recipe = read_recipe(name, epochs=1, **SETTINGS[name]).model_copy(update={"pretrained": None})
    frames, weights = read_dataset([folder]), folder.parent / "learned"
    # The boxes lie at different angles, so no one answer suits these.
    frames = frames if SETTINGS[name] is DENSE else [frames[0], frames[3]]
    train(recipe, frames, weights, device)
    outcomes = score_frames(frames, weights=weights, device=device)
    assert sum(outcome.standard for outcome in outcomes) >= max(2, len(frames) - 1)
