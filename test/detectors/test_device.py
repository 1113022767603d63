"""The choice between the CPU and a GPU, tested with fake GPUs."""

import pytest
import torch

from grasp_perception import GraspError, GraspPipeline
from grasp_perception.cli import picks
from grasp_perception.detectors import device
from grasp_perception.detectors.loading import SHIPPED_WEIGHTS_DIR
from grasp_perception.settings import Settings
from grasp_perception.training.detector.distributed import own_device


@pytest.fixture
def gpus(monkeypatch):
    """Fake two GPUs that compute on the CPU, and yield the list of those that get used."""
    used, ones = [], torch.ones

    def ones_on_the_cpu(*size, device=None, **options):
        if str(device).startswith("cuda"):
            used.append(str(device))
        return ones(*size, **options)

    monkeypatch.setattr(device, "_has_nvidia_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "ones", ones_on_the_cpu)
    device._gpu_or_cpu.cache_clear()
    yield used
    device._gpu_or_cpu.cache_clear()


def test_auto_chooses_a_working_gpu(gpus):
    assert str(device.choose_device("auto")) == "cuda"
    assert gpus == ["cuda"]


def test_a_gpu_without_kernels_is_skipped_by_auto_and_refused_by_cuda(gpus, monkeypatch, caplog):
    def no_kernel(*_):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider...")

    monkeypatch.setattr(torch, "conv2d", no_kernel)
    assert GraspPipeline().device == GraspPipeline().device == "cpu"
    assert caplog.text.count("no kernel image is available). The CPU is used") == 1
    with pytest.raises(GraspError, match="no kernel image.*Use auto or cpu"):
        device.choose_device("cuda")


def test_a_driver_too_old_for_torch_is_named_once(gpus, monkeypatch, caplog):
    def too_old(*_):
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12020).")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch, "conv2d", too_old)
    assert GraspPipeline().device == str(device.choose_device("auto", gpu=1)) == "cpu"
    (warning,) = [each.message for each in caplog.records if "CPU is used" in each.message]
    assert "too old" in warning and "a newer driver" in warning
    with pytest.raises(GraspError, match="too old.*a newer driver"):
        device.choose_device("cuda")


def test_a_machine_with_no_gpu_gets_no_warning(gpus, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(device, "_has_nvidia_gpu", lambda: False)
    assert (str(device.choose_device("auto")), gpus, caplog.text) == ("cpu", [], "")


def test_a_distributed_process_uses_only_its_own_gpu(gpus, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert [str(own_device("auto"))] == gpus == ["cuda:1"]


def test_score_calibration_stays_on_the_cpu(gpus, monkeypatch, tmp_path):
    from grasp_perception.training.quality import score_calibration

    def stop(work, seeds, workers, title):
        raise InterruptedError(work.args[0].device)

    monkeypatch.setattr(score_calibration, "parallel_map", stop)
    with pytest.raises(InterruptedError, match="^cpu$"):
        score_calibration.calibrate_scores(
            SHIPPED_WEIGHTS_DIR / "sparse.safetensors", tmp_path, 1, 2
        )
    assert not gpus


@pytest.mark.parametrize(("asked", "used"), [("auto", ("cpu", None)), ("cuda", ("cuda", 1))])
def test_picks_does_not_give_every_core_a_cuda_context(monkeypatch, asked, used):
    def stop(work, seeds, workers, title):
        raise InterruptedError((work.__self__.settings.device, workers))

    monkeypatch.setattr(picks, "parallel_map", stop)
    with pytest.raises(InterruptedError) as caught:
        picks.picks(("single",), settings=Settings(device=asked))
    assert caught.value.args == (used,)
