"""What every shipped detector must do, end to end."""

import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
from raycast import KINECT, Box, Raycaster

from grasp_perception import Camera, Frame, GraspPipeline, read_frames
from grasp_perception.detectors.loading import SHIPPED_WEIGHTS_DIR, warm_up_frame
from grasp_perception.detectors.weights import read_weights, write_weights
from grasp_perception.training.recipe import read_recipe


@pytest.fixture(scope="module", params=["resnet", "sparse"])
def detector(request):
    return request.param


@pytest.fixture(scope="module")
def pipeline(detector):
    return GraspPipeline(detector=detector, device="cpu")


def assert_grasps_box(raycaster, box, grasp):
    place, closing, approach = raycaster.errors(box, grasp.position, grasp.orientation)
    assert abs(place[0]) < box.size[0] / 2
    assert abs(place[1]) < 0.008
    assert closing < 12
    assert approach < 5
    assert box.size[1] < grasp.width <= 0.08


@pytest.mark.parametrize("seed", range(12))
def test_the_top_grasp_is_across_a_random_box(pipeline, seed):
    between = np.random.default_rng(seed).uniform
    raycaster = Raycaster(between(0.6, 1.1), between(0, 40))
    size = between(0.1, 0.18), between(0.02, 0.06), between(0.02, 0.08)
    box = Box(size, tuple(between(-0.12, 0.12, 2)), between(0, np.pi), tuple(between(0, 255, 3)))
    grasps = pipeline.detect(raycaster.frame(box, wood=seed % 2, noise=0.0015))
    assert_grasps_box(raycaster, box, grasps[0])
    scores = [grasp.score for grasp in grasps]
    assert scores == sorted(scores, reverse=True)
    assert 0 <= scores[-1] <= scores[0] <= 1


@pytest.mark.parametrize(
    "camera", [KINECT.resized(320, 240), Camera(1280, 720, 640.0, 640.0, 650.0, 350.0)]
)
def test_the_grasp_is_found_with_another_lens_and_resolution(pipeline, camera):
    raycaster = Raycaster(camera=camera)
    assert_grasps_box(raycaster, Box(), pipeline.detect(raycaster.frame(Box()))[0])


@pytest.mark.parametrize("wood", [False, True])
@pytest.mark.parametrize("raycaster", [Raycaster(0.6, 0), Raycaster(1.1, 40)])
def test_an_empty_table_gives_no_grasp(pipeline, raycaster, wood):
    assert not pipeline.detect(raycaster.frame(wood=wood, noise=0.002))


def test_a_real_empty_table_gives_no_grasp(pipeline, shared):
    (frame,) = read_frames(shared / "empty-table")
    assert not pipeline.detect(frame)


def test_real_frames_give_poses_on_the_table(pipeline, shared):
    for frame in islice(read_frames(shared / "cornell-rgbd"), 8):
        best = pipeline.detect(frame)[0]
        pixel = frame.camera.project(np.array([best.position]))[0]
        assert pixel == pytest.approx((best.rectangle.x, best.rectangle.y), abs=30)
        assert 0.7 < best.position[2] < 1.4


def test_no_state_is_kept_between_frames(pipeline, box_frame):
    first = pipeline.detect(box_frame)
    pipeline.detect(Raycaster(1.0, 5).frame(Box(yaw=2)))
    assert pipeline.detect(box_frame) == first


@pytest.mark.parametrize("shape", [(32, 32), (33, 901), (479, 641)])
def test_odd_image_sizes_are_accepted(pipeline, shape):
    rows, columns = shape
    camera = Camera(columns, rows, 525, 525, columns / 2, rows / 2)
    assert not pipeline.detect(Frame(np.zeros((*shape, 3), np.uint8), np.ones(shape), camera))


def test_depth_that_is_all_holes_gives_no_grasp(pipeline, box_frame):
    assert not pipeline.detect(Frame(box_frame.color, box_frame.depth * np.nan, box_frame.camera))


def test_a_mask_picks_one_of_two_boxes(pipeline):
    boxes = Box(xy=(-0.15, 0)), Box(xy=(0.15, 0), yaw=2)
    frame, owner = Raycaster().frame(*boxes), Raycaster().trace(boxes)[3]
    for index, box in enumerate(boxes):
        masked = Frame(frame.color, frame.depth, frame.camera, owner == index)
        assert_grasps_box(Raycaster(), box, pipeline.detect(masked)[0])


def test_the_shipped_file_has_its_recipe_and_detects_the_same_when_rewritten(
    detector, box_frame, tmp_path
):
    weights = read_weights(SHIPPED_WEIGHTS_DIR / f"{detector}.safetensors")
    # The model card gives this one departure: nothing was held out.
    recipe = read_recipe(detector, validation_share=0 if detector == "resnet" else None)
    assert weights.training["recipe"] == recipe.model_dump(mode="json")
    write_weights(tmp_path / "copy", weights)
    paths = tmp_path / "copy", SHIPPED_WEIGHTS_DIR / f"{detector}.safetensors"
    copy, original = (GraspPipeline(weights=path, device="cpu") for path in paths)
    assert copy.detect(box_frame) == original.detect(box_frame)


def test_the_warm_up_reaches_the_detectors_last_step(pipeline):
    assert pipeline.detect(warm_up_frame())[0].score > 0.5


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_cuda_grasps_the_box_as_the_cpu_does(pipeline, detector, box_frame, device):
    best = GraspPipeline(detector=detector, device=device).detect(box_frame)[0]
    assert_grasps_box(Raycaster(), Box(), best)
    assert best.position == pytest.approx(pipeline.detect(box_frame)[0].position, abs=0.003)


def test_detection_loads_nothing_of_ros_or_training(detector):
    program = f"import sys, grasp_perception as g; g.GraspPipeline(detector={detector!r})"
    program += "; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not loaded & {"rclpy", "sklearn", "huggingface_hub", "grasp_perception.training"}
