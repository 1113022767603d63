"""Training of the sparse detector."""

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from grasp_perception import GraspError
from grasp_perception.data.dataset import read_dataset
from grasp_perception.detectors.weights import read_weights
from grasp_perception.evaluation.metrics import evaluate_frames
from grasp_perception.training.recipe import read_recipe
from grasp_perception.training.run import train_detector
from grasp_perception.training.sparse.samples import is_safe_negative, labeled_crops, read_samples
from grasp_perception.training.sparse.trainer import feature_scaling, fit_svm


@pytest.mark.parametrize(("dictionary", "coder"), [("nkm", "natural"), ("odl-0", "mlars")])
def test_a_model_trained_on_four_frames_grasps_the_other_two(
    folder, quick_sparse, dictionary, coder
):
    frames, path = read_dataset([folder]), folder.parent / "mine"
    recipe = read_recipe(str(quick_sparse), dictionary=dictionary, coder=coder, epochs=1)
    train_detector(recipe, frames[:4], path, "auto")
    assert all(outcome.standard for outcome in evaluate_frames(frames[4:], weights=path))
    assert read_weights(path).training["recipe"]["coder"] == coder


@pytest.mark.parametrize(
    ("missing", "message"),
    [("*cneg.txt", "two classes.* 18 good and 0 bad"), ("cd.png", "cr.png: .*needs depth")],
)
def test_unsuitable_training_data_is_refused(folder, quick_sparse, missing, message):
    for path in folder.glob(missing):
        path.unlink()
    with pytest.raises(GraspError, match=message):
        train_detector(
            read_recipe(str(quick_sparse)), read_dataset([folder]), folder / "mine", "cpu"
        )


def test_a_mirrored_label_shows_the_mirror_image_of_its_object(folder):
    samples = read_samples(read_dataset([folder])[:1], mirror=True)
    plain, mirrored = (labeled_crops([each])[0][0][:, :5] for each in samples)  # color and height
    assert np.abs(mirrored - plain[..., ::-1]).mean() < 0.1 * plain.std()
    assert np.sin(samples[0].good[:, 2] + samples[1].good[:, 2]) == pytest.approx(0, abs=1e-3)


def test_a_label_slid_along_its_object_is_not_mined_as_bad():
    label = np.array([[100, 100, 0, 40, 20]])
    windows = np.array(
        [
            [100, 128, 0, 40, 20],  # slid along the object
            [100, 200, 0, 40, 20],  # far along it
            [130, 100, 0, 40, 20],  # beside it
            [100, 100, 1, 40, 20],  # rotated
            [100, 100, 0, 90, 90],  # far too large
        ]
    )
    assert is_safe_negative(windows, label).tolist() == [False, True, True, True, True]


def test_the_svm_weight_vector_gives_the_margins_of_scikit_learn():
    random = np.random.default_rng(0)
    features = random.normal(3, (1, 5, 2, 0), (200, 4))
    good = features[:, 0] + random.normal(size=200) > 3
    mean, scale = feature_scaling(features)
    scaled = (features - mean) * scale
    expected = LinearSVC().fit(scaled, good).decision_function(scaled)
    weights = fit_svm(features, good, 1)
    assert features @ weights[:-1] + weights[-1] == pytest.approx(expected, abs=0.03)
