"""Training in processes of its own: killed, and under torchrun."""

import os
import socket
import subprocess
import sys
import tempfile
import time

import numpy as np
import torch

from grasp_perception.data.dataset import read_dataset
from grasp_perception.detectors.weights import read_weights
from grasp_perception.training.detector.batches import BatchSampler
from grasp_perception.training.detector.dense_task import DenseTask
from grasp_perception.training.detector.distributed import DistributedContext
from grasp_perception.training.detector.examples import ExampleCache
from grasp_perception.training.detector.monitor import collate
from grasp_perception.training.detector.objective import Objective
from grasp_perception.training.recipe import read_recipe
from grasp_perception.training.run import train_detector


def arguments(recipe, folder, output):
    command = "-m", "grasp_perception", "train", recipe, "--device", "cpu"
    return [*command, "--data", folder, "--output", output]


def test_a_killed_run_resumes_to_the_same_weights(folder, quick_recipe, tmp_path):
    text = quick_recipe.read_text().replace("epochs: 2", "epochs: 4")
    quick_recipe.write_text(f"{text}model: clustered\nvalidation_share: 0.2\n")
    output, checkpoint = tmp_path / "killed", tmp_path / "killed.checkpoint"
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    command = [sys.executable, *arguments(quick_recipe, folder, output)]
    with subprocess.Popen(command, env=os.environ | threads) as process:
        while process.poll() is None and not checkpoint.exists():
            time.sleep(0.01)
        process.kill()
    assert checkpoint.exists() and not output.exists()
    for path in (output, tmp_path / "unbroken"):
        train_detector(read_recipe(str(quick_recipe)), read_dataset([folder]), path, "cpu")
    resumed, unbroken = read_weights(output), read_weights(tmp_path / "unbroken")
    assert resumed.training == unbroken.training
    assert all(np.array_equal(array, unbroken.tensors[n]) for n, array in resumed.tensors.items())


def test_two_processes_step_along_the_mean_of_their_gradients(folder, quick_recipe, tmp_path):
    text = quick_recipe.read_text().replace("epochs: 2", "epochs: 1")
    quick_recipe.write_text(text.replace("epoch: 2\nbatch_size: 2", "epoch: 1\nbatch_size: 4"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = f"-m torch.distributed.run --nproc-per-node 2 --master-port {port}".split()
    torchrun += ["--master-addr", "127.0.0.1", *arguments(quick_recipe, folder, tmp_path / "both")]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([sys.executable, *torchrun], env=environment, check=True, timeout=200)

    recipe = read_recipe(str(quick_recipe))
    torch.manual_seed(recipe.seed)
    task, cpu = DenseTask(recipe), torch.device("cpu")
    objective = Objective(task.architecture.build(), task, recipe).train()
    objective.to(memory_format=torch.channels_last)
    bias = objective.network.backbone.bn1.bias
    with tempfile.TemporaryFile() as file:
        batches = BatchSampler(read_dataset([folder]), recipe, task, ExampleCache(file))
        parts = [
            collate(batches.training(0, DistributedContext(cpu, rank, 2)), cpu) for rank in range(2)
        ]
    gradients = np.array([torch.autograd.grad(objective(*part)[0], bias)[0] for part in parts])
    # Adam's first step follows only the sign of the gradient.
    moved = -np.sign(read_weights(tmp_path / "both").tensors["backbone.bn1.bias"])
    assert (moved == np.sign(gradients.sum(axis=0))).mean() > 0.95
    assert (moved == np.sign(gradients)).mean(axis=1).max() < 0.9
