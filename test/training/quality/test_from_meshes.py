"""Fine-tuning the quality model on mesh files, from end to end, on very few scenes."""

import numpy as np
import trimesh

from grasp_perception import GraspPipeline
from grasp_perception.cli.main import main
from grasp_perception.detectors.weights import QUALITY_FORMAT, read_weights
from grasp_perception.simulation import meshes
from grasp_perception.tools.hand.quality import SHIPPED_QUALITY_MODEL
from grasp_perception.training import scenes
from grasp_perception.training.quality.comparison import Comparison


def test_a_model_is_tuned_on_the_parts_and_still_finds_grasps(
    tmp_path, small_frame, monkeypatch, capsys
):
    monkeypatch.setattr(meshes, "VOXELS", 10_000)
    monkeypatch.setattr(scenes, "VIEWS", 1)
    monkeypatch.setattr(scenes, "MIN_SCENES", 6)
    monkeypatch.setattr(Comparison, "better", True)  # so few scenes cannot show it
    (tmp_path / "cad").mkdir()
    trimesh.creation.box((70, 20, 15)).export(tmp_path / "cad/bar.stl")
    output = tmp_path / "mine.safetensors"
    folders = f"--meshes={tmp_path / 'cad'}", f"--data={tmp_path / 'work'}", f"--output={output}"
    assert main(["train", "quality", *folders, "--scenes=6", "--workers=1"]) == 0
    assert "poses in 4 held-out scenes" in capsys.readouterr().out

    shipped, tuned = (read_weights(p, QUALITY_FORMAT) for p in (SHIPPED_QUALITY_MODEL, output))
    assert tuned.training["meshes"] == ["bar.stl"]
    assert tuned.calibration == shipped.calibration
    assert np.array_equal(tuned.tensors["recalibration"], shipped.tensors["recalibration"])
    assert 0 < np.abs(tuned.tensors["first.weight"] - shipped.tensors["first.weight"]).max() < 0.01
    best = GraspPipeline(quality=output).detect(small_frame)[0]
    np.testing.assert_allclose(best.position, (0, 0, 0.68), atol=0.03)
