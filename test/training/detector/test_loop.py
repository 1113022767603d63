"""The training loop: checkpoints, resuming, initial weights and the best epoch."""

import errno
import os

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from grasp_perception import GraspError, GraspPipeline
from grasp_perception.data.dataset import read_dataset
from grasp_perception.detectors.weights import (
    CHECKPOINT_FORMAT,
    Weights,
    read_weights,
    write_weights,
)
from grasp_perception.evaluation.cross_validation import CrossValidation
from grasp_perception.training import run
from grasp_perception.training.detector import loop
from grasp_perception.training.detector.checkpoint import migrate_recipe
from grasp_perception.training.recipe import read_recipe


@pytest.fixture
def train(folder, quick_recipe):
    def train(name, device="cpu", **overrides):
        recipe = read_recipe(str(quick_recipe), **overrides)
        run.train_detector(recipe, read_dataset([folder]), folder.parent / name, device)
        return read_weights(folder.parent / name).tensors

    return train


@pytest.fixture
def interrupted(train, monkeypatch):
    """A run named `resumed` that got Ctrl-C in its second epoch."""
    step, countdown = loop._step, iter(range(3))

    def failing_step(*arguments):
        if next(countdown, None) is None:
            raise KeyboardInterrupt
        return step(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "_step", failing_step)
        with pytest.raises(KeyboardInterrupt):
            train("resumed")


def same(one, other):
    return all(np.array_equal(one[name], other[name]) for name in one)


def test_a_resumed_run_ends_like_an_uninterrupted_one(train, interrupted, tmp_path, caplog):
    with caplog.at_level("INFO"):
        resumed = train("resumed")
    assert "from epoch 2 of 2" in caplog.text
    assert same(resumed, train("unbroken"))
    assert not same(resumed, train("reseeded", seed=1))
    assert not list(tmp_path.glob("*.checkpoint"))


def test_another_runs_checkpoint_is_refused_and_kept(train, interrupted, tmp_path):
    with pytest.raises(GraspError, match=r"different recipe \(it had seed: 0\)"):
        train("resumed", seed=1)
    (tmp_path / "frames/acpos.txt").unlink()
    with pytest.raises(GraspError, match=r"different data \(it had 6 frames of frames"):
        train("resumed")
    with pytest.raises(GraspError, match="its format is grasp_perception.checkpoint"):
        GraspPipeline(weights=tmp_path / "resumed.checkpoint")


def test_an_output_that_cannot_be_written_is_refused(train):
    with pytest.raises(GraspError, match="cannot be saved"):
        train("frames")


def test_zero_rendered_scenes_equals_a_rendered_share_of_zero(train):
    assert same(train("none", rendered_scenes=0), train("no share", rendered_share=0))


def test_training_starts_from_init_and_its_frames_cannot_be_held_out(
    train, folder, quick_recipe, tmp_path
):
    first, frames = train("first"), read_dataset([folder])
    still = read_recipe(str(quick_recipe), learning_rate=1e-12, seed=5)
    run.train_detector(still, frames[:2], tmp_path / "second", "cpu", tmp_path / "first")
    assert np.array_equal(
        read_weights(tmp_path / "second").tensors["head.weight"], first["head.weight"]
    )
    with pytest.raises(GraspError, match="second was trained on c, which a fold must hold out"):
        CrossValidation(frames[2:], tmp_path, "cpu", init=tmp_path / "second")
    with pytest.raises(GraspError, match="both --data and --extra"):
        CrossValidation(frames, tmp_path, "cpu", extra=frames)


def test_a_full_disk_leaves_the_last_checkpoint(train, interrupted, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = (tmp_path / "resumed.checkpoint").read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(GraspError, match="resumed.checkpoint: No space left"):
        train("resumed")
    assert (tmp_path / "resumed.checkpoint").read_bytes() == before
    assert not list(tmp_path.glob(".*partial"))


def test_a_checkpoint_with_no_validation_keys_resumes(train, interrupted, tmp_path):
    path = tmp_path / "resumed.checkpoint"
    saved = read_weights(path, CHECKPOINT_FORMAT)
    del (
        saved.training["best"],
        saved.training["held_out"],
        saved.training["recipe"]["validation_share"],
    )
    write_weights(path, saved, CHECKPOINT_FORMAT)
    assert same(train("resumed", validation_share=0.5), train("unbroken", validation_share=0))


def test_a_checkpoint_from_before_muon_resumes_with_the_defaults_of_its_time():
    old = {"epochs": 30, "batch_size": 16, "learning_rate": 0.001, "crop_sizes": [96, 96, 128]}
    stored = read_recipe("resnet", **old).model_dump(mode="json", exclude={"optimizer"})
    saved = Weights("resnet", {}, {}, {"recipe": stored}, {})
    assert migrate_recipe(read_recipe("resnet"), saved) == read_recipe(
        "resnet", optimizer="adamw", **old
    )
    assert migrate_recipe(read_recipe("resnet", epochs=7), saved).epochs == 7  # and is refused


def test_the_best_epoch_is_kept_and_logged(train, tmp_path):
    # So high a rate makes the loss wander.
    train("kept", epochs=4, validation_share=0.34, learning_rate=0.3)
    log = EventAccumulator(str(tmp_path / "kept.logs"), {"images": 0}).Reload()
    losses = [event.value for event in log.Scalars("loss/validation")]
    best = read_weights(tmp_path / "kept").training["best"]
    assert len(losses) == len(log.Scalars("loss/training")) == len(log.Images("rectangles")) == 4
    assert best == {"epoch": np.argmin(losses) + 1, "validation_loss": pytest.approx(min(losses))}
    counts = read_weights(tmp_path / "kept").tensors["backbone.bn1.num_batches_tracked"]
    assert counts == 2 * best["epoch"]


def test_a_resumed_run_keeps_its_held_out_frames_when_the_objects_change(
    train, folder, quick_recipe, request, caplog
):
    quick_recipe.write_text(quick_recipe.read_text() + "validation_share: 0.34\n")
    unbroken = train("unbroken")
    request.getfixturevalue("interrupted")
    (folder / "objects.csv").write_text("a,1\nb,1\nc,1\nd,2\ne,2\nf,3\n")
    assert same(train("resumed"), unbroken)
    records = [read_weights(folder.parent / name).training for name in ("resumed", "unbroken")]
    assert records[0] == records[1]
    assert "objects.csv has changed since this run began" in caplog.text
