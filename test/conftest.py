"""Fixtures that all tests share, and the settings of ROS and Hypothesis for tests."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from raycast import Box, Raycaster

from grasp_perception import Camera, Frame, GraspError, GraspPipeline
from grasp_perception.data.folder import write_frame
from grasp_perception.settings import Settings

ROOT = Path(__file__).parents[1]

# Loopback and a domain of their own keep the tests away from real robots.
os.environ.update(
    ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
    ROS_STATIC_PEERS="",
    ROS_DOMAIN_ID=str(78 + os.getpid() % 20),
    ROS_PYTHON_CHECK_FIELDS="1",
    FASTRTPS_DEFAULT_PROFILES_FILE=str(ROOT / "config/fastdds_large_images.xml"),
)
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def root():
    """The repository's root folder."""
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """The folder of public test frames. The test is skipped where it is absent."""
    folder = ROOT.parent / "shared/data"
    if not folder.is_dir():
        pytest.skip("the public test frames are not in ../shared/data")
    return folder


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """Each device to run on. `cuda` is skipped without a GPU."""
    if request.param == "cuda" and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("there is no CUDA GPU")
    return request.param


@pytest.fixture(scope="session")
def pipeline():
    """A pipeline with the default settings, on the CPU."""
    return GraspPipeline(device="cpu")


@pytest.fixture(scope="session")
def text_model(pipeline):
    """The default model for words. The test is skipped where it cannot be installed or fetched."""
    try:
        return pipeline.make_matcher().load()
    except GraspError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def pipeline_with(pipeline):
    """A function that returns a pipeline with other settings, and loads no detector."""
    return lambda **settings: pipeline.with_settings(Settings(**settings))


@pytest.fixture(scope="session")
def box_frame():
    """A 640x480 frame of one box on a table."""
    return Raycaster().frame(Box())


@pytest.fixture(scope="session")
def small_raycaster():
    """A 160x120 camera over the table, for tests in which the detector is not the subject."""
    return Raycaster(0.7, 20, Camera(160, 120, 260.0, 260.0, 79.5, 59.5))


@pytest.fixture(scope="session")
def small_frame(small_raycaster):
    """A 160x120 frame of one box on a table."""
    return small_raycaster.frame(Box())


@pytest.fixture
def folder(tmp_path):
    """A frame folder with six small labeled frames, a to f, each of its own object."""
    path = tmp_path / "frames"
    raycaster = Raycaster(0.7, 20, Camera(160, 120, 260.0, 260.0, 79.5, 59.5))
    for index, name in enumerate("abcdef"):
        box = Box(yaw=index / 2)
        frame = raycaster.frame(box)
        write_frame(path, Frame(frame.color, frame.depth, frame.camera, name=name))
        good = [
            raycaster.rectangle(box, shift=(along, 0)).corners() for along in (0, -0.025, 0.025)
        ]
        np.savetxt(path / f"{name}cpos.txt", np.vstack(good), fmt="%.2f")
        bad = raycaster.rectangle(box, yaw=np.pi / 2)
        np.savetxt(path / f"{name}cneg.txt", bad.corners(), fmt="%.2f")
    (path / "objects.csv").write_text("scene,object\na,1\nb,2\nc,3\nd,4\ne,5\nf,6\n")
    return path


@pytest.fixture
def quick_recipe(tmp_path):
    """The path of a recipe that trains the ResNet for a few steps."""
    path = tmp_path / "quick.yaml"
    path.write_text(
        "pretrained: null\nepochs: 2\nsteps_per_epoch: 2\nbatch_size: 2\n"
        "crop_sizes: [48]\nrendered_scenes: 2\n"
    )
    return path


@pytest.fixture
def quick_sparse(tmp_path):
    """The path of a recipe that trains a tiny sparse detector."""
    path = tmp_path / "sparse.yaml"
    path.write_text(
        "model: sparse\natoms: 16\npatches: 1000\npatch_stride: 6\nmirror: false\npenalty: 0.5\n"
        "epochs: 0\nrendered_scenes: 0\n"
    )
    return path
