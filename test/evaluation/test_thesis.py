"""The settings and checks for reproducing the thesis's tables."""

import pytest

from grasp_perception import GraspError
from grasp_perception.data.dataset import read_dataset
from grasp_perception.evaluation.thesis import thesis_recipe, thesis_tables


def test_a_network_sees_as_many_crops_as_the_thesis_says():
    recipe = thesis_recipe("thesis_resnet", 885)
    crops = recipe.epochs * recipe.steps_per_epoch * recipe.batch_size
    assert crops == pytest.approx(141_600, rel=0.02)
    assert (recipe.crop_centre, recipe.validation_share) == ("image", 0)
    assert recipe.max_rotation_degrees == 15


def test_a_missing_object_list_is_refused_before_any_training(folder, tmp_path):
    (folder / "objects.csv").unlink()
    with pytest.raises(GraspError, match="needs objects.csv, or Cornell's z.txt"):
        next(thesis_tables(read_dataset([folder]), tmp_path / "folds", "cpu"))
    assert not (tmp_path / "folds").exists()
